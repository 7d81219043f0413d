//! One alert: what moved, what moved with it, and the runs and actions behind it.

use maud::{Markup, html};
use runfacts_model::time::{self, DAY};
use runfacts_service::access::Permission::Respond;
use runfacts_service::{Error, Result, Service};
use runfacts_wording::alerts::state;
use runfacts_wording::{Answer, Tone, listed, plain};
use serde_json::Value;

use crate::pages::address::{self, Address};
use crate::pages::layout::Page;
use crate::pages::parts::{lists, nanos, range, requests, trend};
use crate::pages::ui;
use crate::pages::views::compare;
use crate::pages::visit::{Visit, json};

const ROWS: usize = 5;

/// A rule with one of these picks out single runs, whose trend would say nothing.
const OF_SINGLE_RUNS: &[&str] = &["finding", "gap", "status", "reason_code", "error_type", "effect"];

pub fn alert(visit: &Visit) -> Result<Page> {
    let alert = visit.service.alert(&visit.caller, &visit.id)?;
    let filters = alert.members("filters");
    let behind = address::at("/runs").and(filters.filter_map(|(name, value)| Some((name.clone(), plain(value)?))));
    let (id, is_open) = (alert.text("id"), alert["state"] != "resolved");
    let target = html! { input type="hidden" name="alert" value=(id) data-json; };
    let tools = html! {
        @if visit.may(Respond) && is_open {
            @if alert.items("silenced_by").is_empty() { (requests::silence("Silence", target.clone())) }
            @if let Some(agent) = alert["cohort"]["agent"].as_str() {
                (requests::stop("Stop the agent", &format!("Ask {agent} to stop"), target))
            }
        }
    };
    let lead = html! {
        span { "Since " (ui::time(&alert.text("since"))) }
        @if !is_open { span { "Until " (ui::time(&alert.text("resolved_at"))) } }
        (ui::tag("rule", &alert.text("rule")))
        @for (name, _) in alert.members("cohort") {
            (ui::tag(name, &alert["cohort"].text(name)))
        }
        @if let Some(owner) = alert["owner"].as_str() { (ui::tag("owner", owner)) }
        (super::runbook(&alert))
        @let receivers = listed(alert.members("delivered").map(|(name, _)| name.clone()));
        @if !receivers.is_empty() { span { "Sent to " (receivers) } }
    };
    let body = html! {
        (what_moved(&alert))
        @if behind.query.is_empty() {
            a href="/telemetry" { "See the health of the telemetry" }
        } @else if behind.only(OF_SINGLE_RUNS).query.is_empty() {
            (hypothesis(&alert["hypothesis"]))
            (history(visit, &alert, &behind)?)
            (examples(visit, &alert, &behind)?)
        } @else {
            (examples(visit, &alert, &behind)?)
            (hypothesis(&alert["hypothesis"]))
        }
    };
    let page = Page::new(alert.text("title"), body).under("Alerts", address::at("/alerts"));
    Ok(page.beside_title(ui::badge(&state(&alert))).lead(lead).tools(tools))
}

fn what_moved(alert: &Value) -> Markup {
    html! {
        .stack.tight {
            (ui::notice(state(alert).tone, "What moved:", html! { (ui::prose(&alert.text("summary"))) "." }))
            @if alert["state"] == "pending" {
                (ui::notice(Tone::Plain, "Pending.", "It rests on a missing record, which has a minute to arrive."))
            }
            @if !alert.items("silenced_by").is_empty() {
                (ui::notice(
                    Tone::Faint,
                    "Silenced.",
                    html! { "Nothing is sent about it. " a href="/silences" { "See the silences" } },
                ))
            }
        }
    }
}

fn hypothesis(hypothesis: &Value) -> Markup {
    let facts = |title: &str, field: &str| {
        let lines = html! { ul.bullets.padded { @for line in hypothesis.texts(field) { li { (line) } } } };
        html! { @if !hypothesis.items(field).is_empty() { (ui::card(title, "", lines)) } }
    };
    html! {
        @if hypothesis.items("moved_with").len() + hypothesis.items("held_steady").len() > 0 {
            .grid { (facts("Moved with it", "moved_with")) (facts("Held steady", "held_steady")) }
        }
    }
}

/// A run that an alert names may since have been erased, or have passed its retention.
fn named(visit: &Visit, alert: &Value, field: &str) -> Result<Vec<Value>> {
    let row = |run: &Value| visit.service.run(&visit.caller, &run.text("id"), |run| json(run.row));
    let rows = alert["hypothesis"].items(field).iter().map(row);
    rows.filter(|row| !matches!(row, Err(Error::NotFound(_)))).collect()
}

fn examples(visit: &Visit, alert: &Value, behind: &Address) -> Result<Markup> {
    let (mut failed, successful) = (named(visit, alert, "failed_runs")?, named(visit, alert, "successful_runs")?);
    if failed.is_empty() {
        failed = visit.ask(Service::runs, behind.with("limit", ROWS.to_string()).params())?.items("runs").to_vec();
    }
    let at_fault = match (behind.get("finding"), failed.iter().map(|run| run.text("start")).min()) {
        (Some(finding), Some(oldest)) => {
            let runs = Vec::from_iter(failed.iter().map(|run| run.text("id"))).join(",");
            visit.ask(
                Service::actions,
                [("run_id", runs.as_str()), ("finding", finding), ("from", &oldest[..10]), ("limit", "10")],
            )?
        }
        _ => Value::Null,
    };
    let all = html! { a href=(range::listing(&behind.to_string())) { "All its runs" } };
    let side_by_side = failed.first().zip(successful.first()).map(|(failed, successful)| {
        address::at("/compare/runs").with("baseline", successful.text("id")).with("candidate", failed.text("id"))
    });
    let side_by_side =
        html! { @if let Some(to) = side_by_side { a href=(to) { "Compare one of each, step by step" } } };
    Ok(html! {
        @if !at_fault.items("actions").is_empty() {
            (ui::card("The actions at fault", "", lists::actions(visit, "At fault", at_fault.items("actions"))))
        }
        @if !failed.is_empty() { (ui::card("Runs that show it", all, lists::runs("Showing it", &failed))) }
        @if !successful.is_empty() {
            (ui::card("Runs that went well", side_by_side, lists::runs("Went well", &successful)))
        }
    })
}

/// The cohort from a week before the alert, so that the change is in view.
fn history(visit: &Visit, alert: &Value, behind: &Address) -> Result<Markup> {
    let from = time::format(nanos(&alert["since"]) - 7 * DAY);
    let asked = match visit.address.only(&["from", "to"]) {
        zoomed if zoomed.query.is_empty() => behind.with("from", from),
        zoomed => behind.without(&["from", "to"]).and(zoomed.query),
    };
    let trend = visit.ask(Service::trend, asked.params())?;
    let releases =
        visit.ask(Service::releases, asked.only(&["from", "to", "service", "agent", "environment"]).params())?;
    let releases = trend::changes(&releases);
    Ok(html! {
        .grid.small { (trend::charts(visit, &trend, &releases, &asked)) }
        @if !releases.is_empty() { (compare::releases(&releases[..releases.len().min(ROWS)])) }
    })
}
