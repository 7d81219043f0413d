//! Finds the values that a content grant may capture. Without a [`Harvest`], none of this runs.
//!
//! What is found stays in memory, beside the batch and never in it. The service decides whether a grant covers it.

mod keys;

pub use keys::{SOURCES, Source};
use runfacts_model::content::ContentField;
use runfacts_model::limits::{ATTRIBUTES, CONTENT_SCRUBBED_BYTES, CONTENT_VALUES_PER_REQUEST};
use runfacts_model::record::Flags;
use runfacts_model::vocabulary::Kind;
use runfacts_model::{EventName, Field, Nanos, Raw, Record, SpanId, Text, TraceId, privacy};

use crate::draft::SpanEvent;
use crate::lift::digest::PLACEHOLDERS;
use crate::wire::protobuf::Fields;
use crate::wire::value::{Any, key_value};

/// The fields that say whose a value is, and what it is about.
#[rustfmt::skip]
const FACTS: &[Field] = &[
    Field::Service, Field::Environment, Field::TaskType, Field::Agent, Field::RunId, Field::EventName, Field::EventId,
    Field::ActionId, Field::Tool, Field::RequestedModel, Field::DocumentId, Field::ChunkId, Field::Revision,
    Field::DocumentHash,
];

/// A value as it was sent. It cannot be printed or serialised.
pub struct Unscrubbed(Option<Vec<u8>>);

impl Unscrubbed {
    /// `None` if it was too large or too deeply nested to be read.
    pub fn expose(&self) -> Option<&[u8]> {
        self.0.as_deref()
    }
}

/// Where a value stood. All of this has passed the filter.
#[derive(Debug, Clone)]
pub struct Place {
    pub trace: TraceId,
    pub span: SpanId,
    /// `None` if the sender gave none.
    pub time: Option<Nanos>,
    /// The [fingerprint](Record::fingerprint) of the record that was made of the same span or event, if any was.
    pub record: Option<u128>,
    pub facts: Vec<(Field, Text)>,
}

impl Place {
    fn of(record: Record<'_>) -> Self {
        let time = (!record.head.is(Flags::UNTIMED)).then_some(record.head.start);
        let place = Self::without_record(record.head.trace, record.head.span, time, |field| record.text(field));
        Self { record: Some(record.fingerprint()), ..place }
    }

    pub(crate) fn without_record<'t>(
        trace: TraceId,
        span: SpanId,
        time: Option<Nanos>,
        text: impl Fn(Field) -> Option<&'t str>,
    ) -> Self {
        let facts = FACTS.iter().filter_map(|field| Some((*field, text(*field)?.into()))).collect();
        Self { trace, span, time, record: None, facts }
    }

    pub fn fact(&self, field: Field) -> Option<&str> {
        self.facts.iter().find(|(known, _)| *known == field).map(|(_, text)| text.as_str())
    }
}

pub struct Found {
    pub field: ContentField,
    /// The attribute or the event that held it.
    pub key: &'static str,
    pub place: Place,
    pub value: Unscrubbed,
}

/// The values of some fields in one request, up to the limit on their number.
pub struct Harvest {
    wanted: Vec<&'static Source>,
    pub found: Vec<Found>,
}

type Attributes<'a> = [(&'a [u8], Any<'a>)];

impl Harvest {
    pub fn of(wants: impl Fn(ContentField) -> bool) -> Self {
        Self { wanted: SOURCES.iter().filter(|source| wants(source.field)).collect(), found: Vec::new() }
    }

    /// A span, an event or a log record whose attributes are the field `number` of `message`.
    pub(crate) fn encoded(&mut self, record: Record<'_>, message: &[u8], number: u32) {
        if self.wanted.iter().any(|source| (source.on)(record.kind())) {
            self.record(record, &attributes(message, number));
        }
    }

    pub(crate) fn record(&mut self, record: Record<'_>, attributes: &Attributes<'_>) {
        // Content is read by its run, so what belongs to none could never be read.
        if record.head.is(Flags::RUNLESS) {
            return;
        }
        for source in self.sources_on(record.kind()) {
            let is_misplaced = |key: &str| key == keys::SNAPSHOT && record.event() != Some(EventName::Document);
            let mut keys = source.keys.iter().filter(|key| !is_misplaced(key));
            if let Some((key, value)) = keys.find_map(|key| Some((*key, value_of(key, attributes)?))) {
                let value = if source.field == ContentField::Output { without_echo(key, value) } else { value };
                self.push(source.field, key, Place::of(record), value);
            }
        }
    }

