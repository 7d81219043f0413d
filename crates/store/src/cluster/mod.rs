//! The cluster's store: records and summaries in ClickHouse, and whatever needs a transaction in PostgreSQL.
//! A node holds nothing that another needs. `docs/cluster.md` describes it for operators.
//!
//! ```text
//! append ─▶ writer ─▶ pieces (ClickHouse) ─▶ changes (PostgreSQL) ─▶ acknowledged
//!                                               │ a turn, under the tenant's lease
//!                     summaries, links ◀─ fold ◀┘─▶ ledger ─▶ changes deleted
//! ```
//!
//! Invariants:
//! - A home's records, links and summary are on one shard.
//! - Every stored piece has a row in `changes` until a turn has folded its home and sealed the evidence.
//! - Versions grow with the lease's epoch, and the next turn folds all that a failed one had taken. So whatever a stalled
//!   node writes late is behind a newer row.

mod changes;
mod clickhouse;
mod links;
pub mod migrate;
mod monitor;
mod notes;
mod pieces;
mod questions;
mod removal;
mod restore;
mod schema;
mod summaries;
mod turns;
mod writer;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

pub use notes::Notes;
use parking_lot::Mutex;
use runfacts_model::query::{Column, Group, List, Position, Selection, Totals};
use runfacts_model::summary::Summary;
use runfacts_model::time::{MILLISECOND, SECOND};
use runfacts_model::{Batch, Home, Link, Nanos, Tenant, TraceId};
use tokio::sync::oneshot;

use self::clickhouse::Shards;
use self::summaries::Layout;
use crate::database::Database;
use crate::telemetry::{Acknowledgement, Error, Load, Part, Records, Result, Rewrite, Telemetry, Turns};

pub struct Cluster {
    shared: Arc<Shared>,
    /// Dropping these ends the writer and the monitor.
    requests: mpsc::Sender<writer::Request>,
    _monitor: mpsc::Sender<()>,
}

struct Shared {
    database: Database,
    shards: Shards,
    layout: Layout,
    turn: Mutex<Option<turns::Turn>>,
    status: Mutex<monitor::Status>,
    /// Batches that the writer has not yet answered.
    queued: AtomicUsize,
}

impl Shared {
    fn open(control: &Database, urls: &[Vec<String>]) -> Result<Self> {
        let (shards, database) = (Shards::new(urls)?, control.beside(&schema::POSTGRES)?);
        schema::prepare(&database, &shards)?;
        let (layout, (turn, status, queued)) = (Layout::read(&shards.0[0])?, Default::default());
        Ok(Self { database, shards, layout, turn, status, queued })
    }
}

impl Cluster {
    /// `urls` has, for each shard, those of its replicas. The tables are created or brought up to date.
    pub fn open(control: &Database, urls: &[Vec<String>]) -> Result<Self> {
        let shared = Arc::new(Shared::open(control, urls)?);
        migrate::refuse_if_unfinished(&shared.database)?;
        monitor::measure(&shared);
        let ((requests, waiting), (monitor, running)) = (mpsc::channel(), mpsc::channel());
        let start = |name: &str, work: Box<dyn FnOnce(&Shared) + Send>| {
            let (shared, thread) = (shared.clone(), std::thread::Builder::new().name(name.into()));
            thread.spawn(move || work(&shared)).map_err(|error| Error::Failed(error.to_string()))
        };
        start("writer", Box::new(move |shared| writer::run(shared, &waiting)))?;
        start("monitor", Box::new(move |shared| monitor::run(shared, &running)))?;
        Ok(Self { shared, requests, _monitor: monitor })
    }

    pub fn notes(&self) -> Result<Notes> {
        Ok(Notes::new(self.shared.database.clone())?)
    }
}

impl Telemetry for Cluster {
    fn append(&self, batch: Batch) -> Acknowledgement {
        self.append_screened(batch, u64::MAX)
    }

