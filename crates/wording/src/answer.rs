//! Reading an answer. Whatever is absent or null is simply not shown, so a newer or older server still displays.

use serde_json::Value;

use crate::units;

pub trait Answer {
    /// A text, a number or a flag, or a list of them with commas.
    fn get_text(&self, field: &str) -> Option<String>;
    fn number(&self, field: &str) -> Option<f64>;
    fn items(&self, field: &str) -> &[Value];
    fn is(&self, field: &str) -> bool;
    /// The names and values of an object.
    fn members(&self, field: &str) -> impl Iterator<Item = (&String, &Value)>;

    fn text(&self, field: &str) -> String {
        self.get_text(field).unwrap_or_default()
    }

    /// Whether a list has this word.
    fn holds(&self, field: &str, word: &str) -> bool {
        self.items(field).iter().any(|item| item == word)
    }

    /// The texts of a list.
    fn texts(&self, field: &str) -> impl Iterator<Item = &str> {
        self.items(field).iter().filter_map(Value::as_str)
    }

    /// The value after a word that says what it is.
    fn named(&self, name: &str, field: &str) -> Option<String> {
        self.get_text(field).map(|value| format!("{name} {value}"))
    }

    fn count(&self, field: &str) -> f64 {
        self.number(field).unwrap_or_default()
    }

    /// A count before a word, unless it is zero.
    fn some(&self, field: &str, word: &str) -> Option<String> {
        self.number(field).filter(|count| *count > 0.0).map(|count| format!("{} {word}", units::count(count)))
    }
}

impl Answer for Value {
    fn get_text(&self, field: &str) -> Option<String> {
        plain(&self[field])
    }

    fn number(&self, field: &str) -> Option<f64> {
        self[field].as_f64()
    }

    fn items(&self, field: &str) -> &[Value] {
        self[field].as_array().map_or(&[], Vec::as_slice)
    }

    fn is(&self, field: &str) -> bool {
        self[field] == true
    }

    fn members(&self, field: &str) -> impl Iterator<Item = (&String, &Value)> {
        self[field].as_object().into_iter().flatten()
    }
}

pub fn plain(value: &Value) -> Option<String> {
    let text = match value {
        Value::Null => return None,
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64()?.to_string(),
        Value::Array(items) => super::listed(items.iter().map(plain)),
        Value::Object(members) => {
            super::listed(members.iter().map(|(name, value)| Some(format!("{name} {}", plain(value)?))))
        }
        other => other.to_string(),
    };
    (!text.is_empty()).then_some(text)
}
