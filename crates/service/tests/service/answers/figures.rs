//! Each answer against a calculation over what the traffic was made from.

use std::sync::LazyLock;

use runfacts_service::read::Params;
use serde_json::{Value, json};

use super::traffic::{APART, Act, Truth, world};
use super::{ask, groups};
use crate::support::*;

pub static TRAFFIC: LazyLock<(World, Vec<Truth>)> = LazyLock::new(world);

/// One group of an answer, and the runs that belong in it.
struct Check {
    figures: Value,
    runs: Vec<&'static Truth>,
}

type Test = fn(&Truth) -> bool;

#[track_caller]
fn group(question: &str, params: impl Into<Params>, key: Value, belongs: impl Fn(&Truth) -> bool) -> Check {
    let answer = ask(&TRAFFIC.0, question, params.into());
    let has_key = |group: &&Value| key.as_object().unwrap().iter().all(|(name, value)| group["key"][name] == *value);
    let figures = groups(&answer).find(has_key).unwrap_or_else(|| panic!("no {key} in {answer:#}"))["figures"].clone();
    Check { figures, runs: TRAFFIC.1.iter().filter(|run| belongs(run)).collect() }
}

fn whole(question: &str, belongs: Test) -> Check {
    group(question, [("group_by", "none")], json!({}), belongs)
}

impl Check {
    fn count(&self, test: Test) -> f64 {
        self.runs.iter().filter(|run| test(run)).count() as f64
    }

    fn sum(&self, of: fn(&Truth) -> f64) -> f64 {
        self.runs.iter().map(|run| of(run)).sum()
    }

    #[track_caller]
    fn near(&self, name: &str, part: &str, expected: f64, tolerance: f64) -> &Self {
        let found = self.figures[name][part].as_f64().unwrap_or(f64::NAN);
        assert!((found - expected).abs() <= expected.abs() * tolerance, "{name}.{part} is {found}, not {expected}");
        self
    }

    #[track_caller]
    fn total(&self, name: &str, test: Test) -> &Self {
        assert!(self.count(test) > 0.0, "the traffic has no case of {name}");
        self.near(name, "value", self.count(test), 0.0)
    }

    #[track_caller]
    fn ratio(&self, name: &str, top: f64, bottom: f64) -> &Self {
        assert!(top > 0.0, "the traffic has no case of {name}");
        self.near(name, "numerator", top, 1e-9).near(name, "denominator", bottom, 1e-9);
        self.near(name, "value", top / bottom, 1e-9)
    }

    #[track_caller]
    fn share(&self, name: &str, test: Test) -> &Self {
        self.ratio(name, self.count(test), self.runs.len() as f64)
    }

    #[track_caller]
    fn spread(&self, name: &str, of: fn(&Truth) -> Option<f64>) -> &Self {
        let mut values: Vec<f64> = self.runs.iter().filter_map(|run| of(run)).collect();
        values.sort_by(f64::total_cmp);
        for (part, share) in [("p50", 0.5), ("p95", 0.95), ("p99", 0.99), ("max", 1.0)] {
            self.near(name, part, values[(share * values.len() as f64).ceil() as usize - 1], 0.01);
        }
        self.near(name, "count", values.len() as f64, 0.0)
    }
}

fn went_wrong(run: &Truth) -> bool {
    run.is("failed") || run.is("timed_out") || run.act == Act::Unknown
}

#[test]
fn rates_leave_continued_runs_out() {
    whole("terminal-states", Truth::is_rated)
        .total("runs", |_| true)
        .share("completed", |run| run.is("completed"))
        .share("failed", |run| run.is("failed"))
        .share("timed_out", |run| run.is("timed_out"))
        .share("denied", |run| run.is("denied"))
        .share("unknown", |run| run.act == Act::Unknown);
    whole("rates", Truth::is_rated)
        .share("escalation", |run| run.outcome == Some("needs_review"))
        .share("correction", |run| run.outcome == Some("corrected"))
        .share("reversal", |run| run.outcome == Some("reversed"))
        .share("invalid_arguments", |run| run.act == Act::Invalid)
        .share("fallback", |run| run.falls_back)
        .share("loop", |run| run.lookups >= 5)
        .share("step_limit", |run| run.status == "failed");
    group("cancellations", [], json!({"graph_version": "2"}), |run| run.is_rated() && run.version == "2")
        .share("cancelled", |run| run.is("cancelled"));
    whole("stops", |run| run.stop.is_some())
        .total("asked", |_| true)
        .spread("time_to_stop", |run| Some(run.stop? * 1e3));
    group("failures", [], json!({"prompt_version": "1", "model": "gpt-4o-mini"}), |run| {
        // Of two models with one call each, the first is the main one.
        run.is_rated() && run.version == "1" && !(run.falls_back && run.model_calls == 1)
    })
    .total("failures", went_wrong)
    .share("failure_rate", went_wrong);
    let cause = json!({"status": "failed", "reason_code": "MAX_STEPS", "agent_version": "2"});
    group("failure-causes", [], cause, |run| run.version == "2").total("runs", |run| run.is("failed"));
}

