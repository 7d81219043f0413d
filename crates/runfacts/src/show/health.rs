//! How the telemetry is doing: intake, the store, and each sender.

use runfacts_wording::Phrase;
pub use runfacts_wording::health::{dropped_keys, service_name};
use runfacts_wording::health::{intake, problems, server};
use serde_json::Value;

use super::words::{faint, paint};
use super::{Answer, Column, Page, Table, listed, units};

const KEYS_SHOWN: usize = 20;
const SENDERS_SHOWN: usize = 50;

pub fn page(page: &mut Page, health: &Value) {
    page.line(console::style("Intake since the server started").bold());
    intake(health).into_iter().for_each(|(topic, phrases)| page.fact(topic, painted(phrases)));
    page.heading("The server, for all tenants");
    server(health).into_iter().for_each(|(topic, phrases)| page.fact(topic, painted(phrases)));
    senders(page, health.items("senders"));
    keys(page, &dropped_keys(health));
}

fn painted(phrases: Vec<Phrase>) -> String {
    listed(phrases.into_iter().map(paint))
}

fn senders(page: &mut Page, senders: &[Value]) {
    if senders.is_empty() {
        return;
    }
    page.heading("Senders");
    let columns = [
        Column::text("SERVICE", 0),
        Column::text("LAST HEARD", 1),
        Column::figure("RECORDS", 2),
        Column::figure("RUNS IN 24H", 3),
        Column::figure("QUEUE", 4),
    ];
    let mut table = Table::new(columns).indented().with_notes("PROBLEMS");
    let mut senders: Vec<_> = senders.iter().map(|sender| (sender, painted(problems(sender)))).collect();
    senders.sort_by_key(|(_, problems)| problems.is_empty());
    for (sender, problems) in senders.iter().take(SENDERS_SHOWN) {
        table.row([
            service_name(sender),
            units::short_time(&sender.text("last_heard")),
            units::count(sender.count("accepted")),
            units::count(sender.count("runs")),
            units::percent(sender["queue"].count("size"), sender["queue"].count("capacity")),
            problems.clone(),
        ]);
    }
    table.write(page);
    left_out(page, senders.len(), SENDERS_SHOWN);
}

fn keys(page: &mut Page, dropped: &[(&str, u64)]) {
    if dropped.is_empty() {
        return;
    }
    page.heading("Keys that the allowlist dropped");
    let mut table = Table::new([Column::figure("TIMES", 0), Column::text("KEY", 0)]).indented();
    dropped.iter().take(KEYS_SHOWN).for_each(|(key, times)| table.row([units::count(*times as f64), key.to_string()]));
    table.write(page);
    left_out(page, dropped.len(), KEYS_SHOWN);
    page.hanging("  ", "To keep one, name it with its class under [allow] in the config.");
}

fn left_out(page: &mut Page, all: usize, shown: usize) {
    if all > shown {
        page.line(faint(format!("  … {} more; --json lists them", all - shown)));
    }
}
