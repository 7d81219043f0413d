CREATE TABLE documents (
    tenant INTEGER NOT NULL REFERENCES tenants,
    kind TEXT NOT NULL,
    id INTEGER NOT NULL,
    key TEXT,
    is_open INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (tenant, kind, id)
) STRICT;

CREATE INDEX documents_open ON documents (tenant, kind, id) WHERE is_open = 1;

CREATE UNIQUE INDEX document_keys ON documents (tenant, kind, key) WHERE key IS NOT NULL;

-- Kept apart, so that the id of a removed document is not given again.
CREATE TABLE document_ids (
    tenant INTEGER NOT NULL REFERENCES tenants,
    kind TEXT NOT NULL,
    last INTEGER NOT NULL,
    PRIMARY KEY (tenant, kind)
) STRICT, WITHOUT ROWID;
