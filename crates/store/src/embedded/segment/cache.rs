//! What has been read from segments, by segment id. Files never change, so nothing here goes stale.

use std::sync::Arc;

use quick_cache::{Weighter, sync};
use runfacts_model::query::Column;
use runfacts_model::summary::Summary;

use super::file::ParquetFile;
use crate::embedded::buffer::HOME_BYTES;
use crate::embedded::scan::Leaf;

/// Open files stay well under the usual limit of 1,024 descriptors.
const OPEN_FILES: usize = 256;

/// Whole rows get one part in this many, and columns the rest.
const ROWS_SHARE: u64 = 16;

/// However large the index of links grows, columns keep one part in this many.
const LEAST_SHARE: u64 = 4;

pub struct Cache {
    bytes: u64,
    pub(super) files: sync::Cache<(u64, &'static str), Arc<ParquetFile>>,
    pub(super) leaves: sync::Cache<(u64, Column), Arc<Leaf>, BySize>,
    pub(super) rows: sync::Cache<(u64, u32), Arc<Summary>, BySize>,
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        let of_rows = bytes / ROWS_SHARE;
        Self {
            bytes,
            files: sync::Cache::new(OPEN_FILES),
            leaves: sync::Cache::with_weighter((bytes >> 16) as usize + 1, bytes - of_rows, BySize),
            rows: sync::Cache::with_weighter(of_rows as usize / HOME_BYTES + 1, of_rows, BySize),
        }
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
