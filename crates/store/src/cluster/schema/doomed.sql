-- Rows of the other tables that must leave the disk, once their removal has a row here whose place is 'decided'.
CREATE TABLE IF NOT EXISTS doomed (
    tenant UInt32,
    -- The version under which it was listed.
    removal UInt64,
    place LowCardinality(String),
    id FixedString(16),
    piece UInt64,
    version UInt64,
    -- A newer version of the row is stored already, so there is no way back.
    is_replaced Bool
) ENGINE = {replacing}
PARTITION BY (tenant, removal)
ORDER BY (place, tenant, id, piece, version)
SETTINGS {settings}
