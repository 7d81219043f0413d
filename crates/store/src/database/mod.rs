//! A thin layer over SQLite and PostgreSQL, so that each statement is written once.
//!
//! Write SQLite's dialect, in the part that PostgreSQL shares or that `dialect` translates:
//!
//! - Parameters are numbered: `?1`, `?2`. A list is `x IN (SELECT value FROM json_each(?1))`.
//! - Columns are `INTEGER`, `TEXT` or `BLOB`. A flag is an integer, so compare it: `is_open = 1`.
//! - An upsert is `ON CONFLICT (columns) DO UPDATE`, and names the old row's columns with their table.
//! - A new id comes from `RETURNING id`, and a sum is `CAST(sum(x) AS BIGINT)`.
//!
//! Every call blocks, on any thread, and a change is durable when its call returns.

mod copy;
mod dialect;
mod postgres;
mod sqlite;
mod value;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use value::{FromValue, Row, ToValue, Value};

use self::postgres::Postgres;
pub use self::postgres::leases::Lease;
use self::sqlite::Sqlite;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open {path}: {cause}")]
    Open { path: PathBuf, cause: String },
    #[error(
        "{place} was written by a newer runfacts (schema {found}; this one reads up to {known}). Upgrade runfacts, or \
         restore a backup from before the upgrade"
    )]
    NewerSchema { place: String, found: usize, known: usize },
    /// The same call may succeed later. This one may or may not have taken effect.
    #[error("PostgreSQL is unavailable: {0}")]
    Unavailable(String),
    #[error("another node has taken over the work `{0}`")]
    LeaseLost(String),
    #[error("another node is busy with the work `{0}`; retry")]
    LeaseBusy(String),
    #[error("the control database failed: {0}")]
    Database(String),
}

impl Error {
    /// Whether the same call may succeed later.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::LeaseLost(_) | Self::LeaseBusy(_))
    }
}

/// Longer than the term of a dead node's lease.
const LEASE_PATIENCE: Duration = Duration::from_secs(30);

/// A set of tables. On PostgreSQL all sets share one database, so their tables' names must differ.
pub struct Schema {
    pub name: &'static str,
    /// A released migration is never edited: a change is a new one at the end.
    pub migrations: &'static [&'static str],
}

