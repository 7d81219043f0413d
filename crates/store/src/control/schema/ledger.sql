CREATE TABLE ledger_logs (
    tenant INTEGER PRIMARY KEY REFERENCES tenants,
    name TEXT NOT NULL,
    key_seed BLOB NOT NULL,
    handovers TEXT NOT NULL DEFAULT '[]',
    size INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE ledger_chunks (
    tenant INTEGER NOT NULL,
    number INTEGER NOT NULL,
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    leaves BLOB NOT NULL,
    bodies BLOB NOT NULL,
    UNIQUE (tenant, number)
) STRICT;

-- The search for a period reads this alone, and not the large rows.
CREATE INDEX ledger_chunk_times ON ledger_chunks (tenant, number, earliest, latest);

CREATE TABLE ledger_keys (
    tenant INTEGER NOT NULL,
    number INTEGER NOT NULL,
    key BLOB NOT NULL,
    PRIMARY KEY (tenant, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE ledger_nodes (
    tenant INTEGER NOT NULL,
    level INTEGER NOT NULL,
    number INTEGER NOT NULL,
    hash BLOB NOT NULL,
    PRIMARY KEY (tenant, level, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE ledger_tags (
    tenant INTEGER NOT NULL,
    tag INTEGER NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (tenant, tag, position)
) STRICT, WITHOUT ROWID;
