//! An action: its five steps, and every event behind them.

use maud::{Markup, html};
use runfacts_service::Result;
use runfacts_service::access::Permission::{Evidence, Respond};
use runfacts_wording::action::amount;
use runfacts_wording::{Answer, Tone};
use serde_json::Value;

use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::parts::{events, findings, lists, requests, steps};
use crate::pages::ui::{self, Icon};
use crate::pages::visit::{Visit, json};

const EVENTS: usize = 200;
const RUNS: usize = 5;

pub fn show(visit: &Visit) -> Result<Page> {
    let action = visit.service.action(&visit.caller, &visit.id, |action| json(action))?;
    let (id, start, run) = (action.text("action_id"), action.text("time"), action.get_text("run_id"));
    let tools = html! {
        @if action.is("consequential") && visit.may(Evidence) {
            a.button href=(address::of("/evidence", &id)) { (Icon::Seal) "Evidence" }
        }
        @if visit.may(Respond) {
            @if let Some(run) = &run { (requests::label(run, Some(&id))) }
            @if action.is("consequential") && action["effect"] != "none" { (requests::settle("action", &action)) }
        }
    };
    let all = action.items("events");
    let sequence = html! {
        ol.sequence { @for event in all.iter().take(EVENTS) { (events::line(&start, event, &["action_id", "tool"])) } }
        @if all.len() > EVENTS { footer { "The first " (EVENTS) " of " (all.len()) ". The API gives them all." } }
    };
    let body = html! {
        (findings::notices(&action))
        @if action.is("blocked") {
            (ui::notice(
                Tone::Guarded,
                "Blocked: the control worked.",
                "It was denied and never ran, so nothing changed.",
            ))
        }
        .card.large { (steps::five(visit, &action, &start)) }
        @if !all.is_empty() { (ui::card("Events", "As they were reported", sequence)) }
    };
    let beside =
        html! { @if let Some(amount) = amount(&action) { span.value.muted { (amount) } } (lists::effect(&action)) };
    let page = Page::new(lists::tool(&action), body).beside_title(beside).lead(lead(&action)).tools(tools);
    Ok(match run {
        Some(run) => page.under("Runs", address::at("/runs")).under(ui::shortened(&run), address::of("/runs", &run)),
        None => page.under("Actions", address::at("/actions")),
    })
}

fn lead(action: &Value) -> Markup {
    html! {
        span { "Action " (ui::id(&action.text("action_id"))) }
        (ui::time(&action.text("time")))
        @for run in action.texts("runs").take(RUNS) { span { "Run " (ui::linked_id(run, &address::of("/runs", run))) } }
        @if let Some(task) = action["task_id"].as_str().filter(|task| action["run_id"] != *task) {
            span { "Task " (ui::linked_id(task, &address::of("/tasks", task))) }
        }
    }
}
