//! The health of the telemetry, the doctor and `/metrics`.

use runfacts_intake::{Encoding, Signal};
use runfacts_model::Tenant;
use runfacts_model::limits::LABEL_SETS;
use runfacts_model::query::{Items, Selection};
use runfacts_model::time::{HOUR, MINUTE, SECOND};
use runfacts_model::vocabulary::Role;
use runfacts_service::ingest::Payload;
use runfacts_service::{Error, Service};
use serde_json::{Value, json};

use crate::support::*;

fn attributes(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(key, value)| json!({"key": key, "value": {"stringValue": value}})).collect()
}

fn send(world: &World, signal: Signal, request: &Value) {
    world.ingest(world.admin, Payload::Otlp(signal, Encoding::Json), request.to_string().as_bytes()).unwrap();
}

fn of_service(service: &str, spans: &[Value]) -> Value {
    json!({"resource": {"attributes": attributes(&[("service.name", service)])}, "scopeSpans": [{"spans": spans}]})
}

fn send_from(world: &World, service: &str, spans: &[Value]) {
    send(world, Signal::Traces, &json!({"resourceSpans": [of_service(service, spans)]}));
}

/// A counter of the service `shop`. Temporality 1 is delta, and 2 cumulative.
fn send_counter(world: &World, name: &str, temporality: u8, period: (u64, u64), error: &str, value: u64) {
    let point = |labels: &[(&str, &str)], value: u64| json!({"startTimeUnixNano": period.0, "timeUnixNano": period.1, "asInt": value.to_string(), "attributes": attributes(labels)});
    let points = [point(&[("error.type", error)], value), point(&[], 9999)];
    let metric = json!({"name": name, "sum": {"dataPoints": points, "aggregationTemporality": temporality}});
    let resource = json!({"attributes": attributes(&[("service.name", "shop")])});
    let request = json!({"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": [metric]}]}]});
    send(world, Signal::Metrics, &request);
}

fn health(world: &World) -> Value {
    json!(world.service.health(&world.admin).unwrap())
}

fn firing(world: &World, rule: &str) -> Vec<Value> {
    world.service.evaluate_alerts().unwrap();
    let alerts = world.ask(runfacts_service::Service::alerts, [("state", "firing")]);
    alerts["alerts"].as_array().unwrap().iter().filter(|alert| alert["rule"] == rule).cloned().collect()
}

fn chat(run: &str, id: u64, parent: u64, model: &str, tokens: u64) -> Value {
    let usage =
        json!({"gen_ai.operation.name": "chat", "gen_ai.request.model": model, "gen_ai.usage.input_tokens": tokens});
    span(run, id, parent, 0.0, usage)
}

#[test]
fn each_loss_that_a_sender_counts_is_counted_once() {
    let world = World::new();
    let dropped =
        |period, value| send_counter(&world, "otel.sdk.processor.span.processed", 2, period, "queue_full", value);
    // A total, its resend, a later total, one that was overtaken, and a new process.
    for (period, value) in [((1, 10), 5), ((1, 10), 5), ((1, 30), 8), ((1, 20), 6), ((40, 50), 2)] {
        dropped(period, value);
    }
    world.wait(10 * MINUTE);
    for (period, value) in [((1, 10), 3), ((1, 10), 3), ((10, 20), 3)] {
        send_counter(&world, "otel.sdk.exporter.log.exported", 1, period, "cannot reach ann@example.com", value);
    }
    send_counter(&world, "app.requests", 2, (1, 10), "other", 1000);

    let health = health(&world);
    assert_has(&health["senders"][0], json!({"service": "shop", "dropped_spans": 10, "unexported_logs": 6}));
    assert_eq!(health["senders"][0]["loss_reasons"]["queue_full"], 10);
    assert!(!health.to_string().contains("example.com"));
    let lost_since = |age| world.service.telemetry_loss(Tenant::DEFAULT, world.service.now() - age).lost.total();
    assert_eq!([HOUR, 5 * MINUTE].map(lost_since), [16, 6]);
    assert!(firing(&world, "sender_loss")[0]["summary"].as_str().unwrap().contains("15m: 16"));
    world.wait(16 * MINUTE);
    assert!(firing(&world, "sender_loss").is_empty());

    let stranger = world.key("other", Role::Viewer);
    assert_eq!(world.service.health(&stranger).unwrap().senders, []);
}

