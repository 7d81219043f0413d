-- When each version was announced or first seen.
CREATE TABLE releases (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant INTEGER NOT NULL REFERENCES tenants,
    owner TEXT NOT NULL,
    environment TEXT NOT NULL,
    component TEXT NOT NULL,
    version TEXT NOT NULL,
    of_service INTEGER NOT NULL,
    -- The time of an announcement, since a rollback announces a version again. 0 for a first run.
    announced INTEGER NOT NULL,
    time INTEGER NOT NULL,
    run BLOB,
    sampling TEXT NOT NULL,
    UNIQUE (tenant, owner, environment, component, version, of_service, announced)
) STRICT;
