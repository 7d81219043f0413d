//! A segment: two Parquet files that never change.
//!
//! The summaries file has a row for each home, which says how many records the home has here. The records file has
//! those records in the same order, so a home's records are found by adding up the counts before it.

mod cache;
mod columns;
mod draft;
mod file;
mod labels;
mod read_records;
mod slice;
pub mod summaries;
mod unfinished;
mod write_records;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::{HashMap, HashSet};
use roaring::RoaringBitmap;
use runfacts_model::query::Column;
use runfacts_model::summary::Summary;
use runfacts_model::{Batch, Home, Link, Nanos, Tenant};
use serde::{Deserialize, Serialize};

pub use self::cache::Cache;
pub use self::draft::Draft;
use self::file::{Checksums, ParquetFile};
use super::files::{self, damaged};
use super::link_index::LinkIndex;
use super::scan::Leaf;
use crate::telemetry::Result;

pub const RECORDS: &str = "records.parquet";
pub const SUMMARIES: &str = "summaries.parquet";

/// What the manifest says of a segment.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Description {
    pub id: u64,
    pub rows: u32,
    /// About the memory that it would take in the buffer.
    pub weight: u64,
    /// The least and the greatest time of its runs, actions and receipts.
    pub times: (Nanos, Nanos),
    records: Checksums,
    summaries: Checksums,
}

pub struct Segment {
    pub description: Description,
    folder: PathBuf,
    cache: Arc<Cache>,
    is_replaced: AtomicBool,
}

impl Segment {
    pub fn new(folder: &Path, description: Description, cache: Arc<Cache>) -> Self {
        Self { description, folder: folder.into(), cache, is_replaced: AtomicBool::new(false) }
    }

    pub fn id(&self) -> u64 {
        self.description.id
    }

    /// A query that began before the segment was replaced may still be reading it.
    pub fn remove_when_unused(&self) {
        self.is_replaced.store(true, Ordering::Relaxed);
    }

