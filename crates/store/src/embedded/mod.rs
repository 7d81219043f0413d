//! The embedded store: a log, a buffer and Parquet segments in one folder. `docs/reference/storage.md` has the formats.
//!
//! ```text
//! append ─▶ log (one sync for all who wait) ─▶ buffer ─┐ full, old or closing: frozen, folded, then
//! put ────────────────────────────────────▶ pending ───┴▶ segment ─▶ manifest swap ─▶ log files removed
//! ```
//!
//! Invariants:
//! - Every acknowledged record is in a log file from the manifest's `log` on, or in a segment that it lists.
//! - A segment has a summary row for each home that it has records of. That row is how the records are found.
//! - A home has one row that is not hidden: in `pending` or in one segment.
//! - A removed row is hidden too, and its records are given to nobody and copied nowhere.
//! - Replaying the log marks its homes as changed, so a crash costs a fold and nothing else.

mod buffer;
pub mod copy;
mod files;
mod flush;
mod link_index;
mod load;
mod log;
mod manifest;
mod open;
mod pending;
mod removal;
mod rewrite;
mod room;
mod scan;
mod segment;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use parking_lot::{Condvar, Mutex, RwLock};
use roaring::RoaringBitmap;
use runfacts_model::query::{Column, Group, List, Position, Selection, Totals};
use runfacts_model::summary::Summary;
use runfacts_model::{Batch, Home, Link, Nanos, Tenant, TraceId};
use tokio::sync::oneshot;

use self::buffer::{Buffer, HomeSet};
use self::link_index::LinkIndex;
use self::load::Backlog;
use self::pending::Pending;
use self::scan::Table;
pub(crate) use self::segment::summaries as summary_arrays;
use self::segment::{Cache, Segment};
use self::writer::Request;
use crate::telemetry::{Acknowledgement, Error, Load, Part, Records, Result, Rewrite, Telemetry};

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// The buffer becomes a segment at this size. Twice as much can be in memory while it is written.
    pub buffer_bytes: usize,
    /// Or at this age, so that a quiet server gives its memory back.
    pub buffer_age: Duration,
    /// Memory for decoded columns and rows, and for the index of links, to which they give way.
    pub cache_bytes: u64,
    /// With less free room than this, batches are refused. By default it depends on the disk's size.
    pub disk_floor_bytes: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            buffer_bytes: 24 << 20,
            buffer_age: Duration::from_secs(600),
            cache_bytes: 192 << 20,
            disk_floor_bytes: None,
        }
    }
}

pub struct Embedded {
    shared: Arc<Shared>,
    requests: mpsc::Sender<Request>,
    writer: Option<JoinHandle<()>>,
    work: Mutex<Work>,
    _lock: std::fs::File,
}

/// What the writer, the fold worker and readers all use.
struct Shared {
    folder: PathBuf,
    options: Options,
    cache: Arc<Cache>,
    state: RwLock<State>,
    /// Read only while `state` is, so that the two agree on which segments exist.
    index: RwLock<LinkIndex>,
    /// Whether there is a frozen buffer. The worker waits for one to come, and the writer for it to go.
    is_frozen: (Mutex<bool>, Condvar),
    /// Batches that the writer has not yet answered.
    queued: AtomicUsize,
}

#[derive(Default)]
struct State {
    active: Buffer,
    frozen: Option<Arc<Frozen>>,
    changed: HomeSet,
    backlog: Backlog,
    pending: Pending,
    segments: BTreeMap<u64, Listed>,
}

/// A buffer that takes no more records.
struct Frozen {
    buffer: Buffer,
    /// The first log file that has none of its records.
    next_log: u64,
}

#[derive(Clone)]
struct Listed {
    segment: Arc<Segment>,
    /// Summary rows that a newer one has replaced.
    hidden: Arc<RoaringBitmap>,
    /// Those of the hidden rows whose records are to leave the disk.
    removed: Arc<RoaringBitmap>,
}

/// The fold worker's own state.
#[derive(Default)]
struct Work {
    unsettled: HomeSet,
    /// The frozen buffer whose homes have all been handed out, and the log position that the manifest has.
    covered: Option<Arc<Frozen>>,
    manifest_log: u64,
    head_start: Option<flush::HeadStart>,
    /// The last swap failed, so the folder may have either manifest.
    is_manifest_in_doubt: bool,
    next_segment: u64,
    /// Segments that have left the manifest, and whose files stay for as long as a reader has them.
    replaced: Vec<Weak<Segment>>,
    deadlines: BTreeSet<(Nanos, Home)>,
    deadline_of: HashMap<Home, Nanos>,
}

