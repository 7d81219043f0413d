//! An action as its five stages: proposal, policy, approval, execution and confirmation.

use console::style;
use runfacts_wording::action as says;
pub use runfacts_wording::action::amount;
use serde_json::Value;

use super::words::{self, paint};
use super::{Answer, Page, event, listed, units};

pub fn page(page: &mut Page, action: &Value) {
    page.hanging("", &format!("{} {}", style("Action").bold(), headline(action)));
    page.fact("Began", units::time(&action.text("time")));
    page.fact("Task", action.get_text("task_id").filter(|task| action["run_id"] != **task));
    page.fact("Run", action.text("runs"));
    page.line("");
    stages(page, action);
    words::explain(page, action);
    event::section(page, "Events", &action.text("time"), action.items("events"), &["action_id", "task_id", "run_id"]);
    super::links::section(page, action);
}

pub fn headline(action: &Value) -> String {
    let tool = action.get_text("tool").unwrap_or("an unnamed tool".into());
    format!("{}  {}  {}", action.text("action_id"), style(tool).bold(), verdict(action))
}

pub fn stages(page: &mut Page, action: &Value) {
    page.fact("Proposal", proposal(action));
    page.fact("Policy", policy(action));
    page.fact("Approval", approval(action));
    let attempts = action.items("attempts");
    if attempts.is_empty() {
        page.fact("Execution", paint(says::not_executed(action)));
    }
    for (at, one) in attempts.iter().enumerate() {
        let number = if attempts.len() > 1 { format!("attempt {}: ", at + 1) } else { String::new() };
        page.fact(if at == 0 { "Execution" } else { "" }, number + &attempt(one, action));
    }
    page.fact("Confirmation", confirmation(action));
}

pub fn verdict(action: &Value) -> String {
    paint(says::verdict(action))
}

fn proposal(action: &Value) -> String {
    listed([
        Some(listed(says::flaws(action).map(paint))),
        action.get_text("effect_class").or(Some("effect class unknown".into())),
        amount(action),
        action.named("on", "resource"),
        action.named("undoes", "compensates"),
        action.is("derived").then(|| "seen as a tool span".into()),
    ])
}

fn policy(action: &Value) -> String {
    listed([
        Some(paint(says::decision(action))),
        action.named("rule", "rule"),
        action.get_text("decision").and(action.named("policy version", "policy_version")),
        says::source(&action["decided_by"]).map(paint),
    ])
}

fn approval(action: &Value) -> String {
    let (approval, step) = (paint(says::approval(action)), says::deciding_event(action, "approval", "approved_by"));
    listed([
        Some(step.named(&format!("{approval} by"), "approver").unwrap_or(approval)),
        step.named("scope", "scope"),
        step.get_text("expires_at").map(|time| format!("until {}", units::time(&time))),
        says::source(&action["approved_by"]).map(paint),
    ])
}

fn attempt(attempt: &Value, action: &Value) -> String {
    listed([
        Some(paint(says::attempt(attempt))),
        attempt.get_text("error_type"),
        action.named("at", "system"),
        attempt.named("idempotency key", "idempotency_key"),
    ])
}

fn confirmation(action: &Value) -> String {
    let transactions = if action.items("transaction_ids").len() > 1 { "transactions" } else { "transaction" };
    listed([
        Some(paint(says::confirmation(action))),
        action.named(transactions, "transaction_ids"),
        says::source(&action["confirmed_by"]).map(paint),
    ])
}
