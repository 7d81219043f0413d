//! What each rule leaves of a value.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::rules::{Parts, RULES, Reduction};
use super::text;
use crate::request::{digest, sha256, text_digest};

const PLACEHOLDER: &str = "[REDACTED]";
const HASH_MARK: &str = "#sha256:";

/// Gives the unfiltered text of another attribute of the same record.
pub type Siblings<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn attribute(rule: &Reduction, value: Value, siblings: Siblings<'_>) -> Option<Value> {
    match (rule, &value) {
        (Reduction::When { key, is, then, otherwise }, _) => {
            let matches = |text: String| is.iter().any(|word| word.eq_ignore_ascii_case(text.trim_matches('"')));
            attribute(if siblings(key).is_some_and(matches) { then } else { otherwise }, value, siblings)
        }
        (Reduction::Json(_), Value::String(text))
            if !is_safe(text) && text.trim_start().starts_with(['{', '[', '"']) =>
        {
            Some(reduce(rule, serde_json::from_str(text).ok()?)?.to_string().into())
        }
        (Reduction::Json(_), Value::Array(_) | Value::Object(_)) => Some(reduce(rule, value)?.to_string().into()),
        _ => reduce(rule, value),
    }
}

/// The text itself if it is a label, else its hash.
pub fn label(text: &str) -> String {
    kept_or_hashed(text, text::is_label)
}

fn reduce(rule: &Reduction, value: Value) -> Option<Value> {
    match (rule, &value) {
        (Reduction::Nothing | Reduction::When { .. }, _) | (_, Value::Null) => None,
        (Reduction::Phrase { starts, contains }, _) => {
            let text = value.as_str()?;
            let first = starts.iter().find(|phrase| text.starts_with(*phrase));
            first.or_else(|| contains.iter().find(|phrase| text.contains(*phrase))).map(|phrase| phrase.as_str().into())
        }
        (_, Value::String(text)) if text.is_empty() => None,
        (_, Value::String(text)) if is_safe(text) => Some(value),
        (Reduction::Presence, _) => Some(PLACEHOLDER.into()),
        (Reduction::Hash, _) => Some(hash(value.as_str()?).into()),
        (Reduction::Fingerprint, _) => fingerprint(&value).map(Value::from),
        (Reduction::Labels, _) => labels(value),
        (Reduction::Json(parts), _) => prune(parts, value),
        _ => scalar(rule, value),
    }
}

fn scalar(rule: &Reduction, value: Value) -> Option<Value> {
    let whole = scalar_text(&value)?;
    let text = whole.trim_ascii();
    let (passes, is_hashable) = match rule {
        _ if text.is_empty() => return None,
        Reduction::Number => (text.parse().is_ok_and(f64::is_finite), false),
        Reduction::Flag => (["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(text)), false),
        Reduction::Time => (is_time(text), false),
        Reduction::Enum { words } => (words.iter().any(|word| word.eq_ignore_ascii_case(text)), false),
        Reduction::Label => (text::is_label(text), true),
        Reduction::Id => (text::is_id(text), true),
        Reduction::Route => (text::is_route(text), true),
        Reduction::Host => (text::is_host(text), true),
        Reduction::Digest => (is_hex(text.strip_prefix("sha256:").unwrap_or(text), 8..=128), true),
        Reduction::Person => return Some(hash(text.trim_matches('"')).into()),
        _ => return None,
    };
    Some(match (passes, is_hashable) {
        (true, _) if text.len() < whole.len() => text.into(),
        (true, _) => value,
        (false, true) => hash(text).into(),
        (false, false) => PLACEHOLDER.into(),
    })
}

fn labels(value: Value) -> Option<Value> {
    let value =
        value.as_str().and_then(|text| serde_json::from_str(text).ok()).filter(Value::is_array).unwrap_or(value);
    match &value {
        Value::Array(items) => {
            Some(label_each(&items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(",")).into())
        }
        Value::String(text) => Some(label_each(text).join(",")).filter(|list| !list.is_empty()).map(Value::from),
        _ => scalar(&Reduction::Label, value),
    }
}

fn label_each(list: &str) -> Vec<String> {
    let items = list.split(',').map(str::trim_ascii).filter(|item| !item.is_empty());
    // Prose has commas too, and none of its words may be kept.
    if list.contains(',') && items.clone().any(|item| item.contains(' ')) {
        return vec![hash(list.trim_ascii())];
    }
    items.take(RULES.labels_per_field).map(label).collect()
}

fn prune(parts: &Parts, value: Value) -> Option<Value> {
    match value {
        Value::Array(items) => {
            let rule = parts.items.as_ref()?;
            Some(items.into_iter().map(|item| reduce(rule, item).unwrap_or_default()).collect())
        }
        Value::Object(members) => {
            let keep = |(name, member): (String, Value)| match parts.members.get(&name) {
                Some(rule) => Some((name, reduce(rule, member)?)),
                None => (parts.numbers && member.is_number() && text::is_label(&name)).then_some((name, member)),
            };
            Some(members.into_iter().filter_map(keep).collect::<Map<_, _>>().into())
        }
        scalar => reduce(parts.scalar.as_ref()?, scalar),
    }
}

fn fingerprint(value: &Value) -> Option<String> {
    let canonical = match value {
        Value::String(text) => text_digest(text),
        structured => digest(structured),
    };
    Some(format!("{HASH_MARK}{}", canonical?))
}

fn kept_or_hashed(text: &str, passes: impl Fn(&str) -> bool) -> String {
    let text = text.trim_ascii();
    if text.is_empty() || passes(text) || is_safe(text) { text.into() } else { hash(text) }
}

fn hash(text: &str) -> String {
    format!("{HASH_MARK}{}", sha256(text.as_bytes()))
}

/// A hash already, or a text that a dialect knows as it is.
fn is_safe(text: &str) -> bool {
    text.strip_prefix(HASH_MARK).is_some_and(|digits| is_hex(digits, 64..=64))
        || RULES.literals.iter().any(|l| l == text)
}

pub fn is_hex(text: &str, length: std::ops::RangeInclusive<usize>) -> bool {
    length.contains(&text.len()) && text.bytes().fold(true, |all, byte| all & byte.is_ascii_hexdigit())
}

fn is_time(text: &str) -> bool {
    let layout = text.to_ascii_uppercase().replace(|c: char| c.is_ascii_digit(), "0").replace(' ', "T");
    let Some(rest) = layout.strip_prefix("0000-00-00T00:00:00") else { return false };
    let offset = rest.strip_prefix(".0").map_or(rest, |fraction| fraction.trim_start_matches('0'));
    matches!(offset, "Z" | "+00:00" | "-00:00")
}

fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        _ => None,
    }
}
