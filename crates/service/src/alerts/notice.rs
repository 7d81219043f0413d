//! Some alerts as one message, in each receiver's format.

use runfacts_model::time::MINUTE;
use runfacts_model::{Nanos, TraceId};
use serde_json::{Value, json};

use super::alert::{Alert, State, run_url};
use super::receiver::{Format, Receiver};
use crate::documents::At;

/// Alertmanager ends an alert that it has not heard of for this long.
const LEASE: Nanos = 10 * MINUTE;

/// Links start with `base`.
pub fn body(receiver: &Receiver, alerts: &[&Alert], base: &str, now: Nanos) -> Value {
    let each = |show: &dyn Fn(&Alert) -> Value| Value::from_iter(alerts.iter().map(|alert| show(alert)));
    match receiver.format {
        Format::Webhook => json!({
            "type": "runfacts.alerts",
            "timestamp": At(now),
            "data": {"tenant": receiver.tenant, "alerts": each(&|alert| alert.shown(base))},
        }),
        Format::Slack => {
            let text = Vec::from_iter(alerts.iter().map(|alert| for_slack(alert, base))).join("\n\n");
            json!({"text": text, "unfurl_links": false})
        }
        Format::Alertmanager => each(&|alert| for_alertmanager(alert, &receiver.tenant, base, now)),
    }
}

fn for_slack(alert: &Alert, base: &str) -> String {
    // Labels come from telemetry, and must not be able to mention a channel or forge a link.
    let plain = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let link = |url: &str, text: &str| format!("<{}|{}>", plain(url), plain(text));
    let headline = link(&alert.url(base), &alert.headline());
    if alert.state == State::Resolved {
        return format!("*Resolved:* {headline}\nIt was: {}", plain(&alert.summary));
    }
    let runs = |ids: &[TraceId]| {
        Vec::from_iter(ids.iter().map(|id| link(&run_url(base, *id), &id.to_string()[..8]))).join(" ")
    };
    let facts = [
        ("Moved with it", plain(&alert.hypothesis.moved_with.join("; "))),
        ("Held steady", plain(&alert.hypothesis.held_steady.join("; "))),
        ("Failed runs", runs(&alert.hypothesis.failed_runs)),
        ("Successful runs", runs(&alert.hypothesis.successful_runs)),
        ("Owner", plain(alert.owner.as_deref().unwrap_or_default())),
        ("Runbook", plain(alert.runbook.as_deref().unwrap_or_default())),
        (
            "To stop the agent",
            alert.stop_url(base).map(|_| format!("`runfacts stop --alert {}`", alert.id)).unwrap_or_default(),
        ),
    ];
    let facts = facts.into_iter().filter(|(_, fact)| !fact.is_empty()).map(|(name, fact)| format!("\n{name}: {fact}"));
    format!("*Firing:* {headline}\n{}{}", plain(&alert.summary), String::from_iter(facts))
}

fn for_alertmanager(alert: &Alert, tenant: &str, base: &str, now: Nanos) -> Value {
    let present =
        |pairs: Vec<(&str, String)>| Value::from_iter(pairs.into_iter().filter(|(_, value)| !value.is_empty()));
    let runs = |ids: &[TraceId]| Vec::from_iter(ids.iter().map(|id| run_url(base, *id))).join(" ");
    let mut labels = vec![
        ("alertname", alert.rule.clone()),
        ("tenant", tenant.into()),
        ("owner", alert.owner.clone().unwrap_or_default()),
    ];
    labels.extend(alert.cohort.iter().map(|(name, value)| (name.as_str(), value.to_string())));
    let annotations = vec![
        ("summary", alert.headline()),
        ("description", alert.summary.clone()),
        ("moved_with", alert.hypothesis.moved_with.join("; ")),
        ("held_steady", alert.hypothesis.held_steady.join("; ")),
        ("failed_runs", runs(&alert.hypothesis.failed_runs)),
        ("successful_runs", runs(&alert.hypothesis.successful_runs)),
        ("runbook_url", alert.runbook.clone().unwrap_or_default()),
        ("stop_url", alert.stop_url(base).unwrap_or_default()),
    ];
    json!({
        "labels": present(labels),
        "annotations": present(annotations),
        "startsAt": alert.since,
        // It refuses an alert that ends before it starts, as one would if the clock stepped back.
        "endsAt": alert.resolved_at.unwrap_or(At(now + LEASE)).max(alert.since),
        "generatorURL": alert.url(base),
    })
}
