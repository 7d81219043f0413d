CREATE TABLE content_grants (
    tenant INTEGER NOT NULL,
    id INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    terms TEXT NOT NULL,
    -- NULL once the grant has ended.
    wrapped_key BLOB,
    ended INTEGER,
    ended_by TEXT,
    captured INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL DEFAULT 0,
    dropped INTEGER NOT NULL DEFAULT 0,
    undecided INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, id)
) STRICT;

CREATE INDEX content_live_grants ON content_grants (tenant, id) WHERE ended IS NULL;

CREATE TABLE content_values (
    tenant INTEGER NOT NULL,
    run BLOB NOT NULL,
    id BLOB NOT NULL,
    grant_id INTEGER NOT NULL,
    time INTEGER NOT NULL,
    received INTEGER NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (tenant, run, id)
) STRICT;

CREATE INDEX content_ages ON content_values (tenant, received, run);

-- A row for each removal whose bytes may still be in free pages or the write-ahead log.
CREATE TABLE content_removals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant INTEGER NOT NULL
) STRICT;
