//! One row for each run, action or receipt.

use maud::{Markup, html};
use runfacts_service::access::Permission::Respond;
use runfacts_wording::action::{amount, verdict, why_unmatched};
use runfacts_wording::codes::effect_tone;
use runfacts_wording::run::cost;
use runfacts_wording::{Answer, Tone, listed, units};
use serde_json::Value;

use super::{findings, requests};
use crate::pages::address;
use crate::pages::ui;
use crate::pages::visit::Visit;

/// What a run is for or, failing that, who ran it.
pub fn goal(run: &Value) -> String {
    ["task_type", "agent", "service"].iter().find_map(|field| run.get_text(field)).unwrap_or("Run".into())
}

pub fn tool(action: &Value) -> String {
    action.get_text("tool").unwrap_or("An unnamed tool".into())
}

/// What became of the run's consequential actions.
pub fn effects(run: &Value) -> Markup {
    let effects = run.members("effects").filter(|(effect, _)| *effect != "none");
    let phrase =
        |(effect, count): (&String, &Value)| effect_tone(effect).says(format!("{count} {}", effect.replace('_', " ")));
    ui::phrases(&Vec::from_iter(effects.map(phrase)))
}

/// `name` must be unique on the page.
pub fn runs(name: &str, runs: &[Value]) -> Markup {
    let longest = runs.iter().map(|run| run.count("duration_ms")).fold(0.0, f64::max);
    let row = |run: &Value| {
        let (id, goal, took) = (run.text("id"), goal(run), run.count("duration_ms"));
        let agent = [run.get_text("agent").filter(|agent| *agent != goal), run.get_text("agent_version")];
        html! {
            tr {
                td.muted { (ui::time(&run.text("start"))) }
                td {
                    a.primary id=(row_id(name, &id)) href=(address::of("/runs", &id)) { (goal) }
                    " " span.muted.nowrap.spare { (Vec::from_iter(agent.into_iter().flatten()).join(" ")) }
                }
                td {
                    span data-tip=[run.get_text("reason_code").or(run.get_text("error_type"))] {
                        (findings::status(run))
                    }
                }
                td { (findings::badges(run)) }
                td { (effects(run)) }
                td.figure { .gauge { (ui::meter(took / longest, Tone::Faint)) (units::duration(took)) } }
                td.figure { (cost(run)) }
                td.roomy { span.id { code.muted { (id.get(..8).unwrap_or(&id)) } (ui::copy(&id)) } }
            }
        }
    };
    let titles = ["Started", "Task type", "Status", "Findings", "Effects", "#Duration", "#Cost", "Run"];
    html! { .reflow { (ui::table(name, &titles, html! { @for run in runs { (row(run)) } })) } }
}

/// So that the selected row can be named in the address, and keeps the focus when the list is refreshed.
fn row_id(list: &str, id: &str) -> String {
    format!("{}-{id}", list.to_lowercase().replace(' ', "-"))
}

/// Whether the provider's word is still lacking.
pub fn is_unsettled(action: &Value) -> bool {
    action.is("consequential") && matches!(action["effect"].as_str(), Some("unknown" | "unconfirmed"))
}

/// A confirmed effect is no good news if it should not have happened.
pub fn effect(action: &Value) -> Markup {
    let mut verdict = verdict(action);
    if !action.is("consequential") && action["effect"] == "unconfirmed" {
        verdict = Tone::Faint.says("no receipt needed");
    }
    if verdict.tone == Tone::Good && findings::of(action).next().is_some() {
        verdict.tone = Tone::Plain;
    }
    ui::badge(&verdict)
}

pub fn actions(visit: &Visit, name: &str, actions: &[Value]) -> Markup {
    let may_settle = visit.may(Respond) && actions.iter().any(is_unsettled);
    let row = |action: &Value| {
        let (id, task) = (action.text("action_id"), action.text("task_id"));
        html! {
            tr {
                td.muted { (ui::time(&action.text("time"))) }
                td.nowrap {
                    a.primary id=(row_id(name, &id)) href=(address::of("/actions", &id)) { (tool(action)) }
                    " " span.muted { (action.named("at", "system").unwrap_or_default()) }
                }
                td.figure { (amount(action).unwrap_or_default()) }
                td.muted { (listed(["decision", "approval"].map(|field| action.get_text(field))).replace('_', " ")) }
                td { (effect(action)) }
                td { (findings::badges(action)) }
                td { @for id in action.texts("transaction_ids").take(3) { (ui::short_id(id)) } }
                td { @if !task.is_empty() { (ui::linked_id(&task, &address::of("/tasks", &task))) } }
                @if may_settle { td { @if is_unsettled(action) { (requests::settle(&row_id(name, &id), action)) } } }
            }
        }
    };
    let titles = ["Time", "Tool", "#Amount", "Policy", "Effect", "Findings", "Transaction", "Task", "[Settle]"];
    let rows = html! { @for action in actions { (row(action)) } };
    html! { .reflow { (ui::table(name, &titles[..titles.len() - usize::from(!may_settle)], rows)) } }
}

pub fn receipts(visit: &Visit, name: &str, receipts: &[Value]) -> Markup {
    let row = |(at, receipt): (usize, &Value)| {
        let key = receipt.get_text("idempotency_key").filter(|_| receipt["action_id"].is_null());
        html! {
            tr {
                td.muted { (ui::time(&receipt.text("time"))) }
                td { (ui::badge(&effect_tone(&receipt.text("receipt")).says(receipt.text("receipt")))) }
                td { @if let Some(id) = receipt.get_text("transaction_id") { (ui::short_id(&id)) } }
                td { (receipt.text("system")) }
                td.muted { (receipt.text("reported_by")) }
                td.wordy {
                    @match key.as_ref().filter(|_| receipt.count("candidates") > 0.0) {
                        Some(key) => a href=(address::at("/search").with("q", key)) { (why_unmatched(receipt)) },
                        None => (ui::capitalised(&why_unmatched(receipt))),
                    }
                }
                td {
                    @if key.is_some() && visit.may(Respond) {
                        (requests::assign(&row_id(name, &at.to_string()), receipt))
                    }
                }
            }
        }
    };
    let titles = ["Time", "Receipt", "Transaction", "System", "From", "Why it waits", "[Assign]"];
    let rows = html! { @for receipt in receipts.iter().enumerate() { (row(receipt)) } };
    html! { .reflow { (ui::table(name, &titles, rows)) } }
}
