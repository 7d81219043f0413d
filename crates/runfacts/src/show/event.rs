//! Events, in order of time.

use runfacts_wording::run::news;
use serde_json::Value;

use super::{Answer, Column, Page, Table, listed, units};

/// `known` are the fields that the page has given already.
pub fn section<'a>(
    page: &mut Page,
    heading: &str,
    start: &str,
    events: impl IntoIterator<Item = &'a Value>,
    known: &[&str],
) {
    let mut table = Table::new([Column::figure("", 0), Column::text("", 0)]).indented().with_notes("");
    for event in events {
        let name = event.text("event_name").trim_start_matches("agent.").to_owned();
        table.row([units::offset(start, &event.text("time")), name, fields(event, known)]);
    }
    if !table.is_empty() {
        page.heading(heading);
        table.write(page);
    }
}

/// Every field that says something, as `name value`.
pub fn fields(record: &Value, known: &[&str]) -> String {
    listed(news(record, known).map(|(name, value)| format!("{name} {value}")))
}
