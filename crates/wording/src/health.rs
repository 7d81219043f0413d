//! How the telemetry is doing.

use serde_json::Value;

use crate::Tone::{Bad, Faint, Good, Plain, Warning};
use crate::{Answer, Phrase, Tone, listed, units};

/// Lists and totals should follow within this.
const USUAL_LAG_MS: f64 = 2000.0;

/// The share of the disk below which its room is worth a warning.
const LITTLE_ROOM: f64 = 0.1;

fn phrases<const N: usize>(parts: [(Tone, Option<String>); N]) -> Vec<Phrase> {
    parts.into_iter().filter_map(|(tone, text)| Some(tone.says(text?))).collect()
}

/// What came in since the server started, by topic.
pub fn intake(health: &Value) -> [(&'static str, Vec<Phrase>); 3] {
    let requests = [
        (Plain, Some(units::count(health.count("requests")))),
        (Bad, health.some("refused_requests", "refused")),
        (Warning, health.some("deferred_requests", "asked to retry")),
    ];
    let records = [
        (Plain, Some(format!("{} accepted", units::count(health.count("accepted"))))),
        (Bad, health.some("rejected", "rejected")),
        (Bad, health.some("invalid_span_events", "invalid events on spans")),
        (Bad, health.some("dropped_by_senders", "lost by their senders")),
        (Plain, health.some("ignored", "with nothing to keep")),
    ];
    let problem = [(Plain, health.get_text("last_problem"))];
    [("Requests", phrases(requests)), ("Records", phrases(records)), ("Last problem", phrases(problem))]
}

/// The state of the server, by topic.
pub fn server(health: &Value) -> [(&'static str, Vec<Phrase>); 4] {
    let bytes = |field, what: &str| health.number(field).map(|bytes| format!("{} {what}", units::bytes(bytes)));
    let queue = [
        (Plain, bytes("bytes_in_flight", "in flight")),
        (Plain, health.some("queued_batches", "batches waiting for a sync")),
        (Plain, bytes("buffered_bytes", "buffered")),
    ];
    let lag = health.count("fold_lag_ms");
    let behind = health.some("unfolded_traces", &format!("to fold, {} behind", units::duration(lag)));
    let folding = [
        health.named("stuck:", "fold_problem").map_or((Good, Some("working".into())), |stuck| (Bad, Some(stuck))),
        (if lag > USUAL_LAG_MS { Warning } else { Plain }, behind),
    ];
    let is_short = health.count("disk_free_bytes") < LITTLE_ROOM * health.count("disk_bytes");
    let is_full = health.number("disk_floor_bytes").is_some_and(|floor| health.count("disk_free_bytes") <= floor);
    let disk = [
        (Plain, bytes("stored_bytes", "of telemetry")),
        (if is_short { Bad } else { Plain }, bytes("disk_free_bytes", "free")),
        (Bad, is_full.then(|| "writes are refused until there is more room".into())),
    ];
    let reading = [(Bad, health.get_text("read_problem"))];
    [("Queue", phrases(queue)), ("Folding", phrases(folding)), ("Disk", phrases(disk)), ("Reading", phrases(reading))]
}

/// What is wrong with one sender.
pub fn problems(sender: &Value) -> Vec<Phrase> {
    let some = |field, noun, what: &str| {
        sender.number(field).filter(|count| *count > 0.0).map(|count| format!("{} {what}", units::plural(count, noun)))
    };
    let lost = listed([
        some("dropped_spans", "span", "dropped"),
        some("unexported_spans", "span", "not exported"),
        some("dropped_logs", "log record", "dropped"),
        some("unexported_logs", "log record", "not exported"),
    ]);
    phrases([
        (Bad, sender.is("silent").then(|| "silent".into())),
        (Bad, sender.get_text("loss_reasons").map(|reasons| format!("{lost} ({reasons})"))),
        (Warning, some("failed_exports", "export", "failed")),
        (Warning, some("runs_with_broken_links", "run", "with broken parent links")),
        (Warning, some("unsampled_spans", "span", "left out by its sampler")),
    ])
}

/// How a service does on one check of the minimal contract.
pub fn check_result(check: &Value) -> Phrase {
    match check["passes"].as_bool() {
        Some(true) => Good.says("ok"),
        Some(false) => Warning.says(if check.count("met") == 0.0 { "missing" } else { "partly" }),
        None => Faint.says("not needed"),
    }
}

pub fn service_name(of: &Value) -> String {
    of.get_text("service").unwrap_or_else(|| "(unnamed)".into())
}

/// The most often dropped first.
pub fn dropped_keys(of: &Value) -> Vec<(&str, u64)> {
    let dropped = of.members("dropped_keys");
    let mut dropped: Vec<_> = dropped.map(|(key, times)| (key.as_str(), times.as_u64().unwrap_or_default())).collect();
    dropped.sort_by_key(|(_, times)| std::cmp::Reverse(*times));
    dropped
}

/// What shows that a service samples before it sends.
pub fn signs_of_sampling(service: &Value) -> String {
    listed([service.some("sampled_runs", "runs marked as sampled"), service.some("unsampled_spans", "spans left out")])
}

/// What the settings of sampling come to.
pub fn sampling(coverage: &Value) -> String {
    match coverage.number("rate") {
        Some(rate) => format!(
            "Runs are decided once they have sent nothing for {}, and {}% of ordinary ones keep all their spans. \
             Totals count every run.",
            units::duration(coverage.count("after_ms")),
            (rate * 1e6).round() / 1e4,
        ),
        None => "Sampling is off, so no more runs are thinned. Set rate under [sampling] in the config to turn it on."
            .into(),
    }
}
