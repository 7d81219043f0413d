//! Legal holds.

use maud::{Markup, html};
use runfacts_service::access::Permission::Administer;
use runfacts_service::{Result, Service};
use runfacts_wording::lifecycle::counts;
use runfacts_wording::{Answer, Tone};
use serde_json::Value;

use super::required;
use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::ui::{self, Icon, form};
use crate::pages::visit::Visit;

const ABOUT: &str = "A legal hold keeps what it covers from retention, erasure and sampling, now and as more arrives.";

pub fn show(visit: &Visit) -> Result<Page> {
    let found = visit.get(Service::holds)?;
    let titles = ["Hold", "State", "Covers", "Holding", "Placed", "Released", "[Release]"];
    let mut holds = Vec::from_iter(found.items("holds"));
    holds.sort_by_key(|hold| !hold["released"].is_null());
    let body = match holds.as_slice() {
        [] => ui::empty(Icon::Lock, "Nothing is on hold", "An admin can hold a task, a person or a period."),
        holds => ui::table("Holds", &titles, html! { @for hold in holds { (row(visit, hold)) } }),
    };
    let time = "A date in UTC, a time such as 2027-01-02T09:00:00+01:00, or an age such as 7d.";
    let tools = html! {
        (place("task", form::field("Task id", "A run without a task id is its own task.", required("task", ""))))
        (place("person", form::field("Person", "Their id as the agents send it, or their pseudonym.", required("person", "ana@example.com"))))
        (place("period", html! {
            (form::field("From", time, form::text("from", None, "The start")))
            (form::field("Up to", "It is not included. Give either end, or both.", form::text("to", None, "No end")))
        }))
    };
    Ok(super::page(visit, "Holds", ABOUT, tools, html! { .card.reflow.roomy-rows data-precision="minute" { (body) } }))
}

fn place(what: &str, fields: Markup) -> Markup {
    let reference =
        form::field("Reference", "The id of the matter or the ticket.", form::text("reference", None, "CASE-12"));
    let (title, body) =
        (format!("Hold a {what}"), form::api("/holds", "Place the hold", html! { (fields) (reference) }));
    form::dialog(&format!("hold-{what}"), &title, &title, body)
}

fn covers(covers: &Value) -> Markup {
    html! {
        @if let Some(task) = covers.get_text("task") { span.muted { "Task " } (ui::linked_id(&task, &address::of("/tasks", &task))) }
        @if let Some(person) = covers.get_text("person") { span.muted { "Person " } (ui::linked_id(&person, &address::at("/search").with("q", &person))) }
        @for (end, word) in [("from", "From "), ("to", " up to ")] {
            @if let Some(time) = covers["period"].get_text(end) { span.muted { (word) } (ui::time(&time)) }
        }
    }
}

fn row(visit: &Visit, hold: &Value) -> Markup {
    let (id, is_in_force) = (hold.text("id"), hold["released"].is_null());
    let consequences =
        html! { p { "Whatever it has kept from retention or from an erasure is then removed, for good." } };
    html! {
        tr.ended[!is_in_force] {
            td.anywhere { b { (hold.get_text("reference").unwrap_or("No reference".into())) } span.sub { "hold " (id) } }
            td { (ui::badge(&if is_in_force { Tone::Guarded.says("in force") } else { Tone::Faint.says("released") })) }
            td.line { (covers(&hold["covers"])) }
            td.line {
                @if let Some(holding) = counts(&hold["holding"]) { (holding) } @else if is_in_force {
                    (ui::phrase(&Tone::Warning.says("Nothing yet. Check it, if you expected any")))
                }
            }
            td data-name="Placed" { (super::done(hold, "placed", "placed_by")) }
            td data-name="Released" { @if !is_in_force { (super::done(hold, "released", "released_by")) } }
            td { .acts { @if is_in_force && visit.may(Administer) {
                (super::confirmed(&format!("release-{id}"), "Release", &format!("Release hold {id}"), address::of("/holds", &id).below("release"), consequences))
            } } }
        }
    }
}