pub type Params<'a> = &'a [&'a dyn ToValue];

/// A database, or a transaction in one.
pub trait Sql {
    /// Gives the number of rows that changed.
    fn execute(&self, sql: &str, params: Params<'_>) -> Result<u64>;

    fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>>;

    /// `INSERT INTO {into} VALUES … {on_conflict}`, for many rows. No two may conflict with each other in an upsert.
    fn insert_all(&self, into: &str, rows: &[Vec<Value<'_>>], on_conflict: &str) -> Result<()>;

    /// Several statements without parameters.
    fn script(&self, sql: &str) -> Result<()>;

    fn first(&self, sql: &str, params: Params<'_>) -> Result<Option<Row>> {
        Ok(self.query(sql, params)?.into_iter().next())
    }

    /// For a statement that always gives a row.
    fn one(&self, sql: &str, params: Params<'_>) -> Result<Row> {
        self.first(sql, params)?.ok_or_else(|| Error::Database("a statement gave no row".into()))
    }
}

/// Clones share their connections. Several processes may have one database open.
#[derive(Clone)]
pub struct Database(Engine);

#[derive(Clone)]
enum Engine {
    Sqlite(Arc<Sqlite>),
    Postgres(Arc<Postgres>),
}

impl Database {
    /// Opens a SQLite file, creating it for its owner alone, and brings its schema up to date.
    pub fn file(path: &Path, schema: &Schema) -> Result<Self> {
        Self(Engine::Sqlite(Arc::new(Sqlite::open(path)?))).migrated(schema).map_err(|error| match error {
            Error::Database(cause) => Error::Open { path: path.into(), cause },
            other => other,
        })
    }

    pub fn postgres(url: &str, schema: &Schema) -> Result<Self> {
        Self(Engine::Postgres(Arc::new(Postgres::new(url)?))).migrated(&postgres::leases::SCHEMA)?.migrated(schema)
    }

    /// Another set of tables: on SQLite the file `{schema.name}.sqlite` next to this one, and on PostgreSQL more
    /// tables in this database.
    pub fn beside(&self, schema: &Schema) -> Result<Self> {
        match &self.0 {
            Engine::Sqlite(sqlite) => {
                Self::file(&sqlite.path.with_file_name(format!("{}.sqlite", schema.name)), schema)
            }
            Engine::Postgres(_) => self.clone().migrated(schema),
        }
    }

    /// `None` on PostgreSQL.
    pub fn path(&self) -> Option<&Path> {
        match &self.0 {
            Engine::Sqlite(sqlite) => Some(&sqlite.path),
            Engine::Postgres(_) => None,
        }
    }

    /// Stands for this process among the nodes that share the database. `None` on SQLite, which has one server.
    pub fn node(&self) -> Option<i64> {
        match &self.0 {
            Engine::Sqlite(_) => None,
            Engine::Postgres(postgres) => Some(postgres.node),
        }
    }

    /// The sole right among the nodes to the work `name`, or `None` if another has it. Once it has passed to another,
    /// every write of this thread fails. For `keep` after it is dropped, only this node can take it again.
    pub fn lease(&self, name: &str, keep: Duration) -> Result<Option<Lease>> {
        match &self.0 {
            Engine::Sqlite(_) => Ok(Some(Lease::SOLE)),
            Engine::Postgres(postgres) => postgres.lease(name, keep),
        }
    }

    pub fn wait_for_lease(&self, name: &str) -> Result<Lease> {
        let began = Instant::now();
        while began.elapsed() < LEASE_PATIENCE {
            match self.lease(name, Duration::ZERO)? {
                Some(lease) => return Ok(lease),
                None => std::thread::sleep(Duration::from_millis(25)),
            }
        }
        Err(Error::LeaseBusy(name.into()))
    }

    /// Fails if a lease of this thread has passed to another node. For the moment before an effect elsewhere.
    pub fn check_leases(&self) -> Result<()> {
        self.alone(true, |_| Ok(()))
    }

    /// Lets the other nodes have what this one keeps.
    pub fn resign(&self) -> Result<()> {
        match &self.0 {
            Engine::Sqlite(_) => Ok(()),
            Engine::Postgres(postgres) => postgres.resign(),
        }
    }

    /// Commits if `work` succeeds. Transactions that name the same `lock` run one at a time, across all processes, so
    /// what one has read stays true until it ends. `work` must use only the handle that it is given, and be brief.
    pub fn transaction<T>(&self, lock: &str, work: impl FnOnce(&dyn Sql) -> Result<T>) -> Result<T> {
        match &self.0 {
            Engine::Sqlite(sqlite) => sqlite.transaction(work),
            Engine::Postgres(postgres) => postgres.transaction(lock, work),
        }
    }

    /// Makes the bytes of deleted and replaced rows leave the files. It writes the tables anew while their users
    /// wait, so call it once after a round of removals. On SQLite that is the whole file, and its write-ahead log is
    /// emptied. PostgreSQL's write-ahead log and its archives are beyond a client's reach.
    pub fn scrub(&self, tables: &[&str]) -> Result<()> {
        match &self.0 {
            Engine::Sqlite(sqlite) => sqlite.scrub(),
            Engine::Postgres(postgres) => postgres.scrub(tables),
        }
    }

    /// The same for a few small tables, at a cost that the size of the others does not change. No file shrinks.
    pub fn scrub_only(&self, tables: &[&str]) -> Result<()> {
        match &self.0 {
            Engine::Sqlite(sqlite) => sqlite.scrub_only(tables),
            Engine::Postgres(postgres) => postgres.scrub(tables),
        }
    }

    /// Applies what is missing in one transaction, so a crash leaves the old schema or the new.
    fn migrated(self, schema: &Schema) -> Result<Self> {
        self.transaction("schema", |sql| {
            sql.script("CREATE TABLE IF NOT EXISTS schemas (name TEXT PRIMARY KEY, version INTEGER NOT NULL) STRICT")?;
            let found = sql.first("SELECT version FROM schemas WHERE name = ?1", &[&schema.name])?;
            let (found, known) = (found.map_or(Ok(0), |row| row.get(0))?, schema.migrations.len());
            if found > known {
                let place = self.path().map_or("the PostgreSQL database".into(), |path| path.display().to_string());
                return Err(Error::NewerSchema { place, found, known });
            }
            if found < known {
                schema.migrations[found..].iter().try_for_each(|migration| sql.script(migration))?;
                let note = "INSERT INTO schemas VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET version = ?2";
                sql.execute(note, &[&schema.name, &known])?;
            }
            Ok(())
        })?;
        Ok(self)
    }

    fn alone<T>(&self, writes: bool, work: impl FnOnce(&dyn Sql) -> Result<T>) -> Result<T> {
        match &self.0 {
            Engine::Sqlite(sqlite) => work(&*sqlite.connection.lock()),
            Engine::Postgres(postgres) => postgres.alone(writes, work),
        }
    }
}

impl Sql for Database {
    fn execute(&self, sql: &str, params: Params<'_>) -> Result<u64> {
        self.alone(true, |connection| connection.execute(sql, params))
    }

    fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        self.alone(!sql.starts_with("SELECT"), |connection| connection.query(sql, params))
    }

    fn insert_all(&self, into: &str, rows: &[Vec<Value<'_>>], on_conflict: &str) -> Result<()> {
        self.transaction(into, |sql| sql.insert_all(into, rows, on_conflict))
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.alone(true, |connection| connection.script(sql))
    }
}