#[test]
fn only_a_steady_sender_falls_silent() {
    let world = World::new();
    let silent =
        || Vec::from_iter(firing(&world, "sender_silent").iter().map(|alert| alert["cohort"]["service"].clone()));
    send_from(&world, "script", &[agent("once", 0.0, json!({}))]);
    for minute in 0..=120 {
        send_from(&world, "steady", &[agent("s", 0.0, json!({}))]);
        if minute % 60 == 0 {
            send_from(&world, "hourly", &[agent("h", 0.0, json!({}))]);
        }
        world.wait(MINUTE);
    }
    assert!(silent().is_empty());
    world.wait(15 * MINUTE);
    assert_eq!(silent(), ["steady"]);
    world.wait(2 * HOUR);
    send_from(&world, "steady", &[agent("s", 0.0, json!({}))]);
    assert_eq!(silent(), ["hourly"]);
    assert_eq!(each(&health(&world)["senders"], "silent"), json!([true, false, false]));
    world.wait(25 * HOUR);
    assert!(silent().is_empty());
}

#[test]
fn the_backlog_the_disk_and_broken_links_are_shown() {
    let world = World::embedded("");
    let whole = [agent("whole", 0.0, json!({})), chat("whole", 2, 1, "m", 1)];
    send_from(
        &world,
        "shop",
        &[agent("torn", 0.0, json!({})), chat("torn", 2, 7, "m", 1), chat("rootless", 2, 1, "m", 1)],
    );
    send_from(&world, "shop", &whole);
    let before = health(&world);
    assert_has(&before, json!({"unfolded_traces": 3, "queued_batches": 0}));
    for figure in ["fold_lag_ms", "buffered_bytes", "stored_bytes", "disk_free_bytes"] {
        assert!(before[figure].as_f64().unwrap() > 0.0, "{figure}");
    }
    world.fold();
    assert_has(&health(&world), json!({"unfolded_traces": 0, "fold_lag_ms": 0.0}));
    assert_has(&health(&world)["senders"][0], json!({"accepted": 5, "runs": 2, "runs_with_broken_links": 1}));
    world.wait(HOUR);
    assert_has(
        &health(&world.restart())["senders"][0],
        json!({"last_heard": null, "runs": 3, "runs_with_broken_links": 2}),
    );
}

#[test]
fn the_doctor_scores_each_service_and_names_what_to_add() {
    let world = World::new();
    let named = json!({"runfacts.task_id": "t", "runfacts.task_type": "refund", "app.note": "x"});
    let bare = [agent("one", 0.0, named), agent("two", 0.0, json!({}))];
    let resources = [
        of_service("bare", &bare),
        of_service("full", &[agent("r", 0.0, json!({"app.region": "eu"}))]),
        of_service("web", &[span("page", 1, 0, 0.0, json!({}))]),
    ];
    send(&world, Signal::Traces, &json!({"resourceSpans": resources}));
    let admission = json!({"task_id": "u", "task_type": "refund", "actor": "ann", "agent_version": "3", "budget": {"tool_calls": 5}});
    world.send(&started());
    world.send(&[
        event("run.admitted", 0.0, admission),
        event("retrieval", 0.5, json!({"query_id": "q"})),
        event("retrieval.document", 0.5, json!({"query_id": "q", "document_id": "d"})),
        step("finished", 4.0, json!({"result": "ok"})),
        state(5.0, "COMPLETED"),
        event("outcome", 6.0, json!({"outcome": "accepted"})),
    ]);

    let services = || world.ask(Service::doctor, [])["services"].clone();
    let [bare, full, web] = [0, 1, 2].map(|at| services()[at].clone());
    assert_has(&bare, json!({"service": "bare", "runs": 2, "score": 8, "dropped_keys": {"app.note": 1}}));
    assert_eq!(each(&bare["checks"], "runs"), json!([2, 2, 0, 2, 2, 0, 0, 2, 0, 2]));
    assert_eq!(each(&bare["checks"], "met"), json!([1, 0, 0, 0, 0, 0, 0, 0, 0, 0]));
    assert_eq!(bare["next"], bare["checks"][0]["advice"]);
    assert_has(&full, json!({"service": "full", "score": 88, "dropped_keys": {"app.region": 1}}));
    assert!(full["next"].as_str().unwrap().contains("agent.action.receipt"));
    assert_has(&web, json!({"service": "web", "runs": 0, "score": null}));

    world.send(&[step("receipt", 7.0, json!({"receipt": "confirmed", "transaction_id": "tx"}))]);
    assert_has(&services()[1], json!({"score": 100, "next": null}));
}

