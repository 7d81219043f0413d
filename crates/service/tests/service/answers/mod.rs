//! The named questions.

mod figures;
mod traffic;

use std::fmt::Write;
use std::{env, fs};

use runfacts_model::vocabulary::Role;
use runfacts_service::read::Params;
use runfacts_service::{Error, questions};
use serde_json::{Value, json};

use self::figures::TRAFFIC;
use crate::support::*;

fn ask(world: &World, question: &str, params: Params) -> Value {
    json!(world.service.answer(&world.admin, question, params).unwrap())
}

fn groups(answer: &Value) -> impl Iterator<Item = &Value> {
    answer["breakdowns"].as_array().unwrap().iter().flat_map(|breakdown| breakdown["groups"].as_array().unwrap())
}

/// The length of a list whose path needs no decoding.
fn listed(path: &str) -> usize {
    let (world, (list, query)) = (&TRAFFIC.0, path.split_once('?').unwrap_or((path, "")));
    let pairs = query.split('&').chain(["limit=1000"]).filter_map(|pair| pair.split_once('='));
    let params = Params(pairs.map(|(name, value)| (name.into(), value.into())).collect());
    match list {
        "/runs" => world.service.runs(&world.admin, params).unwrap().runs.len(),
        _ => world.service.actions(&world.admin, params).unwrap().actions.len(),
    }
}

#[test]
fn every_count_is_the_length_of_its_list() {
    let from = at(100.0 * traffic::APART);
    let ways: [Params; 3] = [
        [("limit", "2"), ("from", &from)].into(),
        [("group_by", "finding"), ("status", "failed,completed"), ("finding", "tool_loop"), ("limit", "2")].into(),
        [("group_by", "tool,tool_version"), ("tool", "refund"), ("every", "2h"), ("cohort!", "a"), ("limit", "1")]
            .into(),
    ];
    let mut checked = 0;
    for (question, params) in questions::catalogue().questions.iter().flat_map(|q| ways.iter().map(move |way| (q, way)))
    {
        let answer = ask(&TRAFFIC.0, question.name, params.clone());
        for (group, figure) in groups(&answer).flat_map(|group| question.figures.iter().map(move |f| (group, f))) {
            let found = &group["figures"][figure.name];
            let (count, list) = match figure.kind {
                "total" if figure.unit == questions::Unit::Count => (&found["value"], &found["list"]),
                "ratio"
                    if figure.unit == questions::Unit::Share
                        && figure.numerator_unit == Some(questions::Unit::Count) =>
                {
                    (&found["numerator"], &found["list"])
                }
                "ratio" if figure.denominator_unit == Some(questions::Unit::Count) => {
                    (&found["denominator"], &found["denominator_list"])
                }
                _ => continue,
            };
            assert_eq!(*count, listed(list.as_str().unwrap()), "{} {}: {list}", question.name, figure.name);
            checked += usize::from(*count != 0);
        }
    }
    assert!(checked > 300, "{checked}");
}

#[test]
fn a_tail_starts_at_the_95th_percentile() {
    let answer = ask(&TRAFFIC.0, "distributions", Params::default());
    let tail = groups(&answer).next().unwrap()["figures"]["duration"]["tail_list"].as_str().unwrap();
    let mut seconds: Vec<f64> = TRAFFIC.1.iter().map(|run| run.seconds).collect();
    seconds.sort_by(f64::total_cmp);
    assert_eq!(listed(tail), seconds.iter().filter(|each| **each >= seconds[227]).count());
}

