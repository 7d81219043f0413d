//! A task with its attempts, pauses and child runs.

use maud::{Markup, html};
use runfacts_service::Result;
use runfacts_service::access::Permission::{Evidence, Respond};
use runfacts_wording::codes::status_tone;
use runfacts_wording::{Answer, Tone, units};
use serde_json::Value;

use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::parts::timeline::{self, Lane};
use crate::pages::parts::{events, interval, lists, range, requests};
use crate::pages::ui::{self, Icon};
use crate::pages::visit::{Visit, json};

/// Of a longer list, the last so many are shown.
pub const ROWS: usize = 200;

pub fn last<T>(items: &[T]) -> &[T] {
    &items[items.len().saturating_sub(ROWS)..]
}

pub fn attempts<'a>(task: &'a Value, name: impl Fn(usize) -> String) -> Vec<Lane<'a>> {
    let runs = task.items("runs");
    let paused_before = |at: usize| runs[..at].last().filter(|before| before["status"] == "continued");
    let lane = |(at, run)| Lane { name: name(at + 1), run, is_child: false, resumes: paused_before(at) };
    runs.iter().enumerate().map(lane).collect()
}

pub fn success(task: &Value) -> Markup {
    ui::badge(&if task.is("succeeded") { Tone::Good.says("succeeded") } else { Tone::Plain.says("has not succeeded") })
}

pub fn show(visit: &Visit) -> Result<Page> {
    let task = visit.service.task(&visit.caller, &visit.id, |task| json(task))?;
    let (id, start, runs) = (task.text("task_id"), task.text("start"), task.items("runs"));
    let mut lanes = attempts(&task, |number| format!("Attempt {number}"));
    let child = |run| Lane { name: format!("Child: {}", lists::goal(run)), run, is_child: true, resumes: None };
    lanes.extend(task.items("child_runs").iter().map(child));
    lanes.sort_by_key(|lane| interval(lane.run).0);

    let (actions, milestones) = (last(task.items("actions")), last(task.items("milestones")));
    let of_children = last(task.items("child_actions"));
    let known = ["task_type", "conversation_id", "actor", "account_tier", "queue_ms", "action_id"];
    let sequence = html! { ol.sequence { @for event in milestones { (events::line(&start, event, &known)) } } };
    let every_action = html! { a href=(range::listing("/actions").with("task_id", &id)) { "Filter them" } };
    let body = html! {
        (figures(&task))
        (timeline::card(last(&lanes), milestones))
        @if lanes.len() > ROWS {
            a href=(range::listing("/runs").with("task_id", &id)) { "Only the last runs are drawn. List them all" }
        }
        @if !actions.is_empty() { (ui::card("Actions", every_action, lists::actions(visit, "Actions", actions))) }
        @if !of_children.is_empty() {
            (ui::card("Actions of child runs", "", lists::actions(visit, "Child actions", of_children)))
        }
        @if !milestones.is_empty() { (ui::card("Milestones", "", sequence)) }
    };
    let in_tracker = task.items("links").iter().find(|link| link["to"] == "task").map(|link| link.text("url"));
    let lead = html! {
        span { "Task " (ui::outside_id(&id, in_tracker)) }
        (ui::time(&start))
        @if let Some(id) = runs.iter().find_map(|run| run["conversation_id"].as_str()) {
            span { "Conversation " (ui::linked_id(id, &address::of("/conversations", id))) }
        }
    };
    let tools = html! {
        @if visit.may(Evidence) && task.items("actions").iter().any(|action| action.is("consequential")) {
            a.button href=(address::of("/tasks", &id).below("evidence")) download="evidence.json" {
                (Icon::Download) "Evidence"
            }
        }
        @if visit.may(Respond) && !task.is("succeeded") {
            (requests::stop("Stop", "Ask this task to stop", html! { input type="hidden" name="task" value=(id); }))
        }
    };
    let page = Page::new(task.get_text("task_type").unwrap_or("Task".into()), body).under("Runs", address::at("/runs"));
    Ok(page.beside_title(success(&task)).lead(lead).tools(tools))
}

fn figures(task: &Value) -> Markup {
    let (runs, status) = (task.items("runs"), task.text("status"));
    let intervals = || runs.iter().map(interval);
    let whole = intervals().map(|(_, end)| end).max().zip(intervals().map(|(start, _)| start).min());
    let whole = whole.map_or(0.0, |(end, start)| (end as f64 - start as f64) / 1e6);
    let working: f64 = runs.iter().map(|run| run.count("duration_ms")).sum();
    let children = task.items("child_runs").len() as f64;
    let of_cost = match task.number("child_cost_usd") {
        Some(cost) => format!("and {} more in child runs", units::dollars(cost)),
        None => "of all the attempts".into(),
    };
    html! {
        dl.card.stats {
            (ui::stat("Latest run", ui::marked(&status_tone(&status).says(ui::title(&status))), ""))
            (ui::stat("Outcome", task.get_text("outcome").map_or("–".into(), |outcome| ui::title(&outcome)), ""))
            (ui::stat(
                "Attempts",
                runs.len(),
                if children > 0.0 { format!("and {}", units::plural(children, "child run")) } else { String::new() },
            ))
            (ui::stat(
                "From start to end",
                units::duration(whole),
                format!("{} of it running", units::duration(working)),
            ))
            (ui::stat("Cost", task.number("cost_usd").map_or("–".into(), units::dollars), of_cost))
        }
    }
}
