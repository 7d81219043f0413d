//! Releases, newest first.

use serde_json::Value;

use crate::show::words::faint;
use crate::show::{Answer, Column, Page, Table, units};

pub fn page(page: &mut Page, answer: &Value) {
    let columns = [
        ("TIME", 0),
        ("OF", 0),
        ("ENVIRONMENT", 2),
        ("WHAT", 0),
        ("VERSION", 0),
        ("BEFORE", 1),
        ("KNOWN BY", 4),
        ("SAMPLING", 3),
    ];
    let mut table = Table::new(columns.map(|(title, rank)| Column::text(title, rank)));
    for release in answer.items("releases") {
        table.row([
            units::short_time(&release.text("time")),
            release.get_text("agent").or(release.get_text("service")).unwrap_or_default(),
            release.text("environment"),
            release.text("component"),
            release.text("version"),
            release.text("previous"),
            if release.is("announced") { "event" } else { "first run" }.into(),
            release["sampling"].number("rate").map(|rate| units::percent(rate, 1.0)).unwrap_or_default(),
        ]);
    }
    table.write(page);
    if let Some(command) = answer.items("releases").iter().find_map(comparison) {
        page.line(format_args!("\n{}\n  {command}", faint("To compare the newest change with what it replaced:")));
    }
}

fn comparison(release: &Value) -> Option<String> {
    let quoted = |field| release.get_text(field).map(|text| crate::show::shell::quoted(&text));
    let component = release.get_text("component")?;
    let flags = ["agent", "service", "environment"].map(|name| Some(format!(" --{name} {}", quoted(name)?)));
    let flags: String = flags.into_iter().flatten().collect();
    Some(format!("runfacts compare {component}={} {component}={}{flags}", quoted("previous")?, quoted("version")?))
}
