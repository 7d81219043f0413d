//! Two cohorts: the verdict, the measures, and what changed.

use runfacts_wording::Tone;
use runfacts_wording::compare::{self, Unit, cautions, change, judgement, sequence};
use serde_json::Value;

use super::{SIDES, TITLES};
use crate::show::words::{self, faint, paint, warning};
use crate::show::{Answer, Column, Page, Table, listed, units};

const STRATA_SHOWN: usize = 10;

pub fn page(page: &mut Page, answer: &Value) {
    page.hanging("", &verdict(answer));
    for (side, label) in SIDES.into_iter().zip(["Baseline", "Candidate"]) {
        let cohort = &answer[side];
        let under_way = cohort.some("unfinished_runs", "more under way and left out");
        page.fact(
            label,
            listed([cohort.get_text("filters"), Some(units::plural(cohort.count("runs"), "run")), under_way]),
        );
    }
    page.fact("Adjusted for", answer.get_text("adjusted_for"));
    cautions(answer).iter().for_each(|caution| page.hanging("  • ", &warning(caution)));
    measures(page, answer);
    shifts(page, "What changed, in shares of runs", answer.items("changes"), change);
    shifts(page, "Tool sequences that changed, in the newest runs", answer.items("sequences"), sequence);
    mix(page, answer.items("strata"));
    representatives(page, answer);
}

fn verdict(answer: &Value) -> String {
    let (verdict, why) = compare::verdict(answer);
    let has_runs = SIDES.iter().all(|side| answer[side].count("runs") > 0.0);
    let flags = match verdict.tone == Tone::Warning && has_runs {
        true if answer.holds("because", "comparable_runs") => ". See --adjust-for",
        true => ", or see --margin and --gate",
        false => "",
    };
    format!("{} {why}{flags}", paint(verdict))
}

fn columns(first: &str) -> Vec<Column> {
    let [baseline, candidate] = TITLES.map(|title| Column::figure(title, 0));
    vec![Column::text(first, 0), baseline, candidate, Column::figure("DIFFERENCE", 2), Column::text("INTERVAL", 1)]
}

fn measures(page: &mut Page, answer: &Value) {
    let mut table = Table::new(columns("MEASURE")).indented().with_notes("");
    for row in answer.items("measures") {
        let change = judgement(row).map(paint).unwrap_or_default();
        let name = row.text("name");
        let cells = Unit::of(&name).cells(row);
        table.row([if row.is("gated") { name + " *" } else { name }].into_iter().chain(cells).chain([change]));
    }
    if !table.is_empty() {
        page.heading("Measures");
        table.write(page);
        let confidence = (1e4 * answer.count("confidence")).round() / 1e2;
        page.hanging(
            "  ",
            &faint(format!("* In the gate. The intervals hold together with {confidence}% confidence.")),
        );
    }
}

fn shifts(page: &mut Page, heading: &str, rows: &[Value], name: fn(&Value) -> String) {
    if rows.is_empty() {
        return;
    }
    page.heading(heading);
    let mut table = Table::new(columns("").into_iter().chain([Column::text("EXAMPLE", 3)])).indented();
    rows.iter()
        .for_each(|row| table.row([name(row)].into_iter().chain(Unit::Share.cells(row)).chain([row.text("example")])));
    table.write(page);
}

fn mix(page: &mut Page, strata: &[Value]) {
    if strata.len() < 2 {
        return;
    }
    page.heading("The mix: runs, and their success before adjusting");
    let [baseline, candidate] = TITLES.map(|title| [Column::figure(title, 0), Column::figure("SUCCESS", 0)]);
    let mut table = Table::new([Column::text("", 0)].into_iter().chain(baseline).chain(candidate)).indented();
    for stratum in strata.iter().take(STRATA_SHOWN) {
        let side = |side: usize| {
            let success = stratum["task_success"][side].as_f64().map(|share| units::percent(share, 1.0));
            [units::count(stratum["runs"][side].as_f64().unwrap_or_default()), success.unwrap_or_default()]
        };
        table.row([compare::kind(stratum)].into_iter().chain(side(0)).chain(side(1)));
    }
    table.write(page);
    if strata.len() > STRATA_SHOWN {
        page.line(faint(format!("  and {} smaller ones, in --json", strata.len() - STRATA_SHOWN)));
    }
}

fn representatives(page: &mut Page, answer: &Value) {
    let columns = [("", 0), ("RUN", 0), ("STATUS", 1)].map(|(title, rank)| Column::text(title, rank));
    let more = [Column::figure("TOOK", 1), Column::text("REASON", 2), Column::text("TOOLS", 3)];
    let mut table = Table::new(columns.into_iter().chain(more)).indented();
    for side in SIDES {
        for run in answer[side].items("representatives") {
            table.row([
                format!("{side}, {}", run.text("role")),
                run.text("id"),
                words::status(&run.text("status")),
                units::duration(run.count("duration_ms")),
                run.text("reason_code"),
                sequence(run),
            ]);
        }
    }
    if !table.is_empty() {
        page.heading("Representative runs");
        table.write(page);
        page.hanging("  ", &faint("`runfacts compare RUN RUN` shows any two step by step."));
    }
}
