//! A pool of PostgreSQL connections. They are made when needed, so an outage ends by itself.

mod connection;
pub mod leases;
mod settings;

use std::sync::Once;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};

use self::connection::Connection;
use self::settings::Settings;
use super::{Error, Result, Sql};

const MOST_CONNECTIONS: usize = 16;

/// For a connection to be free, and for a new one to be made.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// For the transactions that may still see deleted rows to end.
const READERS_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Postgres {
    settings: Settings,
    /// Drives the sockets. Callers wait on their own threads, which may belong to another runtime.
    runtime: Option<Runtime>,
    pool: Mutex<Pool>,
    returned: Condvar,
    /// Stands for this process in the leases.
    pub node: i64,
    leases: Mutex<Vec<leases::Held>>,
    renewing: Once,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Connection>,
    lent: usize,
}

/// One of the places in the pool. It is given back even on a panic, though then without its connection.
struct Loan<'a>(&'a Postgres, Option<Connection>);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut pool = self.0.pool.lock();
        pool.lent -= 1;
        pool.idle.extend(self.1.take());
        self.0.returned.notify_one();
    }
}

impl Postgres {
    pub fn new(url: &str) -> Result<Self> {
        let settings = Settings::parse(url).map_err(|cause| Error::Open { path: "postgres_url".into(), cause })?;
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build();
        let runtime = Some(runtime.map_err(|error| Error::Database(error.to_string()))?);
        let node = getrandom::u64().map_err(|error| Error::Database(error.to_string()))? as i64;
        let (pool, leases) = Default::default();
        Ok(Self { settings, runtime, pool, returned: Condvar::new(), node, leases, renewing: Once::new() })
    }

    /// For one statement.
    pub fn alone<T>(&self, writes: bool, work: impl FnOnce(&dyn Sql) -> Result<T>) -> Result<T> {
        self.with_connection(|connection| match writes && !self.held_by_thread().is_empty() {
            true => connection.transaction(|| self.fence(connection).and_then(|()| work(connection))),
            false => work(connection),
        })
    }

    pub fn transaction<T>(&self, lock: &str, work: impl FnOnce(&dyn Sql) -> Result<T>) -> Result<T> {
        self.with_connection(|connection| {
            connection.transaction(|| {
                connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(?1, 0))", &[&lock])?;
                self.fence(connection)?;
                work(connection)
            })
        })
    }

    pub fn scrub(&self, tables: &[&str]) -> Result<()> {
        self.with_connection(|connection| {
            wait_for_older_transactions(connection)?;
            // The planner's statistics hold samples of the rows.
            tables.iter().try_for_each(|table| connection.unless_locked(&format!("VACUUM (FULL, ANALYZE) {table}")))
        })
    }

    fn with_connection<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let borrow = || {
            let mut loan = self.lend()?;
            let runtime = self.runtime.as_ref().expect("only dropping takes it");
            let connection = loan.1.take().map_or_else(|| Connection::new(&self.settings, runtime), Ok)?;
            let done = work(&connection);
            loan.1 = Some(connection).filter(Connection::is_sound);
            done
        };
        match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
            Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(borrow),
            _ => borrow(),
        }
    }

    fn lend(&self) -> Result<Loan<'_>> {
        let mut pool = self.pool.lock();
        self.returned.wait_while_for(&mut pool, |pool| pool.lent == MOST_CONNECTIONS, CONNECT_TIMEOUT);
        if pool.lent == MOST_CONNECTIONS {
            return Err(Error::Unavailable("every connection is busy".into()));
        }
        pool.lent += 1;
        pool.idle.retain(Connection::is_sound);
        Ok(Loan(self, pool.idle.pop()))
    }
}

/// `VACUUM FULL` copies a deleted row for as long as any transaction could see it: a session's, a prepared one, or a
/// standby's, for which its slot speaks. It would also wait for a backup's lock, and every user of the table behind it.
fn wait_for_older_transactions(sql: &dyn Sql) -> Result<()> {
    let older = "WITH sessions AS (SELECT * FROM pg_stat_activity
                     WHERE pid != pg_backend_pid() AND backend_type IS DISTINCT FROM 'autovacuum worker')
                 SELECT count(*) FROM (
                     SELECT backend_xid FROM sessions
                     UNION ALL SELECT backend_xmin FROM sessions WHERE coalesce(datname = current_database(), true)
                     UNION ALL SELECT transaction FROM pg_prepared_xacts
                     UNION ALL SELECT xmin FROM pg_replication_slots
                 ) AS horizons (oldest) WHERE age(oldest) > age(?1::xid)";
    let now: String = sql.one("SELECT pg_current_xact_id()::xid::text", &[])?.get(0)?;
    let began = Instant::now();
    while sql.one(older, &[&now])?.get::<u64>(0)? > 0 {
        if began.elapsed() > READERS_TIMEOUT {
            let problem = "a long transaction, or a replication slot that is behind, keeps deleted rows on disk";
            return Err(Error::Unavailable(problem.into()));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
