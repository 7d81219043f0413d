//! Thinning, against a twin that gets the same traffic and keeps everything.

use std::collections::BTreeMap;

use runfacts_intake::{Encoding, Signal};
use runfacts_model::time::{DAY, HOUR};
use runfacts_service::ingest::Payload;
use runfacts_service::read::Params;
use runfacts_service::{Config, Service};
use serde_json::{Value, json};

use crate::evidence::packets;
use crate::support::*;

const RUNS: usize = 160;

/// Each is what one run of the generated traffic has, and the word that it must get.
const RISKS: [&str; 11] = [
    "error",
    "denial",
    "guardrail",
    "escalation",
    "finding",
    "consequential_action",
    "unknown_effect",
    "lease_lost",
    "repeated_calls",
    "outlying_cost",
    "incomplete",
];

fn name(n: usize) -> String {
    format!("run-{n}")
}

fn chat(n: usize, id: u64, parent: u64, seconds: f64, tokens: usize) -> Value {
    let model = ["gpt-4o", "claude-haiku-4-5", "house"][(n + id as usize) % 3];
    let usage = json!({
        "gen_ai.operation.name": "chat", "gen_ai.request.model": model, "gen_ai.response.id": format!("resp-{n}-{id}"),
        "gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": 7 + n % 5, "runfacts.queue_ms": 40,
        "runfacts.prompt_version": "p1", "runfacts.first_chunk_ms": 100 + n, "runfacts.cost_usd": 0.00001,
    });
    span(&name(n), id, parent, seconds, usage)
}

fn tool(n: usize, id: u64, seconds: f64, arguments: &str) -> Value {
    let call = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search", "gen_ai.tool.call.arguments": arguments});
    span(&name(n), id, 2, seconds, call)
}

fn of_run(n: usize, event_name: &str, seconds: f64, fields: Value) -> Value {
    with(event(event_name, seconds, json!({"run_id": null, "trace_id": trace(&name(n))})), fields)
}

fn action(n: usize, step: &str, seconds: f64, fields: Value) -> Value {
    with(of_run(n, &format!("action.{step}"), seconds, json!({"action_id": format!("a-{n}")})), fields)
}

/// The root repeats the usage of its calls, one call is reported twice, and only the calls name the prompt.
pub fn spans(n: usize) -> Vec<Value> {
    let tier = ["free", "pro"][n / 2 % 2];
    let about = json!({"runfacts.task_id": format!("task-{}", n / 2), "runfacts.task_type": "refund", "runfacts.account_tier": tier, "gen_ai.usage.input_tokens": 999});
    let risk = RISKS.get(n).copied().unwrap_or_default();
    let mut spans = vec![
        agent(&name(n), 0.0, about),
        span(&name(n), 2, if risk == "incomplete" { 99 } else { 1 }, 0.1, json!({})),
        chat(n, 3, 2, 0.2, if risk == "outlying_cost" { 900_000 } else { 100 + n % 4 }),
        chat(n, 6, 3, 0.3, if risk == "outlying_cost" { 900_000 } else { 100 + n % 4 }),
        tool(n, 4, 1.0, "{}"),
        chat(n, 5, 2, 2.5, 300),
        span(&name(n), 7, 2, 3.0, json!({"gen_ai.operation.name": "retrieval"})),
    ];
    match risk {
        "error" => spans[5]["status"] = json!({"code": 2}),
        "repeated_calls" => spans.push(tool(n, 8, 2.0, "{}")),
        "finding" => spans.extend((8..12).map(|id| tool(n, id, 2.0, "{}"))),
        _ => {}
    }
    spans
}

pub fn events(n: usize) -> Vec<Value> {
    let executed = |class: &str, result: &str| {
        vec![
            action(n, "proposed", 0.9, json!({"tool": "search", "effect_class": class})),
            action(n, "decided", 0.9, json!({"decision": "allow"})),
            action(n, "started", 1.1, json!({})),
            action(n, "finished", 1.9, json!({"result": result})),
        ]
    };
    match RISKS.get(n).copied().unwrap_or_default() {
        "denial" => vec![action(n, "decided", 0.9, json!({"decision": "deny"}))],
        "guardrail" => vec![of_run(n, "guardrail", 1.0, json!({"verdict": "flag"}))],
        "escalation" => vec![of_run(n, "outcome", 9.0, json!({"outcome": "needs_review"}))],
        "consequential_action" => executed("write", "ok"),
        "unknown_effect" => executed("write", "timeout"),
        "lease_lost" => vec![of_run(n, "state.transition", 3.0, json!({"to": "FAILED", "reason_code": "LEASE_LOST"}))],
        _ if n.is_multiple_of(3) => executed("read", "ok"),
        _ => Vec::new(),
    }
}

