//! The named questions and their answers. Each answer describes its own figures, so none is known here by name.

use console::style;
use runfacts_wording::units::quantity;
use serde_json::Value;

use super::shell::command_for;
use super::words::faint;
use super::{Answer, Column, Page, Table, listed, units};

pub fn catalogue(page: &mut Page, catalogue: &Value) {
    let mut table = Table::new([Column::text("NAME", 0)]).with_notes("QUESTION");
    catalogue.items("questions").iter().for_each(|question| table.row([question.text("name"), question.text("asks")]));
    table.write(page);
    page.line(faint("\nAsk one with `runfacts ask NAME`, and any of --from, --by, --every and the filters."));
}

pub fn answer(page: &mut Page, answer: &Value) {
    page.hanging("", &style(answer.text("asks")).bold().to_string());
    let (figures, breakdowns) = (answer.items("figures"), answer.items("breakdowns"));
    if let [only] = breakdowns
        && let [group] = only.items("groups")
        && only.items("by").is_empty()
        && group["start"].is_null()
    {
        page.line("");
        overall(page, figures, group);
    } else {
        breakdowns.iter().for_each(|breakdown| table(page, answer, breakdown));
        page.line("");
        let width = figures.iter().map(|figure| figure.text("name").len()).max().unwrap_or(0);
        for figure in figures {
            let percentiles = if figure["kind"] == "distribution" { ": p50, p95, p99, max" } else { "" };
            page.hanging(
                &format!("{:width$}  ", title(&figure.text("name"))),
                &faint(figure.text("means") + percentiles),
            );
        }
    }
    page.line("");
    if let Some(note) = answer.get_text("note") {
        page.hanging("", &faint(note));
    }
    page.hanging(
        "",
        &faint("--behind FIGURE prints the commands that list its runs. --json has every figure in full."),
    );
}

fn title(name: &str) -> String {
    name.replace('_', " ").to_uppercase()
}

fn overall(page: &mut Page, figures: &[Value], group: &Value) {
    let mut table = Table::new([Column::text("", 0), Column::figure("", 0), Column::text("", 0)]).with_notes("");
    for figure in figures {
        let found = &group["figures"][figure.text("name")];
        let (value, detail) = match figure["kind"] == "distribution" {
            true => (String::new(), percentiles(figure, found, true)),
            false => (value(figure, found), fraction(figure, found).unwrap_or_default()),
        };
        let value = if value.is_empty() && detail.is_empty() { "-".into() } else { value };
        table.row([figure.text("name"), value, detail, faint(figure.text("means"))]);
    }
    table.write(page);
}

/// The titles and the cells that say which group a row is.
fn key_columns(breakdown: &Value) -> impl Iterator<Item = Column> {
    let names = breakdown.items("by").iter().filter_map(Value::as_str).chain(["from"]);
    names.map(|name| Column::text(&title(name), 0))
}

fn key_cells(breakdown: &Value, group: &Value) -> Vec<String> {
    let cell = |name: &str| {
        let is_used = || breakdown.items("groups").iter().any(|other| !other["key"][name].is_null());
        group["key"].get_text(name).unwrap_or_else(|| if is_used() { "-".into() } else { String::new() })
    };
    let names = breakdown.items("by").iter().filter_map(Value::as_str);
    names.map(cell).chain([units::short_time(&group.text("start"))]).collect()
}

fn table(page: &mut Page, answer: &Value, breakdown: &Value) {
    let (figures, groups) = (answer.items("figures"), breakdown.items("groups"));
    if groups.is_empty() {
        return;
    }
    page.line("");
    let by = listed(breakdown.items("by").iter().map(|name| name.as_str().map(String::from)));
    if !by.is_empty() && groups.iter().all(|group| group.get_text("key").is_none()) {
        page.line(faint(format!("None of these has a value for {by}:")));
    }
    // A narrow terminal loses the last figures, but never the one that gives the order.
    let column = |(at, figure): (usize, &Value)| {
        let rank = if figure["name"] == answer["ranked_by"] { 0 } else { at.saturating_sub(1) as u8 };
        Column::figure(&title(&figure.text("name")), rank)
    };
    let columns = key_columns(breakdown).chain(figures.iter().enumerate().map(column));
    let mut table = Table::new(columns.chain([Column::text("AGAINST", 2)]));
    for group in groups {
        let cell = |figure: &Value| {
            let found = &group["figures"][figure.text("name")];
            if figure["kind"] == "distribution" { percentiles(figure, found, false) } else { value(figure, found) }
        };
        table.row(key_cells(breakdown, group).into_iter().chain(figures.iter().map(cell)).chain(against(group)));
    }
    table.write(page);
    if let Some(more) = breakdown.some("left_out", "more") {
        page.line(faint(format!("and {more}: raise --limit, or add a filter")));
    }
}

/// The version that a group's changes are from. In a series they are plainly from the row above.
fn against(group: &Value) -> [String; 1] {
    let mut befores = group.members("figures").map(|(_, found)| &found["before"]);
    let key = befores.find(|before| before.is_object() && before["start"].is_null()).map(|before| &before["key"]);
    [key.and_then(|key| key.as_object()?.values().next_back()?.as_str()).unwrap_or_default().into()]
}

fn value(figure: &Value, found: &Value) -> String {
    found.number("value").map(|number| quantity(&figure.text("unit"), number)).unwrap_or_default()
}

fn fraction(figure: &Value, found: &Value) -> Option<String> {
    let top = quantity(&figure.text("numerator_unit"), found.number("numerator")?);
    Some(format!("{top} / {}", quantity(&figure.text("denominator_unit"), found.number("denominator")?)))
}

fn percentiles(figure: &Value, found: &Value, are_named: bool) -> String {
    listed(["p50", "p95", "p99", "max"].map(|name| {
        let shown = quantity(&figure.text("unit"), found.number(name)?);
        Some(if are_named { format!("{name} {shown}") } else { shown })
    }))
}

/// One command for each row. That of a distribution lists its tail.
pub fn behind(page: &mut Page, answer: &Value, figure: &str) {
    for breakdown in answer.items("breakdowns") {
        for group in breakdown.items("groups") {
            let found = &group["figures"][figure];
            let start = group.get_text("start").map(|start| format!("from {}", units::short_time(&start)));
            let row = listed([group.get_text("key"), start]);
            if !row.is_empty() {
                page.line(faint(format!("# {row}")));
            }
            page.line(command_for(&found.get_text("tail_list").unwrap_or_else(|| found.text("list"))));
        }
    }
}
