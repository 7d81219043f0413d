//! Summaries in memory, until they are written to a segment.

use std::sync::{Arc, OnceLock};

use arrow_array::RecordBatch;
use foldhash::HashMap;
use parking_lot::Mutex;
use runfacts_model::query::Column;
use runfacts_model::summary::Summary;
use runfacts_model::{Home, Nanos};

use super::buffer::{HOME_BYTES, Offers};
use super::scan::Leaf;
use super::segment::summaries;

/// A change makes a query convert only its own chunk again.
const CHUNK_ROWS: usize = 512;

#[derive(Default)]
pub struct Pending {
    chunks: Vec<Arc<Chunk>>,
    position: HashMap<Home, usize>,
    pub links: Offers,
}

/// Some summaries, and their columns once a query has asked for them.
#[derive(Default)]
pub struct Chunk {
    pub rows: Vec<Arc<Summary>>,
    derived: Derived,
}

#[derive(Default)]
struct Derived {
    times: OnceLock<(Nanos, Nanos)>,
    arrays: OnceLock<RecordBatch>,
    leaves: Mutex<HashMap<Column, Arc<Leaf>>>,
}

/// A copy is made only to be changed, so it starts without columns.
impl Clone for Chunk {
    fn clone(&self) -> Self {
        Self { rows: self.rows.clone(), ..Self::default() }
    }
}

impl Chunk {
    /// The least and the greatest time of its runs, actions and receipts.
    pub fn times(&self) -> (Nanos, Nanos) {
        *self.derived.times.get_or_init(|| summaries::times(self.rows.iter().map(|row| &**row)))
    }

    pub fn arrays(&self) -> &RecordBatch {
        self.derived.arrays.get_or_init(|| summaries::to_arrays(self.rows.iter().map(|row| &**row)))
    }

    pub fn leaf(&self, column: Column) -> Arc<Leaf> {
        let arrays = self.arrays();
        self.derived.leaves.lock().entry(column).or_insert_with(|| Arc::new(Leaf::of(arrays, column))).clone()
    }
}

impl Pending {
    pub fn put(&mut self, summary: Arc<Summary>) {
        let (home, end) = (summary.home(), self.position.len());
        summary.links.iter().for_each(|link| self.links.add(*link, home));
        let at = *self.position.entry(home).or_insert(end);
        if at / CHUNK_ROWS == self.chunks.len() {
            self.chunks.push(Arc::default());
        }
        let chunk = Arc::make_mut(&mut self.chunks[at / CHUNK_ROWS]);
        chunk.derived = Derived::default();
        match chunk.rows.get_mut(at % CHUNK_ROWS) {
            Some(row) => *row = summary,
            None => chunk.rows.push(summary),
        }
    }

    pub fn contains(&self, home: Home) -> bool {
        self.position.contains_key(&home)
    }

    pub fn size(&self) -> usize {
        self.position.len() * HOME_BYTES
    }

    pub fn chunks(&self) -> impl Iterator<Item = Arc<Chunk>> {
        self.chunks.iter().cloned()
    }

    /// The homes are given without a look at their summaries, which may be far from the processor.
    pub fn by_home(&self) -> impl Iterator<Item = (Home, &Arc<Summary>)> {
        self.position.iter().map(|(home, at)| (*home, &self.chunks[at / CHUNK_ROWS].rows[at % CHUNK_ROWS]))
    }
}