impl Work {
    fn set_deadline(&mut self, home: Home, deadline: Option<Nanos>) {
        if let Some(old) = self.deadline_of.remove(&home) {
            self.deadlines.remove(&(old, home));
        }
        if let Some(deadline) = deadline {
            self.deadline_of.insert(home, deadline);
            self.deadlines.insert((deadline, home));
        }
    }
}

impl State {
    /// The manifest says which rows are hidden, so before it is written the newer row of each must be one that a
    /// crash cannot lose.
    fn survives_a_crash(&self) -> bool {
        let is_in_log =
            |home| self.active.contains(home) || self.frozen.iter().any(|frozen| frozen.buffer.contains(home));
        self.pending.by_home().all(|(home, _)| is_in_log(home))
    }
}

impl Shared {
    /// The segments that may hold each link, with the positions of those links.
    fn candidates(&self, state: &State, links: impl Iterator<Item = Link>) -> Vec<(Listed, Vec<usize>)> {
        let (index, mut found) = (self.index.read(), BTreeMap::<u64, Vec<usize>>::new());
        for (at, link) in links.enumerate() {
            index.segments(link).for_each(|segment| found.entry(segment).or_default().push(at));
        }
        if found.is_empty() {
            return Vec::new();
        }
        let listed =
            |(id, listed): (&u64, &Listed)| Some((listed.clone(), found.get(&LinkIndex::short_id(*id))?.clone()));
        state.segments.iter().filter_map(listed).collect()
    }

    fn set_frozen(&self, frozen: bool) {
        *self.is_frozen.0.lock() = frozen;
        self.is_frozen.1.notify_all();
    }

    fn tables(&self) -> Vec<Table> {
        let state = self.state.read();
        state.segments.values().cloned().map(Table::Segment).chain(state.pending.chunks().map(Table::Pending)).collect()
    }
}

impl Telemetry for Embedded {
    fn append(&self, batch: Batch) -> Acknowledgement {
        let (done, acknowledgement) = oneshot::channel();
        self.shared.queued.fetch_add(1, Ordering::Relaxed);
        // If the writer is gone, `done` is dropped, and the receiver sees that.
        _ = self.requests.send(Request::Append(batch, done));
        acknowledgement
    }

    fn records(&self, homes: &[Home]) -> Result<Records> {
        let mut records =
            Records { batches: Vec::new(), homes: homes.iter().map(|home| (*home, Vec::new())).collect() };
        let candidates = {
            let state = self.shared.state.read();
            state
                .frozen
                .iter()
                .map(|frozen| &frozen.buffer)
                .chain([&state.active])
                .for_each(|buffer| buffer.add_to(&mut records));
            self.shared.candidates(&state, homes.iter().map(|home| Link::of_home(*home)))
        };
        for (listed, positions) in candidates {
            let position: HashMap<Home, usize> = positions.into_iter().map(|at| (homes[at], at)).collect();
            let mut rows = listed.segment.rows_of(|home| position.contains_key(&home))?;
            rows.retain(|row| !listed.removed.contains(*row));
            let batch = listed.segment.records(&rows)?;
            for (row, record) in batch.iter().enumerate() {
                records.homes[position[&record.home()]].1.push((records.batches.len() as u32, row as u32));
            }
            records.batches.push(Arc::new(batch));
        }
        Ok(records)
    }

    fn linked(&self, tenant: Tenant, links: &[Link], enough: usize) -> Result<Vec<(Link, TraceId)>> {
        let (mut found, mut counts) = (Vec::new(), HashMap::<Link, usize>::default());
        let candidates = {
            let state = self.shared.state.read();
            let frozen = state.frozen.iter().map(|frozen| &frozen.buffer.links);
            for offers in frozen.chain([&state.active.links, &state.pending.links]) {
                for link in links {
                    found.extend(
                        offers
                            .homes(*link)
                            .filter(|home| home.tenant == tenant)
                            .take(enough + 1)
                            .map(|home| (*link, home.id)),
                    );
                }
            }
            self.shared.candidates(&state, links.iter().copied())
        };
        for (listed, positions) in candidates {
            let wanted = positions
                .into_iter()
                .map(|at| links[at])
                .filter(|link| counts.get(link).is_none_or(|count| *count <= enough));
            let wanted: HashSet<Link> = wanted.collect();
            if !wanted.is_empty() {
                listed.segment.each_offer(&wanted, |link, row, home| {
                    if home.tenant == tenant && !listed.hidden.contains(row) {
                        *counts.entry(link).or_default() += 1;
                        found.push((link, home.id));
                    }
                })?;
            }
        }
        Ok(found)
    }

