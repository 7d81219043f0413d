-- Each tenant's hash chain of who did what. `seal` is null in what a command wrote without a server.
CREATE TABLE audit (
    tenant INTEGER NOT NULL REFERENCES tenants,
    number INTEGER NOT NULL,
    time INTEGER NOT NULL,
    act TEXT NOT NULL,
    author TEXT NOT NULL,
    details TEXT NOT NULL,
    previous BLOB NOT NULL,
    hash BLOB NOT NULL,
    seal BLOB,
    PRIMARY KEY (tenant, number)
) STRICT, WITHOUT ROWID;
