//! Alerts, objectives and stop requests.

use serde_json::Value;

use crate::{Answer, Phrase, Tone, listed, plain, units};

pub fn state(alert: &Value) -> Phrase {
    match alert.text("state").as_str() {
        "firing" if !alert.items("silenced_by").is_empty() => Tone::Faint.says("silenced"),
        "firing" => Tone::Bad.says("firing"),
        "pending" => Tone::Warning.says("pending"),
        other => Tone::Plain.says(other),
    }
}

/// The values alone: their names are plain from them.
pub fn cohort(of: &Value) -> String {
    listed(of.members("cohort").map(|(_, value)| plain(value)))
}

/// A value of an objective's metric.
pub fn metric(objective: &Value, value: f64) -> String {
    match objective["metric"].as_str() {
        Some("p95_duration") => units::duration(value),
        Some("cost_per_accepted") => units::dollars(value),
        Some("tokens_per_success") => units::count(value),
        _ => format!("{:.1}%", 100.0 * value),
    }
}

/// How long after a stop request an agent first heard of it.
pub fn first_seen(stop: &Value) -> String {
    let seen = stop.get_text("first_seen").map(|seen| units::offset(&stop["requested"].text("at"), &seen));
    seen.unwrap_or_else(|| "by no agent so far; an agent stops only if it asks".into())
}

/// What became of the runs that were asked to stop.
pub fn stopped_runs(stop: &Value) -> String {
    listed([
        stop.items("runs").is_empty().then(|| "none under way".to_owned()),
        stop.some("cancelled", "cancelled"),
        stop.some("ended_otherwise", "ended otherwise"),
        stop.some("not_ended", "not ended"),
        stop.some("started_since", "started since"),
    ])
}
