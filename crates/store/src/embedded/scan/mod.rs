//! Lists and totals, by plain loops over cached columns of the summaries.

mod columns;
mod grouping;
mod leaf;
mod list;
mod measure;
mod select;
mod totals;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
pub use columns::parts;
pub use leaf::Leaf;
pub use list::list;
use runfacts_model::Nanos;
use runfacts_model::query::Column;
use runfacts_model::summary::Summary;
pub use totals::totals;

use super::Listed;
use super::pending::Chunk;
use crate::telemetry::Result;

/// Some summaries, wherever they are.
pub enum Table {
    Segment(Listed),
    Pending(Arc<Chunk>),
}

impl Table {
    fn leaf(&self, column: Column) -> Result<Arc<Leaf>> {
        match self {
            Self::Segment(listed) => listed.segment.leaf(column),
            Self::Pending(chunk) => Ok(chunk.leaf(column)),
        }
    }

    /// At least these columns.
    fn arrays(&self, columns: &[Column]) -> Result<RecordBatch> {
        match self {
            Self::Segment(listed) => listed.segment.arrays(columns),
            Self::Pending(chunk) => Ok(chunk.arrays().clone()),
        }
    }

    fn hidden(&self) -> impl Iterator<Item = u32> {
        let listed = if let Self::Segment(listed) = self { Some(listed) } else { None };
        listed.into_iter().flat_map(|listed| listed.hidden.iter())
    }

    /// The least and the greatest time that an item may have.
    fn times(&self) -> (Nanos, Nanos) {
        match self {
            Self::Segment(listed) => listed.segment.description.times,
            Self::Pending(chunk) => chunk.times(),
        }
    }

    fn overlaps(&self, time: &Range<Nanos>) -> bool {
        let (least, greatest) = self.times();
        least < time.end && time.start <= greatest
    }

    /// `rows` are in ascending order.
    fn summaries(&self, rows: &[u32]) -> Result<Vec<Arc<Summary>>> {
        match self {
            Self::Segment(listed) => listed.segment.listed(rows),
            Self::Pending(chunk) => Ok(rows.iter().map(|row| chunk.rows[*row as usize].clone()).collect()),
        }
    }
}
