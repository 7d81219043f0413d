//! All that leaves the process of a tool's arguments: a digest, and their names and types.

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::filter::{RULES, is_label};

const NAMES_IN_A_PATH: usize = 3;
const IDENTIFIER_BYTES: usize = 64;

/// SHA-256, in hex, of the arguments as RFC 8785 JSON. It is the same in every runfacts SDK.
///
/// `None` if the arguments cannot be written as JSON.
pub fn request_digest(arguments: &(impl Serialize + ?Sized)) -> Option<String> {
    digest(&as_json(arguments)?)
}

/// The arguments' names and types, as sorted `name:type` pairs with nested names joined by dots.
///
/// `None` unless the arguments are an object with members.
pub fn argument_shape(arguments: &(impl Serialize + ?Sized)) -> Option<String> {
    Some(shape(&as_json(arguments)?)).filter(|shape| !shape.is_empty())
}

/// Providers' clients hand a tool call's arguments over as JSON text, which counts as the object that it holds.
pub(crate) fn as_json(arguments: &(impl Serialize + ?Sized)) -> Option<Value> {
    let value = serde_json::to_value(arguments).ok()?;
    Some(value.as_str().and_then(|text| serde_json::from_str(text).ok()).filter(Value::is_object).unwrap_or(value))
}

pub(crate) fn digest(arguments: &Value) -> Option<String> {
    serde_json_canonicalizer::to_vec(arguments).ok().map(|json| sha256(&json))
}

/// As the server takes it of content: text that holds JSON counts as that JSON.
pub(crate) fn text_digest(text: &str) -> Option<String> {
    serde_json::from_str(text).map_or_else(|_| Some(sha256(text.as_bytes())), |json| digest(&json))
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub(crate) fn shape(arguments: &Value) -> String {
    let mut pairs = Vec::new();
    describe(arguments, "", 1, &mut pairs);
    pairs.sort_unstable();
    pairs.dedup();
    pairs.truncate(RULES.labels_per_field);
    pairs.join(",")
}

fn describe(object: &Value, prefix: &str, depth: usize, pairs: &mut Vec<String>) {
    for (name, value) in object.as_object().into_iter().flatten() {
        // A map's keys may be data.
        let name = if is_identifier(name) && is_label(name) { name } else { "_" };
        let kind = match value {
            Value::Object(members) if !members.is_empty() && depth < NAMES_IN_A_PATH => {
                describe(value, &[prefix, name, "."].concat(), depth + 1, pairs);
                continue;
            }
            Value::Object(_) => "object",
            Value::Array(_) => "array",
            Value::String(_) => "string",
            Value::Number(_) => "number",
            Value::Bool(_) => "boolean",
            Value::Null => "null",
        };
        pairs.push([prefix, name, ":", kind].concat());
    }
}

fn is_identifier(name: &str) -> bool {
    name.len() <= IDENTIFIER_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
