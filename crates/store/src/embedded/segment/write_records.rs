//! Records to Parquet: the head's columns, the labels, then a column for each other field that any record has.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, DictionaryArray, Float64Array, Int32Array, Int64Array, RecordBatch,
    StringArray, UInt8Array, UInt64Array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};

use parquet::basic::Encoding;
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use runfacts_model::record::FieldSet;
use runfacts_model::{Class, Field, Head, Home, Record, Value};

use super::file;
use super::labels::{self, LabelSets};

/// Opening a run decodes a page of each column, so pages are small; each has a fixed cost to write, so not smaller.
const PAGE_ROWS: usize = 4096;

/// Rows turned into columns at a time: few enough that the columns stay in the processor's cache.
const SLICE_ROWS: usize = PAGE_ROWS / 2;

/// How far back a span's parent is looked for. A more distant one is written by id.
const FARTHEST_PARENT: usize = 255;

pub struct RecordsFile {
    writer: file::Writer,
    /// Those that have a column.
    fields: Vec<Field>,
    labels: LabelSets,
}

impl RecordsFile {
    /// `fields` are all that any record has.
    pub fn new(fields: FieldSet) -> Result<Self> {
        let (fields, mut labels) = (Vec::from_iter((fields & !FieldSet::LABELS).iter()), LabelSets::default());
        let writer = file::writer(to_arrays(&[], &fields, &mut labels)?.schema(), properties(&fields))?;
        Ok(Self { writer, fields, labels })
    }

