//! A figure as bars, one for each group, or as lines over time.

use maud::{Markup, html};
use runfacts_model::time::{self, DAY};
use runfacts_service::Service;
use runfacts_wording::{Answer, Tone, units};
use serde_json::Value;

use super::answer::{Cell, title};
use super::name_of;
use crate::pages::address::Address;
use crate::pages::parts::chart::{Chart, Series};
use crate::pages::parts::{nanos, trend};
use crate::pages::ui;
use crate::pages::visit::Visit;

const BARS: usize = 20;

/// The stylesheet has a colour and a dash for each.
const LINES: usize = 6;

pub struct Bar {
    pub name: String,
    pub value: Option<f64>,
    pub text: String,
    pub note: String,
    pub tip: String,
    pub list: Address,
}

/// Shares that come near the whole are drawn against it, and anything else against the longest.
pub fn bars(bars: &[Bar], are_shares: bool) -> Markup {
    let longest = bars.iter().filter_map(|bar| bar.value).fold(0.0, f64::max);
    let whole = if are_shares && longest > 0.3 { 1.0 } else { longest };
    html! {
        ol.bars {
            @for bar in bars.iter().take(BARS) {
                li { a.primary href=(bar.list) data-tip=(bar.tip) {
                    span { (bar.name) }
                    (ui::meter(bar.value.unwrap_or_default() / whole, Tone::Plain))
                    strong.figure { (bar.text) }
                    span.note { (bar.note) }
                } }
            }
        }
    }
}

/// What is behind the figure in any of the groups: the filters that all their lists share, in the page's range.
fn behind(figure: &Value, groups: &[Value], asked: &Address) -> Address {
    let lists = groups.iter().map(|group| Cell::new(figure, group).whole_list());
    let shared = lists.reduce(|shared, list| shared.keeping(|pair| list.query.contains(pair)));
    shared.unwrap_or_else(|| asked.clone()).without(&["from", "to"]).and(asked.only(&["from", "to"]).query)
}

pub fn over_time(visit: &Visit, figure: &Value, groups: &[Value], every: &str, asked: &Address) -> Markup {
    let every = time::parse_duration(every).unwrap_or(DAY);
    let starts = || groups.iter().map(|group| nanos(&group["start"]));
    let (start, end) = (starts().min().unwrap_or_default(), starts().max().unwrap_or_default());
    let line = |(at, periods): (usize, &[Value])| {
        let mut values = vec![None; ((end - start) / every + 1) as usize];
        for group in periods {
            values[((nanos(&group["start"]) - start) / every) as usize] = Cell::new(figure, group).value();
        }
        Series { name: name_of(&periods[0], groups), class: format!("series-{at}"), values }
    };
    let lines = || groups.chunk_by(|a, b| a["key"] == b["key"]);
    let (series, all) = (lines().take(LINES).enumerate().map(line).collect(), lines().count());
    let releases = visit.ask(Service::releases, asked.only(&["service", "agent", "environment"]).params());
    let chart = Chart {
        title: &title(figure),
        headline: html! {
            span.note {
                (figure.text("means"))
                @if all > LINES { ". The first " (LINES) " of " (all) " groups are drawn." }
            }
        },
        start,
        every,
        series,
        is_stacked: false,
        unit: &|number| units::quantity(&figure.text("unit"), number),
        releases: &trend::changes(&releases.unwrap_or_default()),
        list: &behind(figure, groups, asked),
        now: visit.service.now(),
    };
    html! { .tall { (chart) } }
}
