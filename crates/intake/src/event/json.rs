//! Events as JSON: one object, an array, or JSON Lines.

use bumpalo::Bump;
use runfacts_model::field::CAPTURE_POLICY;
use runfacts_model::limits::RECORDS_PER_REQUEST;
use runfacts_model::record::Entry;
use runfacts_model::{Batch, BatchBuilder, Class, Field, Raw, SpanId, TraceId};
use serde_json::value::RawValue;

use super::Carrier;
use crate::content::Harvest;
use crate::draft::Draft;
use crate::lift::json::Json;
use crate::rules::Rules;
use crate::wire::value::Any;
use crate::wire::{json, without_byte_order_mark};
use crate::{Refusal, Report};

pub fn read(
    rules: &Rules,
    body: &[u8],
    mut builder: BatchBuilder,
    mut harvest: Option<&mut Harvest>,
) -> Result<(Batch, Report), Refusal> {
    let arena = Bump::new();
    let mut draft = Draft::new(rules, &arena);
    let policy = builder.filter(Field::CapturePolicy, Raw::Int(CAPTURE_POLICY)).expect("a count");
    let mut position = 0;
    for value in serde_json::Deserializer::from_slice(without_byte_order_mark(body)).into_iter::<&RawValue>() {
        let value = Json::new(value.map_err(|error| json::malformed("JSON", &error))?.get(), &arena);
        for event in if value.is_array() { value.items() } else { vec![value] } {
            position += 1;
            if position > RECORDS_PER_REQUEST {
                return Err(Refusal::TooManyRecords);
            }
            keep(event, position, rules, &mut draft, policy, &mut builder)
                .map_err(|problem| Refusal::InvalidEvent { position, problem })?;
            if let Some(harvest) = &mut harvest {
                let members = event.members();
                let content =
                    [("runfacts.summary", "summary"), ("runfacts.snapshot", "snapshot")].map(|(key, name)| {
                        (key.as_bytes(), members.first(&[name, key]).text().map_or(Any::Empty, Any::from))
                    });
                harvest.record(builder.batch().get(builder.batch().len() - 1), &content);
            }
        }
    }
    let dropped_keys = draft.dropped_keys.filtered(builder.key());
    let mut report = Report { accepted: position as u64, dropped_keys, ..Report::default() };
    report.count_sender_drops(builder.batch());
    Ok((builder.build(), report))
}

fn keep<'a>(
    event: Json<'a>,
    position: usize,
    rules: &'a Rules,
    draft: &mut Draft<'a>,
    policy: Entry,
    builder: &mut BatchBuilder,
) -> Result<(), String> {
    if !event.is_object() {
        return Err("an event must be a JSON object".into());
    }
    draft.clear();
    let mut carrier = Carrier { trace: None, span: SpanId::NONE, time: None, position };
    for (name, value) in event.members().0.into_iter().filter(|(_, value)| !value.is_null()) {
        match name {
            "event_name" => draft.name = value.text().unwrap_or_default().as_bytes(),
            "time" => {
                let time = value.scalar().and_then(Raw::as_time);
                carrier.time =
                    Some(time.ok_or("`time` must be an RFC 3339 time with an offset, such as 2027-01-31T09:30:00Z")?);
            }
            "trace_id" => carrier.trace = trace_id(value, builder)?,
            "budget" | "budget_delta" if value.is_object() => {
                for (dimension, amount) in value.members().0 {
                    take(draft.arena.alloc_str(&format!("{name}.{dimension}")), amount, rules, draft);
                }
            }
            _ => take(name, value, rules, draft),
        }
    }
    super::keep(draft, &carrier, &[policy], builder)
}

/// A name that is not 32 hex digits is filtered as an id first, so that it maps as the same `run_id` would.
fn trace_id(value: Json<'_>, builder: &BatchBuilder) -> Result<Option<TraceId>, String> {
    if value.is_object() || value.is_array() {
        return Err("`trace_id` must be text".into());
    }
    let name = value.text().unwrap_or(value.source).trim();
    // An SDK with no active span gives zeros.
    let is_absent = name.is_empty() || name.len() == 32 && name.bytes().all(|digit| digit == b'0');
    let filtered = runfacts_model::privacy::filtered(Class::Id, name.as_bytes(), builder.key());
    Ok((!is_absent).then(|| TraceId::from_name(&filtered)))
}

fn take<'a>(name: &'a str, value: Json<'a>, rules: &'a Rules, draft: &mut Draft<'a>) {
    let own = rules.get(&[b"runfacts.", name.as_bytes()].concat());
    let Some(rule) = own.or_else(|| rules.get(name.as_bytes())) else {
        return draft.dropped_keys.count(name.as_bytes());
    };
    let value = match value.scalar() {
        // An id of many digits is text, and would lose some as a float.
        Some(Raw::Float(_)) => Any::from(value.source),
        Some(scalar) => Any::Scalar(scalar),
        None if value.is_null() => Any::Empty,
        None if Field::named(name).is_some_and(|field| field.class() == Class::Labels) => Any::from(value.source),
        // No other field takes a structure, so this one is refused by name.
        None => Any::Map(&[]),
    };
    draft.apply(rule, 0, value);
}
