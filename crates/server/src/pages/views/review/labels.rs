//! The runs that people have labelled.

use maud::{Markup, html};
use runfacts_model::query::Items;
use runfacts_model::vocabulary::Incident;
use runfacts_service::{Result, Service};
use runfacts_wording::Answer;
use serde_json::Value;

use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::parts::{filters, findings, lists};
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

const HERE: &str = "/review/labels";

pub fn show(visit: &Visit) -> Result<Page> {
    let chips = Vec::from_iter(Incident::WORDS.iter().map(|word| (ui::title(word), format!("incident={word}"))));
    let chips = Vec::from_iter(chips.iter().map(|(name, filter)| (name.as_str(), filter.as_str())));
    let body =
        html! { (filters::bar_with_range(visit, Items::RUNS, &["limit"], &chips)) (filters::or_mistake(runs(visit))?) };
    let lead = html! { "What people concluded about runs. A label is a code, and is only ever added." };
    Ok(super::page("Labels", &visit.address.only(&[]), body).lead(lead))
}

/// Each leads to the runs that have it.
pub fn tags(run: &Value) -> Markup {
    html! {
        @for incident in run.texts("incidents") {
            a.chip href=(address::at(HERE).with("incident", incident)) { (Icon::Tag) (ui::title(incident)) }
        }
        @for cause in run.texts("root_causes") {
            a.chip href=(address::at(HERE).with("root_cause", cause)) title="Root cause" { code { (cause) } }
        }
    }
}

fn runs(visit: &Visit) -> Result<Markup> {
    // All but those that have neither kind of label.
    let labelled = visit.address.with("without.incident", "(none)").with("without.root_cause", "(none)");
    let found = visit.ask(Service::runs, labelled.params())?;
    let rows = html! {
        @for run in found.items("runs") {
            @let id = run.text("id");
            tr {
                td.muted { (ui::time(&run.text("start"))) }
                td { a.primary id={ "labelled-" (id) } href=(address::of("/runs", &id)) { (lists::goal(run)) } }
                td.line { .row.tight { (tags(run)) } }
                td { (findings::status(run)) }
                td { (findings::badges(run)) }
            }
        }
    };
    Ok(html! {
        .card.reflow.roomy-rows {
            @if found.items("runs").is_empty() {
                (ui::empty(Icon::Tag, "No labelled run matches", "A responder labels a run on its page, with what it was and its root cause."))
            } @else {
                (ui::table("Labelled runs", &["Started", "Task type", "Labels", "Status", "Findings"], rows))
            }
            (ui::pager(&visit.address, found["next"].as_str()))
        }
    })
}
