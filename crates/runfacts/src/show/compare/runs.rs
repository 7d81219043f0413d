//! Two runs: what differs in them, and their steps side by side.

use runfacts_wording::compare::{self, FACTS};
use serde_json::Value;

use super::{SIDES, TITLES};
use crate::show::words::{bad, faint, good, paint, status, warning};
use crate::show::{Answer, Column, Page, Table, lists, units};

pub fn page(page: &mut Page, answer: &Value) {
    let both = |cell: &dyn Fn(&Value) -> String| SIDES.map(|side| cell(&answer[side]));
    let mut facts = Table::new(["", TITLES[0], TITLES[1]].map(|title| Column::text(title, 0)));
    let mut fact = |name: &str, [baseline, candidate]: [String; 2]| facts.row([faint(name), baseline, candidate]);
    fact("run", both(&|run| run.text("id")));
    fact("status", both(&|run| status(&run.text("status"))));
    fact("took", both(&|run| units::duration(run.count("duration_ms"))));
    for (name, cells) in
        [("cost", both(&lists::cost))].into_iter().chain(FACTS.iter().map(|name| (*name, both(&|run| run.text(name)))))
    {
        if cells[0] != cells[1] {
            fact(name, cells);
        }
    }
    facts.write(page);

    let [baseline, candidate] = TITLES.map(|title| [Column::text(title, 0), Column::figure("TOOK", 1)]);
    let mut steps = Table::new([Column::text("", 0)].into_iter().chain(baseline).chain(candidate)).indented();
    for pair in answer.items("steps") {
        let mark = match pair.text("change").as_str() {
            "removed" => bad("-"),
            "added" => good("+"),
            "changed" => warning("~"),
            _ => String::new(),
        };
        let cells =
            |side| [step(&pair[side]), pair[side].number("duration_ms").map(units::duration).unwrap_or_default()];
        steps.row([mark].into_iter().chain(SIDES.into_iter().flat_map(cells)));
    }
    page.heading(&match answer.number("first_difference") {
        Some(at) => format!("Steps: they first differ at step {}", at + 1.0),
        None if steps.is_empty() => "Neither run has any steps on record".into(),
        None => "Steps: they are the same".into(),
    });
    steps.write(page);
    for side in SIDES.into_iter().filter(|side| answer[side]["sampling"] == "thinned") {
        page.hanging("  ", &warning(format!("The {side} was thinned, and lacks the steps that only its spans had.")));
    }
    if let Some(left_out) = answer.some("steps_left_out", "later steps are past the limit, and were not compared.") {
        page.hanging("  ", &warning(left_out));
    }
}

fn step(step: &Value) -> String {
    match compare::step(step) {
        (name, Some(result)) => format!("{name}: {}", paint(result)),
        (name, None) => name,
    }
}
