//! Grants, readers and captured values.

use console::style;
use serde_json::Value;

use super::{Answer, Column, Page, Table, listed, units, words};

pub fn grants(page: &mut Page, answer: &Value) {
    if answer.items("grants").is_empty() {
        page.hanging("", "There are no grants, so no content is kept. `runfacts content grant` makes one.");
    }
    for (at, one) in answer.items("grants").iter().enumerate() {
        if at > 0 {
            page.line("");
        }
        grant(page, one);
    }
}

pub fn grant(page: &mut Page, grant: &Value) {
    let state = if grant["state"] == "live" { words::warning("live") } else { words::faint(grant.text("state")) };
    page.line(format_args!("{}  {state}", style(format!("Grant {}", grant.text("id"))).bold()));
    page.fact("Purpose", grant.get_text("purpose"));
    page.fact("Fields", grant.get_text("fields"));
    let scope =
        [("task type", "task_type"), ("agent", "agent"), ("service", "service"), ("environment", "environment")];
    page.fact("Of", listed(scope.map(|(name, field)| grant.named(name, field))));
    let sample = grant.number("sample").filter(|share| *share < 1.0);
    page.fact("Sample", sample.map(|share| format!("{} of runs", units::percent(share, 1.0))));
    page.fact("Granted", format!("{} by {}", units::time(&grant.text("granted_at")), grant.text("granted_by")));
    match grant.get_text("key_destroyed_at") {
        Some(time) => page.fact("Destroyed", listed([Some(units::time(&time)), grant.named("by", "revoked_by")])),
        None => page.fact("Expires", units::time(&grant.text("expires_at"))),
    }
    let captured = units::plural(grant.count("captured"), "value");
    page.fact("Captured", listed([Some(captured), grant.some("dropped", "dropped")]));
    let early = "came before their run's workflow or environment was known. A grant by --service does not need to wait";
    page.fact("Undecided", grant.some("undecided", early));
}

pub fn readers(page: &mut Page, answer: &Value) {
    let mut table = Table::new([Column::text("READER", 0), Column::text("ADDED", 1), Column::text("BY", 2)]);
    for reader in answer.items("readers") {
        table.row([reader.text("reader"), units::time(&reader.text("added_at")), reader.text("added_by")]);
    }
    match table.is_empty() {
        true => page.hanging("", "Nobody may read content. `runfacts content allow` names a reader."),
        false => table.write(page),
    }
}

pub fn values(page: &mut Page, content: &Value) {
    page.line(style(format!("Content of run {}", content.text("run"))).bold());
    if content.items("values").is_empty() {
        page.hanging("", "None is kept. `runfacts content grants` shows what is being captured.");
    }
    for value in content.items("values") {
        page.heading(&format!("{}  {}", value.text("field"), units::time(&value.text("time"))));
        let about = [value.get_text("about"), value.named("span", "span_id"), value.named("grant", "grant")];
        page.hanging("", &words::faint(listed(about)));
        if let Some(caution) = value.get_text("caution") {
            page.line(words::warning(caution));
        }
        let text = value.text("text");
        let json = serde_json::from_str::<Value>(&text).ok().filter(|json| json.is_object() || json.is_array());
        // The margin keeps a line of the text from passing for one of ours.
        json.map_or(text, |json| format!("{json:#}"))
            .lines()
            .for_each(|line| page.line(format_args!("│ {}", inert(line))));
        if value.is("cut") {
            page.line(words::faint("The rest was over the limit, and was not kept"));
        }
    }
}

/// A sender's text must not be able to drive the terminal.
fn inert(line: &str) -> String {
    let is_active =
        |c: char| c.is_control() && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    line.chars().map(|c| if is_active(c) { c.escape_unicode().to_string() } else { c.into() }).collect()
}
