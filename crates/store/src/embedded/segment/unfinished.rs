//! A copy in memory of the records of runs that were under way when their segment was written.
//!
//! The rest of them comes within moments, and their fold would otherwise read back a page of every column.

use std::ops::Range;

use foldhash::HashMap;
use runfacts_model::summary::Summary;
use runfacts_model::{Batch, Home, Link, Record};

/// About a megabyte. The homes that do not fit are read from the file.
const MOST_RECORDS: usize = 8192;

#[derive(Default)]
pub struct Unfinished {
    batches: Vec<Batch>,
    records: usize,
    row_of: HashMap<Home, u32>,
    /// For each row, a position in `batches` and its records there.
    places: HashMap<u32, (usize, Range<usize>)>,
    /// For each link that one of these runs offers, every row of the segment that does.
    offers: HashMap<Link, Vec<(u32, Home)>>,
}

impl Unfinished {
    /// Notes that a row's records are the next in `gathered`, which must then be given to [`keep`](Self::keep).
    pub fn gather<'a>(&mut self, row: u32, summary: &Summary, records: &[Record<'a>], gathered: &mut Vec<Record<'a>>) {
        if self.records + records.len() <= MOST_RECORDS {
            self.records += records.len();
            self.row_of.insert(summary.home(), row);
            self.offers.extend(summary.links.iter().map(|link| (*link, Vec::new())));
            self.places.insert(row, (self.batches.len(), gathered.len()..gathered.len() + records.len()));
            gathered.extend(records);
        }
    }

    pub fn keep(&mut self, gathered: Vec<Record<'_>>) {
        self.batches.push(gathered.into_iter().collect());
    }

    /// To be told of every link that the segment offers, once all its rows are gathered.
    pub fn note_offer(&mut self, link: Link, row: u32, home: Home) {
        if let Some(rows) = self.offers.get_mut(&link) {
            rows.push((row, home));
        }
    }

    /// `None` unless it is known here.
    pub fn offers(&self, link: Link) -> Option<&[(u32, Home)]> {
        self.offers.get(&link).map(Vec::as_slice)
    }

    /// In ascending order. `None` unless all are here.
    pub fn rows_of<'h>(&self, homes: impl Iterator<Item = &'h Home>) -> Option<Vec<u32>> {
        let mut rows: Vec<u32> = homes.map(|home| self.row_of.get(home).copied()).collect::<Option<_>>()?;
        rows.sort_unstable();
        Some(rows)
    }

    /// `None` unless all are here.
    pub fn records(&self, rows: &[u32]) -> Option<Batch> {
        let places: Vec<_> = rows.iter().map(|row| self.places.get(row)).collect::<Option<_>>()?;
        let of_row = |(batch, range): &(usize, Range<usize>)| {
            let batch = &self.batches[*batch];
            range.clone().map(move |at| batch.get(at))
        };
        Some(places.into_iter().flat_map(of_row).collect())
    }
}
