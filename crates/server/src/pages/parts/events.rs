//! An event as one line of a sequence.

use maud::{Markup, Render, html};
use runfacts_model::EventName;
use runfacts_wording::run::news;
use runfacts_wording::{Answer, Tone, units};
use serde_json::Value;

use crate::pages::ui::{self, Icon};

/// Every event of a run repeats these, and the page has given them.
const KNOWN: &[&str] = &["run_id", "task_id", "environment", "service", "service_version"];

pub fn name(event: &Value) -> Option<EventName> {
    event["event_name"].as_str()?.parse().ok()
}

/// What happened, in a few words, and the field that says so.
pub fn headline(event: &Value) -> (String, &'static str) {
    let with = |what: &str, field: &'static str| (format!("{what} {}", event.text(field).replace('_', " ")), field);
    match name(event) {
        Some(EventName::Transition) => (ui::title(&event.text("to").to_lowercase()), "to"),
        Some(EventName::Outcome) => with("Outcome:", "outcome"),
        Some(EventName::Decided) => with("Policy:", "decision"),
        Some(EventName::Approval) => with("Approval", "approval"),
        Some(EventName::Finished) => with("Finished:", "result"),
        Some(EventName::Receipt) => with("Receipt:", "receipt"),
        Some(EventName::Checkpoint) => with("Checkpoint", "checkpoint"),
        Some(EventName::Guardrail) => with("Guardrail:", "verdict"),
        _ => {
            let name = event.text("event_name");
            let name =
                ["agent.", "run.", "action."].iter().fold(name.as_str(), |name, stem| name.trim_start_matches(stem));
            (ui::title(&name.replace('.', " ")), "")
        }
    }
}

pub fn tone(event: &Value) -> Tone {
    match event[headline(event).1].as_str().unwrap_or_default() {
        "COMPLETED" | "completed" | "accepted" | "confirmed" | "granted" | "pass" | "allow" | "ok" => Tone::Good,
        "FAILED" | "EXPIRED" | "failed" | "error" | "timeout" | "unknown" => Tone::Bad,
        "deny" | "denied" | "block" => Tone::Guarded,
        "WAITING_APPROVAL" | "requested" | "expired" | "flag" | "needs_review" => Tone::Warning,
        _ => Tone::Plain,
    }
}

/// One item of an `ol.sequence`, at a time after `start`.
pub fn item(start: &str, time: &str, tone: Tone, icon: Icon, body: impl Render) -> Markup {
    html! {
        li.(ui::class(tone)) {
            span.when title=(time) { (units::offset(start, time)) }
            span.node { (icon) }
            .what { (body) }
        }
    }
}

/// `known` are further fields to leave out.
pub fn line(start: &str, event: &Value, known: &[&str]) -> Markup {
    let ((headline, said), tone) = (headline(event), tone(event));
    let known = [KNOWN, known, &[said, "from"]].concat();
    let fields = news(event, &known).filter(|(name, _)| !name.starts_with("budget"));
    let body = html! {
        .row.tight { strong { (headline) } @for (name, value) in fields { (ui::tag(&name.replace('_', " "), &value)) } }
    };
    item(start, &event.text("time"), tone, Icon::of(tone), body)
}
