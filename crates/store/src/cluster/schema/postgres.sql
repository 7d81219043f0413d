CREATE SEQUENCE pieces;

-- The homes of each insert, until they are folded.
CREATE TABLE changes (
    tenant INTEGER NOT NULL,
    -- Twice the piece's number, and one more once ClickHouse has it.
    key INTEGER NOT NULL,
    due INTEGER NOT NULL,
    homes BLOB NOT NULL,
    -- The links that must be found before the fold has run, each with its home.
    links BLOB NOT NULL,
    PRIMARY KEY (tenant, key)
);

ALTER TABLE changes ALTER homes SET STORAGE EXTERNAL, ALTER links SET STORAGE EXTERNAL;

-- When the clock alone will next change a home's summary.
CREATE TABLE deadlines (
    tenant INTEGER NOT NULL,
    id BLOB NOT NULL,
    due INTEGER NOT NULL,
    PRIMARY KEY (tenant, id)
);

CREATE INDEX deadlines_due ON deadlines (tenant, due);

-- What nodes tell each other, for a few minutes.
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    node INTEGER NOT NULL,
    written INTEGER NOT NULL,
    body TEXT NOT NULL
);

CREATE INDEX notes_written ON notes (written);

-- The installation's name, its shards, and how far a migration has come.
CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
