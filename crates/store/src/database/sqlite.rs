//! One SQLite file. Dropping the last handle folds the write-ahead log back in and removes it.

use std::fs::OpenOptions;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, TransactionBehavior, params_from_iter};

use super::{Error, Params, Result, Row, Sql, Value};

/// How long to wait for another process, such as `runfacts key create`, to finish its transaction.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Sqlite {
    pub path: PathBuf,
    pub connection: Mutex<Connection>,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        let cannot_open = |cause: String| Error::Open { path: path.into(), cause };
        create_private(path).map_err(|error| cannot_open(error.to_string()))?;
        let connection = connect(path).map_err(|error| match error.sqlite_extended_error_code() {
            // SQLite calls this only an I/O error.
            Some(rusqlite::ffi::SQLITE_IOERR_SHMSIZE) => cannot_open("the disk is full; free a little room".into()),
            _ => cannot_open(error.to_string()),
        })?;
        connection.set_prepared_statement_cache_capacity(128);
        Ok(Self { path: path.into(), connection: Mutex::new(connection) })
    }

    pub fn transaction<T>(&self, work: impl FnOnce(&dyn Sql) -> Result<T>) -> Result<T> {
        let mut connection = self.connection.lock();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let done = work(&*transaction)?;
        transaction.commit()?;
        Ok(done)
    }

    /// `secure_delete` is not enough: a row that once moved between pages may have left a copy behind.
    pub fn scrub(&self) -> Result<()> {
        let connection = self.connection.lock();
        connection.execute_batch("VACUUM")?;
        empty_log(&connection)
    }

    /// Empties each table and fills it again. A `DELETE` of all rows frees a table's pages whole, and `secure_delete`
    /// then overwrites them; but with foreign keys on, it would go row by row.
    pub fn scrub_only(&self, tables: &[&str]) -> Result<()> {
        let mut connection = self.connection.lock();
        connection.execute_batch("PRAGMA foreign_keys = OFF")?;
        let mut refill = || {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for table in tables {
                transaction.execute_batch(&format!(
                    "CREATE TEMP TABLE staying AS SELECT * FROM {table}; DELETE FROM {table};
                     INSERT INTO {table} SELECT * FROM staying; DROP TABLE staying"
                ))?;
            }
            transaction.commit()
        };
        let refilled = refill();
        connection.execute_batch("PRAGMA foreign_keys = ON")?;
        refilled?;
        empty_log(&connection)
    }
}

fn empty_log(connection: &Connection) -> Result<()> {
    match connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        true => Err(Error::Database("another process keeps its write-ahead log from being emptied".into())),
        false => Ok(()),
    }
}

impl Sql for Connection {
    fn execute(&self, sql: &str, params: Params<'_>) -> Result<u64> {
        Ok(self.prepare_cached(sql)?.execute(params_from_iter(params.iter().map(|param| param.value())))? as u64)
    }

    fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        let mut statement = self.prepare_cached(sql)?;
        let width = statement.column_count();
        let rows = statement.query_and_then(params_from_iter(params.iter().map(|param| param.value())), |row| {
            (0..width).map(|at| read(row.get_ref(at)?)).collect::<Result<_>>().map(Row)
        })?;
        rows.collect()
    }

    fn insert_all(&self, into: &str, rows: &[Vec<Value<'_>>], on_conflict: &str) -> Result<()> {
        let Some(first) = rows.first() else { return Ok(()) };
        let marks = vec!["?"; first.len()].join(", ");
        let mut insert = self.prepare_cached(&format!("INSERT INTO {into} VALUES ({marks}) {on_conflict}"))?;
        for row in rows {
            insert.execute(params_from_iter(row))?;
        }
        Ok(())
    }

    fn script(&self, sql: &str) -> Result<()> {
        Ok(self.execute_batch(sql)?)
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, to: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Integer(integer) => integer.to_sql(to),
            Self::Text(text) => text.as_deref().to_sql(to),
            Self::Blob(blob) => blob.as_deref().to_sql(to),
            Self::Integers(list) => serde_json::json!(list).to_string().to_sql(to),
            Self::Texts(list) => serde_json::json!(list).to_string().to_sql(to),
            Self::Blobs(_) => Err(rusqlite::Error::InvalidQuery),
        }
    }
}

pub fn read(value: ValueRef<'_>) -> Result<Value<'static>> {
    Ok(match value {
        ValueRef::Null => Value::Integer(None),
        ValueRef::Integer(integer) => Value::Integer(Some(integer)),
        ValueRef::Text(text) => Value::Text(Some(String::from_utf8_lossy(text).into_owned().into())),
        ValueRef::Blob(blob) => Value::Blob(Some(blob.to_vec().into())),
        ValueRef::Real(_) => return Err(Error::Database("a column is not an integer, a text or a blob".into())),
    })
}

/// SQLite gives its side files the permissions of this one. An existing file is not opened, because closing it again
/// would release the locks that other connections of this process hold.
fn create_private(path: &Path) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // The first switch to WAL upgrades a lock, and SQLite does not wait for that by itself.
    let deadline = Instant::now() + BUSY_TIMEOUT;
    while let Err(error) = connection.execute_batch("PRAGMA journal_mode = WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || Instant::now() > deadline {
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON")?;
    // A retired key's seed must not linger in its page, nor an erased name in a free one.
    connection.execute_batch("PRAGMA secure_delete = ON")?;
    // A killed process may have left commits whose sync failed. Linux shows their pages and never stores them, so a
    // power cut would take all that was committed after them. This writes them again.
    _ = connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
    Ok(connection)
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Database(format!(
                "control.sqlite or content.sqlite is damaged ({error}); restore the data folder from a backup"
            )),
            _ => Self::Database(error.to_string()),
        }
    }
}
