//! Two cohorts, or two runs side by side.

mod cohorts;
mod runs;

use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use runfacts_model::query::Items;
use runfacts_service::{Result, Service};
use runfacts_wording::Answer;
use runfacts_wording::compare::SIDES;
use serde_json::Value;

pub use self::runs::runs;
use crate::pages::address::{self, Address};
use crate::pages::layout::{self, Page};
use crate::pages::parts::{filters, trend};
use crate::pages::ui::{self, Icon, form};
use crate::pages::visit::Visit;

/// The form's boxes, each of which takes filters as `name=value`, and what their parameters begin with in the API.
const BOXES: [(&str, &str, &str, &str); 3] = [
    ("baseline", "baseline.", "Baseline", "agent_version=1.0"),
    ("candidate", "candidate.", "Candidate", "agent_version=1.1"),
    ("both", "", "For both", "agent=support from=30d"),
];

const RELEASES: usize = 20;

fn page(tab: &str, body: Markup) -> Page {
    let tabs = [("Two cohorts", "/compare"), ("Two runs", "/compare/runs")];
    Page::new("Compare", html! { (ui::tabs(tab, tabs.map(|(name, path)| (name, address::at(path))))) (body) })
}

/// Filters are parted by spaces, but a word with no `=` goes on with the value before it.
fn typed_filters(typed: &str) -> Vec<(String, String)> {
    let mut filters: Vec<(String, String)> = Vec::new();
    for word in typed.split_whitespace() {
        match (word.split_once('='), filters.last_mut()) {
            (Some((name, value)), _) => filters.push((name.into(), value.into())),
            (None, Some((_, value))) => *value = format!("{value} {word}"),
            (None, None) => filters.push((word.into(), "?".into())),
        }
    }
    filters
}

pub fn cohorts(visit: &Visit) -> Result<Response> {
    let here = &visit.address;
    if BOXES.iter().any(|(name, ..)| here.get(name).is_some()) {
        let of_box = |(name, prefix, ..): (&str, &'static str, &str, &str)| {
            let filters = typed_filters(here.get(name).unwrap_or_default()).into_iter();
            filters.map(move |(name, value)| (format!("{prefix}{name}"), value))
        };
        let asked = here.only(&[]).and(BOXES.into_iter().flat_map(of_box));
        return Ok(Redirect::to(&asked.to_string()).into_response());
    }
    let result = match here.query.is_empty() {
        false => {
            filters::or_mistake(visit.ask(Service::compare, here.params()).map(|answer| cohorts::result(&answer)))?
        }
        true => match &trend::changes(&visit.ask(Service::releases, [])?)[..] {
            [] => {
                html! {
                    .card {
                        (ui::empty(
                            Icon::Compare,
                            "Choose two cohorts",
                            "Once a version changes, its release is offered here.",
                        ))
                    }
                }
            }
            changes => releases(&changes[..changes.len().min(RELEASES)]),
        },
    };
    Ok(layout::framed(visit, page("Two cohorts", html! { (boxes(here)) (result) })))
}

fn boxes(here: &Address) -> Markup {
    let side_of = |name: &str| SIDES.iter().map(|side| format!("{side}.")).find(|prefix| name.starts_with(prefix));
    let written = |prefix: &str| {
        let own = here.query.iter().filter(|(name, _)| side_of(name).unwrap_or_default() == prefix);
        Vec::from_iter(own.map(|(name, value)| format!("{}={value}", &name[prefix.len()..]))).join(" ")
    };
    html! {
        form.card.padded.row.bottom action="/compare" {
            @for (name, prefix, label, example) in BOXES {
                label.field.grow {
                    span { (label) }
                    input name=(name) value=(written(prefix)) placeholder=(example) required[!prefix.is_empty()]
                        list="filters"
                        data-suggest="/suggestions?from=30d" autocomplete="off" spellcheck="false";
                }
            }
            (filters::suggestions("filters", Items::RUNS))
            (form::submit("Compare"))
        }
    }
}

fn comparison(release: &Value) -> Option<Address> {
    let component = release.get_text("component")?;
    let shared =
        ["agent", "service", "environment"].into_iter().filter_map(|name| Some((name.into(), release.get_text(name)?)));
    let baseline = address::at("/compare").with(&format!("baseline.{component}"), release.get_text("previous")?);
    Some(baseline.with(&format!("candidate.{component}"), release.get_text("version")?).and(shared))
}

/// Each leads to its comparison with what it replaced.
pub fn releases(releases: &[Value]) -> Markup {
    let rows = html! {
        @for release in releases {
            tr {
                td.muted { (ui::time(&release.text("time"))) }
                td.nowrap { (release.get_text("agent").or(release.get_text("service")).unwrap_or_default()) }
                td.nowrap {
                    span.muted { (release.text("component").trim_end_matches("_version")) " " }
                    @if let Some(previous) = release.get_text("previous") { (previous) " → " }
                    strong { (release.text("version")) }
                }
                td.figure { @if let Some(to) = comparison(release) { a.primary.link href=(to) { "Compare" } } }
            }
        }
    };
    let table = ui::table("Releases", &["When", "Of", "Change", "[Compare]"], rows);
    ui::card("Releases", "", html! { .reflow.headless data-precision="minute" { (table) } })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_hold_spaces() {
        let pairs =
            [("agent", "Front desk"), ("status!", "failed")].map(|(name, value)| (name.to_owned(), value.to_owned()));
        assert_eq!(typed_filters(" agent=Front  desk status!=failed"), pairs);
    }
}
