//! Makes an answer of the API fit a model's context. Whatever is cut is counted where it stood.

use serde_json::{Value, json};

/// About 8,000 tokens, which common clients pass on whole.
const BYTES: usize = 24_000;

/// The items of a list and the members of an object, until the answer fits.
const MOST: [usize; 6] = [60, 30, 15, 8, 4, 2];

/// An object with more members than any record has is keyed by a sender's names.
const MEMBERS: usize = 150;

/// All that is kept of a run in a list.
const BRIEF: &[&str] = &[
    "id",
    "task_id",
    "start",
    "duration_ms",
    "status",
    "reason_code",
    "error_type",
    "outcome",
    "findings",
    "gaps",
    "agent",
    "agent_version",
    "task_type",
    "model",
    "tool_errors",
    "cost_usd",
];

/// Links that a model cannot follow from here, and how a record travelled.
const UNUSED: &[&str] =
    &["url", "stop_url", "path", "event_id", "span_kind", "dialect", "convention_version", "instrumentation_version"];

pub fn compact(mut answer: Value) -> String {
    prune(&mut answer);
    for most in MOST {
        let text = shortened(&answer, most).to_string();
        if text.len() <= BYTES {
            return text;
        }
    }
    json!({"left_out": "The answer is too large. Narrow the filters."}).to_string()
}

/// Removes what says nothing.
fn prune(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(prune),
        Value::Object(members) => {
            let runs = members.get_mut("runs").and_then(Value::as_array_mut).into_iter().flatten();
            for run in runs.filter_map(Value::as_object_mut).filter(|run| run.contains_key("tool_calls")) {
                run.retain(|name, _| BRIEF.contains(&name.as_str()));
            }
            members.retain(|name, value| {
                // A null in a group's key is the group of those without a value.
                if name != "key" {
                    prune(value);
                }
                let is_empty = value.is_null() || *value == json!([]) || *value == json!({});
                // With anything but text, it is a figure under the name of a sender's tool.
                let is_unused = value.is_string() && UNUSED.contains(&name.as_str());
                !is_empty && !is_unused
            });
        }
        Value::Number(number) if number.is_f64() => {
            let rounded = number.as_f64().filter(|number| number.abs() < 1.0).map(|number| format!("{number:.3e}"));
            if let Some(rounded) = rounded.and_then(|text| text.parse::<f64>().ok()) {
                *value = rounded.into();
            }
        }
        _ => {}
    }
}

/// A long list keeps its start and its end, since a run's trouble is as often at the one as at the other.
fn shortened(value: &Value, most: usize) -> Value {
    match value {
        Value::Array(items) if items.len() > most => {
            let (first, last) = (&items[..most - most / 4], &items[items.len() - most / 4..]);
            let gap = json!({"left_out": items.len() - most});
            first.iter().chain([&gap]).chain(last).map(|item| shortened(item, most)).collect()
        }
        Value::Array(items) => items.iter().map(|item| shortened(item, most)).collect(),
        Value::Object(members) => {
            let kept = if members.len() > MEMBERS { most } else { MEMBERS };
            let rest = (members.len() > kept).then(|| ("left_out", json!(members.len() - kept)));
            members.iter().take(kept).map(|(name, value)| (name.as_str(), shortened(value, most))).chain(rest).collect()
        }
        other => other.clone(),
    }
}