    /// An event of a span that is not one of the registry's.
    pub(crate) fn span_event(&mut self, span: Record<'_>, event: &SpanEvent<'_>) {
        let attributes = attributes(event.message, SpanEvent::ATTRIBUTES);
        match self.message_source(span.kind(), event.name) {
            Some((field, name)) => {
                let value = ["content", "message"].iter().find_map(|key| value_of(key, &attributes));
                let place = Place { time: Some(event.time).filter(|time| *time != 0), ..Place::of(span) };
                value.into_iter().for_each(|value| self.push(field, name, place.clone(), value));
            }
            None if event.name.starts_with(b"gen_ai.") => self.record(span, &attributes),
            None => {}
        }
    }

    /// A log record whose body may be one message of a model call.
    pub(crate) fn logged_message(&mut self, name: &[u8], body: Any<'_>, place: impl FnOnce() -> Place) {
        if let Some((field, name)) = self.message_source(Kind::Model, name)
            && let Some(value) = unscrubbed(body)
        {
            self.push(field, name, place(), value);
        }
    }

    /// A document that a dialect lifted from a retrieval.
    pub(crate) fn document(&mut self, record: Record<'_>, text: &str) {
        if self.wanted.iter().any(|source| source.field == ContentField::Document)
            && let Some(value) = unscrubbed(text.into())
        {
            self.push(ContentField::Document, "retrieval", Place::of(record), value);
        }
    }

    fn sources_on(&self, kind: Kind) -> Vec<&'static Source> {
        self.wanted.iter().copied().filter(|source| (source.on)(kind)).collect()
    }

    fn message_source(&self, kind: Kind, name: &[u8]) -> Option<(ContentField, &'static str)> {
        let named = |source: &'static Source| source.messages.iter().find(|known| known.as_bytes() == name);
        self.sources_on(kind).into_iter().find_map(|source| Some((source.field, *named(source)?)))
    }

    fn push(&mut self, field: ContentField, key: &'static str, place: Place, value: Unscrubbed) {
        // Those past the limit are still listed, so that their grant can count them as dropped.
        let value = if self.found.len() < CONTENT_VALUES_PER_REQUEST { value } else { Unscrubbed(None) };
        if self.found.len() < 10 * CONTENT_VALUES_PER_REQUEST {
            self.found.push(Found { field, key, place, value });
        }
    }
}

fn attributes(message: &[u8], number: u32) -> Vec<(&[u8], Any<'_>)> {
    let mut fields = Fields(message);
    let pairs = std::iter::from_fn(|| key_value(fields.read_bytes(number).ok()??).ok());
    pairs.filter_map(|(key, value)| Some((key, Any::decode(value).ok()?))).take(ATTRIBUTES).collect()
}

/// A flattened list becomes one JSON object, with the rest of each key as a member's name.
fn value_of(key: &str, attributes: &Attributes<'_>) -> Option<Unscrubbed> {
    let Some(prefix) = key.strip_suffix(".N") else {
        return unscrubbed(attributes.iter().find(|(known, _)| *known == key.as_bytes())?.1);
    };
    let members = attributes.iter().filter_map(|(key, value)| {
        let rest = key.strip_prefix(prefix.as_bytes())?.strip_prefix(b".")?;
        rest.first()?.is_ascii_digit().then(|| Some((str::from_utf8(rest).ok()?.to_owned(), value.to_json()?)))
    });
    match members.collect::<Option<serde_json::Map<_, _>>>() {
        Some(members) if members.is_empty() => None,
        members => Some(bounded(members.map(|members| serde_json::Value::from(members).to_string().into_bytes()))),
    }
}

/// `None` for what stands in for content that the sender left out.
fn unscrubbed(value: Any<'_>) -> Option<Unscrubbed> {
    match value {
        Any::Empty | Any::Scalar(Raw::Text(b"" | b"{}" | b"[]")) | Any::Array([]) | Any::Map([]) => None,
        Any::Scalar(Raw::Text(text)) if PLACEHOLDERS.contains(&text) || privacy::hashed_at_source(text).is_some() => {
            None
        }
        Any::Scalar(Raw::Text(text)) => Some(Unscrubbed((text.len() <= CONTENT_SCRUBBED_BYTES).then(|| text.to_vec()))),
        _ => Some(bounded(value.to_json().map(|json| json.to_string().into_bytes()))),
    }
}

fn bounded(text: Option<Vec<u8>>) -> Unscrubbed {
    Unscrubbed(text.filter(|text| text.len() <= CONTENT_SCRUBBED_BYTES))
}

/// A grant for the output alone must not bring the input with it.
fn without_echo(key: &str, value: Unscrubbed) -> Unscrubbed {
    let answer = keys::ECHOES.iter().find(|(known, _)| *known == key).and_then(|(_, members)| {
        let json: serde_json::Value = serde_json::from_slice(value.expose()?).ok()?;
        members.iter().find_map(|member| json.get(member)).map(ToString::to_string)
    });
    answer.map_or(value, |answer| Unscrubbed(Some(answer.into_bytes())))
}