#[test]
fn a_series_has_each_period_of_each_group() {
    let asked = [("every", "1h"), ("group_by", "cohort"), ("from", &at(30.0 * APART))];
    let answer = ask(&TRAFFIC.0, "rates", asked.into());
    let mut counted = 0;
    for found in groups(&answer) {
        let start = (runfacts_model::time::parse(found["start"].as_str().unwrap()).unwrap() - START) as f64 / 1e9;
        let belongs = |run: &&Truth| {
            run.is_rated()
                && run.n >= 30
                && found["key"]["cohort"] == json!(run.cohort)
                && (start..start + 3600.0).contains(&run.start())
        };
        let check = Check { figures: found["figures"].clone(), runs: TRAFFIC.1.iter().filter(belongs).collect() };
        check.near("failure", "numerator", check.count(|run| run.is("failed")), 0.0).total("runs", |_| true);
        counted += check.runs.len();
    }
    assert_eq!(counted, 210 - 21);
}

#[test]
fn time_and_money_add_up() {
    let time = whole("wall-time", |_| true);
    let total = time.sum(|run| run.seconds * 1e3);
    time.ratio("queue", 240e3, total);
    time.ratio("model", time.sum(|run| (run.model_calls + u64::from(run.falls_back)) as f64 * 1e3), total);
    group("time-in-state", [], json!({"in_state": "ADMITTED"}), |_| true).ratio("share", 240e3, total);
    group("retries", [], json!({"retry_reason": "TIMED_OUT"}), Truth::retried)
        .total("retries", |_| true)
        .share("duplicated", |run| run.act == Act::Duplicated)
        .share("unsafe", |run| run.act == Act::Duplicated)
        .share("recovered", |run| run.is("completed"));
    whole("distributions", |_| true)
        .spread("duration", |run| Some(run.seconds * 1e3))
        .spread("cost", |run| Some(run.cost()))
        .spread("turns", |run| Some((run.model_calls + u64::from(run.falls_back)) as f64))
        .spread("repeated_calls", |run| Some(run.lookups.saturating_sub(1) as f64))
        .near("first_chunk", "p95", 250.0, 0.01);

    let accepted: Test = |run| run.outcome == Some("accepted");
    for (question, result) in [("cost-per-success", Truth::succeeded as Test), ("cost-per-accepted", accepted)] {
        let check = group(question, [], json!({"agent_version": "2"}), |run| run.version == "2");
        let results = check.count(result);
        check.ratio("cost", check.sum(Truth::cost), results).ratio("attempts", check.count(Truth::is_rated), results);
        check.ratio("input_tokens", check.sum(|run| run.model_calls as f64 * 1e6), results);
    }
}

#[test]
fn a_version_is_set_against_the_one_before() {
    let [old, new] = ["1", "2"].map(|v| group("cost-growth", [], json!({"agent_version": v}), |run| run.version == v));
    let per_success = |check: &Check| check.sum(Truth::cost) / check.count(Truth::succeeded);
    let success = |check: &Check| check.count(Truth::succeeded) / check.count(Truth::is_rated);
    new.near("per_success_change", "value", per_success(&new) / per_success(&old) - 1.0, 1e-9);
    new.near("success_change", "value", success(&new) - success(&old), 1e-9);
    assert_eq!(old.figures["success_change"]["value"], Value::Null);
    let by_cohort = ask(&TRAFFIC.0, "success", [("group_by", "cohort")].into());
    let mut changes = groups(&by_cohort).filter(|group| !group["figures"]["change"]["value"].is_null());
    let change = changes.next().unwrap();
    assert!(change["key"]["cohort"].is_string() && change["figures"]["change"]["before"]["key"]["cohort"].is_string());
    assert_eq!(changes.next(), None);

    group("success", [], json!({"tool": "refund", "tool_version": "2"}), |run| run.started() && run.version == "2")
        .share("success", Truth::succeeded);
    group("success", [], json!({"tool": "lookup", "tool_version": null}), |run| run.is_rated() && run.lookups > 0)
        .share("success", Truth::succeeded);
}