/// Events of every kind that bears on a summary, for runs that sent no action before.
pub fn late_events(n: usize) -> Vec<Value> {
    let transition = |seconds, to| of_run(n, "state.transition", seconds, json!({"to": to}));
    match n % 6 {
        1 => vec![
            action(n, "proposed", 0.9, json!({"tool": "search", "effect_class": "read"})),
            action(n, "started", 1.1, json!({})),
            action(n, "finished", 1.9, json!({"result": "error", "cost_usd": 0.5})),
        ],
        2 => vec![transition(-1.0, "RUNNABLE"), transition(0.5, "WAITING_TOOL"), transition(9.0, "FAILED")],
        3 => vec![event(
            "outcome",
            50.0,
            json!({"run_id": null, "task_id": format!("task-{}", n / 2), "outcome": "rejected"}),
        )],
        4 => vec![of_run(n, "run.admitted", 0.0, json!({"cohort": "b", "budget": {"model_calls": 1}}))],
        _ => vec![of_run(n, "evaluation", 60.0, json!({"evaluator": "judge", "score": 0.5}))],
    }
}

fn sample(world: &World) {
    world.fold();
    while world.service.sample_some().unwrap() {}
}

fn listed(world: &World) -> Vec<Value> {
    let page = world.ask(Service::runs, [("limit", "1000")]);
    page["runs"].as_array().unwrap().clone()
}

/// Every value of every run, action and total, but for what sampling says of itself.
fn answers(world: &World) -> Vec<Value> {
    let mut answers = Vec::new();
    for (at, mut run) in listed(world).into_iter().enumerate() {
        if at % 8 == 0 {
            let fetched = world.run(run["id"].as_str().unwrap());
            assert_has(&fetched, run.clone());
            answers.extend(["events", "actions", "budgets", "retrieval_evidence"].map(|part| fetched[part].clone()));
        }
        run["sampling"].take();
        run["gaps"].as_array_mut().unwrap().retain(|gap| gap != "late_after_thinning");
        answers.push(run);
    }
    answers.extend([Service::run_stats, Service::model_stats, Service::tool_stats].map(|stats| world.ask(stats, [])));
    answers.push(world.ask(Service::actions, [("limit", "1000")]));
    answers
}

fn words(world: &World) -> BTreeMap<String, usize> {
    let mut words = BTreeMap::new();
    listed(world)
        .iter()
        .for_each(|run| *words.entry(run["sampling"].as_str().unwrap_or("none").into()).or_default() += 1);
    words
}

fn files(world: &World, suffix: &str) -> Vec<u64> {
    let files = std::fs::read_dir(world.folder.path().join("telemetry")).unwrap().map(Result::unwrap);
    let named = files.filter(|file| file.file_name().to_string_lossy().ends_with(suffix));
    named.map(|file| file.metadata().unwrap().len()).collect()
}

/// The first keeps everything.
struct Twins(Vec<World>);

impl Twins {
    fn at(rates: &[f64]) -> Self {
        let thinning = rates.iter().map(|rate| World::configured(&format!("[sampling]\nrate = {rate}\nafter = '1h'")));
        Self([World::new()].into_iter().chain(thinning).collect())
    }

    fn each(&self, act: impl Fn(&World)) {
        self.0.iter().for_each(act);
    }

    fn reopen(self, how: fn(World) -> World) -> Self {
        Self(self.0.into_iter().map(how).collect())
    }

    #[track_caller]
    fn assert_alike(&self) {
        let expected = answers(&self.0[0]);
        for found in self.0[1..].iter().map(answers) {
            assert_eq!(found.len(), expected.len());
            found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected));
        }
    }
}

fn all<T>(of: impl Fn(usize) -> Vec<T>) -> Vec<T> {
    (0..RUNS).flat_map(of).collect()
}

