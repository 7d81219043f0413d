//! Words in colour.

use console::style;
pub use runfacts_wording::codes::about_status;
use runfacts_wording::codes::{about_finding, about_gap, status_tone};
use runfacts_wording::{Phrase, Tone};
use serde_json::Value;

use crate::show::{Answer, Page};

pub fn good(text: impl AsRef<str>) -> String {
    style(text.as_ref()).green().to_string()
}

pub fn warning(text: impl AsRef<str>) -> String {
    style(text.as_ref()).yellow().to_string()
}

pub fn bad(text: impl AsRef<str>) -> String {
    style(text.as_ref()).red().to_string()
}

pub fn faint(text: impl AsRef<str>) -> String {
    style(text.as_ref()).dim().to_string()
}

pub fn paint(Phrase { tone, text }: Phrase) -> String {
    match tone {
        Tone::Plain => text,
        Tone::Good | Tone::Guarded => good(text),
        Tone::Warning => warning(text),
        Tone::Bad => bad(text),
        Tone::Faint => faint(text),
    }
}

pub fn status(word: &str) -> String {
    paint(status_tone(word).says(word))
}

/// The findings of a run or an action, for a table.
pub fn findings(item: &Value) -> String {
    item.get_text("findings").map(bad).unwrap_or_default()
}

/// The findings and gaps of a run or an action, each with its meaning.
pub fn explain(page: &mut Page, item: &Value) {
    let mut section =
        |heading: &str, field: &str, colour: fn(String) -> String, about: fn(&str) -> Option<&'static str>| {
            if !item.items(field).is_empty() {
                page.heading(heading);
            }
            for code in item.items(field).iter().filter_map(Value::as_str) {
                let how = if code == "unknown_outcome" { " `runfacts settle` records the answer." } else { "" };
                let meaning = about(code).unwrap_or_default();
                page.hanging("  • ", &format!("{} {meaning}{how}", colour(format!("{code}:"))));
            }
        };
    section("Findings", "findings", bad, |code| code.parse().ok().map(about_finding));
    section("Gaps in the record", "gaps", warning, |code| code.parse().ok().map(about_gap));
}
