//! Two cohorts: the verdict, each measure with its interval, and what changed.

use maud::{Markup, html};
use runfacts_wording::compare::{SIDES, Unit, cautions, change, judgement, kind, sequence, verdict};
use runfacts_wording::{Answer, Tone, units};
use serde_json::Value;

use crate::pages::address::{self, Address};
use crate::pages::parts::{findings, range};
use crate::pages::ui::{self, percent};

const STRATA: usize = 10;

pub fn result(answer: &Value) -> Markup {
    let (verdict, why) = verdict(answer);
    html! {
        .stack.tight {
            (ui::notice(verdict.tone, &verdict.text, why.replace("_ms", "").replace("_usd", "").replace('_', " ")))
            @for caution in cautions(answer) { (ui::notice(Tone::Warning, "Caution.", caution)) }
        }
        (shifts("What changed", "In shares of runs", answer.items("changes"), change))
        @if !answer.items("measures").is_empty() { (measures(answer)) }
        (shifts("Tool sequences that changed", "In the newest runs", answer.items("sequences"), sequence))
        (mix(answer.items("strata")))
        (representatives(answer))
    }
}

fn runs_of(cohort: &Value) -> Address {
    let filters = cohort.texts("filters").filter_map(|filter| filter.split_once('='));
    let list = address::at("/runs").and(filters.map(|(name, value)| (name.into(), value.into())));
    range::listing(&list.to_string())
}

/// The difference and its interval about a line at zero. Each row has its own scale, so only the side matters.
fn interval(row: &Value, tone: Tone) -> Markup {
    let [low, difference, high] = ["low", "difference", "high"].map(|field| row.number(field));
    let reach =
        [low, difference, high].into_iter().flatten().fold(f64::MIN_POSITIVE, |reach, end| reach.max(end.abs()));
    let x = |value: f64| percent(0.5 + 0.46 * value / reach);
    html! {
        svg.interval.(ui::class(tone)) aria-hidden="true" {
            line.zero x1="50%" x2="50%" y2="100%" {}
            @if let Some((low, high)) = low.zip(high) { line x1=(x(low)) x2=(x(high)) y1="50%" y2="50%" {} }
            @if let Some(difference) = difference { circle cx=(x(difference)) cy="50%" r="3.5" {} }
        }
    }
}

fn cells(unit: Unit, row: &Value, tone: Tone) -> Markup {
    let [baseline, candidate, difference, bounds] = unit.cells(row);
    html! {
        td.figure { (baseline) } td.figure { (candidate) } td.figure { strong { (difference) } }
        td { (interval(row, tone)) }
        td.muted.nowrap { @if !row["low"].is_null() || !row["high"].is_null() { (bounds) } }
    }
}

fn titles<'a>(first: &'a str, last: &'a str) -> [&'a str; 7] {
    [first, "#Baseline", "#Candidate", "#Difference", "[Drawn]", "Interval", last]
}

fn measures(answer: &Value) -> Markup {
    let rows = html! {
        @for row in answer.items("measures") {
            @let (name, judgement) = (row.text("name"), judgement(row));
            tr {
                td.nowrap {
                    (ui::title(name.trim_end_matches("_ms").trim_end_matches("_usd")))
                    @if row.is("gated") { " " span.count { "gate" } }
                }
                (cells(Unit::of(&name), row, judgement.as_ref().map_or(Tone::Faint, |judgement| judgement.tone)))
                td { @if let Some(judgement) = &judgement { (ui::badge(judgement)) } }
            }
        }
    };
    let cohorts = html! {
        @for side in SIDES {
            @let cohort = &answer[side];
            span {
                (ui::title(side)) ": " a href=(runs_of(cohort)) { (units::plural(cohort.count("runs"), "run")) }
                @if let Some(under_way) = cohort.some("unfinished_runs", "more under way") { ", " (under_way) }
            }
        }
    };
    let body = html! {
        .aligned { (ui::table("Measures", &titles("Measure", "[Judgement]"), rows)) }
        footer {
            "The intervals hold together with " ((1e4 * answer.count("confidence")).round() / 1e2)
            "% confidence. Only a measure in the gate can be a regression. "
            @if let Some(factors) = answer.get_text("adjusted_for") {
                "The mix of " (factors.replace('_', " ")) " is held equal."
            }
        }
    };
    ui::card("Measures", cohorts, body)
}

fn shifts(title: &str, note: &str, shifts: &[Value], name: fn(&Value) -> String) -> Markup {
    let rows = html! {
        @for row in shifts {
            tr {
                td.wordy { (name(row)) }
                (cells(Unit::Share, row, Tone::Plain))
                td {
                    @if let Some(run) = row["example"].as_str() {
                        a.primary.link href=(address::of("/runs", run)) { "Example" }
                    }
                }
            }
        }
    };
    let table = html! { .aligned { (ui::table(title, &titles("What", "[Example]"), rows)) } };
    html! { @if !shifts.is_empty() { (ui::card(title, note, table)) } }
}

fn mix(strata: &[Value]) -> Markup {
    let rows = html! {
        @for stratum in strata.iter().take(STRATA) {
            tr {
                td { (kind(stratum)) }
                @for side in 0..2 {
                    td.figure { (units::count(stratum["runs"][side].as_f64().unwrap_or_default())) }
                    @let success = stratum["task_success"][side].as_f64().unwrap_or(f64::NAN);
                    td.figure { (units::percent(success, 1.0)) }
                }
            }
        }
    };
    let table = ui::table("The mix", &["Kind", "#Baseline runs", "#Success", "#Candidate runs", "#Success"], rows);
    html! { @if strata.len() > 1 { (ui::card("The mix", "The largest kinds, before adjusting", table)) } }
}

fn representatives(answer: &Value) -> Markup {
    let [baseline, candidate] = SIDES.map(|side| answer[side].items("representatives"));
    let rows = html! {
        @for (side, runs) in SIDES.into_iter().zip([baseline, candidate]) {
            @for run in runs {
                tr {
                    td.nowrap {
                        a.primary href=(address::of("/runs", &run.text("id"))) {
                            (ui::title(side)) ", " (run.text("role"))
                        }
                    }
                    td { (findings::status(run)) }
                    td.muted { (run.text("reason_code")) }
                    td.figure { (units::duration(run.count("duration_ms"))) }
                    td.wordy { (sequence(run)) }
                }
            }
        }
    };
    let pair = baseline.first().zip(candidate.last()).map(|(baseline, candidate)| {
        address::at("/compare/runs").with("baseline", baseline.text("id")).with("candidate", candidate.text("id"))
    });
    let aside =
        html! { @if let Some(pair) = &pair { a href=(pair) { "Compare the first and the last, step by step" } } };
    let table = ui::table("Representative runs", &["Run", "Status", "Reason", "#Took", "Tools"], rows);
    html! { @if baseline.len() + candidate.len() > 0 { (ui::card("Representative runs", aside, table)) } }
}
