//! An answer: a chart, and every figure beneath it. Each figure leads to the runs or actions behind it.

use maud::{Markup, html};
use runfacts_wording::{Answer, units};
use serde_json::Value;

use super::charts::{self, Bar};
use super::{FIGURE, name_of};
use crate::pages::address::Address;
use crate::pages::parts::range;
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

const PERCENTILES: [&str; 4] = ["p50", "p95", "p99", "max"];
const ROWS: usize = 200;

/// One figure of one group.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub figure: &'a Value,
    found: &'a Value,
}

impl<'a> Cell<'a> {
    pub fn new(figure: &'a Value, group: &'a Value) -> Self {
        Self { figure, found: &group["figures"][figure.text("name")] }
    }

    /// A distribution stands by its 95th percentile.
    pub fn value(self) -> Option<f64> {
        self.found.number("value").or(self.found.number("p95"))
    }

    pub fn show(self, number: f64) -> String {
        units::quantity(&self.figure.text("unit"), number)
    }

    pub fn whole_list(self) -> Address {
        range::listing(&self.found.text("list"))
    }

    /// For a distribution, its tail.
    fn list(self) -> Address {
        range::listing(&self.found.get_text("tail_list").unwrap_or_else(|| self.found.text("list")))
    }

    /// The fraction, or the percentiles.
    fn detail(self) -> String {
        let part =
            |name: &str| Some(units::quantity(&self.figure.text(&format!("{name}_unit")), self.found.number(name)?));
        let percentiles = PERCENTILES.map(|name| Some(format!("{name} {}", self.show(self.found.number(name)?))));
        match part("numerator").zip(part("denominator")) {
            Some((top, bottom)) => format!("{top} / {bottom}"),
            None => runfacts_wording::listed(percentiles),
        }
    }

    fn bar(self, name: String) -> Bar {
        let text = self.value().map_or("–".into(), |value| self.show(value));
        Bar { name, value: self.value(), text, note: self.detail(), tip: self.figure.text("means"), list: self.list() }
    }

    fn link(self) -> Markup {
        let tip = format!("{}\n{}", self.figure.text("means"), self.detail());
        html! {
            @if let Some(value) = self.value() {
                a href=(self.list()) data-tip=(tip) { (self.show(value)) }
            } @else {
                "–"
            }
        }
    }
}

pub fn title(figure: &Value) -> String {
    ui::title(&figure.text("name")) + if figure["kind"] == "distribution" { ", p95" } else { "" }
}

pub fn cards(visit: &Visit, answer: &Value, asked: &Address) -> Markup {
    let (figures, breakdown) = (answer.items("figures"), &answer["breakdowns"][0]);
    let groups = breakdown.items("groups");
    let has_value =
        |group| figures.iter().any(|figure| Cell::new(figure, group).value().is_some_and(|value| value != 0.0));
    if !groups.iter().any(has_value) {
        let why = "Nothing in this range has what the question is about. Choose a longer one, or remove a filter.";
        return html! { .card { (ui::empty(Icon::Chart, "Nothing to go on", why)) } };
    }
    if breakdown.items("by").is_empty() && asked.get("every").is_none() {
        return overall(figures, &groups[0]);
    }

    let charted: Vec<&Value> = figures.iter().filter(|figure| figure["kind"] != "change").collect();
    let named = |name: Option<&str>| charted.iter().find(|figure| figure["name"].as_str() == name);
    let chosen = named(visit.address.get(FIGURE)).or(named(answer["ranked_by"].as_str()));
    let chosen = *chosen.or(charted.iter().find(|figure| figure["kind"] != "total")).unwrap_or(&charted[0]);
    let choice = |figure: &&Value| (title(figure), visit.address.with(FIGURE, figure.text("name")), *figure == chosen);
    html! {
        @if charted.len() > 1 { .row { (ui::switch("Figure to chart", charted.iter().map(choice))) } }
        @if let Some(every) = asked.get("every") {
            (charts::over_time(visit, chosen, groups, every, asked))
        } @else {
            @let bars = Vec::from_iter(groups.iter().map(|group| Cell::new(chosen, group).bar(name_of(group, groups))));
            (ui::card(&title(chosen), chosen.text("means"), charts::bars(&bars, chosen["unit"] == "share")))
        }
        (table(figures, breakdown))
    }
}

/// With one group, it is the figures that are set against each other.
fn overall(figures: &[Value], group: &Value) -> Markup {
    let cells = || figures.iter().map(|figure| Cell::new(figure, group));
    let is_spread = |cell: &Cell<'_>| cell.figure["kind"] == "distribution";
    // Counts can be set against each other only where no share is.
    let unit = if cells().any(|cell| cell.figure["unit"] == "share") {
        "share"
    } else if cells().any(|cell| is_spread(&cell)) {
        ""
    } else {
        "count"
    };
    let (charted, apart): (Vec<_>, Vec<_>) =
        cells().filter(|cell| !is_spread(cell)).partition(|cell| cell.figure["unit"] == unit);
    let bars = Vec::from_iter(charted.iter().map(|cell| cell.bar(title(cell.figure))));
    let spread = |cell: Cell<'_>| {
        let bar = |name: &str| {
            let value = cell.found.number(name);
            let list = if name == "p50" { cell.whole_list() } else { cell.list() };
            let text = value.map_or("–".into(), |value| cell.show(value));
            Bar { value, text, note: String::new(), list, ..cell.bar(name.into()) }
        };
        ui::card(
            &ui::title(&cell.figure.text("name")),
            cell.figure.text("means"),
            charts::bars(&PERCENTILES.map(bar), false),
        )
    };
    html! {
        @if !apart.is_empty() {
            dl.card.stats {
                @for cell in apart { (ui::stat(&title(cell.figure), cell.link(), cell.figure.text("means"))) }
            }
        }
        @if !bars.is_empty() { .card { (charts::bars(&bars, unit == "share")) } }
        @if cells().any(|cell| is_spread(&cell)) { .grid { @for cell in cells().filter(is_spread) { (spread(cell)) } } }
    }
}

fn table(figures: &[Value], breakdown: &Value) -> Markup {
    let groups = breakdown.items("groups");
    let keys: Vec<&str> =
        breakdown.texts("by").filter(|key| groups.iter().any(|group| !group["key"][key].is_null())).collect();
    let is_series = !groups[0]["start"].is_null();
    let titles = keys.iter().map(|key| ui::title(key)).chain(is_series.then(|| "From".into()));
    let titles: Vec<String> = titles.chain(figures.iter().map(|figure| format!("#{}", title(figure)))).collect();
    let rows = html! {
        @for group in groups.iter().take(ROWS) {
            tr {
                @for key in &keys { td.nowrap { (group["key"].get_text(key).unwrap_or("(none)".into())) } }
                @if is_series { td.muted { (ui::time(&group.text("start"))) } }
                @for figure in figures { td.figure { (Cell::new(figure, group).link()) } }
            }
        }
    };
    let more = breakdown.count("left_out") + groups.len().saturating_sub(ROWS) as f64;
    let body = html! {
        div data-precision="minute" { (ui::table("Every figure", &titles, rows)) }
        @if more > 0.0 { footer { (units::count(more)) " more are left out. Add a filter to see them." } }
    };
    ui::card("Every figure", "Each leads to what is behind it", body)
}