/// The sum of the samples whose line starts with `name` and has each of `labels`.
fn sampled(world: &World, name: &str, labels: &[&str]) -> f64 {
    world.fold();
    let text = world.service.metrics(&world.admin).unwrap();
    let lines = text.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
    let lines = lines.filter(|line| labels.iter().all(|label| line.contains(label)));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

const INPUT: &str = "gen_ai_client_inference_usage_input_tokens_total";

#[test]
fn metrics_cap_their_labels_and_lose_nothing() {
    let world = World::new();
    let models = LABEL_SETS as u64 + 7;
    let calls = (0..models).map(|n| chat("r", n + 2, 1, &format!("model-{n}"), 10));
    send_from(&world, "shop", &calls.chain([agent("r", 0.0, json!({"user.id": "ann"}))]).collect::<Vec<_>>());
    assert_eq!(sampled(&world, INPUT, &[]), 10.0 * models as f64);
    assert_eq!(sampled(&world, INPUT, &["(other)"]), 70.0);
    assert_eq!(sampled(&world, "runfacts_runs_total", &[r#"service_name="shop""#, r#"status="completed""#]), 1.0);
    let within = |bound| sampled(&world, "gen_ai_client_inference_duration_seconds_bucket", &[bound]);
    assert_eq!([r#"le="0.64""#, r#"le="1.28""#, r#"le="+Inf""#].map(within), [0.0, models as f64, models as f64]);
    assert_eq!(sampled(&world, "gen_ai_invoke_agent_tool_calls_bucket", &[r#"le="0""#]), 1.0);

    // A model that comes later joins the overflow, however busy it is.
    let busy = (0..5).map(|n| chat("s", n + 2, 1, "busy", 100));
    send_from(&world, "shop", &busy.chain([agent("s", 0.0, json!({}))]).collect::<Vec<_>>());
    assert_eq!(sampled(&world, INPUT, &["(other)"]), 570.0);

    let of_stranger = world.service.metrics(&world.key("other", Role::Viewer)).unwrap();
    assert!(!of_stranger.contains("shop") && of_stranger.contains("runfacts_intake_accepted_records_total 0"));
    assert!(matches!(world.service.metrics(&world.key("default", Role::Ingest)), Err(Error::Forbidden(_))));
}

#[test]
fn a_correction_never_lowers_a_counter() {
    let world = World::new();
    world.send_spans(&[agent("r", 0.0, json!({})), chat("r", 2, 1, "m", 100)]);
    assert_eq!(sampled(&world, INPUT, &[]), 100.0);
    world.send_spans(&[chat("r", 3, 2, "m", 90)]);
    assert_eq!(sampled(&world, INPUT, &[]), 100.0);
    world.send_spans(&[agent("s", 0.0, json!({})), chat("s", 2, 1, "m", 30)]);
    assert_eq!(sampled(&world, INPUT, &[]), 120.0);
}

#[test]
fn counters_go_on_rising_after_runs_are_removed() {
    let run = |world: &World, name: &str, tokens| {
        world.send_spans(&[agent(name, 0.0, json!({})), chat(name, 2, 1, "m", tokens), chat(name, 9, 8, "m", 0)]);
    };
    let (mut world, mut total) = (World::new(), 0.0);
    for (name, tokens) in [("a", 100), ("b", 30), ("c", 5)] {
        let earlier =
            Selection { time: 0..world.service.now() / SECOND + 1, ..Selection::all(Tenant::DEFAULT, Items::HOMES) };
        world.wait(MINUTE);
        run(&world, name, tokens);
        world = world.restart();
        world.service.hide_homes(&earlier).unwrap();
        total += tokens as f64;
        assert_eq!(sampled(&world, INPUT, &[]), total);
        assert_eq!(sampled(&world, "runfacts_runs_with_gap", &["missing_parent"]), 1.0);
    }
    let world = world.restart();
    assert_eq!(sampled(&world, "runfacts_runs_total", &["completed"]), 3.0);
    assert_eq!(sampled(&world, "gen_ai_client_inference_duration_seconds_count", &[]), 6.0);
}
