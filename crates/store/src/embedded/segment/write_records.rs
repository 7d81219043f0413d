//! Records to Parquet: the head's columns, the labels, then a column for each other field that any record has.

use parquet::basic::Encoding;
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use runfacts_model::record::FieldSet;
use runfacts_model::{Class, Field, Record};

use super::file;
use super::labels::{self, LabelSets};
use super::slice::{self, Slice};

/// Opening a run decodes a page of each column, so pages are small; each has a fixed cost to write, so not smaller.
const PAGE_ROWS: usize = 2 * slice::ROWS;

pub struct RecordsFile {
    writer: file::Writer,
    /// Those that have a column.
    fields: Vec<Field>,
    labels: LabelSets,
    unwritten: Slice,
}

impl RecordsFile {
    /// `fields` are all that any record has.
    pub fn new(fields: FieldSet) -> Result<Self> {
        let (fields, labels) = (Vec::from_iter((fields & !FieldSet::LABELS).iter()), LabelSets::default());
        let writer = file::writer(Slice::new(&fields).into_arrays(&labels)?.schema(), properties(&fields))?;
        Ok(Self { writer, unwritten: Slice::new(&fields), fields, labels })
    }

    /// Adds one home's records, and leaves in the list those that the file has.
    pub fn add(&mut self, records: &mut Vec<Record<'_>>) -> Result<()> {
        remove_resends(records);
        self.unwritten.add(records, &mut self.labels);
        if self.unwritten.rows() >= slice::ROWS { self.write() } else { Ok(()) }
    }

    fn write(&mut self) -> Result<()> {
        let full = std::mem::replace(&mut self.unwritten, Slice::new(&self.fields));
        self.writer.write(&full.into_arrays(&self.labels)?)
    }

    pub fn finish(mut self) -> Result<file::Content> {
        self.write()?;
        self.writer.into_inner()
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
