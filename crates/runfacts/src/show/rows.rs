//! The rows of a SQL answer, and the tables that SQL has.

use console::style;
use serde_json::Value;

use super::{Answer, Column, Page, Table};

/// What becomes of a column that is null in every row.
#[derive(PartialEq)]
pub enum Empty {
    Shown,
    LeftOut,
}

pub fn table(page: &mut Page, answer: &Value, empty: Empty) {
    let rows = answer.items("rows");
    let values = |at: usize| rows.iter().map(move |row| &row[at]).filter(|value| !value.is_null());
    let names = answer.items("columns").iter().map(cell).enumerate();
    let (shown, names): (Vec<usize>, Vec<String>) =
        names.filter(|(at, _)| empty == Empty::Shown || values(*at).next().is_some()).unzip();
    if rows.is_empty() {
        return page.line(style("No rows.").dim());
    }
    // The plan of an EXPLAIN has lines of its own.
    if names == ["plan_type", "plan"] {
        let lines = rows.iter().flat_map(|row| row[1].as_str().unwrap_or_default().lines());
        return lines.for_each(|line| page.line(printable(line)));
    }
    let column = |(at, name): (&usize, &String)| match values(*at).all(Value::is_number) {
        true => Column::figure(name, 0),
        false => Column::text(name, 0),
    };
    let mut table = Table::new(shown.iter().zip(&names).map(column));
    rows.iter().for_each(|row| table.row(shown.iter().map(|at| cell(&row[*at]))));
    table.write(page);
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => style("null").dim().to_string(),
        Value::String(text) if !text.is_empty() => printable(text),
        other => printable(&other.to_string()),
    }
}

/// A query can make any text, and a terminal obeys some.
fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub fn schema(page: &mut Page, schema: &Value) {
    for table in schema.items("tables") {
        page.heading(&format!("{}: {}", table.text("name"), table.text("about")));
        let mut columns = Table::new([Column::text("", 0), Column::text("", 0)]).indented().with_notes("");
        for column in table.items("columns") {
            columns.row(["name", "type", "about"].map(|field| column.text(field)));
        }
        columns.write(page);
    }
    for example in schema.items("examples") {
        page.heading(&format!("-- {}", example.text("about")));
        page.line(example.text("sql"));
    }
}
