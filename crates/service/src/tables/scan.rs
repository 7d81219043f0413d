//! One table's rows within a scope, a batch at a time. A few batches are read ahead, in parallel.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, SchemaRef};
use arrow::error::ArrowError;
use rayon::prelude::*;
use runfacts_model::query::{Condition, Items, Selection};
use runfacts_model::{Nanos, Tenant, TraceId};
use runfacts_sql::Hint;
use runfacts_sql::host::Scan;
use runfacts_store::telemetry::{Columns, Part};

use super::catalogue::{Source, Table};
use super::record_scan::{RecordScan, Selected};
use super::{records, summaries};
use crate::{Error, Result, Service};

/// Enough to share the cost of reading a page of each column, few enough to stay in the processor's cache.
const HOMES_AT_ONCE: usize = 512;

/// With more, one scan would take all the processors, and hold many batches.
const READ_AHEAD: usize = 4;

/// The part of a tenant's data that the tables show.
pub struct Scope {
    pub tenant: Tenant,
    /// Of a run's start, of an action's first step, and of a record that is outside any run.
    pub time: Range<Nanos>,
    /// With any of these, nothing outside a run is shown.
    pub of_runs: Vec<Condition>,
    pub of_actions: Vec<Condition>,
}

type Job<'a> = Box<dyn FnOnce() -> Result<RecordBatch> + Send + 'a>;

impl Scope {
    fn items(&self, items: Items) -> Selection {
        let of_run =
            || Condition::All([Condition::Present("run.start")].into_iter().chain(self.of_runs.clone()).collect());
        let mut conditions = match items {
            Items::RUNS => self.of_runs.clone(),
            _ => Vec::from_iter((!self.of_runs.is_empty()).then(|| Condition::Has(Items::RUNS, Box::new(of_run())))),
        };
        conditions.extend(self.of_actions.iter().filter(|_| items == Items::ACTIONS).cloned());
        Selection { tenant: self.tenant, items, time: self.time.clone(), conditions }
    }

    fn homes(&self) -> Selection {
        if !self.of_runs.is_empty() {
            return self.items(Items::RUNS);
        }
        let wanted = vec![Condition::Within("run.start", self.time.clone()), Condition::Present("run.start").negated()];
        Selection::all(self.tenant, Items::HOMES).with(Condition::Any(wanted))
    }
}

impl Service {
    /// `columns` are positions in the table. The rows include all that pass the hints, and perhaps others.
    pub(super) fn scan<'a>(
        &'a self,
        scope: &Scope,
        table: &'static Table,
        columns: &[usize],
        hints: &[Hint],
    ) -> Result<Scan<'a, Error>> {
        let schema = Arc::new(table.schema.project(columns)?);
        let mut jobs = match &table.source {
            Source::Summaries(items, all) => {
                let mut selection = scope.items(*items);
                for hint @ (Hint::Among(at, _) | Hint::During(at, _)) in hints {
                    all[*at].narrow(&mut selection, hint);
                }
                self.summary_jobs(&selection, columns.iter().map(|at| &all[*at]).collect(), schema)?
            }
            Source::Records(of, all) => {
                let mut selection = scope.homes();
                for hint in hints {
                    if let Hint::Among(records::TRACE_ID, ids) = hint {
                        selection.conditions.push(summaries::among_ids("id", ids));
                    }
                }
                let columns = columns.iter().map(|at| &all[*at]).collect();
                let (tenant, time) = (scope.tenant, scope.time.clone());
                self.record_jobs(&selection, RecordScan { tenant, time, of: *of, columns, schema })?
            }
        };
        let read_some = move || {
            let some: Vec<Job<'a>> = jobs.by_ref().take(rayon::current_num_threads().min(READ_AHEAD)).collect();
            (!some.is_empty()).then(|| some.into_par_iter().map(|job| job()).collect::<Vec<_>>())
        };
        Ok(Box::new(std::iter::from_fn(read_some).flatten()))
    }

    fn summary_jobs<'a>(
        &'a self,
        selection: &Selection,
        columns: Arc<[&'static summaries::Column]>,
        schema: SchemaRef,
    ) -> Result<Box<dyn Iterator<Item = Job<'a>> + 'a>> {
        let paths: Vec<_> = columns.iter().flat_map(|column| column.paths).copied().collect();
        let job = move |part: Part<'a>| -> Job<'a> {
            let (columns, schema) = (columns.clone(), schema.clone());
            Box::new(move || {
                let Columns { rows, arrays } = part()?;
                let mut left = &arrays[..];
                let convert = |column: &&summaries::Column| {
                    column.convert(left.split_off(..column.paths.len()).expect("there is an array for each path"), rows)
                };
                batch(schema, columns.iter().map(convert).collect::<Result<_, _>>()?, rows)
            })
        };
        Ok(Box::new(self.telemetry.scan(selection, &paths)?.into_iter().map(job)))
    }

    fn record_jobs<'a>(
        &'a self,
        homes: &Selection,
        scan: RecordScan,
    ) -> Result<Box<dyn Iterator<Item = Job<'a>> + 'a>> {
        let scan = Arc::new(scan);
        let jobs = move |part: Part<'a>| -> Vec<Job<'a>> {
            let job = |homes: &[Selected]| -> Job<'a> {
                let (scan, homes) = (scan.clone(), homes.to_vec());
                Box::new(move || scan.read(self, &homes))
            };
            match homes_in(part) {
                Ok(homes) => homes.chunks(HOMES_AT_ONCE).map(job).collect(),
                Err(error) => vec![Box::new(|| Err(error))],
            }
        };
        Ok(Box::new(self.telemetry.scan(homes, &["id", "run.start"])?.into_iter().flat_map(jobs)))
    }
}

fn homes_in(part: Part<'_>) -> Result<Vec<Selected>> {
    let [Some(ids), starts] = &part()?.arrays[..] else { return Ok(Vec::new()) };
    let ids = cast(ids, &DataType::Binary)?;
    let selected = |(at, id): (usize, Option<&[u8]>)| {
        let is_run = starts.as_ref().is_some_and(|starts| starts.is_valid(at));
        Some(Selected { id: TraceId::from_bytes(id?)?, is_run })
    };
    Ok(ids.as_binary::<i32>().iter().enumerate().filter_map(selected).collect())
}

pub(super) fn batch(schema: SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(schema, arrays, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Internal(error.to_string())
    }
}
