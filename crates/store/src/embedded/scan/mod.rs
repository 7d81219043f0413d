//! Lists and totals, by plain loops over cached columns of the summaries.

mod columns;
mod grouping;
mod leaf;
mod list;
mod measure;
mod select;
mod totals;

use std::sync::Arc;

use arrow_array::RecordBatch;
pub use columns::parts;
pub use leaf::Leaf;
pub use list::list;
use runfacts_model::query::{Column, Items, Selection};
use runfacts_model::summary::Summary;
use runfacts_model::{Nanos, TraceId};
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
    fn times(&self, items: Items) -> (Nanos, Nanos) {
        match self {
            _ if items == Items::HOMES => (Nanos::MIN, Nanos::MAX - 1),
            Self::Segment(listed) => listed.segment.description.times,
            Self::Pending(chunk) => chunk.times(),
        }
    }

    fn overlaps(&self, Selection { items, time, .. }: &Selection) -> bool {
        let (least, greatest) = self.times(*items);
        least < time.end && time.start <= greatest
    }

    /// The rows, with their ids, that a selection of homes means.
    pub fn selected_homes(&self, homes: &Selection) -> Result<Vec<(u32, TraceId)>> {
        let selected = select::View::new(self, Items::HOMES)?.select(homes)?;
        if !selected.contains(&true) {
            return Ok(Vec::new());
        }
        let ids = self.leaf("id")?;
        Ok((0..).zip(ids.ids().iter().copied()).filter(|(row, _)| selected[*row as usize]).collect())
    }

    /// `rows` are in ascending order.
    fn summaries(&self, rows: &[u32]) -> Result<Vec<Arc<Summary>>> {
        match self {
            Self::Segment(listed) => listed.segment.listed(rows),
            Self::Pending(chunk) => Ok(rows.iter().map(|row| chunk.rows[*row as usize].clone()).collect()),
        }
    }
}
