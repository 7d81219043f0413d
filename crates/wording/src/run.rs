//! A run's figures and events.

use runfacts_model::Field;
use runfacts_model::vocabulary::Sampling;
use serde_json::Value;

use crate::{Answer, listed, plain, units};

/// They say how the event travelled, not what happened.
const NOT_SHOWN: &[&str] = &["event_name", "event_id", "time", "trace_id", "span_id", "sender"];

/// A run with no task id is its own task, which is not worth saying.
pub fn own_task(run: &Value) -> Option<String> {
    run.get_text("task_id").filter(|task| run["id"] != **task)
}

/// An unpriced call is not free, so a cost that leaves some out is marked as a floor.
pub fn cost(item: &Value) -> String {
    match (item.number("cost_usd"), item.count("unpriced_calls") > 0.0) {
        (Some(cost), false) => units::dollars(cost),
        (Some(cost), true) => format!("≥{}", units::dollars(cost)),
        (None, true) => "unpriced".into(),
        (None, false) => String::new(),
    }
}

/// Where a run's time went, in milliseconds, largest part first.
pub fn time_parts(run: &Value) -> Vec<(&String, f64)> {
    let parts = run.members("time_ms").filter_map(|(name, part)| Some((name, part.as_f64()?)));
    let mut parts = Vec::from_iter(parts.filter(|(_, part)| *part > 0.0));
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    parts
}

pub fn tokens(run: &Value) -> String {
    let with = |whole: Option<String>, parts: String| {
        Some(if parts.is_empty() { whole? } else { format!("{} ({parts})", whole?) })
    };
    let cache =
        listed([run.some("cached_input_tokens", "cached"), run.some("cache_write_tokens", "written to the cache")]);
    let reasoning = listed([run.some("reasoning_tokens", "reasoning")]);
    listed([with(run.some("input_tokens", "in"), cache), with(run.some("output_tokens", "out"), reasoning)])
}

/// Each component that has a version, such as `prompt`, with that version.
pub fn versions(run: &Value) -> impl Iterator<Item = (&'static str, String)> {
    let components = ["service", "agent", "graph", "harness", "prompt", "policy", "index"].into_iter();
    components.filter_map(|what| Some((what, run.get_text(&format!("{what}_version"))?)))
}

pub fn budget_unit(dimension: &str) -> fn(f64) -> String {
    match dimension {
        "cost_usd" => units::dollars,
        "milliseconds" => units::duration,
        _ => units::count,
    }
}

/// Every field of a record that says something beyond the `known` ones.
pub fn news<'a>(record: &'a Value, known: &'a [&str]) -> impl Iterator<Item = (&'a str, String)> {
    let is_news = |(name, value): &(&String, &Value)| {
        let is_default =
            matches!((name.as_str(), value.as_str()), ("origin", Some("observed")) | ("reported_by", Some("agent")));
        let is_known = NOT_SHOWN.contains(&name.as_str()) || known.contains(&name.as_str());
        !is_default && !is_known && !Field::named(name).is_some_and(Field::is_provenance)
    };
    let fields = record.as_object().into_iter().flatten().filter(is_news);
    fields.filter_map(|(name, value)| Some((name.as_str(), plain(value)?)))
}

/// That a run's spans have expired or else, once that is decided, why it was kept or thinned.
pub fn sampling(run: &Value) -> Option<String> {
    if run.count("expired_spans") > 0.0 {
        return Some(format!("{} expired, and still counted", units::plural(run.count("expired_spans"), "span")));
    }
    let reason = match run.get_text("sampling")?.parse().ok()? {
        Sampling::Thinned => {
            let spans = units::plural(run.count("thinned_spans"), "span");
            return Some(format!("thinned as an ordinary run outside the sample: {spans} removed, and still counted"));
        }
        Sampling::UnknownEffect => "one of its actions had an unknown effect",
        Sampling::Finding => "it had a finding",
        Sampling::Denial => "something in it was denied",
        Sampling::Guardrail => "a guardrail tripped",
        Sampling::LeaseLost => "it lost a lease",
        Sampling::Error => "something in it failed",
        Sampling::Escalation => "it turned to a person or handed its task over",
        Sampling::ConsequentialAction => "it has a consequential action",
        Sampling::RepeatedCalls => "it repeated a call",
        Sampling::Judged => "it had a label or a bad outcome",
        Sampling::Incomplete => "more of it may still arrive",
        Sampling::OutlyingCost => "it cost more than 99% of its task type",
        Sampling::OutlyingLatency => "it took longer than 99% of its task type",
        Sampling::Sample => "it is in the sample",
        Sampling::NewVersion => "it ran a new version",
        Sampling::RareTaskType => "its task type is rare",
        Sampling::GroupMinimum => "its task type, cohort and tier need some examples",
        Sampling::LittleToThin => "thinning would save nothing",
        Sampling::Inexact => "thinning could change one of its figures",
    };
    Some(format!("kept whole: {reason}"))
}