    fn append_screened(&self, batch: Batch, tombstones: u64) -> Acknowledgement {
        let (done, acknowledgement) = oneshot::channel();
        if batch.iter().next().is_some_and(|record| self.shared.status.lock().is_behind(record.head.tenant)) {
            _ = done.send(Err(Error::Behind));
        } else {
            self.shared.queued.fetch_add(1, Ordering::Relaxed);
            _ = self.requests.send(writer::Request { batch, tombstones, done });
        }
        acknowledgement
    }

    fn records(&self, homes: &[Home]) -> Result<Records> {
        let mut all = Vec::new();
        for homes in homes.chunk_by(|a, b| a.tenant == b.tenant) {
            all.extend(pieces::versions(&self.shared, homes[0].tenant, homes.iter().map(|home| home.id))?);
        }
        pieces::keep_newest(&mut all);
        turns::note_read(&self.shared, &all);
        Ok(pieces::into_records(all))
    }

    fn linked(&self, tenant: Tenant, links: &[Link], enough: usize) -> Result<Vec<(Link, TraceId)>> {
        links::offers(&self.shared, tenant, links, enough)
    }

    fn wait_for_changes(&self, timeout: Duration) -> bool {
        std::thread::sleep(timeout);
        false
    }

    fn take_turns(&self, turns: Turns, now: Nanos, fold: &mut dyn FnMut() -> bool) -> Result<()> {
        turns::take(&self.shared, turns, now, fold)
    }

    fn unfolded_inserts(&self, tenant: Tenant) -> Result<Vec<u64>> {
        Ok(changes::noted(&self.shared.database, tenant)?)
    }

    fn portions(&self, _: Tenant, ids: &[TraceId]) -> Vec<Vec<TraceId>> {
        /// Enough to share the cost of each query.
        const AT_ONCE: usize = 16_384;
        ids.chunks(AT_ONCE).map(<[TraceId]>::to_vec).collect()
    }

    fn changes(&self, _: Nanos) -> Vec<Home> {
        turns::homes(&self.shared)
    }

    fn put(&self, summaries: Vec<Summary>) -> Result<()> {
        turns::put(&self.shared, &summaries)
    }

    fn visible_after(&self, tenant: Tenant) -> Result<Nanos> {
        Ok(3 * SECOND + changes::turn_age_ms(&self.shared.database, tenant)? * MILLISECOND)
    }

    fn settle(&self) -> Result<()> {
        turns::settle(&self.shared)
    }

    fn revision(&self, tenant: Tenant) -> Result<i64> {
        Ok(changes::revision(&self.shared.database, tenant)?)
    }

    fn prepare_to_close(&self) -> Result<()> {
        Ok(())
    }

    fn rewrite(&self, changes: &[Rewrite]) -> Result<usize> {
        removal::rewrite(&self.shared, changes)
    }

    fn hide(&self, homes: &Selection) -> Result<()> {
        removal::hide(&self.shared, homes)
    }

    fn stop_stalled_removals(&self, tenant: Tenant) -> Result<()> {
        removal::end_stalled(&self.shared, tenant)
    }

    fn purge(&self) -> Result<bool> {
        removal::purge(&self.shared)
    }

    fn list(&self, list: &List) -> Result<Vec<(Position, Arc<Summary>)>> {
        questions::list(&self.shared, list)
    }

    fn totals(&self, totals: &Totals) -> Result<Vec<Group>> {
        questions::totals(&self.shared, totals)
    }

    fn scan(&self, selection: &Selection, columns: &[Column]) -> Result<Vec<Part<'_>>> {
        questions::parts(&self.shared, selection, columns)
    }

    fn load(&self) -> Load {
        monitor::load(&self.shared)
    }

    fn problem(&self) -> Option<String> {
        self.shared.status.lock().problem()
    }

    fn append_problem(&self) -> Option<String> {
        self.shared.status.lock().insert_problem()
    }
}