#[test]
fn filters_negate_bound_and_combine() {
    type Test = fn(&traffic::Truth) -> bool;
    let cases: [(&str, Test); 7] = [
        ("cohort=(none),a", |run| run.cohort != Some("b")),
        ("cohort!=(none)&cohort!=a", |run| run.cohort == Some("b")),
        ("duration_ms=25000..30000,40000", |run| (25.0..30.0).contains(&run.seconds) || run.seconds == 40.0),
        ("tool=lookup&also.tool=refund", |run| run.lookups > 0 && run.started()),
        ("tool=lookup,refund&tool_version=(none)", |run| run.lookups > 0),
        ("tool=(none)", |run| run.lookups == 0 && !run.started()),
        ("without.evaluator=judge&without.score=0.55..", |run| run.evaluation.and_then(|e| e.1) < Some(0.5)),
    ];
    for (filter, test) in cases {
        assert_eq!(listed(&format!("/runs?{filter}")), TRAFFIC.1.iter().filter(|run| test(run)).count(), "{filter}");
    }
}

#[test]
fn a_question_is_guarded_and_says_what_it_takes() {
    let world = World::new();
    world.send(&[state(0.0, "COMPLETED"), with(state(-90_000.0, "FAILED"), json!({"run_id": "old"}))]);
    world.fold();
    let refusal =
        |name: &str, params: Params| world.service.answer(&world.admin, name, params).unwrap_err().to_string();
    assert!(refusal("nonsense", Params::default()).contains("terminal-states"));
    assert!(refusal("rates", [("group_by", "score")].into()).contains("account_tier"));
    assert!(refusal("rates", [("every", "1s")].into()).contains("a minute or more"));
    assert!(refusal("rates", [("every", "1m")].into()).contains("at most 1000 periods"));
    assert!(refusal("rates", [("cost_usd", "much")].into()).contains("a range such as"));
    assert_eq!(ask(&world, "rates", [("group_by", "status"), ("limit", "1")].into())["breakdowns"][0]["left_out"], 1);
    let unpriced = ask(&world, "cost-per-success", Params::default());
    assert_has(&groups(&unpriced).next().unwrap()["figures"]["cost"], json!({"value": null, "denominator": 1}));

    let asked_by = |tenant, role| world.service.answer(&world.key(tenant, role), "rates", Params::default());
    assert!(matches!(asked_by("default", Role::Ingest), Err(Error::Forbidden(_))));
    let of_another = json!(asked_by("other", Role::Viewer).unwrap());
    assert_has(&groups(&of_another).next().unwrap()["figures"]["failure"], json!({"value": null, "denominator": 0}));
}

/// `UPDATE_GENERATED=1` rewrites the page when it is stale.
#[test]
fn the_manual_lists_every_question() {
    const MARKER: &str = "<!-- Generated from the catalogue by crates/service/tests/service/answers/mod.rs. -->\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/questions.md");
    let written = fs::read_to_string(path).unwrap();
    let mut page = format!("{}{MARKER}", written.split_once(MARKER).unwrap().0);
    for question in questions::catalogue().questions {
        let grouping = |by: &&[&str]| match [question.always_by, by].concat().join(",") {
            names if names.is_empty() => "overall".into(),
            names => format!("by `{names}`"),
        };
        let groupings = question.by_default.iter().map(grouping).collect::<Vec<_>>().join("; ");
        let filter = question.filter.map(|filter| format!(", over `{filter}`")).unwrap_or_default();
        let note = question.note.map(|note| format!(" {note}")).unwrap_or_default();
        write!(page, "\n## `{}`\n\n{} Answered {groupings}{filter}.{note}\n\n", question.name, question.asks).unwrap();
        page += "| Figure | Is | Over |\n|---|---|---|\n";
        for figure in question.figures {
            let of = if figure.kind == "distribution" { "percentiles of " } else { "" };
            let (top, bottom) = (figure.numerator.unwrap_or(&figure.means), figure.denominator.unwrap_or_default());
            writeln!(page, "| `{}` | {of}{top} | {bottom} |", figure.name).unwrap();
        }
    }
    if env::var_os("UPDATE_GENERATED").is_some_and(|value| value == "1") {
        return fs::write(path, page).unwrap();
    }
    assert!(written == page, "docs/reference/questions.md is stale: run this test with UPDATE_GENERATED=1");
}
