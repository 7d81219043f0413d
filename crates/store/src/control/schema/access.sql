CREATE TABLE fingerprints (
    name TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE tenants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE
) STRICT;

INSERT INTO tenants (id, name) VALUES (0, 'default');

-- Records name the key that sent them, so an id must never pass to another key.
CREATE TABLE keys (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant INTEGER NOT NULL REFERENCES tenants,
    role TEXT NOT NULL,
    hash BLOB NOT NULL UNIQUE,
    hint TEXT NOT NULL,
    name TEXT,
    created INTEGER NOT NULL,
    expires INTEGER,
    revoked INTEGER,
    is_rotated INTEGER NOT NULL DEFAULT 0
) STRICT;
