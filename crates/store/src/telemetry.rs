//! What the service needs of a telemetry store. The fold worker and every question are written once, over this.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use runfacts_model::query::{Column, Group, List, Position, Selection, Totals};
use runfacts_model::summary::Summary;
use runfacts_model::units::Millis;
use runfacts_model::{Batch, Home, Link, Nanos, Record, SpanId, Tenant, TraceId};
use tokio::sync::oneshot;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("{} is in use by another runfacts process", .0.display())]
    InUse(PathBuf),
    #[error("{} has storage format {found}, and this release reads up to {known}; upgrade runfacts", path.display())]
    NewerFormat { path: PathBuf, found: u32, known: u32 },
    #[error("{} is damaged: {problem}. See \"Damaged files\" in docs/operations.md", path.display())]
    Damaged { path: PathBuf, problem: String },
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: Arc<std::io::Error> },
    #[error("the store is behind with its writing")]
    Behind,
    #[error("something was erased while this was on its way")]
    Stale,
    /// A database is away, and the same call may succeed later.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Failed(String),
    #[error("the server's disk is nearly full")]
    LowDisk,
}

impl From<crate::database::Error> for Error {
    fn from(error: crate::database::Error) -> Self {
        if error.may_pass() { Self::Unavailable(error.to_string()) } else { Self::Failed(error.to_string()) }
    }
}

/// Which changes to fold, where several nodes share the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turns {
    /// Those that no other node is folding, or has just folded.
    Free,
    /// These two wait for the other nodes.
    Of(Tenant),
    All,
}

/// Resolves once the batch is durable and visible to [`Telemetry::records`].
pub type Acknowledgement = oneshot::Receiver<Result<()>>;

pub trait Telemetry: Send + Sync {
    /// Never blocks. The caller bounds how much is waiting.
    fn append(&self, batch: Batch) -> Acknowledgement;

    /// The same, for one tenant's batch that has met its documents of tombstones up to the given id. Where another node
    /// has laid more, it stores nothing and fails as [`Error::Stale`]. Where one lays more from then on, that node finds
    /// the batch among the [`unfolded_inserts`](Self::unfolded_inserts).
    fn append_screened(&self, batch: Batch, _tombstones: u64) -> Acknowledgement {
        self.append(batch)
    }

    /// Every acknowledged record of each home, resends included. A home with none is left out.
    fn records(&self, homes: &[Home]) -> Result<Records>;

    /// The homes that offer each link, though not many more than `enough` for any one link. A pair may repeat.
    /// The links of an event are found at once, and the rest once its home is folded.
    fn linked(&self, tenant: Tenant, links: &[Link], enough: usize) -> Result<Vec<(Link, TraceId)>>;

    /// Gives false after `timeout`, or true as soon as the store needs its changes folded to make room.
    fn wait_for_changes(&self, timeout: Duration) -> bool;

    /// Calls `fold` once for each share of the changes, with the sole right to it. `fold` goes from
    /// [`changes`](Self::changes) to [`settle`](Self::settle), and says whether it got there.
    fn take_turns(&self, _: Turns, _now: Nanos, fold: &mut dyn FnMut() -> bool) -> Result<()> {
        fold();
        Ok(())
    }

    /// The numbers of the tenant's inserts that any node has begun and no turn has finished, even those that may never
    /// be acknowledged. There are none where one process does all the writing.
    fn unfolded_inserts(&self, _: Tenant) -> Result<Vec<u64>> {
        Ok(Vec::new())
    }

    /// Divides homes into those that are best loaded and folded together.
    fn portions(&self, tenant: Tenant, ids: &[TraceId]) -> Vec<Vec<TraceId>>;

    /// The homes that have new records or a deadline that has passed. They are given again until
    /// [`settle`](Self::settle) succeeds. One caller at a time goes from here to there.
    fn changes(&self, now: Nanos) -> Vec<Home>;

    /// Replaces the summaries of their homes, for lists and totals at once.
    fn put(&self, summaries: Vec<Summary>) -> Result<()>;

    /// How long ago another node may have begun a [`put`](Self::put) that does not show here yet, the skew of the clocks
    /// included.
    fn visible_after(&self, _: Tenant) -> Result<Nanos> {
        Ok(0)
    }

    /// Says that each home of the last [`changes`](Self::changes) has its summary put and its evidence sealed,
    /// so that nothing needs replaying for them after a crash.
    fn settle(&self) -> Result<()>;

    /// It differs whenever another node may have changed the tenant's summaries.
    fn revision(&self, _: Tenant) -> Result<i64> {
        Ok(0)
    }

    /// Makes the next [`settle`](Self::settle) write out whatever is buffered.
    fn prepare_to_close(&self) -> Result<()>;

