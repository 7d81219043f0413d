//! The named questions. An answer describes its own figures, so none is known here by name.

mod answer;
mod charts;

use maud::{Markup, html};
use runfacts_model::query::Items;
use runfacts_service::read::describe;
use runfacts_service::{Error, Result, Service};
use runfacts_wording::{Answer, plain};
use serde_json::Value;

use crate::pages::address::{self, Address};
use crate::pages::layout::Page;
use crate::pages::parts::filters;
use crate::pages::parts::range::Range;
use crate::pages::ui::{self, form};
use crate::pages::visit::{Visit, json};

/// The figure that is charted.
const FIGURE: &str = "figure";

/// What is chosen for one question, and means nothing to the next.
const OWN: &[&str] = &[FIGURE, "group_by", "every", "limit"];

const PERIODS: [(&str, &str); 5] =
    [("", "In total"), ("1h", "By the hour"), ("6h", "By 6 hours"), ("1d", "By the day"), ("7d", "By the week")];

pub fn show(visit: &Visit) -> Result<Page> {
    let catalogue = visit.get(Service::questions)?;
    let all = catalogue.items("questions");
    let question = all.iter().find(|question| visit.id.is_empty() || question["name"] == *visit.id);
    let question = question.ok_or_else(|| Error::NotFound("no question has this name".into()))?;
    let (range, name) = (Range::of(visit)?, question.text("name"));

    // Each grouping is a scan, so one is asked for at a time.
    let usual = question.items("by_default").iter().map(|by| plain(by).map_or("none".into(), |by| by.replace(' ', "")));
    let usual: Vec<String> = usual.collect();
    let by = visit.address.get("group_by").unwrap_or(&usual[0]);
    let asked = range.asking(&[FIGURE]).with("group_by", by);
    let answer = visit.service.answer(&visit.caller, &name, asked.params()).map(json);
    let answer = filters::or_mistake(answer.map(|answer| answer::cards(visit, &answer, &asked)))?;

    let body = html! {
        .split.menu-first {
            nav.card.menu aria-label="Questions" {
                @for one in all {
                    @let to = address::of("/questions", &one.text("name")).and(visit.address.without(OWN).query);
                    a href=(to) title=(one.text("asks")) aria-current=[(one["name"] == *name).then_some("page")] {
                        (ui::title(&one.text("name")))
                    }
                }
            }
            .stack {
                .row { (choices(&visit.address, by, &usual)) .grow { (filters::bar(visit, Items::RUNS, OWN, &[])) } }
                (answer)
                @if let Some(note) = question["note"].as_str() { p.muted { (ui::prose(note)) } }
            }
        }
    };
    let page = Page::new(question.text("asks"), body)
        .under("Questions", visit.address.only(&["from", "to"]).moved("/questions"));
    Ok(page.tools(range.picker(visit)))
}

fn choices(here: &Address, by: &str, usual: &[String]) -> Markup {
    let mut groupings: Vec<&str> = Vec::new();
    for name in usual.iter().map(String::as_str).chain(["none", by]).chain(describe::groupings(Items::RUNS)) {
        groupings.extend((!groupings.contains(&name)).then_some(name));
    }
    let label = |by: &str| {
        if by == "none" { "Not grouped".into() } else { format!("By {}", by.replace('_', " ").replace(',', ", ")) }
    };
    let hidden_label = |label: &str, control: Markup| html! { label { span.unseen { (label) } (control) } };
    html! {
        form.row action=(here.path) data-auto {
            (form::hidden(&here.without(&["group_by", "every"])))
            (hidden_label("Grouping", form::select("group_by", Some(by), groupings.iter().map(|by| (by, label(by))))))
            (hidden_label("Period", form::select("every", here.get("every"), PERIODS)))
            noscript { button { "Ask" } }
        }
        @for other in usual.iter().filter(|other| *other != by) {
            a.chip href=(here.with("group_by", other)) { (label(other)) }
        }
    }
}

/// What says which of the groups it is. A value that it lacks is named where others have one.
fn name_of(group: &Value, groups: &[Value]) -> String {
    let part = |(name, value): (&String, &Value)| match value.as_str() {
        Some(value) => Some(value.to_owned()),
        None => {
            groups.iter().any(|other| other["key"][name].is_string()).then(|| format!("no {}", name.replace('_', " ")))
        }
    };
    match Vec::from_iter(group.members("key").filter_map(part)).join(" · ") {
        name if !name.is_empty() => name,
        _ if group.members("key").next().is_some() => "(none)".into(),
        _ => "All".into(),
    }
}
