//! Some homes' records as columns, on their way into a file.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, DictionaryArray, Float64Array, Int32Array, Int64Array, RecordBatch,
    StringArray, UInt8Array, UInt64Array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use parquet::errors::Result;
use runfacts_model::{Class, Field, Record, TraceId, Value};

use super::labels::{self, LabelSets};

/// A slice is written at this many rows: few enough that the columns stay in the processor's cache.
pub const ROWS: usize = 2048;

/// The last home takes a slice past that.
const ROOM: usize = ROWS + ROWS / 16;

/// How far back a span's parent is looked for. A more distant one is written by id.
const FARTHEST_PARENT: usize = 255;

pub struct Slice {
    traces: Vec<TraceId>,
    /// A position in `traces` for each row.
    trace_keys: Vec<i32>,
    spans: Vec<u64>,
    /// An id takes eight bytes that do not compress, and a distance a few bits.
    parent_rows_back: Vec<u8>,
    /// Zero for a root, and where the distance is given.
    other_parents: Vec<u64>,
    starts: Vec<i64>,
    durations: Vec<i64>,
    received: Vec<i64>,
    label_sets: Vec<u32>,
    column_of: [u8; Field::COUNT],
    columns: Vec<Column>,
}

fn room<T>() -> Vec<T> {
    Vec::with_capacity(ROOM)
}

impl Slice {
    /// `fields` are those beside the labels that its records may have.
    pub fn new(fields: &[Field]) -> Self {
        let mut column_of = [0; Field::COUNT];
        (0..).zip(fields).for_each(|(at, field)| column_of[*field as usize] = at);
        Self {
            traces: Vec::new(),
            trace_keys: room(),
            spans: room(),
            parent_rows_back: room(),
            other_parents: room(),
            starts: room(),
            durations: room(),
            received: room(),
            label_sets: room(),
            column_of,
            columns: fields.iter().copied().map(Column::new).collect(),
        }
    }

    pub fn rows(&self) -> usize {
        self.spans.len()
    }

    /// `records` are all of one home.
    pub fn add(&mut self, records: &[Record<'_>], labels: &mut LabelSets) {
        let (Some(any), first) = (records.first(), self.rows()) else { return };
        self.trace_keys.resize(first + records.len(), self.traces.len() as i32);
        self.traces.push(any.head.trace);
        for (row, record) in (first..).zip(records) {
            let head = record.head;
            let earlier = &self.spans[first.max(row.saturating_sub(FARTHEST_PARENT))..];
            let back = head.parent.present().and_then(|parent| earlier.iter().rev().position(|span| *span == parent.0));
            self.parent_rows_back.push(back.map_or(0, |back| back as u8 + 1));
            self.other_parents.push(back.map_or(head.parent.0, |_| 0));
            self.spans.push(head.span.0);
            self.starts.push(head.start);
            self.durations.push(head.end - head.start);
            self.received.push(head.received);
            self.label_sets.push(labels.position(*record));
            for (field, value) in record.others() {
                self.columns[usize::from(self.column_of[field as usize])].set(row, value);
            }
        }
    }

    pub fn into_arrays(self, labels: &LabelSets) -> Result<RecordBatch> {
        let rows = self.rows();
        let traces = BinaryArray::from_iter_values(self.traces.iter().map(|trace| trace.0));
        let has_other_parent = BooleanBuffer::collect_bool(rows, |row| self.other_parents[row] != 0);
        let of_head: [(&str, ArrayRef); _] = [
            ("trace_id", Arc::new(DictionaryArray::new(Int32Array::from(self.trace_keys), Arc::new(traces)))),
            ("span_id", Arc::new(UInt64Array::from(self.spans))),
            ("parent_rows_back", Arc::new(UInt8Array::from(self.parent_rows_back))),
            ("parent_span_id", Arc::new(UInt64Array::new(self.other_parents.into(), Some(has_other_parent.into())))),
            ("start_ns", Arc::new(Int64Array::from(self.starts))),
            ("duration_ns", Arc::new(Int64Array::from(self.durations))),
            ("received_ns", Arc::new(Int64Array::from(self.received))),
            (labels::COLUMN, labels.column(&self.label_sets)),
        ];
        let of_head = of_head.into_iter().map(|(name, array)| (name, array, name == "parent_span_id"));
        let of_fields = self.columns.into_iter().map(|column| (column.field.name(), column.finish(rows), true));
        Ok(RecordBatch::try_from_iter_with_nullable(of_head.chain(of_fields))?)
    }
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
    fn new(field: Field) -> Self {
        let values = match field.class() {
            Class::Count | Class::Integer | Class::Time | Class::Number | Class::Flag => Values::Numbers(vec![0; ROOM]),
            _ => Values::Texts { offsets: room(), bytes: Vec::new() },
        };
        Self { field, valid: vec![0; ROOM / 8], values }
    }

    fn fit(&mut self, rows: usize) {
        self.valid.resize(rows.div_ceil(8), 0);
        if let Values::Numbers(numbers) = &mut self.values {
            numbers.resize(rows, 0);
        }
    }

    #[inline]
    fn set(&mut self, row: usize, value: Value<'_>) {
        if row / 8 >= self.valid.len() {
            self.fit(row.next_multiple_of(8) + ROOM);
        }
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

    fn finish(mut self, rows: usize) -> ArrayRef {
        self.fit(rows);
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
