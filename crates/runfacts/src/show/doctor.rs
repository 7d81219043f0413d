//! Each service against the minimal contract.

use console::style;
use runfacts_wording::health::check_result;
use serde_json::Value;

use super::health::{dropped_keys, service_name};
use super::words::{faint, good, paint};
use super::{Answer, Column, Page, Table, units};

const KEYS_SHOWN: usize = 8;

pub fn page(page: &mut Page, diagnosis: &Value) {
    let services = diagnosis.items("services");
    if services.is_empty() {
        return page.hanging("", "There are no runs to judge. `runfacts health` says what has arrived.");
    }
    for (at, service) in services.iter().enumerate() {
        if at > 0 {
            page.line("");
        }
        let runs = units::plural(service.count("runs"), "finished run");
        let score = service.get_text("score").map(|score| format!("{score} of 100, ")).unwrap_or_default();
        page.line(format_args!("{}  {score}{runs}", style(service_name(service)).bold()));
        checks(page, service.items("checks"));
        let all_pass = service.number("score").map(|_| good("nothing: it meets the minimal contract"));
        page.fact("Add next", service.get_text("next").or(all_pass));
        let keys = dropped_keys(service);
        let mut named: Vec<String> = keys.iter().take(KEYS_SHOWN).map(|(key, _)| key.to_string()).collect();
        named.extend((keys.len() > KEYS_SHOWN).then(|| faint(format!("and {} more", keys.len() - KEYS_SHOWN))));
        page.fact("Dropped keys", named.join(", "));
    }
    if services.iter().any(|service| !dropped_keys(service).is_empty()) {
        page.line("");
        page.hanging("", "To keep a dropped key, name it with its class under [allow] in the config.");
    }
}

fn checks(page: &mut Page, checks: &[Value]) {
    let columns =
        [Column::text("CHECK", 0), Column::text("RESULT", 0), Column::figure("MET", 0), Column::figure("OF RUNS", 1)];
    let mut table = Table::new(columns).indented();
    for check in checks {
        let (runs, met) = (check.count("runs"), check.count("met"));
        let result = paint(check_result(check));
        table.row([check.text("check"), result, units::percent(met, runs), units::count(runs)]);
    }
    table.write(page);
}
