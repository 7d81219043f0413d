//! Summaries in ClickHouse. Of the rows with one key, the one with the highest version counts.

mod layout;
mod nesting;

use std::sync::Arc;

use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, UInt64Array};
pub use layout::{Kind, Layout, Stored};
use runfacts_model::summary::Summary;
use runfacts_model::{Home, Tenant, TraceId};

use super::clickhouse::{Query, Shard, wire};
use super::pieces::Piece;
use super::{Shared, links};
use crate::embedded::summary_arrays as arrays;
use crate::telemetry::Result;

/// Where a home's summary stands: in the slot of its earliest piece.
#[derive(Clone)]
pub struct Place {
    pub slot: i64,
    /// Where it may have stood before that piece arrived, as when a slow node stores a request after a later one.
    pub earlier: Vec<i64>,
}

impl Place {
    /// `pieces` are all of one home's, and those numbered below `folded_below` have had their turn.
    pub fn of(pieces: &[Piece], folded_below: u64) -> Self {
        let (slot, number) = pieces.iter().map(|piece| (piece.slot, piece.number)).min().unwrap_or_default();
        let others = pieces.iter().map(|piece| piece.slot).filter(|other| *other != slot && number >= folded_below);
        let mut earlier: Vec<i64> = others.collect();
        earlier.sort_unstable();
        earlier.dedup();
        Self { slot, earlier }
    }
}

/// Holds unless the fence was raised under a later lease, for a removal or against one.
pub fn fence(tenant: Tenant, version: u64) -> String {
    format!("{version} >= (SELECT max(version) FROM fences WHERE tenant = {})", tenant.0)
}

/// With their links.
pub fn insert(shared: &Shared, tenant: Tenant, rows: Vec<(&Summary, Place)>, version: u64) -> Result<()> {
    let rows = shared.shards.divide(rows, |(summary, _)| summary.home());
    let insert = |shard: &Shard| {
        let rows = &rows[shard.number];
        if rows.is_empty() {
            return Ok(());
        }
        links::insert(shard, rows.iter().map(|(summary, _)| *summary), version)?;
        let mut query = Query::new("");
        // A temporary table is received whole before the statement starts, so the fence is read after any stall.
        let given = query.table(&shared.layout.declaration, "ArrowStream", encode(&shared.layout, rows, version)?);
        query.sql = format!("INSERT INTO summaries SELECT * FROM {given} WHERE {}", fence(tenant, version));
        shard.write(&["fences"], query)
    };
    shared.shards.each(insert).map(drop)
}

fn encode(layout: &Layout, rows: &[(&Summary, Place)], version: u64) -> Result<Vec<u8>> {
    let blank = |(summary, place): &(&Summary, Place)| {
        let Home { tenant, id } = summary.home();
        Vec::from_iter(place.earlier.iter().map(|slot| (Summary { tenant, id, ..Summary::default() }, *slot)))
    };
    let gone: Vec<(Summary, i64)> = rows.iter().flat_map(blank).collect();
    let mut all: Vec<(&Summary, i64, bool)> =
        rows.iter().map(|(summary, place)| (*summary, place.slot, false)).collect();
    all.extend(gone.iter().map(|(summary, slot)| (summary, *slot, true)));
    // In the table's order, which spares ClickHouse a sort of every column.
    all.sort_unstable_by_key(|(summary, slot, _)| (*slot, summary.id));

    let times: Vec<_> = all.iter().map(|(summary, ..)| arrays::times([*summary].into_iter())).collect();
    let own: [(&str, ArrayRef); 5] = [
        ("slot", Arc::new(Int64Array::from_iter_values(all.iter().map(|row| row.1)))),
        ("version", Arc::new(UInt64Array::from(vec![version; all.len()]))),
        ("is_gone", Arc::new(BooleanArray::from(Vec::from_iter(all.iter().map(|row| row.2))))),
        ("earliest", Arc::new(Int64Array::from_iter_values(times.iter().map(|times| times.0)))),
        ("latest", Arc::new(Int64Array::from_iter_values(times.iter().map(|times| times.1)))),
    ];
    let flat = nesting::flatten(layout, &arrays::to_arrays(all.iter().map(|row| row.0)))?;
    let write = || {
        let batch = RecordBatch::try_from_iter(own.into_iter().chain(flat))?;
        let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
        writer.write(&batch)?;
        writer.into_inner()
    };
    Ok(write().expect("the columns are of one length, and memory takes every write"))
}

/// Runs a query that has no `FORMAT`. `None` if it gives no rows.
pub fn read_arrays(shard: &Shard, mut query: Query) -> Result<Option<RecordBatch>> {
    query.sql += " FORMAT ArrowStream";
    let query =
        query.set("output_format_arrow_compression_method", "none").set("output_format_arrow_string_as_string", 1);
    let answer = shard.read_latest(&["summaries"], &query)?;
    let read = || {
        let reader = StreamReader::try_new(&answer[..], None)?;
        let schema = reader.schema();
        arrow::compute::concat_batches(&schema, &reader.collect::<std::result::Result<Vec<_>, _>>()?)
    };
    Ok(Some(read().map_err(|_| wire::malformed())?).filter(|arrays| arrays.num_rows() > 0))
}

/// A row's key, and its version.
#[derive(Clone, Copy)]
pub struct Row {
    pub id: TraceId,
    pub slot: i64,
    pub version: u64,
}

/// In no order. Without `is_exact`, the versions that count instead of the given ones.
pub fn fetch(shared: &Shared, tenant: Tenant, rows: Vec<Row>, is_exact: bool) -> Result<Vec<Arc<Summary>>> {
    let rows = shared.shards.divide(rows, |row| Home { tenant, id: row.id });
    let fetch = |shard: &Shard| {
        let rows = &rows[shard.number];
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let encode = |row: &Row| row.slot.to_le_bytes().into_iter().chain(row.id.0).chain(row.version.to_le_bytes());
        let mut query = Query::new("");
        let given = query.table(
            "slot Int64, id FixedString(16), version UInt64",
            "RowBinary",
            rows.iter().flat_map(encode).collect(),
        );
        let (columns, tenant) = (&shared.layout.names, tenant.0);
        query.sql = match is_exact {
            true => {
                format!("SELECT {columns} FROM summaries PREWHERE tenant = {tenant} AND (slot, id, version) IN {given}")
            }
            false => format!(
                "SELECT {columns} FROM summaries FINAL
                 WHERE tenant = {tenant} AND (slot, id) IN (SELECT slot, id FROM {given}) AND NOT is_gone"
            ),
        };
        let Some(flat) = read_arrays(shard, query.set("use_skip_indexes", 0))? else { return Ok(Vec::new()) };
        let nested = nesting::nest(&shared.layout, &flat).ok_or_else(wire::malformed)?;
        arrays::from_arrays(&nested).map_err(|_| wire::malformed())
    };
    Ok(shared.shards.each(fetch)?.into_iter().flatten().collect())
}
