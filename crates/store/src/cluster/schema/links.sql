-- The links that folded homes offer, on the shard of the home.
CREATE TABLE IF NOT EXISTS links (
    tenant UInt32,
    link UInt64 CODEC(NONE),
    id FixedString(16) CODEC(NONE),
    version UInt64
) ENGINE = {replacing}
ORDER BY (tenant, link, id)
SETTINGS {settings}, index_granularity = 512, min_compress_block_size = 4096
