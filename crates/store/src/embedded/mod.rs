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
mod find;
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
mod state;
mod writer;

use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use runfacts_model::query::{Column, Group, List, Position, Selection, Totals};
use runfacts_model::summary::Summary;
use runfacts_model::{Batch, Home, Link, Nanos, Tenant, TraceId};
use tokio::sync::oneshot;

use self::buffer::HomeSet;
pub(crate) use self::segment::summaries as summary_arrays;
use self::state::{Frozen, Listed, Shared, State, Work};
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
            buffer_bytes: 16 << 20,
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

impl Telemetry for Embedded {
    fn append(&self, batch: Batch) -> Acknowledgement {
        let (done, acknowledgement) = oneshot::channel();
        self.shared.queued.fetch_add(1, Ordering::Relaxed);
        // If the writer is gone, `done` is dropped, and the receiver sees that.
        _ = self.requests.send(Request::Append(batch, done));
        acknowledgement
    }

    fn records(&self, homes: &[Home]) -> Result<Records> {
        find::records(&self.shared, homes)
    }

    fn linked(&self, tenant: Tenant, links: &[Link], enough: usize) -> Result<Vec<(Link, TraceId)>> {
        find::linked(&self.shared, tenant, links, enough)
    }

    fn portions(&self, tenant: Tenant, ids: &[TraceId]) -> Vec<Vec<TraceId>> {
        find::portions(&self.shared, tenant, ids)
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
        let candidates = {
            let state = self.shared.state.read();
            // The old row of a home that is pending is hidden already.
            let homes: Vec<Home> =
                summaries.iter().map(Summary::home).filter(|home| !state.pending.contains(*home)).collect();
            find::holding(&self.shared, &state, &homes)
        };
        let mut replaced = Vec::new();
        for (listed, wanted) in candidates {
            replaced.push((listed.segment.id(), listed.segment.rows_of(&wanted)?));
        }
        summaries.iter().for_each(|summary| work.set_deadline(summary.home(), summary.deadline));
        flush::begin_with(&self.shared, &mut work, &summaries);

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