#[test]
fn totals_are_identical_at_any_rate() {
    // Each run lies in two segments and the log.
    let mut twins = Twins::at(&[0.0, 0.5]);
    for part in [0..3, 3..99] {
        twins.each(|world| {
            _ = world.send_spans(&all(|n| spans(n).into_iter().take(part.end).skip(part.start).collect()))
        });
        twins = twins.reopen(World::restart);
    }
    twins.each(|world| world.send(&all(events)));
    twins.each(sample);
    assert_eq!(words(&twins.0[1]), [("none".into(), RUNS)].into());

    twins.each(|world| world.wait(2 * HOUR));
    let evidence = packets(&twins.0[1]);
    twins.each(sample);
    let thinned = || twins.0.iter().map(|world| words(world).get("thinned").copied().unwrap_or(0)).collect::<Vec<_>>();
    assert!(matches!(thinned()[..], [0, 90..=130, 55..=90]), "{:?}", words(&twins.0[1]));
    assert_eq!(words(&twins.0[1]).get("inexact"), None);
    twins.assert_alike();
    twins = twins.reopen(World::crash);
    twins.assert_alike();

    // Resends make every run fold again.
    twins.each(|world| _ = world.send_spans(&all(spans)));
    twins.each(|world| world.send(&all(events)));
    twins.assert_alike();
    assert_eq!(packets(&twins.0[1]), evidence);
    twins = twins.reopen(World::restart);

    twins.each(|world| world.send(&all(late_events)));
    twins.assert_alike();
    twins = twins.reopen(World::crash);
    assert_eq!(twins.0[1].ask(Service::runs, [("gap", "late_after_thinning")])["runs"], json!([]));

    // A new call, a further report of an old one, and a tool.
    let late_spans = |n| vec![chat(n, 20, 2, 3.2, 50), chat(n, 23, 5, 2.5, 300), tool(n, 22, 5.0, "{}")];
    twins.each(|world| _ = world.send_spans(&all(|n| late_spans(n).into_iter().filter(|_| n % 2 == 0).collect())));
    twins.assert_alike();
    assert_ne!(twins.0[1].ask(Service::runs, [("gap", "late_after_thinning")])["runs"], json!([]));

    // Enough restarts with resends to merge the segments.
    for _ in 0..4 {
        twins.each(|world| _ = world.send_spans(&all(spans)));
        twins = twins.reopen(World::restart);
    }
    assert!(twins.0[1].backend.is_cluster() || files(&twins.0[1], "records.parquet").len() < 8);
    twins.each(|world| world.wait(DAY));
    twins.each(sample);
    twins.assert_alike();
}

fn settled(rate: f64) -> World {
    let world = World::configured(&format!("[sampling]\nrate = {rate}"));
    world.send_spans(&all(spans));
    world.send(&all(events));
    world.wait(DAY);
    world
}

#[test]
fn each_run_says_why_it_was_kept_or_thinned() {
    let world = settled(0.0).restart();
    let on_disk = || (!world.backend.is_cluster()).then(|| files(&world, "records.parquet").iter().sum::<u64>());
    let before = on_disk();
    sample(&world);
    assert!(on_disk().zip(before).is_none_or(|(after, before)| after < before));
    for (n, risk) in RISKS.iter().enumerate() {
        let run = world.run(&name(n));
        assert_has(&run, json!({"sampling": risk, "sampling_rate": 0.0, "thinned_spans": 0}));
        assert_eq!(run["spans"].as_array().unwrap().len(), spans(n).len());
    }
    let thinned = world.ask(Service::runs, [("sampling", "thinned")])["runs"][0].clone();
    let run = world.run(thinned["id"].as_str().unwrap());
    assert_has(
        &run,
        json!({"span_count": 7, "thinned_spans": 4, "model_calls": 2, "prompt_version": "p1", "gaps": []}),
    );
    assert_eq!(each(&run["spans"], "kind"), json!(["agent", "tool", "retrieval"]));

    let coverage = world.ask(Service::coverage, []);
    assert_eq!(each(&coverage["groups"], "account_tier"), json!(["free", "pro"]));
    for group in coverage["groups"].as_array().unwrap() {
        let of_tier = listed(&world).into_iter().filter(|run| run["account_tier"] == group["account_tier"]);
        let (thinned, kept): (Vec<_>, Vec<_>) = of_tier.partition(|run| run["sampling"] == "thinned");
        assert_has(group, json!({"thinned": thinned.len(), "whole": kept.len(), "undecided": 0}));
        assert!(group["kept"]["group_minimum"].as_u64().unwrap() >= 10);
    }

    // With nothing left to decide, nothing is written.
    let manifest = || match world.backend.is_cluster() {
        true => world.backend.on_shards("SELECT max(version) FROM summaries"),
        false => std::fs::read(world.folder.path().join("telemetry/manifest.json")).unwrap(),
    };
    let written = manifest();
    sample(&world);
    assert_eq!(manifest(), written);
}

#[test]
fn more_is_kept_of_a_new_version() {
    let world = settled(0.0);
    let next_day = |mut span: Value| {
        for time in ["startTimeUnixNano", "endTimeUnixNano"] {
            span[time] = json!(span[time].as_i64().unwrap() + DAY);
        }
        serde_json::from_str::<Value>(&span.to_string().replace("\"p1\"", "\"p2\"")).unwrap()
    };
    world.send_spans(&(RUNS..2 * RUNS).flat_map(spans).map(next_day).collect::<Vec<_>>());
    world.wait(2 * DAY);
    sample(&world);
    let new = world.ask(Service::runs, [("sampling", "new_version"), ("limit", "1000")]);
    let versions = each(&new["runs"], "prompt_version");
    assert!((60..100).contains(&versions.as_array().unwrap().len()));
    assert!(versions.as_array().unwrap().iter().all(|version| version == "p2"));
}

