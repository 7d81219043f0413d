//! What a run did, in order of time: its actions, and the events that mark a turn.

use maud::{Markup, html};
use runfacts_model::EventName;
use runfacts_model::vocabulary::State;
use runfacts_wording::action::{amount, attempt, not_executed, verdict};
use runfacts_wording::{Answer, Tone, units};
use serde_json::Value;

use crate::pages::address;
use crate::pages::parts::{events, findings, lists, nanos, range, steps};
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

/// Of a longer sequence, what matters most is kept.
const ENTRIES: usize = 80;

/// Of repeats that are folded, so many can be opened in place.
const REPEATS_SHOWN: usize = 3;

/// What the top of the page has given.
#[rustfmt::skip]
const OF_ADMISSION: &[&str] = &[
    "task_type", "agent", "agent_version", "graph_version", "harness_version", "prompt_version", "policy_version",
    "cohort", "account_tier", "actor", "conversation_id", "parent_id", "attempt", "queue_ms",
];

fn is_action(item: &Value) -> bool {
    item["event_name"].is_null()
}

/// An action that changes nothing and that no control stopped.
fn is_routine(item: &Value) -> bool {
    is_action(item)
        && !item.is("consequential")
        && item.items("findings").is_empty()
        && item["valid"] != false
        && item["approval"].is_null()
        && !item.is("blocked")
}

fn is_turn(event: &Value) -> bool {
    match events::name(event) {
        Some(EventName::Transition) => {
            let state = event.text("to").parse::<State>();
            !event["reason_code"].is_null() || state.is_ok_and(|to| to.is_terminal() || to == State::WaitingApproval)
        }
        Some(EventName::Document) | None => false,
        Some(name) => !name.is_action_step(),
    }
}

pub fn card(visit: &Visit, run: &Value) -> Markup {
    let turns = run.items("events").iter().filter(|event| is_turn(event));
    let mut items: Vec<&Value> = turns.chain(run.items("actions")).collect();
    items.sort_by_cached_key(|item| nanos(&item["time"]));
    let is_repeat = |a: &&Value, b: &&Value| {
        is_routine(a) && is_routine(b) && a["tool"] == b["tool"] && result(a).tone == result(b).tone
    };
    let mut entries: Vec<(usize, &[&Value])> = items.chunk_by(is_repeat).enumerate().collect();
    let (all, last) = (entries.len(), entries.len().saturating_sub(1));
    entries.sort_by_key(|(at, items)| {
        (*at != last && items[0].items("findings").is_empty(), is_routine(items[0]), !is_action(items[0]))
    });
    entries.truncate(ENTRIES);
    entries.sort_by_key(|(at, _)| *at);

    let start = run.text("start");
    let every_action = range::listing("/actions").with("run_id", run.text("id"));
    let body = html! {
        ol.sequence { @for (_, items) in &entries { (entry(visit, &start, items)) } }
        @if all > ENTRIES {
            footer {
                (units::count((all - ENTRIES) as f64)) " more are left out. " a href=(every_action) {
                    "List every action"
                }
            }
        }
    };
    html! { @if all > 0 { (ui::card("Sequence", "", body)) } }
}

fn result(action: &Value) -> runfacts_wording::Phrase {
    action.items("attempts").last().map_or_else(|| not_executed(action), attempt)
}

fn entry(visit: &Visit, start: &str, items: &[&Value]) -> Markup {
    let (first, time) = (items[0], items[0].text("time"));
    if !is_action(first) {
        let known = if events::name(first) == Some(EventName::Admitted) { OF_ADMISSION } else { &["query_id"] };
        return events::line(start, first, known);
    }
    if !is_routine(first) {
        let tone = if findings::of(first).next().is_some() { Tone::Bad } else { verdict(first).tone };
        return events::item(start, &time, tone, Icon::Effect, action(visit, start, first));
    }
    let is_one_request = !first["request_digest"].is_null()
        && items.iter().all(|other| other["request_digest"] == first["request_digest"]);
    let folded = html! {
        details {
            summary.row {
                strong { (lists::tool(first)) @if items.len() > 1 { " × " (units::count(items.len() as f64)) } }
                span.muted { (first.text("effect_class")) }
                @if items.len() == 1 || result(first).tone == Tone::Bad { (ui::phrase(&result(first))) }
                @if items.len() > 1 && is_one_request { (ui::phrase(&Tone::Warning.says("same arguments each time"))) }
                (Icon::Right)
            }
            .stack.tight {
                @for one in items.iter().take(REPEATS_SHOWN) { (action(visit, start, one)) }
                @if items.len() > REPEATS_SHOWN {
                    a
                        href=(range::listing("/actions").with(
                            "run_id",
                            first.text("run_id"),
                        ).with("tool", first.text("tool"))) {
                        "List every call of this tool"
                    }
                }
            }
        }
    };
    events::item(start, &time, result(first).tone, Icon::Tool, folded)
}

fn action(visit: &Visit, start: &str, action: &Value) -> Markup {
    let id = action.text("action_id");
    html! {
        article.action {
            header.row {
                a.primary href=(address::of("/actions", &id)) { (lists::tool(action)) }
                @if let Some(amount) = amount(action) { span { (amount) } }
                @if action.is("consequential") || action.is("blocked") { (lists::effect(action)) }
                (findings::badges(action))
                span.push.roomy { (ui::linked_id(&id, &address::of("/actions", &id))) }
            }
            (steps::five(visit, action, start))
        }
    }
}
