//! Looks at both databases every second, so that `/readyz` and `load` never wait for them.

use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use runfacts_model::Tenant;
use runfacts_model::units::Millis;

use super::Shared;
use super::changes::{self, Backlog};
use super::clickhouse::{Query, wire};
use crate::telemetry::{Error, Load, Result};

const EVERY: Duration = Duration::from_secs(1);

/// Sizes take more work, and change slowly.
const SIZES_EVERY: Duration = Duration::from_secs(5);

/// A database that takes longer over nothing counts as away.
const PATIENCE: Duration = Duration::from_secs(5);

/// A node that is not ready is sent nothing, and so cannot learn that inserts work again.
const FAILED_INSERT_SHOWN: Duration = Duration::from_secs(5);

/// Past this many unfolded homes, a tenant's senders are asked to retry.
const BACKLOG_HOMES: u64 = 1_000_000;

#[derive(Default)]
pub struct Status {
    problem: Option<String>,
    asking_postgres_since: Option<Instant>,
    failed_insert: Option<(Instant, String)>,
    backlog: Vec<Backlog>,
    stored_bytes: u64,
    /// Free and in all, on the fullest shard.
    disk: Option<(u64, u64)>,
}

impl Status {
    pub fn problem(&self) -> Option<String> {
        let is_silent = self.asking_postgres_since.is_some_and(|since| since.elapsed() > PATIENCE);
        self.problem.clone().or(is_silent.then(|| "PostgreSQL is unavailable: it does not answer".into()))
    }

    /// A server that answers may still take no insert: without a quorum, Keeper or room, or with too many parts.
    pub fn note_insert(&mut self, failure: Option<&Error>) {
        let problem = failure.map(|error| format!("records cannot be stored: {error}"));
        let earlier = self.failed_insert.take().map(|(_, problem)| problem);
        if let Some(problem) = problem.as_ref().filter(|_| problem != earlier) {
            tracing::error!("{problem}");
        }
        self.failed_insert = problem.map(|problem| (Instant::now(), problem));
    }

    pub fn insert_problem(&self) -> Option<String> {
        self.failed_insert.clone().filter(|(at, _)| at.elapsed() < FAILED_INSERT_SHOWN).map(|(_, problem)| problem)
    }

    pub fn is_behind(&self, tenant: Tenant) -> bool {
        self.backlog.iter().any(|backlog| backlog.tenant == tenant && backlog.homes > BACKLOG_HOMES)
    }
}

pub fn load(shared: &Shared) -> Load {
    let status = shared.status.lock();
    Load {
        queued_batches: shared.queued.load(Ordering::Relaxed) as u64,
        unfolded_traces: status.backlog.iter().map(|backlog| backlog.homes).sum(),
        fold_lag_ms: Millis(status.backlog.iter().map(|backlog| backlog.age_ms * 1000).max().unwrap_or(0)),
        stored_bytes: status.stored_bytes,
        disk_free_bytes: status.disk.map(|disk| disk.0),
        disk_bytes: status.disk.map(|disk| disk.1),
        ..Load::default()
    }
}

/// Until the sender is dropped.
pub fn run(shared: &Shared, running: &mpsc::Receiver<()>) {
    let mut sized = Instant::now();
    while running.recv_timeout(EVERY) == Err(mpsc::RecvTimeoutError::Timeout) {
        let problem = look(shared).err().map(|error| error.to_string());
        let earlier = std::mem::replace(&mut shared.status.lock().problem, problem.clone());
        match (earlier, problem) {
            (None, Some(problem)) => tracing::error!("{problem}"),
            (Some(_), None) => tracing::info!("both databases answer again"),
            (None, None) if sized.elapsed() >= SIZES_EVERY => {
                sized = Instant::now();
                measure(shared);
            }
            _ => {}
        }
    }
}

fn look(shared: &Shared) -> Result<()> {
    shared.status.lock().asking_postgres_since = Some(Instant::now());
    let backlog = changes::backlog(&shared.database);
    let mut status = shared.status.lock();
    status.asking_postgres_since = None;
    status.backlog = backlog?;
    drop(status);
    shared.shards.each(|shard| shard.read(&Query::new("DESCRIBE TABLE records").within(PATIENCE))).map(drop)
}

/// The last figures stay if it fails, as it does for a user who may not read `system.disks`.
pub fn measure(shared: &Shared) {
    let select = "SELECT toUInt64(assumeNotNull((
                      SELECT sum(total_bytes) FROM system.tables WHERE database = currentDatabase()))),
                  sum(free_space), sum(total_space) FROM system.disks";
    let query = Query::new(select).within(PATIENCE);
    let sizes =
        shared.shards.each(|shard| wire::rows(&shard.read(&query)?, |row| Some((row.u64()?, row.u64()?, row.u64()?))));
    if let Ok(sizes) = sizes {
        let mut status = shared.status.lock();
        status.stored_bytes = sizes.iter().flatten().map(|sizes| sizes.0).sum();
        status.disk = sizes.iter().flatten().map(|sizes| (sizes.1, sizes.2)).min();
    }
}