    /// `written` is told the position of each home, and what of its records the file has.
    pub fn add<'a>(
        &mut self,
        homes: &[Home],
        mut records_of: impl FnMut(Home, &mut Vec<Record<'a>>),
        mut written: impl FnMut(usize, &[Record<'a>]),
    ) -> Result<()> {
        let (mut of_home, mut slice) = (Vec::new(), Vec::with_capacity(SLICE_ROWS + SLICE_ROWS / 8));
        for (at, home) in homes.iter().enumerate() {
            records_of(*home, &mut of_home);
            remove_resends(&mut of_home);
            written(at, &of_home);
            slice.append(&mut of_home);
            if slice.len() >= SLICE_ROWS || at + 1 == homes.len() {
                self.writer.write(&to_arrays(&slice, &self.fields, &mut self.labels)?)?;
                slice.clear();
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        file::content(self.writer)
    }
}

/// Sorts a home's records by time, and keeps the first receipt of each.
fn remove_resends(records: &mut Vec<Record<'_>>) {
    let place = |record: &Record<'_>| (record.head.start, record.head.span, record.kind());
    let rank = |record: &Record<'_>| (record.fingerprint(), record.head.received);
    records.sort_unstable_by(|a, b| place(a).cmp(&place(b)).then_with(|| rank(a).cmp(&rank(b))));
    records.dedup_by(|later, kept| place(later) == place(kept) && later.fingerprint() == kept.fingerprint());
}

fn properties(fields: &[Field]) -> WriterProperties {
    // Numbers are as small as their encoding makes them, so only text is compressed. Each decompressor takes
    // longer to set up than a run takes to decode.
    let mut properties = file::properties(PAGE_ROWS).set_column_compression(labels::COLUMN.into(), file::zstd());
    let of_head = [("span_id", Encoding::PLAIN), ("parent_span_id", Encoding::PLAIN)];
    let of_head = of_head
        .into_iter()
        .chain(["start_ns", "duration_ns", "parent_rows_back"].map(|name| (name, Encoding::DELTA_BINARY_PACKED)));
    let of_fields = fields.iter().filter_map(|field| match field.class() {
        Class::Number | Class::Flag => None,
        Class::Count | Class::Integer | Class::Time => Some((field.name(), Encoding::DELTA_BINARY_PACKED)),
        _ => Some((field.name(), Encoding::DELTA_LENGTH_BYTE_ARRAY)),
    });
    for (name, encoding) in of_head.chain(of_fields) {
        properties =
            properties.set_column_dictionary_enabled(name.into(), false).set_column_encoding(name.into(), encoding);
        if encoding == Encoding::DELTA_LENGTH_BYTE_ARRAY {
            properties = properties.set_column_compression(name.into(), file::zstd());
        }
    }
    properties.build()
}

fn to_arrays(records: &[Record<'_>], fields: &[Field], labels: &mut LabelSets) -> Result<RecordBatch> {
    let heads: Vec<&Head> = records.iter().map(|record| record.head).collect();
    let mut column_of = [0; Field::COUNT];
    fields.iter().enumerate().for_each(|(at, field)| column_of[*field as usize] = at);
    let mut columns: Vec<Column> = fields.iter().map(|field| Column::new(*field, records.len())).collect();
    for (row, record) in records.iter().enumerate() {
        record.others().for_each(|(field, value)| columns[column_of[field as usize]].set(row, value));
    }
    let of_head = head_arrays(&heads).into_iter().chain([(labels::COLUMN, labels.encode(records))]);
    let of_head = of_head.map(|(name, array)| (name, array, name == "parent_span_id"));
    let of_fields = columns.into_iter().map(|column| (column.field.name(), column.finish(records.len()), true));
    Ok(RecordBatch::try_from_iter_with_nullable(of_head.chain(of_fields))?)
}

fn head_arrays(heads: &[&Head]) -> [(&'static str, ArrayRef); 7] {
    let times = |time: fn(&Head) -> i64| Arc::new(Int64Array::from_iter_values(heads.iter().copied().map(time)));
    // An id takes eight bytes that do not compress, and a distance a few bits.
    let distance = |(row, head): (usize, &Head)| {
        let earlier = heads[..row]
            .iter()
            .rev()
            .take(FARTHEST_PARENT)
            .take_while(|other| (other.trace, other.tenant) == (head.trace, head.tenant));
        head.parent
            .present()
            .and_then(|parent| { earlier }.position(|other| other.span == parent))
            .map_or(0, |back| back as u8 + 1)
    };
    let rows_back: Vec<u8> = heads.iter().copied().enumerate().map(distance).collect();
    let other_parents =
        heads.iter().zip(&rows_back).map(|(head, back)| head.parent.present().filter(|_| *back == 0).map(|id| id.0));
    let other_parents: Vec<Option<u64>> = other_parents.collect();
    let traces = || heads.chunk_by(|a, b| a.trace == b.trace);
    let trace_keys = (0..).zip(traces()).flat_map(|(key, same)| std::iter::repeat_n(key, same.len()));
    let trace_ids = BinaryArray::from_iter_values(traces().map(|same| same[0].trace.0).collect::<Vec<_>>());
    [
        ("trace_id", Arc::new(DictionaryArray::new(Int32Array::from_iter_values(trace_keys), Arc::new(trace_ids)))),
        ("span_id", Arc::new(UInt64Array::from_iter_values(heads.iter().map(|head| head.span.0)))),
        ("parent_rows_back", Arc::new(UInt8Array::from(rows_back))),
        ("parent_span_id", Arc::new(UInt64Array::from_iter(other_parents))),
        ("start_ns", times(|head| head.start)),
        ("duration_ns", Arc::new(Int64Array::from_iter_values(heads.iter().map(|head| head.end - head.start)))),
        ("received_ns", times(|head| head.received)),
    ]
}

/// One field's values, set in order of row.
struct Column {
    field: Field,
    /// A bit for each row.
    valid: Vec<u8>,
    values: Values,
}

enum Values {
    /// A whole number, a flag, or a float's bits.
    Numbers(Vec<i64>),
    Texts {
        offsets: Vec<i32>,
        bytes: Vec<u8>,
    },
}

impl Column {
    fn new(field: Field, rows: usize) -> Self {
        let values = match field.class() {
            Class::Count | Class::Integer | Class::Time | Class::Number | Class::Flag => Values::Numbers(vec![0; rows]),
            _ => Values::Texts { offsets: Vec::with_capacity(rows + 1), bytes: Vec::new() },
        };
        Self { field, valid: vec![0; rows.div_ceil(8)], values }
    }

    #[inline]
    fn set(&mut self, row: usize, value: Value<'_>) {
        self.valid[row / 8] |= 1 << (row % 8);
        match (&mut self.values, value) {
            (Values::Texts { offsets, bytes }, Value::Text(text)) => {
                offsets.resize(row + 1, bytes.len() as i32);
                bytes.extend_from_slice(text.as_bytes());
            }
            (Values::Numbers(numbers), Value::Int(int)) => numbers[row] = int,
            (Values::Numbers(numbers), Value::Float(float)) => numbers[row] = float.to_bits() as i64,
            (Values::Numbers(numbers), Value::Bool(flag)) => numbers[row] = flag.into(),
            _ => unreachable!("a field's class decides both"),
        }
    }

    fn finish(self, rows: usize) -> ArrayRef {
        let nulls = Some(NullBuffer::new(BooleanBuffer::new(self.valid.into(), 0, rows)));
        match (self.values, self.field.class()) {
            (Values::Numbers(bits), Class::Number) => {
                Arc::new(Float64Array::new(bits.into_iter().map(|bits| f64::from_bits(bits as u64)).collect(), nulls))
            }
            (Values::Numbers(flags), Class::Flag) => {
                Arc::new(BooleanArray::new(flags.into_iter().map(|flag| flag != 0).collect(), nulls))
            }
            (Values::Numbers(ints), _) => Arc::new(Int64Array::new(ints.into(), nulls)),
            (Values::Texts { mut offsets, bytes }, _) => {
                offsets.resize(rows + 1, bytes.len() as i32);
                Arc::new(StringArray::new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls))
            }
        }
    }
}
