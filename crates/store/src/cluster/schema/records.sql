-- A piece is what one insert holds of one home: a batch, as the embedded log encodes it. A look-up reads whole
-- granules, so they are small.
CREATE TABLE IF NOT EXISTS records (
    tenant UInt32,
    id FixedString(16) CODEC(NONE),
    -- The number of the insert, from PostgreSQL. A repeated insert replaces its own rows.
    piece UInt64,
    -- The second of receipt.
    slot Int64,
    -- 0, until the piece is rewritten.
    version UInt64,
    batch String,
    -- Each start looks for pieces that PostgreSQL does not know of.
    INDEX by_piece piece TYPE minmax GRANULARITY 1024
) ENGINE = {replacing}
PARTITION BY intDiv(slot, 604800)
ORDER BY (tenant, id, piece, slot)
-- Inserts are small and many, and by default each would be merged a dozen times.
SETTINGS {settings}, index_granularity = 64, min_compress_block_size = 8192, merge_selector_base = 16
