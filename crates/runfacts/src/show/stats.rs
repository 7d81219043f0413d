//! Totals of runs, model calls and tool executions.

use serde_json::Value;

use super::words::{self, bad, faint};
use super::{Answer, Column, Page, Table, listed, lists, units};
use runfacts_wording::plain;

/// Each figure's title, its rank as a column, and its cell.
type Figures = [(&'static str, u8, fn(&Value) -> String)];

const OF_RUNS: &Figures = &[
    ("RUNS", 0, |group| units::count(group.count("runs"))),
    ("SUCCESS", 1, |group| units::percent(group.count("succeeded_tasks"), group.count("tasks"))),
    ("FAILED", 2, |group| units::count(group["status"].count("failed"))),
    ("P50", 4, |group| percentile(group, "duration_ms", "p50")),
    ("P95", 1, |group| percentile(group, "duration_ms", "p95")),
    ("CALLS", 7, |group| units::count(group.count("model_calls"))),
    ("TOKENS IN", 6, |group| units::count(group.count("input_tokens"))),
    ("OUT", 6, |group| units::count(group.count("output_tokens"))),
    ("TOOL ERRORS", 5, |group| units::count(group.count("tool_errors"))),
    ("COST", 1, lists::cost),
    ("PER SUCCESS", 3, |group| group.number("cost_per_success_usd").map(units::dollars).unwrap_or_default()),
];

const OF_MODELS: &Figures = &[
    ("CALLS", 0, |group| units::count(group.count("calls"))),
    ("ERRORS", 2, |group| units::count(group.count("errors"))),
    ("P50", 5, |group| percentile(group, "duration_ms", "p50")),
    ("P95", 3, |group| percentile(group, "duration_ms", "p95")),
    ("FIRST CHUNK P95", 7, |group| percentile(group, "first_chunk_ms", "p95")),
    ("TOKENS IN", 4, |group| units::count(group.count("input_tokens"))),
    ("CACHED", 6, |group| units::percent(group.count("cached_input_tokens"), group.count("input_tokens"))),
    ("OUT", 4, |group| units::count(group.count("output_tokens"))),
    ("COST", 1, lists::cost),
];

const OF_TOOLS: &Figures = &[
    ("CALLS", 0, |group| units::count(group.count("calls"))),
    ("ERRORS", 1, |group| units::count(group.count("errors"))),
    ("P50", 3, |group| percentile(group, "duration_ms", "p50")),
    ("P95", 2, |group| percentile(group, "duration_ms", "p95")),
    ("MAX", 4, |group| percentile(group, "duration_ms", "max")),
    ("COST", 2, lists::cost),
];

pub fn runs(page: &mut Page, groups: &[Value]) {
    match groups {
        [all] if keys(all).is_empty() => overall(page, all),
        _ => table(page, groups, OF_RUNS),
    }
}

pub fn models(page: &mut Page, groups: &[Value]) {
    table(page, groups, OF_MODELS);
}

pub fn tools(page: &mut Page, groups: &[Value]) {
    table(page, groups, OF_TOOLS);
}

fn keys(group: &Value) -> Vec<(&String, &Value)> {
    group.members("key").collect()
}

fn percentile(group: &Value, field: &str, which: &str) -> String {
    group[field].number(which).map(units::duration).unwrap_or_default()
}

/// Largest first.
fn tally(counts: &Value, colour: fn(&str) -> String) -> String {
    let mut counts: Vec<_> =
        counts.as_object().into_iter().flatten().filter_map(|(word, count)| Some((word, count.as_f64()?))).collect();
    counts.sort_by(|a, b| b.1.total_cmp(&a.1));
    listed(counts.into_iter().map(|(word, count)| format!("{} {}", units::count(count), colour(word))))
}

fn table(page: &mut Page, groups: &[Value], figures: &Figures) {
    let names = groups.first().map(keys).unwrap_or_default();
    let names = names.iter().map(|(name, _)| Column::text(&name.to_uppercase(), 0));
    let mut table = Table::new(names.chain(figures.iter().map(|(title, rank, _)| Column::figure(title, *rank))))
        .with_notes("FINDINGS");
    for group in groups {
        let key = keys(group).into_iter().map(|(_, value)| plain(value).unwrap_or_else(|| faint("(none)")));
        table.row(
            key.chain(figures.iter().map(|figure| figure.2(group)))
                .chain([tally(&group["findings"], |code| bad(code))]),
        );
    }
    table.write(page);
}

fn overall(page: &mut Page, all: &Value) {
    let (tasks, succeeded) = (all.count("tasks"), all.count("succeeded_tasks"));
    page.fact("Runs", format!("{}: {}", units::count(all.count("runs")), tally(&all["status"], words::status)));
    page.fact(
        "Tasks",
        (tasks > 0.0)
            .then(|| format!("{}, of which {} succeeded", units::count(tasks), units::percent(succeeded, tasks))),
    );
    page.fact("Findings", tally(&all["findings"], |code| bad(code)));
    page.fact(
        "Took",
        listed(["p50", "p95", "p99", "max"].map(|which| format!("{which} {}", percentile(all, "duration_ms", which)))),
    );
    let per_success =
        all.number("cost_per_success_usd").map(|cost| format!("{} for each task that succeeded", units::dollars(cost)));
    let unpriced = all.some("unpriced_calls", "unpriced").map(|calls| format!("model calls: {calls}"));
    page.fact("Cost", listed([all.number("cost_usd").map(units::dollars), per_success, unpriced.map(words::warning)]));
    page.fact("Model calls", units::count(all.count("model_calls")));
    page.fact("Tokens", super::run::tokens(all));
    page.fact("Tool calls", listed([Some(units::count(all.count("tool_calls"))), all.some("tool_errors", "failed")]));
    page.fact("Spans", units::count(all.count("spans")));
}
