//! An action as five steps: proposal, policy, approval, execution and confirmation. Each says who reported it.

use maud::{Markup, html};
use runfacts_model::EventName;
use runfacts_model::vocabulary::Finding;
use runfacts_service::source_links::To;
use runfacts_wording::Tone::{Bad, Good, Guarded, Plain, Warning};
use runfacts_wording::{Answer, Phrase, action as says, units};
use serde_json::Value;

use super::{events, findings};
use crate::pages::address;
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

/// The last so many attempts are shown.
const ATTEMPTS: usize = 6;

struct Step<'a> {
    name: &'static str,
    result: Phrase,
    details: Markup,
    /// What it rests on. Null if nothing was reported.
    event: &'a Value,
    /// A finding points here.
    is_at_fault: bool,
}

impl<'a> Step<'a> {
    fn new(name: &'static str, result: Phrase, event: &'a Value, details: Markup) -> Self {
        Self { name, result, details, event, is_at_fault: false }
    }

    /// The first of the findings that the action has becomes the step's result.
    fn judged(self, action: &Value, faults: &[(Finding, &str)]) -> Self {
        match faults.iter().find(|(finding, _)| findings::of(action).any(|found| found == *finding)) {
            Some((_, fault)) => Self { result: Bad.says(*fault), is_at_fault: true, ..self },
            None => self,
        }
    }
}

fn first(action: &Value, name: EventName) -> &Value {
    action.items("events").iter().find(|event| events::name(event) == Some(name)).unwrap_or(&Value::Null)
}

fn digest(of: &Value) -> Markup {
    ui::fact("input", html! { @if let Some(digest) = of["request_digest"].as_str() { (ui::short_id(digest)) } })
}

fn proposal(action: &Value) -> Step<'_> {
    let event = first(action, EventName::Proposed);
    let usual = || Good.says(if action.is("derived") { "seen as a tool span" } else { "proposed" });
    let details = html! {
        (ui::fact("class", action.get_text("effect_class").unwrap_or("unknown".into())))
        (ui::fact("amount", says::amount(action).unwrap_or_default()))
        (ui::fact("on", action.text("resource")))
        (digest(if event.is_null() { action } else { event }))
        (ui::fact("reason", event.text("reason_code")))
        @if let Some(id) = action["compensates"].as_str() {
            (ui::fact("undoes", ui::linked_id(id, &address::of("/actions", id))))
        }
    };
    Step::new("Proposal", says::flaws(action).last().unwrap_or_else(usual), event, details)
}

/// A denial is the control at work, whatever came after it.
fn of_control(mut result: Phrase, word: &Value) -> Phrase {
    result.tone = match word.as_str() {
        Some("allow" | "granted") => Good,
        Some("deny" | "denied" | "require_approval") => Guarded,
        Some("requested" | "expired") => Warning,
        _ => result.tone,
    };
    result
}

fn policy(action: &Value) -> Step<'_> {
    let event = says::deciding_event(action, "decision", "decided_by");
    let details = html! {
        @if !action["decision"].is_null() {
            (ui::fact("rule", action.text("rule")))
            (ui::fact("version", action.text("policy_version")))
            (ui::fact("reason", event.text("reason_code")))
        }
    };
    Step::new("Policy", of_control(says::decision(action), &action["decision"]), event, details)
        .judged(action, &[(Finding::NoPolicyCheck, "never checked")])
}

fn approval(action: &Value) -> Step<'_> {
    let event = says::deciding_event(action, "approval", "approved_by");
    let details = html! {
        (ui::fact("by", html! { @if let Some(approver) = event["approver"].as_str() { (ui::short_id(approver)) } }))
        (ui::fact("scope", event.text("scope")))
        (ui::fact("amount", event.text("amount")))
        (ui::fact("until", ui::time(&event.text("expires_at"))))
        (digest(event))
    };
    Step::new("Approval", of_control(says::approval(action), &action["approval"]), event, details)
}

fn execution(action: &Value) -> Step<'_> {
    const FAULTS: &[(Finding, &str)] = &[
        (Finding::ExecutedDespiteDenial, "ran despite the denial"),
        (Finding::ExecutedWithoutApproval, "ran without approval"),
        (Finding::RequestChanged, "ran another request"),
        (Finding::UnsafeRetry, "retried without the same key"),
        (Finding::ResultAfterLeaseExpiry, "finished after its lease"),
    ];
    let (attempts, event) = (action.items("attempts"), first(action, EventName::Started));
    let mut result = attempts.last().map_or_else(|| says::not_executed(action), says::attempt);
    result.tone = if result.tone == Plain { Good } else { result.tone };
    let step = Step::new("Execution", result, event, Markup::default()).judged(action, FAULTS);
    let details = html! {
        @for (at, attempt) in attempts.iter().enumerate().skip(attempts.len().saturating_sub(ATTEMPTS)) {
            @if attempts.len() > 1 || step.is_at_fault {
                (ui::fact(&format!("try {}", at + 1), ui::phrase(&says::attempt(attempt))))
            }
            @if attempt["result"] != "timeout" { (ui::fact("error", attempt.text("error_type"))) }
            @if let Some(key) = attempt["idempotency_key"].as_str() { (ui::fact("key", ui::short_id(key))) }
        }
        (ui::fact("at", action.text("system")))
        (ui::fact("as", event.text("identity")))
        (digest(event))
    };
    Step { details, ..step }
}

fn confirmation<'a>(visit: &Visit, action: &'a Value) -> Step<'a> {
    let is_receipt = |event: &&Value| {
        events::name(event) == Some(EventName::Receipt)
            && event["origin"] != "model"
            && (action["confirmed_by"].is_null() || event["reported_by"] == action["confirmed_by"])
    };
    let event = action.items("events").iter().rfind(is_receipt).unwrap_or(&Value::Null);
    let link = |id| visit.service.link(&visit.caller, To::Transaction, action["system"].as_str(), id);
    let details = html! {
        @for id in action.texts("transaction_ids").take(ATTEMPTS) { (ui::fact("txn", ui::outside_id(id, link(id)))) }
    };
    let times = match action.items("transaction_ids").len() {
        2 => "confirmed twice".into(),
        many @ 3.. => format!("confirmed {many} times"),
        _ => "confirmed, as was its twin".into(),
    };
    let step = Step::new("Confirmation", says::confirmation(action), event, details);
    let step = step.judged(action, &[(Finding::DuplicateEffect, &times)]);
    Step { is_at_fault: step.is_at_fault || action.holds("findings", "unknown_outcome"), ..step }
}

/// Times are given from `start`.
pub fn five(visit: &Visit, action: &Value, start: &str) -> Markup {
    let steps = [proposal(action), policy(action), approval(action), execution(action), confirmation(visit, action)];
    html! {
        ol.steps {
            @for Step { name, result, details, event, is_at_fault } in steps {
                li.step.(ui::class(result.tone)).fault[is_at_fault] data-step=(name.to_lowercase()) {
                    .step-name { span.node { (Icon::of(result.tone)) } (name) }
                    strong { (ui::capitalised(&result.text)) }
                    @if !details.0.is_empty() { dl.facts { (details) } }
                    @if let Some(source) = says::source(&event["reported_by"]) {
                        small.source { (source.text) " · " (units::offset(start, &event.text("time"))) }
                    }
                }
            }
        }
    }
}