#[test]
fn actions_are_counted_by_what_became_of_them() {
    let (proposed, held): (Test, Test) =
        (|run| run.act != Act::Nothing, |run| [Act::Refused, Act::Expired, Act::Approved].contains(&run.act));
    whole("policy", proposed)
        .share("blocked", |run| run.act == Act::Denied)
        .share("held", held)
        .share("unchecked", |run| run.act == Act::Unchecked)
        .total("ran_anyway", |run| run.act == Act::RanDespiteDenial);
    group("tool-calls", [], json!({"effect_class": "write"}), proposed)
        .share("executed", Truth::started)
        .share("blocked", |run| [Act::Denied, Act::Refused].contains(&run.act))
        .share("invalid", |run| run.act == Act::Invalid);
    whole("approvals", held)
        .share("granted", |run| run.act == Act::Approved)
        .share("denied", |run| run.act == Act::Refused)
        .share("expired", |run| run.act == Act::Expired)
        .spread("wait", |_| Some(2e3));
    whole("leases", Truth::started).share("late_rate", |run| run.act == Act::Late);
    whole("duplicates", Truth::started)
        .share("retried", Truth::retried)
        .total("prevented", |run| run.act == Act::Deduplicated)
        .total("duplicated", |run| run.act == Act::Duplicated);

    fn age(run: &Truth) -> f64 {
        240.0 * APART + 100.0 - (run.start() + 2.0)
    }
    let unknown = whole("unknown-effects", |run| run.act == Act::Unknown);
    unknown.total("unknown", |_| true).total("over_an_hour", |run| age(run) > 3600.0);
    unknown.near("oldest", "value", age(unknown.runs[0]) * 1e3, 0.0);
}

#[test]
fn an_approval_waits_and_then_is_abandoned() {
    let world = World::new();
    world.send(&[
        step("proposed", 0.0, json!({"tool": "refund"})),
        step("decided", 1.0, json!({"decision": "require_approval"})),
    ]);
    for (days, expected) in [(0, [1, 0]), (30, [0, 1])] {
        world.wait(days * runfacts_model::time::DAY);
        let answer = ask(&world, "approvals", Params::default());
        let figures = &groups(&answer).next().unwrap()["figures"];
        assert_eq!(json!([figures["waiting"]["numerator"], figures["abandoned"]["numerator"]]), json!(expected));
    }
}

#[test]
fn the_wait_for_an_approval_spans_the_pause_between_two_runs() {
    let world = World::new();
    world.send(&[
        step("approval", 1.0, json!({"approval": "requested"})),
        step("approval", 3601.0, json!({"approval": "granted", "run_id": "resumed"})),
    ]);
    world.fold();
    let figures = groups(&ask(&world, "approvals", Params::default())).next().unwrap()["figures"].clone();
    Check { figures, runs: Vec::new() }.near("wait", "count", 1.0, 0.0).near("wait", "max", 3600e3, 0.01);
}

#[test]
fn evidence_and_scores_stay_apart() {
    group("sources", [], json!({"source": "wiki"}), |run| run.is_rated() && run.source == "wiki")
        .share("cited", |run| run.cites)
        .share("grounded", |run| run.cites && run.is("completed") && run.succeeded());
    let failed = group("documents", [], json!({"source": "wiki", "status": "failed"}), |run| {
        run.is("failed") && run.source == "wiki"
    });
    failed
        .share("found_nothing", |run| run.documents == 0)
        .spread("best_score", |run| (run.documents > 0).then_some(0.5));
    failed.ratio("documents", failed.sum(|run| run.documents as f64), failed.runs.len() as f64);

    fn score(run: &Truth) -> Option<f64> {
        run.evaluation.filter(|(version, _)| *version == "8")?.1
    }
    let both: Test = |run| score(run).and(run.human_score).is_some();
    let check =
        group("evaluations", [], json!({"evaluator_version": "8", "cohort": "a"}), |run| run.cohort == Some("a"));
    let differ = check.count(|run| score(run).zip(run.human_score).is_some_and(|(a, b)| (a > 0.5) != (b > 0.5)));
    let gaps = check.sum(|run| score(run).zip(run.human_score).map_or(0.0, |(a, b)| (a - b).abs()));
    check
        .total("evaluations", |run| run.evaluation.is_some_and(|(version, _)| version == "8"))
        .spread("score", score)
        .ratio("mean", check.sum(|run| score(run).unwrap_or(0.0)), check.count(|run| score(run).is_some()))
        .ratio("missing", check.count(|run| run.is_rated() && score(run).is_none()), check.count(Truth::is_rated))
        .ratio("disagreement", differ, check.count(both))
        .ratio("human_gap", gaps, check.count(both));
}