    fn parts(&self) -> [(&'static str, &Checksums); 2] {
        [(RECORDS, &self.description.records), (SUMMARIES, &self.description.summaries)]
    }

    /// Finds a missing or cut file at once. Changed bytes are found when they are read.
    pub fn check_present(&self) -> Result<()> {
        self.parts()
            .into_iter()
            .try_for_each(|(suffix, checksums)| checksums.check_length(&files::path(&self.folder, self.id(), suffix)))
    }

    fn file(&self, suffix: &'static str) -> Result<Arc<ParquetFile>> {
        let checksums = if suffix == RECORDS { &self.description.records } else { &self.description.summaries };
        let open = || ParquetFile::open(files::path(&self.folder, self.id(), suffix), checksums).map(Arc::new);
        self.cache.files.get_or_insert_with(&(self.id(), suffix), open)
    }

    /// One column of the summaries.
    pub fn leaf(&self, column: Column) -> Result<Arc<Leaf>> {
        self.cache.leaves.get_or_insert_with(&(self.id(), column), || Ok(Arc::new(self.read_leaf(column)?.compacted())))
    }

    fn read_leaf(&self, column: Column) -> Result<Leaf> {
        Ok(Leaf::of(&self.arrays(&[column])?, column))
    }

    /// Some columns of the summaries, read past the cache.
    pub fn arrays(&self, columns: &[Column]) -> Result<arrow_array::RecordBatch> {
        self.file(SUMMARIES)?.read(|path| columns.iter().any(|column| summaries::is_column(path, column)), None)
    }

    fn with_homes<T>(&self, take: impl FnOnce(&dyn Fn(usize) -> Home) -> T) -> Result<T> {
        let (tenants, ids) = (self.leaf("tenant")?, self.leaf("id")?);
        let (tenants, ids) = (tenants.ints(), ids.ids());
        Ok(take(&|row| Home { tenant: Tenant(tenants[row] as u32), id: ids[row] }))
    }

    /// The rows, hidden or not, of those of the homes that are here.
    pub fn rows_of<V>(&self, homes: &HashMap<Home, V>) -> Result<Vec<u32>> {
        if let Some(rows) = self.cache.unfinished(self.id()).and_then(|kept| kept.rows_of(homes.keys())) {
            return Ok(rows);
        }
        let all = 0..self.description.rows;
        self.with_homes(|home| all.filter(|row| homes.contains_key(&home(*row as usize))).collect())
    }

    /// Visits each of the links that a row offers, with that row and its home.
    pub fn each_offer(&self, wanted: &HashSet<Link>, mut visit: impl FnMut(Link, u32, Home)) -> Result<()> {
        let kept = self.cache.unfinished(self.id());
        let known = wanted.iter().map(|link| Some((*link, kept.as_ref()?.offers(*link)?)));
        if let Some(known) = known.collect::<Option<Vec<_>>>() {
            known.into_iter().for_each(|(link, rows)| rows.iter().for_each(|(row, home)| visit(link, *row, *home)));
            return Ok(());
        }
        let links = self.leaf("links")?;
        self.with_homes(|home| {
            let offered = links.ints().iter().map(|link| Link(*link as u64)).enumerate();
            for (at, link) in offered.filter(|(_, link)| wanted.contains(link)) {
                let row = links.row_of(at);
                visit(link, row as u32, home(row));
            }
        })
    }

    /// Read past the cache, since at start every segment is read and most are never asked for again.
    pub fn index_entries(&self) -> Result<Vec<u64>> {
        let [tenants, ids, links] = ["tenant", "id", "links"].map(|column| self.read_leaf(column));
        let (tenants, ids, links) = (tenants?, ids?, links?);
        let homes = tenants
            .ints()
            .iter()
            .zip(ids.ids())
            .map(|(tenant, id)| Link::of_home(Home { tenant: Tenant(*tenant as u32), id: *id }));
        Ok(LinkIndex::entries(self.id(), homes.chain(links.ints().iter().map(|link| Link(*link as u64)))))
    }

    pub fn deadlines(&self, hidden: &RoaringBitmap) -> Result<Vec<(Home, Nanos)>> {
        let deadlines = self.read_leaf("deadline")?;
        let due: Vec<usize> =
            (0..deadlines.len()).filter(|row| deadlines.is_valid(*row) && !hidden.contains(*row as u32)).collect();
        if due.is_empty() {
            return Ok(Vec::new());
        }
        self.with_homes(|home| due.into_iter().map(|row| (home(row), deadlines.ints()[row])).collect())
    }

    /// `rows` are in ascending order.
    pub fn summaries(&self, rows: &[u32]) -> Result<Vec<Arc<Summary>>> {
        let file = self.file(SUMMARIES)?;
        let ranges = rows.iter().map(|row| *row as usize..*row as usize + 1).collect();
        summaries::from_arrays(&file.read(|_| true, Some(ranges))?).map_err(|error| damaged(file.path(), error))
    }

    /// Like [`summaries`](Self::summaries), for a page of a list. Lists are asked for again and again, and decoding a
    /// row takes a page of every column.
    pub fn listed(&self, rows: &[u32]) -> Result<Vec<Arc<Summary>>> {
        let known: Vec<_> = rows.iter().map(|row| self.cache.rows.get(&(self.id(), *row))).collect();
        let missing: Vec<u32> =
            rows.iter().zip(&known).filter(|(_, known)| known.is_none()).map(|(row, _)| *row).collect();
        let read = if missing.is_empty() { Vec::new() } else { self.summaries(&missing)? };
        missing.iter().zip(&read).for_each(|(row, summary)| self.cache.rows.insert((self.id(), *row), summary.clone()));
        let mut read = read.into_iter();
        Ok(known.into_iter().filter_map(|known| known.or_else(|| read.next())).collect())
    }

    /// The records of some rows' homes. `rows` are in ascending order.
    pub fn records(&self, rows: &[u32]) -> Result<Batch> {
        if let Some(batch) = self.cache.unfinished(self.id()).and_then(|kept| kept.records(rows)) {
            return Ok(batch);
        }
        let counts = self.leaf(summaries::RECORD_COUNT)?;
        let (counts, mut ranges, mut next_row, mut start) = (counts.ints(), Vec::new(), 0, 0);
        for row in rows.iter().map(|row| *row as usize).filter(|row| counts[*row] > 0) {
            start += counts[next_row..row].iter().sum::<i64>() as usize;
            ranges.push((row, start..start + counts[row] as usize));
            next_row = row;
        }
        if ranges.is_empty() {
            return Ok(Batch::default());
        }
        let file = self.file(RECORDS)?;
        let arrays =
            file.read(read_records::is_needed, Some(ranges.iter().map(|(_, range)| range.clone()).collect()))?;
        let homes = self.with_homes(|home| {
            ranges.iter().flat_map(|(row, range)| std::iter::repeat_n(home(*row), range.len())).collect::<Vec<_>>()
        })?;
        read_records::decode(&arrays, &homes)
            .ok_or_else(|| damaged(file.path(), "its columns are not those of records"))
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        if *self.is_replaced.get_mut() {
            for (suffix, _) in self.parts() {
                self.cache.files.remove(&(self.id(), suffix));
                // One that stays is removed at the next start.
                _ = std::fs::remove_file(files::path(&self.folder, self.id(), suffix));
            }
        }
    }
}
