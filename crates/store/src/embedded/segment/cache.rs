//! What has been read from segments, by segment id. Files never change, so nothing here goes stale.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use quick_cache::{Weighter, sync};
use runfacts_model::query::Column;
use runfacts_model::summary::Summary;

use super::file::ParquetFile;
use super::unfinished::Unfinished;
use crate::embedded::buffer::HOME_BYTES;
use crate::embedded::scan::Leaf;

/// Open files stay well under the usual limit of 1,024 descriptors.
const OPEN_FILES: usize = 256;

/// Whole rows get one part in this many, and columns the rest.
const ROWS_SHARE: u64 = 16;

/// However large the index of links grows, columns keep one part in this many.
const LEAST_SHARE: u64 = 4;

/// The newest segments, for which the records of unfinished runs are kept.
const WITH_UNFINISHED: usize = 3;

pub struct Cache {
    unfinished: Mutex<VecDeque<(u64, Arc<Unfinished>)>>,
    bytes: u64,
    pub(super) files: sync::Cache<(u64, &'static str), Arc<ParquetFile>>,
    pub(super) leaves: sync::Cache<(u64, Column), Arc<Leaf>, BySize>,
    pub(super) rows: sync::Cache<(u64, u32), Arc<Summary>, BySize>,
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        let of_rows = bytes / ROWS_SHARE;
        Self {
            unfinished: Mutex::default(),
            bytes,
            files: sync::Cache::new(OPEN_FILES),
            leaves: sync::Cache::with_weighter((bytes >> 16) as usize + 1, bytes - of_rows, BySize),
            rows: sync::Cache::with_weighter(of_rows as usize / HOME_BYTES + 1, of_rows, BySize),
        }
    }

    pub(super) fn keep_unfinished(&self, segment: u64, unfinished: Unfinished) {
        let mut kept = self.unfinished.lock();
        kept.truncate(WITH_UNFINISHED - 1);
        kept.push_front((segment, Arc::new(unfinished)));
    }

    pub(super) fn unfinished(&self, segment: u64) -> Option<Arc<Unfinished>> {
        self.unfinished.lock().iter().find(|(id, _)| *id == segment).map(|(_, kept)| kept.clone())
    }

    pub fn leave_room_for(&self, index_bytes: u64) {
        let left = (self.bytes - self.bytes / ROWS_SHARE).saturating_sub(index_bytes);
        self.leaves.set_capacity(left.max(self.bytes / LEAST_SHARE));
    }
}

#[derive(Clone)]
pub(super) struct BySize;

impl Weighter<(u64, Column), Arc<Leaf>> for BySize {
    fn weight(&self, _: &(u64, Column), leaf: &Arc<Leaf>) -> u64 {
        leaf.size() as u64 + 256
    }
}

impl Weighter<(u64, u32), Arc<Summary>> for BySize {
    fn weight(&self, _: &(u64, u32), summary: &Arc<Summary>) -> u64 {
        let uses = summary.run.as_ref().map_or(0, |run| run.models.len() + run.tools.len() + run.evaluations.len());
        (HOME_BYTES * (summary.times().count() + 1) + 256 * uses) as u64
    }
}