    /// Makes some of the changes, atomically and durably, and gives how many. It leaves out those whose home has
    /// changed since, and those that would take too long. For the caller of [`changes`](Self::changes), once
    /// [`settle`](Self::settle) has written out what was buffered.
    fn rewrite(&self, changes: &[Rewrite]) -> Result<usize>;

    /// Takes the homes that are selected, with the records that they have, out of every answer: at once, durably, and
    /// however many they are. A record that comes later begins the home anew. The selection is of
    /// [`Items::HOMES`](runfacts_model::query::Items::HOMES). For the same caller and moment as [`rewrite`](Self::rewrite).
    fn hide(&self, homes: &Selection) -> Result<()>;

    /// Makes sure that a node which stalled in [`hide`](Self::hide) or [`rewrite`](Self::rewrite) takes nothing more out
    /// of any answer. For the moment before something is promised to be kept.
    fn stop_stalled_removals(&self, _: Tenant) -> Result<()> {
        Ok(())
    }

    /// Does a bounded part of the work of removing from disk what [`hide`](Self::hide) and [`rewrite`](Self::rewrite)
    /// have taken out. True once no file holds any of it. For the same caller and moment.
    fn purge(&self) -> Result<bool>;

    /// One page, newest first, each item with the summary that holds it.
    fn list(&self, list: &List) -> Result<Vec<(Position, Arc<Summary>)>>;

    /// One group for each key that has items, in no order.
    fn totals(&self, totals: &Totals) -> Result<Vec<Group>>;

    /// Some columns of all the items of a selection, as they stand at the call. The parts are roughly in order of time,
    /// and each is read when it is called.
    fn scan(&self, selection: &Selection, columns: &[Column]) -> Result<Vec<Part<'_>>>;

    /// Never waits for the worker.
    fn load(&self) -> Load;

    /// Why a database cannot be used, as of a moment ago. Never waits.
    fn problem(&self) -> Option<String> {
        None
    }

    /// Why the last append failed, if that was a moment ago. It is no reason to refuse the next. Never waits.
    fn append_problem(&self) -> Option<String> {
        None
    }
}

pub type Part<'a> = Box<dyn FnOnce() -> Result<Columns> + Send + 'a>;

pub struct Columns {
    pub rows: usize,
    /// For each column, one value or list for each item, in its stored unit. `None` stands for all nulls.
    pub arrays: Vec<Option<arrow_array::ArrayRef>>,
}

/// A change to one home's stored records, with the summary that goes with it.
pub struct Rewrite {
    pub before: Arc<Summary>,
    pub after: Arc<Summary>,
    pub added: Batch,
    pub removed: Removed,
}

/// Each list is in order.
pub enum Removed {
    /// Only spans go: the events and links that they carried stay.
    Spans(Vec<SpanId>),
    /// By fingerprint. The home's earlier summaries go too, even if the list is empty.
    Records(Vec<u128>),
}

impl Removed {
    pub fn includes(&self, record: Record<'_>) -> bool {
        match self {
            Self::Spans(ids) => record.kind().is_span() && ids.binary_search(&record.head.span).is_ok(),
            Self::Records(fingerprints) => fingerprints.binary_search(&record.fingerprint()).is_ok(),
        }
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Spans(ids) if ids.is_empty())
    }
}

/// How far behind the store is, and how much room it has, for all tenants together.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, schemars::JsonSchema)]
pub struct Load {
    /// Batches that wait for their sync.
    pub queued_batches: u64,
    pub buffered_bytes: u64,
    /// Homes whose newest records are not yet in lists and totals.
    pub unfolded_traces: u64,
    /// The age of the oldest of those records.
    pub fold_lag_ms: Millis,
    pub stored_bytes: u64,
    pub disk_free_bytes: Option<u64>,
    /// With less free, writes are refused.
    pub disk_floor_bytes: Option<u64>,
    pub disk_bytes: Option<u64>,
}

/// Records by home, without copies of those that were in memory already.
#[derive(Default)]
pub struct Records {
    pub(crate) batches: Vec<Arc<Batch>>,
    /// Each record as a position in `batches` and one in that batch.
    pub(crate) homes: Vec<(Home, Vec<(u32, u32)>)>,
}

impl Records {
    pub fn by_home(&self) -> impl Iterator<Item = (Home, Vec<Record<'_>>)> {
        let record = |(batch, row): &(u32, u32)| self.batches[*batch as usize].get(*row as usize);
        let found = self.homes.iter().filter(|(_, places)| !places.is_empty());
        found.map(move |(home, places)| (*home, places.iter().map(record).collect()))
    }
}
