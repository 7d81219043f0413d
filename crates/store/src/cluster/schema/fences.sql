-- What a stalled node writes with a lower version is dropped, so that it cannot bring back what was removed.
CREATE TABLE IF NOT EXISTS fences (
    tenant UInt32,
    version UInt64
) ENGINE = {replacing}
ORDER BY tenant
SETTINGS {settings}
