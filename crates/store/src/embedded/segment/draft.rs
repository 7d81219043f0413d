//! A segment while it is written. Homes are added some at a time, so that each can be while it is in the processor's cache.

use std::io;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use parquet::errors::ParquetError;
use runfacts_model::record::FieldSet;
use runfacts_model::summary::Summary;
use runfacts_model::{Home, Link, Nanos, Record};

use super::columns::Rows;
use super::unfinished::Unfinished;
use super::write_records::RecordsFile;
use super::{Cache, Description, RECORDS, SUMMARIES, Segment, file, summaries};
use crate::embedded::buffer::HOME_BYTES;
use crate::embedded::files::{self, At};
use crate::telemetry::Result;

/// About what a record takes in memory.
const RECORD_BYTES: usize = 160;

/// It is all in memory, so dropping it leaves nothing behind.
pub struct Draft {
    /// The first failure is kept for [`finish`](Self::finish).
    records: std::result::Result<RecordsFile, ParquetError>,
    summaries: Rows,
    /// These two have one for each row.
    homes: Vec<Home>,
    record_counts: Vec<u32>,
    /// Each with the row that offers it.
    links: Vec<(Link, u32)>,
    times: Option<(Nanos, Nanos)>,
    unfinished: Unfinished,
}

impl Draft {
    /// `fields` are all that any record has. The records' batches must stay alive until the draft is done.
    pub fn new(fields: FieldSet) -> Self {
        Self {
            records: RecordsFile::new(fields),
            summaries: Rows::default(),
            homes: Vec::new(),
            record_counts: Vec::new(),
            links: Vec::new(),
            times: None,
            unfinished: Unfinished::default(),
        }
    }

    /// In the order of the rows.
    pub fn homes(&self) -> &[Home] {
        &self.homes
    }

    /// `records_of` adds a home's records to an empty list. Those of the homes that are `due_again` are also kept.
    pub fn add<'a>(
        &mut self,
        mut rows: Vec<&Summary>,
        due_again: &HashSet<Home>,
        mut records_of: impl FnMut(Home, &mut Vec<Record<'a>>),
    ) {
        // In order of time, late records and lists of the newest runs touch few pages.
        rows.sort_by_cached_key(|summary| (summary.tenant, summary.times().next(), summary.id));
        let (mut records, mut unfinished) = (Vec::new(), Vec::new());
        for summary in rows {
            let (row, home) = (self.homes.len() as u32, summary.home());
            records.clear();
            records_of(home, &mut records);
            if let Ok(file) = &mut self.records
                && let Err(error) = file.add(&mut records)
            {
                self.records = Err(error);
            }
            if due_again.contains(&home) {
                self.unfinished.gather(row, summary, &records, &mut unfinished);
            }
            self.summaries.push(summary);
            self.homes.push(home);
            self.record_counts.push(records.len() as u32);
            self.links.extend(summary.links.iter().map(|link| (*link, row)));
            self.times = summary.times().fold(self.times, summaries::widened);
        }
        self.unfinished.keep(unfinished);
    }

    /// Both files' contents are durable on return. Also gives the links of its homes and those that they offer. It has a row.
    pub fn finish(mut self, folder: &Path, id: u64, cache: Arc<Cache>) -> Result<(Segment, Vec<Link>)> {
        let paths = [RECORDS, SUMMARIES].map(|suffix| files::path(folder, id, suffix));
        let store =
            |path, content: parquet::errors::Result<_>| file::write(path, content.map_err(io::Error::other).at(path)?);
        let write = || -> Result<_> {
            let of_records = store(&paths[0], self.records.and_then(RecordsFile::finish))?;
            Ok((of_records, store(&paths[1], summaries::encode(self.summaries.finish(), &self.record_counts))?))
        };
        // A full disk must not fill further with each try.
        let (records, summaries) =
            write().inspect_err(|_| paths.iter().for_each(|path| _ = std::fs::remove_file(path)))?;

        let weight = self.record_counts.iter().sum::<u32>() as usize * RECORD_BYTES + self.homes.len() * HOME_BYTES;
        let (rows, times) = (self.homes.len() as u32, self.times.unwrap_or_default());
        let description = Description { id, rows, weight: weight as u64, times, records, summaries };
        self.links.iter().for_each(|&(link, row)| self.unfinished.note_offer(link, row, self.homes[row as usize]));
        cache.keep_unfinished(id, self.unfinished);
        let links = self.links.into_iter().map(|(link, _)| link).chain(self.homes.into_iter().map(Link::of_home));
        Ok((Segment::new(folder, description, cache), links.collect()))
    }
}
