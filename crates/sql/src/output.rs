//! Rows as JSON, JSON Lines, CSV or Parquet, written a batch at a time.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use arrow::json::writer::{EncoderOptions, NullableEncoder, make_encoder};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde::{Deserialize, Serialize};

type Result<T> = std::result::Result<T, ArrowError>;

/// The time zone of every column of times.
pub const UTC: &str = "+00:00";

const QUOTE: char = '\'';

/// A Parquet row group is held in memory until it is full.
const ROW_GROUP_BYTES: usize = 32 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// `{"columns": [...], "rows": [[...]]}`.
    #[default]
    Json,
    /// An object for each row, without its nulls.
    JsonLines,
    Csv,
    Parquet,
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Json, Self::JsonLines, Self::Csv, Self::Parquet];

    /// Also the ending of a file's name.
    pub fn name(self) -> &'static str {
        ["json", "jsonl", "csv", "parquet"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|format| format.name().eq_ignore_ascii_case(name))
    }

    pub fn content_type(self) -> &'static str {
        ["application/json", "application/jsonl", "text/csv; charset=utf-8", "application/vnd.apache.parquet"]
            [self as usize]
    }
}

pub struct Writer<W: Write + Send> {
    /// As it is written. A batch gives only the values.
    schema: SchemaRef,
    sink: Sink<W>,
}

enum Sink<W: Write + Send> {
    Json { out: W, has_rows: bool },
    JsonLines(arrow::json::LineDelimitedWriter<W>),
    Csv(W),
    Parquet(Box<ArrowWriter<W>>),
}

