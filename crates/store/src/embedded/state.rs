//! What the store holds in memory, and who may change which part.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex, RwLock};
use roaring::RoaringBitmap;
use runfacts_model::{Home, Nanos};

use super::Options;
use super::buffer::{Buffer, HomeSet};
use super::flush::HeadStart;
use super::link_index::LinkIndex;
use super::load::Backlog;
use super::pending::Pending;
use super::scan::Table;
use super::segment::{Cache, Segment};

/// What the writer, the fold worker and readers all use.
pub struct Shared {
    pub folder: PathBuf,
    pub options: Options,
    pub cache: Arc<Cache>,
    pub state: RwLock<State>,
    /// Read only while `state` is, so that the two agree on which segments exist.
    pub index: RwLock<LinkIndex>,
    /// Whether there is a frozen buffer. The worker waits for one to come, and the writer for it to go.
    pub is_frozen: (Mutex<bool>, Condvar),
    /// Batches that the writer has not yet answered.
    pub queued: AtomicUsize,
}

#[derive(Default)]
pub struct State {
    pub active: Buffer,
    pub frozen: Option<Arc<Frozen>>,
    pub changed: HomeSet,
    pub backlog: Backlog,
    pub pending: Pending,
    pub segments: BTreeMap<u64, Listed>,
}

/// A buffer that takes no more records.
pub struct Frozen {
    pub buffer: Buffer,
    /// The first log file that has none of its records.
    pub next_log: u64,
}

#[derive(Clone)]
pub struct Listed {
    pub segment: Arc<Segment>,
    /// Summary rows that a newer one has replaced.
    pub hidden: Arc<RoaringBitmap>,
    /// Those of the hidden rows whose records are to leave the disk.
    pub removed: Arc<RoaringBitmap>,
}

/// The fold worker's own state.
#[derive(Default)]
pub struct Work {
    pub unsettled: HomeSet,
    /// The frozen buffer whose homes have all been handed out, and the log position that the manifest has.
    pub covered: Option<Arc<Frozen>>,
    pub manifest_log: u64,
    /// Of that buffer's segment.
    pub head_start: Option<HeadStart>,
    /// The last swap failed, so the folder may have either manifest.
    pub is_manifest_in_doubt: bool,
    pub next_segment: u64,
    /// Segments that have left the manifest, and whose files stay for as long as a reader has them.
    pub replaced: Vec<Weak<Segment>>,
    pub deadlines: BTreeSet<(Nanos, Home)>,
    pub deadline_of: HashMap<Home, Nanos>,
}

impl Work {
    pub fn set_deadline(&mut self, home: Home, deadline: Option<Nanos>) {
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
    /// The older first.
    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.frozen.iter().map(|frozen| &frozen.buffer).chain([&self.active])
    }

    /// The manifest says which rows are hidden, so before it is written the newer row of each must be one that a
    /// crash cannot lose.
    pub fn survives_a_crash(&self) -> bool {
        let is_in_log = |home| self.buffers().any(|buffer| buffer.contains(home));
        self.pending.by_home().all(|(home, _)| is_in_log(home))
    }
}

impl Shared {
    pub fn set_frozen(&self, frozen: bool) {
        *self.is_frozen.0.lock() = frozen;
        self.is_frozen.1.notify_all();
    }

    pub fn tables(&self) -> Vec<Table> {
        let state = self.state.read();
        state.segments.values().cloned().map(Table::Segment).chain(state.pending.chunks().map(Table::Pending)).collect()
    }
}
