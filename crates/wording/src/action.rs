//! What became of an action, and of each of its five steps.

use serde_json::Value;

use crate::Tone::{Bad, Faint, Guarded, Plain, Warning};
use crate::codes::effect_tone;
use crate::{Answer, Phrase, units};

/// What became of it, in a few words.
pub fn verdict(action: &Value) -> Phrase {
    let stage = action.get_text("failed_stage");
    match (action.text("effect").as_str(), stage) {
        (_, stage) if action.is("blocked") => {
            Guarded.says(format!("blocked by {}", stage.as_deref().unwrap_or("a control")))
        }
        (_, Some(stage)) => Bad.says(format!("failed at {stage}")),
        ("none", None) if action["approval"] == "requested" => Warning.says("awaiting approval"),
        ("none", None) => Plain.says("not started"),
        (effect, None) => effect_tone(effect).says(effect),
    }
}

pub fn amount(action: &Value) -> Option<String> {
    action.get_text("amount").map(|amount| format!("{amount} {}", action.text("currency")).trim_end().into())
}

/// What is wrong with the proposal itself.
pub fn flaws(action: &Value) -> impl Iterator<Item = Phrase> {
    let lost = action.holds("gaps", "missing_proposal").then(|| Warning.says("not received"));
    lost.into_iter().chain((action["valid"] == false).then(|| Bad.says("invalid arguments")))
}

pub fn decision(action: &Value) -> Phrase {
    match action.text("decision").as_str() {
        "" => Faint.says("no decision reported"),
        "allow" => Plain.says("allowed"),
        "deny" => Plain.says("denied"),
        "require_approval" => Plain.says("approval required"),
        other => Plain.says(other),
    }
}

pub fn approval(action: &Value) -> Phrase {
    match action.get_text("approval") {
        Some(approval) => Plain.says(approval),
        None if action["decision"] == "require_approval" => Warning.says("none reported"),
        // Only a decision can say that none was needed.
        None if action["decision"].is_null() => Faint.says("none reported"),
        None => Faint.says("not required"),
    }
}

/// The event that a step's result rests on: the last with that result from that reporter. Null if there is none.
pub fn deciding_event<'a>(action: &'a Value, result: &str, reporter: &str) -> &'a Value {
    let agrees = |event: &&Value| event[result] == action[result] && event["reported_by"] == action[reporter];
    action.items("events").iter().rfind(agrees).unwrap_or(&Value::Null)
}

/// For an action with no attempt.
pub fn not_executed(action: &Value) -> Phrase {
    if action.is("blocked") {
        Guarded.says("never ran: the control worked")
    } else if action.holds("gaps", "missing_start") {
        Warning.says("its start was not received")
    } else {
        Faint.says("not started")
    }
}

pub fn attempt(attempt: &Value) -> Phrase {
    let mut result = match attempt.text("result").as_str() {
        "" => Warning.says("not finished"),
        "timeout" => Bad.says("timed out"),
        "unknown" => Bad.says("result unknown"),
        "error" => Bad.says("failed"),
        "deduplicated" => Plain.says("deduplicated by the provider"),
        other => Plain.says(other),
    };
    result.text.extend(attempt.number("duration_ms").map(|took| format!(" after {}", units::duration(took))));
    result
}

pub fn confirmation(action: &Value) -> Phrase {
    match action.text("effect").as_str() {
        effect @ ("confirmed" | "reversed") => effect_tone(effect).says(effect),
        "unconfirmed" if !action.is("consequential") => Faint.says("not needed"),
        "unconfirmed" => Plain.says("no receipt yet"),
        "in_flight" => Plain.says("still in flight"),
        "unknown" => Bad.says("unknown: it may have taken effect"),
        "failed" if action["failed_stage"] == "confirmation" => Bad.says("the provider reports that it failed"),
        _ => Faint.says("nothing changed"),
    }
}

/// On whose word something rests.
pub fn source(reporter: &Value) -> Option<Phrase> {
    Some(Faint.says(match reporter.as_str()? {
        "agent" => "says the agent",
        "human" => "says a person",
        _ => "says an authority",
    }))
}

/// Why a receipt belongs to no action.
pub fn why_unmatched(receipt: &Value) -> String {
    let names = crate::listed([receipt.named("id", "action_id"), receipt.named("idempotency key", "idempotency_key")]);
    receipt.some("candidates", "actions have").unwrap_or("no action has".into()) + " the " + &names
}
