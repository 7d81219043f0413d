//! One connection, used by one thread at a time. No call waits for ever.

use std::cell::{Cell, RefCell};
use std::error::Error as _;
use std::time::Duration;

use bytes::BytesMut;
use foldhash::HashMap;
use tokio::runtime::{Handle, Runtime};
use tokio::task::AbortHandle;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Statement};

use super::CONNECT_TIMEOUT;
use super::settings::Settings;
use crate::database::{Error, Params, Result, Row, Sql, Value, dialect};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(20);

/// For schema changes and `VACUUM`.
const UPKEEP_TIMEOUT: Duration = Duration::from_secs(3600);

/// A node that stalls in a transaction must not keep its locks, and a commit must be on disk whatever the default is,
/// or becomes on a reload. Each statement has its own time limit here, and a role's would stop `VACUUM`.
/// A backend that waits for a lock does not notice that its client has left, so it gives up before the client does.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '5s';
    SET lock_timeout = '15s';
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = 0;
    SET jit = off;
    SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)";

pub struct Connection {
    client: Client,
    runtime: Handle,
    socket: AbortHandle,
    statements: RefCell<HashMap<(String, Vec<Type>), Statement>>,
    /// Nobody knows what state the server's side is in.
    is_lost: Cell<bool>,
}

impl Connection {
    pub fn new(settings: &Settings, runtime: &Runtime) -> Result<Self> {
        let connected = wait(runtime.handle(), CONNECT_TIMEOUT, settings.config.connect(settings.tls.clone()))?;
        let (client, socket) = connected.map_err(failure)?;
        let connection = Self {
            client,
            runtime: runtime.handle().clone(),
            socket: runtime.spawn(socket).abort_handle(),
            statements: RefCell::default(),
            is_lost: Cell::new(false),
        };
        connection.run(CONNECT_TIMEOUT, connection.client.batch_execute(SESSION))?;
        Ok(connection)
    }

    pub fn is_sound(&self) -> bool {
        !self.is_lost.get() && !self.client.is_closed()
    }

    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run(STATEMENT_TIMEOUT, self.client.batch_execute("BEGIN"))?;
        // After a failed statement, `COMMIT` would roll back without an error. `SELECT` fails instead.
        let commit = |done| self.run(STATEMENT_TIMEOUT, self.client.batch_execute("SELECT; COMMIT")).map(|()| done);
        let done = work().and_then(commit);
        if done.is_err() && self.is_sound() && self.run(CONNECT_TIMEOUT, self.client.batch_execute("ROLLBACK")).is_err()
        {
            self.is_lost.set(true);
        }
        done
    }

    /// For a statement that locks a whole table. All the table's users queue behind it while it waits for the lock, so it
    /// waits only a little longer than autovacuum takes to give way.
    pub fn unless_locked(&self, sql: &str) -> Result<()> {
        self.patiently("SET lock_timeout = '2s'")?;
        self.patiently(sql).inspect_err(|_| self.is_lost.set(true))?;
        self.patiently(SESSION)
    }

    fn patiently(&self, sql: &str) -> Result<()> {
        self.run(UPKEEP_TIMEOUT, self.client.batch_execute(sql))
    }

    fn run<T>(&self, timeout: Duration, call: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let done = wait(&self.runtime, timeout, call).and_then(|done| done.map_err(failure));
        if let Err(Error::Unavailable(_)) = done {
            self.is_lost.set(true);
        }
        done
    }

    fn prepare(&self, sql: &str, types: Vec<Type>) -> Result<Statement> {
        let key = (sql.to_owned(), types);
        if let Some(statement) = self.statements.borrow().get(&key) {
            return Ok(statement.clone());
        }
        let statement = self.run(STATEMENT_TIMEOUT, self.client.prepare_typed(&dialect::statement(sql), &key.1))?;
        self.statements.borrow_mut().insert(key, statement.clone());
        Ok(statement)
    }

    fn bind<'a>(&self, sql: &str, params: Params<'a>) -> Result<(Statement, Vec<Value<'a>>)> {
        let values: Vec<Value> = params.iter().map(|param| param.value()).collect();
        Ok((self.prepare(sql, values.iter().map(type_of).collect())?, values))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.is_lost.get() {
            self.socket.abort();
        }
    }
}

impl Sql for Connection {
    fn execute(&self, sql: &str, params: Params<'_>) -> Result<u64> {
        let (statement, values) = self.bind(sql, params)?;
        self.run(STATEMENT_TIMEOUT, self.client.execute_raw(&statement, values))
    }

    fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        let (statement, values) = self.bind(sql, params)?;
        let values: Vec<&(dyn ToSql + Sync)> = values.iter().map(|value| value as _).collect();
        let rows = self.run(STATEMENT_TIMEOUT, self.client.query(&statement, &values))?;
        let row = |row: &tokio_postgres::Row| (0..row.len()).map(|at| read(row, at)).collect::<Result<_, _>>().map(Row);
        rows.iter().map(row).collect::<Result<_, _>>().map_err(|error| Error::Database(describe(&error)))
    }

    /// One statement, with an array for each column.
    fn insert_all(&self, into: &str, rows: &[Vec<Value<'_>>], on_conflict: &str) -> Result<()> {
        let Some(first) = rows.first() else { return Ok(()) };
        let columns: Vec<Vec<&Value>> = (0..first.len()).map(|at| rows.iter().map(|row| &row[at]).collect()).collect();
        let types =
            columns.iter().map(|column| match column.iter().find(|value| !value.is_null()).unwrap_or(&column[0]) {
                Value::Text(_) => Type::TEXT_ARRAY,
                Value::Blob(_) => Type::BYTEA_ARRAY,
                _ => Type::INT8_ARRAY,
            });
        let marks: Vec<String> = (1..=first.len()).map(|number| format!("?{number}")).collect();
        let insert = format!("INSERT INTO {into} SELECT * FROM unnest({}) {on_conflict}", marks.join(", "));
        let statement = self.prepare(&insert, types.collect())?;
        self.run(STATEMENT_TIMEOUT, self.client.execute_raw(&statement, &columns)).map(drop)
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.patiently(&dialect::schema(sql))
    }
}

/// Polls on the calling thread, with the sockets and timers of `runtime`.
fn wait<T>(runtime: &Handle, timeout: Duration, call: impl Future<Output = T>) -> Result<T> {
    let _entered = runtime.enter();
    let limited = tokio::task::coop::unconstrained(tokio::time::timeout(timeout, call));
    futures::executor::block_on(limited)
        .map_err(|_| Error::Unavailable(format!("no answer in {} s", timeout.as_secs())))
}

/// Without the server's detail, which may quote a row.
pub fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => error.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn failure(error: tokio_postgres::Error) -> Error {
    // The classes of SQLSTATE for connections, read-only standbys, deadlocks, resources, lock timeouts, shutdowns and
    // the disk.
    let may_pass = error.code().is_none_or(|state| {
        state.code() != "25P02"
            && ["08", "25", "40", "53", "55P03", "57", "58"].iter().any(|class| state.code().starts_with(class))
    });
    if may_pass { Error::Unavailable(describe(&error)) } else { Error::Database(describe(&error)) }
}

fn type_of(value: &Value<'_>) -> Type {
    match value {
        Value::Integer(_) => Type::INT8,
        Value::Text(_) => Type::TEXT,
        Value::Blob(_) => Type::BYTEA,
        Value::Integers(_) => Type::INT8_ARRAY,
        Value::Texts(_) => Type::TEXT_ARRAY,
        Value::Blobs(_) => Type::BYTEA_ARRAY,
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Self::Integer(integer) => integer.to_sql(kind, out),
            // PostgreSQL's text cannot hold a zero byte.
            Self::Text(Some(text)) if text.contains('\0') => text.replace('\0', "\u{fffd}").to_sql(kind, out),
            Self::Text(text) => text.to_sql(kind, out),
            Self::Blob(blob) => blob.to_sql(kind, out),
            Self::Integers(list) => (&list[..]).to_sql(kind, out),
            Self::Texts(list) => (&list[..]).to_sql(kind, out),
            Self::Blobs(list) => list.to_sql(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

fn read(row: &tokio_postgres::Row, at: usize) -> Result<Value<'static>, tokio_postgres::Error> {
    Ok(match *row.columns()[at].type_() {
        Type::TEXT => Value::Text(row.try_get::<_, Option<String>>(at)?.map(Into::into)),
        Type::BYTEA => Value::Blob(row.try_get::<_, Option<Vec<u8>>>(at)?.map(Into::into)),
        Type::BOOL => Value::Integer(row.try_get::<_, Option<bool>>(at)?.map(Into::into)),
        Type::INT4 => Value::Integer(row.try_get::<_, Option<i32>>(at)?.map(Into::into)),
        _ => Value::Integer(row.try_get(at)?),
    })
}