impl<W: Write + Send> Writer<W> {
    pub fn new(format: Format, schema: SchemaRef, mut out: W) -> Result<Self> {
        let schema = match format {
            Format::Parquet => Schema::new(Vec::from_iter(schema.fields().iter().map(in_microseconds))).into(),
            _ => schema,
        };
        let names: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        let sink = match format {
            Format::Json => {
                write!(out, r#"{{"columns":{},"rows":["#, serde_json::json!(names))?;
                Sink::Json { out, has_rows: false }
            }
            Format::JsonLines => Sink::JsonLines(arrow::json::LineDelimitedWriter::new(out)),
            Format::Csv => {
                let mut csv = csv::Writer::from_writer(&mut out);
                let guarded = |name: &&str| if is_formula(name) { format!("{QUOTE}{name}") } else { name.to_string() };
                csv.write_record(names.iter().map(guarded)).map_err(csv_error)?;
                csv.flush()?;
                drop(csv);
                Sink::Csv(out)
            }
            Format::Parquet => {
                let properties = WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
                // Or the parts of lists and maps would have Arrow's names, and not those that the format prescribes.
                let properties = properties.set_coerce_types(true);
                Sink::Parquet(Box::new(ArrowWriter::try_new(out, schema.clone(), Some(properties.build()))?))
            }
        };
        Ok(Self { schema, sink })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let arrays =
            self.schema.fields().iter().zip(batch.columns()).map(|(field, array)| cast(array, field.data_type()));
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let batch = &RecordBatch::try_new_with_options(self.schema.clone(), arrays.collect::<Result<_>>()?, &rows)?;
        match &mut self.sink {
            Sink::Json { out, has_rows } => Ok(out.write_all(&json_rows(batch, has_rows)?)?),
            Sink::JsonLines(writer) => writer.write(batch),
            Sink::Csv(out) => Ok(out.write_all(&csv_rows(batch)?)?),
            Sink::Parquet(writer) => {
                writer.write(batch)?;
                if writer.memory_size() > ROW_GROUP_BYTES {
                    writer.flush()?;
                }
                Ok(())
            }
        }
    }

    pub fn destination(&self) -> &W {
        match &self.sink {
            Sink::Json { out, .. } | Sink::Csv(out) => out,
            Sink::JsonLines(writer) => writer.get_ref(),
            Sink::Parquet(writer) => writer.inner(),
        }
    }

    pub fn finish(self) -> Result<W> {
        Ok(match self.sink {
            Sink::Json { mut out, .. } => out.write_all(b"]}\n").map(|()| out)?,
            Sink::JsonLines(writer) => writer.into_inner(),
            Sink::Csv(out) => out,
            Sink::Parquet(writer) => writer.into_inner()?,
        })
    }
}

/// Many readers refuse nanoseconds, among them pyarrow's `to_pylist`.
fn in_microseconds(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type().clone() {
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => DataType::Timestamp(TimeUnit::Microsecond, zone),
        DataType::Duration(TimeUnit::Nanosecond) => DataType::Duration(TimeUnit::Microsecond),
        DataType::List(item) => DataType::List(in_microseconds(&item)),
        DataType::Map(entries, is_sorted) => DataType::Map(in_microseconds(&entries), is_sorted),
        DataType::Struct(members) => DataType::Struct(members.iter().map(in_microseconds).collect()),
        other => other,
    };
    Field::new(field.name(), data_type, field.is_nullable()).into()
}

fn columns(batch: &RecordBatch) -> impl Iterator<Item = (&FieldRef, &Arc<dyn Array>)> {
    batch.schema_ref().fields().iter().zip(batch.columns())
}

fn json_rows(batch: &RecordBatch, has_rows: &mut bool) -> Result<Vec<u8>> {
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let mut encoders =
        columns(batch).map(|(field, array)| make_encoder(field, array, &options)).collect::<Result<Vec<_>>>()?;
    let mut json = Vec::new();
    for row in 0..batch.num_rows() {
        json.extend(if std::mem::replace(has_rows, true) { &b",["[..] } else { b"[" });
        for (at, encoder) in encoders.iter_mut().enumerate() {
            json.extend((at > 0).then_some(b','));
            if encoder.is_null(row) { json.extend(b"null") } else { encoder.encode(row, &mut json) }
        }
        json.push(b']');
    }
    Ok(json)
}

enum Cells<'a> {
    Empty,
    /// Lists, maps and structs. JSON starts with a bracket or a brace, and so is never a formula.
    Json(NullableEncoder<'a>),
    Number(ArrayFormatter<'a>),
    Text(ArrayFormatter<'a>),
}

fn csv_rows(batch: &RecordBatch) -> Result<Vec<u8>> {
    let (json, plain) = (EncoderOptions::default().with_explicit_nulls(true), FormatOptions::new());
    let mut cells = Vec::new();
    for (field, array) in columns(batch) {
        cells.push(match field.data_type() {
            _ if array.logical_null_count() == array.len() => Cells::Empty,
            nested if nested.is_nested() => Cells::Json(make_encoder(field, array, &json)?),
            number if DataType::is_numeric(number) => Cells::Number(ArrayFormatter::try_new(array, &plain)?),
            _ => Cells::Text(ArrayFormatter::try_new(array, &plain)?),
        });
    }
    let (mut csv, mut record) = (csv::Writer::from_writer(Vec::new()), csv::ByteRecord::new());
    let (mut text, mut bytes) = (String::new(), Vec::new());
    for row in 0..batch.num_rows() {
        record.clear();
        for column in &mut cells {
            text.clear();
            bytes.clear();
            match column {
                Cells::Json(encoder) if !encoder.is_null(row) => encoder.encode(row, &mut bytes),
                Cells::Empty | Cells::Json(_) => {}
                Cells::Number(values) => values.value(row).write(&mut text)?,
                Cells::Text(values) => {
                    values.value(row).write(&mut text)?;
                    if is_formula(&text) {
                        text.insert(0, QUOTE);
                    }
                }
            }
            record.push_field(if bytes.is_empty() { text.as_bytes() } else { &bytes });
        }
        // The library writes a whole record much faster than its fields.
        csv.write_byte_record(&record).map_err(csv_error)?;
    }
    csv.into_inner().map_err(|error| error.into_error().into())
}

/// A spreadsheet would take these for formulas, so they get a [`QUOTE`] before them.
fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

fn csv_error(error: csv::Error) -> ArrowError {
    ArrowError::CsvError(error.to_string())
}

#[cfg(test)]
mod tests {
    use arrow::array::new_null_array;

    use super::*;

    #[test]
    fn parquet_has_the_prescribed_names_and_microseconds_at_any_depth() {
        let time = |name| Field::new(name, DataType::Timestamp(TimeUnit::Nanosecond, Some(UTC.into())), true);
        let map = Field::new_map("map", "entries", Field::new("k", DataType::Utf8, false), time("v"), false, true);
        let schema = Arc::new(Schema::new(vec![Field::new_list("list", time("item"), true), map]));
        let nulls = schema.fields().iter().map(|field| new_null_array(field.data_type(), 1)).collect();
        let mut writer = Writer::new(Format::Parquet, schema.clone(), Vec::new()).unwrap();
        writer.write(&RecordBatch::try_new(schema, nulls).unwrap()).unwrap();
        let Sink::Parquet(writer) = writer.sink else { unreachable!() };
        let written = writer.close().unwrap();
        let columns = written.file_metadata().schema_descr().columns();
        let paths = Vec::from_iter(columns.iter().map(|column| column.path().string()));
        assert_eq!(paths, ["list.list.element", "map.key_value.key", "map.key_value.value"]);
        let micros = parquet::basic::ConvertedType::TIMESTAMP_MICROS;
        assert_eq!([0, 2].map(|at| columns[at].converted_type()), [micros; 2]);
    }
}
