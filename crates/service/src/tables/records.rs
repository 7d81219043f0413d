//! Columns of spans and events: those of a record's head, and one for each field of the registry.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, ListBuilder, StringArray, StringBuilder,
    TimestampNanosecondArray, new_null_array,
};
use arrow::datatypes::{self, DataType};
use runfacts_fold::rows::Row;
use runfacts_model::event::COMMON;
use runfacts_model::record::{FieldSet, Flags};
use runfacts_model::units::Millis;
use runfacts_model::vocabulary::Origin;
use runfacts_model::{Class, EventName, Field, SpanId};
use runfacts_sql::output::UTC;

use super::summaries::{hex_digits, texts_type, time_type};

#[derive(Clone, Copy, PartialEq)]
pub enum Of {
    Spans,
    Events,
}

/// The position of `trace_id` in both tables.
pub const TRACE_ID: usize = 0;

const COUNTED: &str = "counted";

pub struct Column {
    name: String,
    pub about: &'static str,
    read: Read,
}

enum Read {
    Head(fn(&[Row<'_>]) -> ArrayRef),
    Field(Field),
}

type Head = (&'static str, &'static str, fn(&[Row<'_>]) -> ArrayRef);

const TRACE: Head = ("trace_id", "Its trace, which is its run's `id`", |rows| {
    hex_digits(rows.iter().map(|row| row.trace().map(|id| id.0)))
});
const RECEIVED: Head =
    ("received", "When the server received it", |rows| times(rows, |row| Some(row.record.head.received)));

const OF_SPANS: &[Head] = &[
    TRACE,
    ("span_id", "The span", |rows| span_ids(rows, |row| row.record.head.span)),
    ("parent_span_id", "Its parent", |rows| span_ids(rows, |row| row.record.head.parent)),
    ("name", "Its name", |rows| texts(rows, |row| Some(row.record.name()))),
    ("kind", "What it is: agent, model, tool and so on", |rows| texts(rows, |row| Some(row.record.kind().as_str()))),
    ("span_kind", "Its OpenTelemetry kind", |rows| texts(rows, |row| Some(row.record.head.span_kind().as_str()))),
    ("start", "When it began", |rows| times(rows, |row| Some(row.record.head.start))),
    ("duration_ms", "How long it took", |rows| {
        numbers(rows, |row| Some(Millis::from_nanos(row.record.duration()).to_f64()))
    }),
    ("error", "Whether it ended in error", |rows| flags(rows, |row| Some(row.record.head.is(Flags::ERROR)))),
    (COUNTED, "For a model or tool span, whether it is the one that counts for its call", |rows| {
        flags(rows, |row| row.counted)
    }),
    ("model", "The model that answered or, failing that, the one asked for", |rows| {
        texts(rows, |row| row.record.model())
    }),
    RECEIVED,
];

const OF_EVENTS: &[Head] = &[
    TRACE,
    ("span_id", "The span that carried it", |rows| span_ids(rows, |row| row.record.head.span)),
    ("event_name", "Which event it is", |rows| texts(rows, |row| row.record.text(Field::EventName))),
    ("time", "When it happened", |rows| times(rows, |row| Some(row.record.head.start))),
    ("origin", "Where the fact came from", |rows| {
        texts(rows, |row| row.record.text(Field::Origin).or(Some(Origin::Observed.as_str())))
    }),
    ("reported_by", "Whose word it is", |rows| texts(rows, |row| Some(row.record.head.reporter().as_str()))),
    ("sender", "The id of the key that sent it", |rows| counts(rows, |row| Some(row.record.head.sender.into()))),
    RECEIVED,
];

pub fn columns(of: Of) -> Vec<Column> {
    let heads = if of == Of::Spans { OF_SPANS } else { OF_EVENTS };
    let is_held = |field: &Field| match of {
        Of::Spans => !matches!(field, Field::EventName | Field::LinkedTrace | Field::LinkedSpan),
        Of::Events => {
            field.is_provenance()
                || *field == Field::Attributes
                || COMMON.contains(field)
                || EventName::ALL.iter().any(|event| event.fields().contains(field))
        }
    };
    let fields =
        Field::ALL.iter().copied().filter(is_held).filter(|field| heads.iter().all(|head| head.0 != field.name()));
    let of_head = |&(name, about, read): &Head| Column { name: name.into(), about, read: Read::Head(read) };
    let of_field =
        |field: Field| Column { name: field.name().replace('.', "_"), about: field.about(), read: Read::Field(field) };
    heads.iter().map(of_head).chain(fields.map(of_field)).collect()
}

impl Column {
    /// The one column for which a trace's calls must be worked out.
    pub fn is_counted(&self) -> bool {
        self.name == COUNTED
    }

    pub fn field(&self) -> datatypes::Field {
        let data_type = match self.read {
            Read::Head(read) => read(&[]).data_type().clone(),
            Read::Field(field) => type_of(field),
        };
        datatypes::Field::new(&self.name, data_type, true)
    }

    /// `present` are the fields that any of the rows has.
    pub fn read(&self, rows: &[Row<'_>], present: FieldSet) -> ArrayRef {
        let field = match self.read {
            Read::Head(read) => return read(rows),
            Read::Field(field) if !present.contains(field) => return new_null_array(&type_of(field), rows.len()),
            Read::Field(field) => field,
        };
        match field.class() {
            Class::Count | Class::Integer => counts(rows, |row| row.record.int(field)),
            Class::Number => numbers(rows, |row| row.record.number(field)),
            Class::Flag => flags(rows, |row| row.record.flag(field)),
            Class::Time => times(rows, |row| row.record.int(field)),
            Class::Labels => {
                let mut lists = ListBuilder::new(StringBuilder::new());
                for list in rows.iter().map(|row| row.record.text(field)) {
                    lists.append_option(list.map(|list| list.split(',').filter(|item| !item.is_empty()).map(Some)));
                }
                Arc::new(lists.finish())
            }
            _ => texts(rows, |row| row.record.text(field)),
        }
    }
}

fn type_of(field: Field) -> DataType {
    match field.class() {
        Class::Count | Class::Integer => DataType::Int64,
        Class::Number => DataType::Float64,
        Class::Flag => DataType::Boolean,
        Class::Time => time_type(),
        Class::Labels => texts_type(),
        _ => DataType::Utf8,
    }
}

fn texts<'a, T: AsRef<str>>(rows: &[Row<'a>], get: impl Fn(&Row<'a>) -> Option<T>) -> ArrayRef {
    Arc::new(rows.iter().map(get).collect::<StringArray>())
}

fn counts(rows: &[Row<'_>], get: impl Fn(&Row<'_>) -> Option<i64>) -> ArrayRef {
    Arc::new(rows.iter().map(get).collect::<Int64Array>())
}

fn numbers(rows: &[Row<'_>], get: impl Fn(&Row<'_>) -> Option<f64>) -> ArrayRef {
    Arc::new(rows.iter().map(get).collect::<Float64Array>())
}

fn flags(rows: &[Row<'_>], get: impl Fn(&Row<'_>) -> Option<bool>) -> ArrayRef {
    Arc::new(rows.iter().map(get).collect::<BooleanArray>())
}

fn times(rows: &[Row<'_>], get: impl Fn(&Row<'_>) -> Option<i64>) -> ArrayRef {
    Arc::new(rows.iter().map(get).collect::<TimestampNanosecondArray>().with_timezone(UTC))
}

fn span_ids(rows: &[Row<'_>], get: impl Fn(&Row<'_>) -> SpanId) -> ArrayRef {
    hex_digits(rows.iter().map(|row| get(row).present().map(|id| id.0.to_be_bytes())))
}
