//! Runs: small charts over a dense table, which keeps itself up to date.

use maud::{Markup, html};
use runfacts_model::query::Items;
use runfacts_service::{Result, Service};
use runfacts_wording::Answer;

use crate::pages::layout::Page;
use crate::pages::parts::range::Range;
use crate::pages::parts::{filters, lists, trend};
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

const PAUSED: &str = "paused";

const COMMON: &[(&str, &str)] = &[
    ("Went wrong", "status=failed,timed_out,unknown_after_side_effect"),
    ("With findings", "finding!=(none)"),
    ("Awaiting a person", "status=awaiting_human"),
    ("With gaps", "gap!=(none)"),
    ("Labelled", "incident!=(none)"),
];

pub fn show(visit: &Visit) -> Result<Page> {
    let (range, here) = (Range::of(visit)?, &visit.address);
    // An older page, or a range that has ended, gains no runs.
    let can_be_live = here.get("cursor").is_none() && range.asking(&[]).get("to").is_none();
    let is_live = can_be_live && here.get(PAUSED).is_none();
    let results = filters::or_mistake(results(visit, &range))?;
    let tools = html! {
        @if is_live {
            a.button.live href=(here.with(PAUSED, "true")) title="Pause the updates" { "Live" (Icon::Pause) }
        } @else if can_be_live {
            a.button href=(here.without(&[PAUSED])) title="Resume the updates" { "Paused" (Icon::Play) }
        }
        (range.picker(visit))
    };
    let body = html! {
        (filters::bar(visit, Items::RUNS, &[PAUSED, "limit"], COMMON))
        #results.stack data-live[is_live] { (results) }
    };
    Ok(Page::new("Runs", body).tools(tools))
}

fn results(visit: &Visit, range: &Range) -> Result<Markup> {
    let asked = range.asking(&[PAUSED]);
    let all = asked.without(&["cursor", "limit"]);
    let (page, trend) = visit
        .both(|visit| visit.ask(Service::runs, asked.params()), |visit| visit.ask(Service::trend, all.params()))?;
    if page.items("runs").is_empty() {
        let wider = html! {
            "Remove a filter, or " a href=(visit.address.without(&["to", "cursor"]).with("from", "all")) {
                "look at all time"
            }
            "."
        };
        return Ok(html! { .card { (ui::empty(Icon::Runs, "No run matches", wider)) } });
    }
    let releases =
        visit.ask(Service::releases, all.only(&["from", "to", "service", "agent", "environment"]).params())?;
    Ok(html! {
        .grid.small { (trend::charts(visit, &trend, &trend::changes(&releases), &all)) }
        .card { (lists::runs("Runs", page.items("runs"))) (ui::pager(&visit.address, page["next"].as_str())) }
    })
}
