-- Rows of the other tables that must leave the disk.
CREATE TABLE IF NOT EXISTS doomed (
    place LowCardinality(String),
    tenant UInt32,
    id FixedString(16),
    piece UInt64,
    version UInt64
) ENGINE = {replacing}
ORDER BY (place, tenant, id, piece, version)
SETTINGS {settings}
