//! Summaries to and from Arrow and Parquet. The columns come from the type, so a new field needs no change here.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};

use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{Encoding, Type};
use runfacts_model::Nanos;
use runfacts_model::query::Column;
use runfacts_model::summary::Summary;

use super::columns::Rows;
use super::file;

/// The one column that is not of the summary: how many records its home has in the segment.
pub const RECORD_COUNT: Column = "records";

/// A list decodes a page of every column.
const PAGE_ROWS: usize = 1024;

pub fn to_arrays<'a>(summaries: impl Iterator<Item = &'a Summary>) -> RecordBatch {
    let mut rows = Rows::default();
    summaries.for_each(|summary| rows.push(summary));
    rows.finish()
}

pub fn from_arrays(arrays: &RecordBatch) -> Result<Vec<Arc<Summary>>, serde_arrow::Error> {
    serde_arrow::from_record_batch(arrays)
}

/// The least and the greatest time of their runs, actions and receipts.
pub fn times<'a>(summaries: impl Iterator<Item = &'a Summary>) -> (Nanos, Nanos) {
    summaries.flat_map(Summary::times).fold(None, widened).unwrap_or_default()
}

pub fn widened(times: Option<(Nanos, Nanos)>, time: Nanos) -> Option<(Nanos, Nanos)> {
    Some(times.map_or((time, time), |(least, greatest)| (least.min(time), greatest.max(time))))
}

/// Whether a Parquet column's path, which has two more parts for each list, is that of `column`.
pub fn is_column(path: &[String], column: Column) -> bool {
    path.iter().filter(|part| !matches!(part.as_str(), "list" | "element")).eq(column.split('.'))
}

pub fn encode(arrays: RecordBatch, record_counts: &[u32]) -> parquet::errors::Result<file::Content> {
    let counts: ArrayRef = Arc::new(Int64Array::from_iter_values(record_counts.iter().map(|count| i64::from(*count))));
    let named =
        arrays.schema_ref().fields().iter().map(|field| field.name().as_str()).zip(arrays.columns().iter().cloned());
    let arrays = RecordBatch::try_from_iter(named.chain([(RECORD_COUNT, counts)]))?;

    let mut properties = file::properties(PAGE_ROWS);
    for column in ArrowSchemaConverter::new().convert(&arrays.schema())?.columns() {
        let path = || column.path().clone();
        let name = column
            .path()
            .parts()
            .iter()
            .rfind(|part| !matches!(part.as_str(), "list" | "element"))
            .map_or("", String::as_str);
        let is_id =
            matches!(name, "actor" | "names") || ["_id", "_ids", "_keys"].iter().any(|ending| name.ends_with(ending));
        let (encoding, is_compressed) = match column.physical_type() {
            Type::BYTE_ARRAY if name == "id" => (Some(Encoding::DELTA_LENGTH_BYTE_ARRAY), false),
            Type::BYTE_ARRAY if is_id => (Some(Encoding::DELTA_LENGTH_BYTE_ARRAY), true),
            Type::INT64 | Type::INT32 => (Some(Encoding::DELTA_BINARY_PACKED), false),
            // A dictionary's keys are packed to a few bits already.
            _ => (None, false),
        };
        if let Some(encoding) = encoding {
            properties = properties.set_column_dictionary_enabled(path(), false).set_column_encoding(path(), encoding);
        }
        if is_compressed {
            properties = properties.set_column_compression(path(), file::zstd());
        }
    }
    let mut writer = file::writer(arrays.schema(), properties.build())?;
    // The writer first works out the levels of every column, which for a whole file would take more than its values.
    for first in (0..arrays.num_rows()).step_by(PAGE_ROWS) {
        writer.write(&arrays.slice(first, PAGE_ROWS.min(arrays.num_rows() - first)))?;
    }
    writer.into_inner()
}
