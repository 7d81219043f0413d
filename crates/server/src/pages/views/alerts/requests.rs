//! Silences and stop requests.

use maud::{Markup, html};
use runfacts_service::access::Permission::Respond;
use runfacts_service::{Result, Service};
use runfacts_wording::alerts::{first_seen, stopped_runs};
use runfacts_wording::{Answer, Tone, listed, units};
use serde_json::Value;

use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::parts::{range, requests};
use crate::pages::ui::{self, Icon, form};
use crate::pages::visit::Visit;

fn requested(request: &Value) -> Markup {
    let asked = &request["requested"];
    let key = asked.number("key").filter(|key| *key > 0.0).map(|key| format!("with key {key}"));
    html! {
        (ui::time(&asked.text("at"))) span.sub {
            (listed([request.get_text("reason_code"), asked.named("by", "by"), key]))
        }
    }
}

fn lift(visit: &Visit, list: &str, request: &Value) -> Markup {
    let to = address::of(list, &request.text("id")).below("lift");
    html! { @if visit.may(Respond) { form.row method="post" data-api=(to) { button { "Lift" } output {} } } }
}

pub fn silences(visit: &Visit) -> Result<Page> {
    let (found, rules) = (visit.get(Service::silences)?, visit.get(Service::alert_rules)?);
    let rows = html! {
        @for silence in found.items("silences") {
            tr {
                td { (silence.get_text("rule").unwrap_or("Any".into())) }
                td { (silence.get_text("cohort").unwrap_or("Any".into())) }
                td.line { (requested(silence)) }
                td data-name="Until" { (ui::time(&silence.text("until"))) }
                td { (lift(visit, "/api/v1/silences", silence)) }
            }
        }
    };
    let body = match found.items("silences") {
        [] => ui::empty(Icon::Bell, "Nothing is silenced", "A silence keeps some alerts from being sent for a while."),
        _ => ui::table("Silences", &["Rule", "Cohort", "Requested", "Until", "[Lift]"], rows),
    };
    let names = rules.items("rules").iter().map(|rule| (rule.text("name"), rule.text("name")));
    let target = html! {
        (form::field("Rule", "", form::select("rule", None, [(String::new(), "Any".into())].into_iter().chain(names))))
        (form::field("Agent", "Give a rule, an agent or both.", form::text("cohort.agent", None, "Any")))
    };
    let tools = html! { @if visit.may(Respond) { (requests::silence("Add a silence", target)) } };
    Ok(super::page("Silences", html! { .card.reflow { (body) } }).tools(tools))
}

fn target(stop: &Value) -> Markup {
    let Some((kind, name)) = stop["target"].as_object().and_then(|target| target.iter().next()) else {
        return html! {};
    };
    let name = name.as_str().unwrap_or_default();
    let page = match kind.as_str() {
        "run" => address::of("/runs", name),
        "task" => address::of("/tasks", name),
        _ => range::listing("/runs").with("agent", name),
    };
    html! { span.muted { (kind) } " " a href=(page) { (name) } }
}

pub fn stops(visit: &Visit) -> Result<Page> {
    let found = visit.get(Service::stops)?;
    let rows = html! {
        @for stop in found.items("stops") {
            tr {
                td {
                    (ui::badge(&match (stop.is("in_force"), stop["lifted"].is_null()) {
                        (true, _) => Tone::Warning.says("in force"),
                        (_, true) => Tone::Faint.says("lapsed"),
                        (_, false) => Tone::Faint.says("lifted"),
                    }))
                }
                td.nowrap { (target(stop)) }
                td.line { (requested(stop)) }
                td data-name="Until" { (ui::time(&stop["lifted"].get_text("at").unwrap_or_else(|| stop.text("until")))) }
                td data-name="First seen" { (first_seen(stop)) }
                td data-name="Runs" { (stopped_runs(stop)) }
                td.figure data-name="Took effect in" { (stop.number("took_effect_ms").map(units::duration).unwrap_or_default()) }
                td { @if stop.is("in_force") { (lift(visit, "/api/v1/stops", stop)) } }
            }
        }
    };
    let titles = ["State", "For", "Requested", "Until", "First seen", "Runs", "#Took effect in", "[Lift]"];
    let body = match found.items("stops") {
        [] => ui::empty(Icon::Pause, "No stop was requested", "Request one here, or from an alert, a task or a run."),
        _ => ui::table("Stop requests", &titles, rows),
    };
    let agent = form::field("Agent", "", html! { input name="agent" required autocomplete="off"; });
    let tools = html! { @if visit.may(Respond) { (requests::stop("Stop an agent", "Ask an agent to stop", agent)) } };
    Ok(super::page("Stop requests", html! { #stops.card.reflow data-live { (body) } }).tools(tools))
}
