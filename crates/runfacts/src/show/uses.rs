//! The policy of uses, and evaluation cases.

use serde_json::Value;

use super::lists::List;
use super::{Answer, Column, Page, Table, units, words};

pub fn policy(page: &mut Page, answer: &Value) {
    let columns = [("PURPOSE", 0), ("ALLOWED", 0), ("TIERS", 0), ("SET", 2), ("BY", 1)];
    let mut table = Table::new(columns.map(|(title, rank)| Column::text(title, rank)));
    for rule in answer.items("uses") {
        let (allowed, tiers) = match rule.is("allowed") {
            true => (words::good("yes"), rule.get_text("tiers").unwrap_or("all".into())),
            false => (words::faint("no"), String::new()),
        };
        let set = rule.get_text("set_at").map_or("by default".into(), |time| units::time(&time));
        table.row([rule.text("purpose"), allowed, tiers, set, rule.text("set_by")]);
    }
    table.write(page);
}

pub const CASES: List = List {
    table: || {
        let columns = [("RUN", 0), ("DAY", 1), ("STATUS", 2), ("AGENT", 4), ("TASK TYPE", 3), ("DECIDED BY", 5)];
        Table::new(columns.map(|(title, rank)| Column::text(title, rank))).with_notes("REASONS")
    },
    row: |case| {
        let [run, day, status, agent, task_type, reasons] =
            ["run", "day", "status", "agent", "task_type", "reasons"].map(|field| case.text(field));
        vec![run, day, words::status(&status), agent, task_type, case["decision"].text("by"), reasons]
    },
};
