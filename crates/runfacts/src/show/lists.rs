//! One row for each run, action or receipt.

use runfacts_wording::action::why_unmatched;
pub use runfacts_wording::run::{cost, own_task};
use serde_json::Value;

use super::{Answer, Column, Table, action, units, words};

pub struct List {
    pub table: fn() -> Table,
    pub row: fn(&Value) -> Vec<String>,
}

pub const RUNS: List = List {
    table: || {
        Table::new([
            Column::text("RUN", 0),
            Column::text("STARTED", 1),
            Column::text("STATUS", 0),
            Column::text("AGENT", 3),
            Column::text("TASK", 7),
            Column::figure("TOOK", 2),
            Column::figure("CALLS", 6),
            Column::figure("TOOLS", 6),
            Column::figure("TOKENS", 5),
            Column::figure("COST", 4),
        ])
        .with_notes("FINDINGS")
    },
    row: |run| {
        let count = |count: f64| if count > 0.0 { units::count(count) } else { String::new() };
        vec![
            run.text("id"),
            units::short_time(&run.text("start")),
            words::status(&run.text("status")),
            run.get_text("agent").or(run.get_text("service")).unwrap_or_default(),
            own_task(run).unwrap_or_default(),
            units::duration(run.count("duration_ms")),
            count(run.count("model_calls")),
            count(run.count("tool_executions")),
            count(run.count("input_tokens") + run.count("output_tokens")),
            cost(run),
            words::findings(run),
        ]
    },
};

pub const ACTIONS: List = List {
    table: || {
        Table::new([
            Column::text("ACTION", 0),
            Column::text("TIME", 2),
            Column::text("TOOL", 1),
            Column::figure("AMOUNT", 3),
            Column::text("POLICY", 4),
            Column::text("APPROVAL", 5),
            Column::text("EFFECT", 0),
            Column::text("TRANSACTION", 6),
        ])
        .with_notes("FINDINGS")
    },
    row: |action| {
        vec![
            action.text("action_id"),
            units::short_time(&action.text("time")),
            action.text("tool"),
            action::amount(action).unwrap_or_default(),
            action.text("decision"),
            action.text("approval"),
            action::verdict(action),
            action.text("transaction_ids"),
            words::findings(action),
        ]
    },
};

pub const RECEIPTS: List = List {
    table: || {
        Table::new([
            Column::text("TIME", 1),
            Column::text("RECEIPT", 0),
            Column::text("TRANSACTION", 0),
            Column::text("SYSTEM", 2),
            Column::text("FROM", 3),
        ])
        .with_notes("WHY IT WAITS")
    },
    row: |receipt| {
        vec![
            units::short_time(&receipt.text("time")),
            receipt.text("receipt"),
            receipt.text("transaction_id"),
            receipt.text("system"),
            receipt.text("reported_by"),
            why_unmatched(receipt),
        ]
    },
};

impl List {
    pub fn of(&self, items: &[Value]) -> Table {
        let mut table = (self.table)();
        items.iter().for_each(|item| table.row((self.row)(item)));
        table
    }
}