    fn wait_for_changes(&self, timeout: Duration) -> bool {
        let (is_frozen, changed) = &self.shared.is_frozen;
        let mut is_frozen = is_frozen.lock();
        changed.wait_while_for(&mut is_frozen, |is_frozen| !*is_frozen, timeout);
        *is_frozen
    }

    fn changes(&self, now: Nanos) -> Vec<Home> {
        let mut work = self.work.lock();
        let mut state = self.shared.state.write();
        let changed = std::mem::take(&mut state.changed);
        let backlog = &mut state.backlog;
        backlog.handed_out = changed.homes().len() + work.unsettled.homes().len();
        backlog.handed_out_since = backlog.handed_out_since.or(backlog.changed_since.take());
        state.active.note_hand_out();
        work.covered = state.frozen.clone();
        let options = &self.shared.options;
        let is_due = state.active.age() >= options.buffer_age || state.pending.size() >= options.buffer_bytes;
        if is_due && state.frozen.is_none() {
            _ = self.requests.send(Request::Freeze(oneshot::channel().0));
        }
        drop(state);

        let due: Vec<Home> =
            work.deadlines.iter().take_while(|(deadline, _)| *deadline <= now).map(|(_, home)| *home).collect();
        changed.homes().iter().chain(&due).for_each(|home| work.unsettled.insert(*home));
        work.unsettled.homes().to_vec()
    }

    fn put(&self, summaries: Vec<Summary>) -> Result<()> {
        let mut work = self.work.lock();
        let (homes, candidates) = {
            let state = self.shared.state.read();
            // The old row of a home that is pending is hidden already.
            let homes: Vec<Home> =
                summaries.iter().map(Summary::home).filter(|home| !state.pending.contains(*home)).collect();
            let candidates = self.shared.candidates(&state, homes.iter().map(|home| Link::of_home(*home)));
            (homes, candidates)
        };
        let mut replaced = Vec::new();
        for (listed, positions) in candidates {
            let wanted: HashSet<Home> = positions.into_iter().map(|at| homes[at]).collect();
            replaced.push((listed.segment.id(), listed.segment.rows_of(|home| wanted.contains(&home))?));
        }
        summaries.iter().for_each(|summary| work.set_deadline(summary.home(), summary.deadline));
        flush::begin_with(&mut work, &summaries);

        let mut state = self.shared.state.write();
        for (id, rows) in replaced {
            state.segments.entry(id).and_modify(|listed| Arc::make_mut(&mut listed.hidden).extend(rows));
        }
        summaries.into_iter().for_each(|summary| state.pending.put(Arc::new(summary)));
        Ok(())
    }

    fn settle(&self) -> Result<()> {
        let mut work = self.work.lock();
        work.unsettled = HomeSet::default();
        let mut state = self.shared.state.write();
        (state.backlog.handed_out, state.backlog.handed_out_since) = (0, None);
        drop(state);
        match work.covered.take() {
            Some(frozen) => {
                flush::flush(&self.shared, &mut work, frozen).and_then(|()| flush::compact(&self.shared, &mut work))
            }
            None => Ok(()),
        }
    }

    fn prepare_to_close(&self) -> Result<()> {
        let (done, frozen) = oneshot::channel();
        _ = self.requests.send(Request::Freeze(done));
        frozen.blocking_recv().unwrap_or(Err(Error::Behind))
    }

    fn rewrite(&self, changes: &[Rewrite]) -> Result<usize> {
        rewrite::rewrite(&self.shared, &mut self.work.lock(), changes)
    }

    fn hide(&self, homes: &Selection) -> Result<()> {
        removal::hide(&self.shared, &mut self.work.lock(), homes)
    }

    fn purge(&self) -> Result<bool> {
        removal::purge(&self.shared, &mut self.work.lock())
    }

    fn list(&self, list: &List) -> Result<Vec<(Position, Arc<Summary>)>> {
        scan::list(self.shared.tables(), list)
    }

    fn totals(&self, totals: &Totals) -> Result<Vec<Group>> {
        scan::totals(self.shared.tables(), totals)
    }

    fn scan(&self, selection: &Selection, columns: &[Column]) -> Result<Vec<Part<'_>>> {
        Ok(scan::parts(self.shared.tables(), selection, columns))
    }

    fn load(&self) -> Load {
        load::of(&self.shared)
    }
}

impl Drop for Embedded {
    /// Waits for the writer, so that the folder's lock is never released under it.
    fn drop(&mut self) {
        _ = self.requests.send(Request::Stop);
        _ = self.writer.take().map(JoinHandle::join);
    }
}