#[test]
fn a_new_price_reprices_nothing_and_turning_sampling_off_loses_nothing() {
    let world = settled(0.0).restart();
    let totals = |world: &World| world.ask(Service::run_stats, []);
    let expected = totals(&world);
    let repriced =
        settled(0.0).restart().reconfigured("sampling.rate = 0\n[[prices]]\nmodel = 'house'\ninput = 9\noutput = 9");
    sample(&repriced);
    assert_eq!(totals(&repriced), expected);
    assert!(words(&repriced).get("inexact") > Some(&20), "{:?}", words(&repriced));

    sample(&world);
    let world = world.reconfigured("");
    world.send_spans(&all(spans));
    assert_eq!(totals(&world), expected);
}

#[test]
fn the_events_of_a_decided_run_still_join_the_trace_that_claims_them() {
    let twins = Twins::at(&[0.0]);
    twins.each(|world| world.send(&[state(0.0, "PLANNING"), state(1.0, "COMPLETED")]));
    twins.each(|world| world.wait(2 * HOUR));
    twins.each(sample);
    assert_ne!(twins.0[1].run("r")["sampling"], json!(null));
    twins.each(|world| _ = world.send_spans(&[agent("traced", 0.0, json!({"runfacts.run_id": "r"}))]));
    twins.assert_alike();
    assert_eq!(each(&json!(listed(&twins.0[1])), "sampling"), json!([null]));
}

#[test]
fn head_sampling_is_shown_and_a_wrong_rate_is_refused() {
    let world = World::new();
    world.send_spans(&[with(agent("r", 0.0, json!({})), json!({"traceState": "ot=th:c"})), agent("s", 0.0, json!({}))]);
    world.fold();
    let coverage = json!(world.service.coverage(&world.admin, Params::default()).unwrap());
    assert_has(
        &coverage,
        json!({"rate": null, "upstream": [{"service": null, "sampled_runs": 1, "unsampled_spans": 0}]}),
    );
    for wrong in ["rate = 10", "rate = '10%'", "rate = nan"] {
        assert!(Config::parse(&format!("[sampling]\n{wrong}")).unwrap_err().to_string().contains("from 0 to 1"));
    }
}

#[test]
fn a_late_report_of_a_removed_call_counts_once_wherever_it_hangs() {
    let twins = Twins::at(&[0.0]);
    let request = |n| span(&name(n), 30, 5, 2.6, json!({}));
    twins.each(|world| _ = world.send_spans(&all(|n| [spans(n), vec![request(n)]].concat())));
    twins.each(|world| world.wait(2 * HOUR));
    twins.each(sample);
    assert!(words(&twins.0[1])["thinned"] > 60);

    // Another library's span of the call 5, without its response id unless that is given.
    let again = |n, parent, seconds, id: Option<String>| {
        let mut call = chat(n, 5, parent, seconds, 300);
        call["spanId"] = json!(format!("{:016x}", 31));
        let attributes = call["attributes"].as_array_mut().unwrap();
        attributes.retain(|attribute| attribute["key"] != "gen_ai.response.id");
        attributes.extend(id.map(|id| json!({"key": "gen_ai.response.id", "value": {"stringValue": id}})));
        call
    };
    let late = all(|n| {
        vec![match n % 5 {
            0 => again(n, 1, 3.6, Some(format!("resp-{n}-5"))),
            1 => again(n, 2, 2.6, None),
            2 => again(n, 30, 2.7, None),
            // These two are calls of their own.
            3 => again(n, 2, 2.6, Some("another".into())),
            _ => again(n, 2, 3.6, None),
        }]
    });
    let body = json!({"resourceSpans": [{"scopeSpans": [{"scope": {"name": "gateway"}, "spans": late}]}]}).to_string();
    let payload = Payload::Otlp(Signal::Traces, Encoding::Json);
    twins.each(|world| _ = world.ingest(world.admin, payload, body.as_bytes()).unwrap());
    for n in RISKS.len()..RUNS {
        let calls = Vec::from_iter(twins.0.iter().map(|world| world.run(&name(n))["model_calls"].clone()));
        assert_eq!(calls, vec![json!(if n % 5 < 3 { 2 } else { 3 }); 2], "{n}");
    }
}
