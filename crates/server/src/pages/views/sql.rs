//! SQL, with its schema and examples. The query is in the address, so a result can be shared.

use maud::{Markup, html};
use runfacts_service::read::Params;
use runfacts_service::{Error, Result, Service};
use runfacts_wording::{Answer, plain, units};
use serde_json::Value;

use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::parts::filters;
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

const ROWS: usize = 500;

/// Columns whose values have a page.
const IDS: [(&str, &str); 6] = [
    ("id", "/runs"),
    ("trace_id", "/runs"),
    ("run_id", "/runs"),
    ("task_id", "/tasks"),
    ("action_id", "/actions"),
    ("conversation_id", "/conversations"),
];

pub fn show(visit: &Visit) -> Result<Page> {
    let (schema, sql) = (visit.get(Service::sql_schema)?, visit.address.get("sql"));
    let examples = schema.items("examples");
    let written = sql.map_or_else(|| examples[0].text("sql"), String::from);
    let result = match sql {
        Some(sql) => filters::or_mistake(result(visit, sql))?,
        None => {
            html! {
                .card {
                    (ui::empty(
                        Icon::Database,
                        "Run the query, or pick an example",
                        "A query only reads, and sees only your tenant.",
                    ))
                }
            }
        }
    };
    let menu = html! {
        .menu {
            @for example in examples {
                a href=(address::at("/sql").with("sql", example.text("sql")))
                    aria-current=[(example["sql"].as_str().map(str::trim) == sql).then_some("true")] {
                    (example.text("about"))
                }
            }
        }
    };
    let body = html! {
        .split {
            .stack {
                form.card.padded.stack action="/sql" {
                    textarea name="sql" rows=(written.lines().count().clamp(6, 24) + 1) required spellcheck="false"
                        aria-label="The query" {
                        (written)
                    }
                    .row { button.main { (Icon::Play) "Run" } kbd.roomy { "Ctrl Enter" } }
                }
                (result)
            }
            .stack { (ui::card("Examples", "", menu)) (ui::card("Tables", "", tables(schema.items("tables")))) }
        }
    };
    Ok(Page::new("SQL", body))
}

fn result(visit: &Visit, sql: &str) -> Result<Markup> {
    let answer = visit.service.sql(&visit.caller, sql, Params::default())?;
    let answer: Value = serde_json::from_slice(&answer.bytes).map_err(|error| Error::Internal(error.to_string()))?;
    let (columns, rows) = (Vec::from_iter(answer.texts("columns")), answer.items("rows"));
    let is_figure = |at: usize| rows.iter().take(ROWS).any(|row| row[at].is_number());
    let cell = |column: &str, value: &Value| match (value.as_str(), IDS.iter().find(|(name, _)| *name == column)) {
        (Some(id), Some((_, list))) => ui::linked_id(id, &address::of(list, id)),
        _ if value.is_null() => html! { span.muted { "null" } },
        _ => html! { (plain(value).unwrap_or_default()) },
    };
    let body = html! {
        .scroll role="group" aria-label="The result" tabindex="0" {
            table {
                thead { tr { @for (at, name) in columns.iter().enumerate() { th.figure[is_figure(at)] { (name) } } } }
                tbody {
                    @for row in rows.iter().take(ROWS) {
                        tr {
                            @for (at, name) in columns.iter().enumerate() {
                                td.nowrap.figure[row[at].is_number()] { (cell(name, &row[at])) }
                            }
                        }
                    }
                }
            }
        }
        @if rows.len() > ROWS {
            footer { "The first " (ROWS) " are shown. " code { "runfacts sql" } " gives them all, also as CSV." }
        }
    };
    Ok(ui::card(&units::plural(rows.len() as f64, "row"), "", body))
}

fn tables(tables: &[Value]) -> Markup {
    html! {
        @for table in tables {
            details.schema {
                summary { code { (table.text("name")) } span.sub { (ui::prose(&table.text("about"))) } }
                ul {
                    @for column in table.items("columns") {
                        li {
                            code { (column.text("name")) }
                            " " span.count { (column.text("type")) } span.sub { (ui::prose(&column.text("about"))) }
                        }
                    }
                }
            }
        }
    }
}
