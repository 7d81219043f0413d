//! Nothing is captured outside a grant.

use runfacts_intake::{Encoding, Signal};
use runfacts_model::vocabulary::Role;
use runfacts_service::ingest::Payload;
use serde_json::{Value, json};

use super::{admitted, chat, say};
use crate::support::*;

fn resource(attributes: Value) -> Value {
    json!({"attributes": span("", 1, 0, 0.0, attributes)["attributes"]})
}

#[test]
fn only_the_granted_task_type_environment_and_tenant_are_captured() {
    let world = World::new();
    world.grant(json!({}));
    world.send(&[admitted("other type", "payroll", "production"), admitted("other place", "refund", "staging")]);
    world.send_spans(&[chat("other type", 2, "No"), chat("other place", 2, "No")]);
    let stranger = world.key("other", Role::Ingest);
    world.send_as(stranger, &[admitted("r", "refund", "production")]);
    let request = json!({"resourceSpans": [{"scopeSpans": [{"spans": [chat("r", 3, "No")]}]}]}).to_string();
    world.ingest(stranger, Payload::Otlp(Signal::Traces, Encoding::Json), request.as_bytes()).unwrap();
    say(&world, "r", "Yes");
    assert_eq!(world.texts("r"), json!(["Yes"]));
    assert_has(&world.newest_grant(), json!({"captured": 1, "undecided": 0}));
}

#[test]
fn a_value_does_not_wait_for_its_run_to_be_named() {
    let world = World::new();
    world.grant(json!({}));
    let root =
        |run| agent(run, 0.0, json!({"runfacts.task_type": "refund", "deployment.environment.name": "production"}));
    world.send_spans(&[chat("r", 2, "Too early")]);
    world.send_spans(&[chat("r", 3, "With its root"), root("r")]);
    world.send_spans(&[chat("r", 4, "After it")]);
    assert_eq!(world.texts("r"), json!(["With its root", "After it"]));
    assert_has(&world.newest_grant(), json!({"captured": 2, "undecided": 1}));

    world.send(&[admitted("r", "payroll", "production")]);
    world.send_spans(&[chat("r", 5, "In doubt")]);
    assert_eq!(world.texts("r"), json!([]));
    assert_eq!(world.newest_grant()["captured"], 2);
}

#[test]
fn an_admission_by_run_id_speaks_for_the_trace_that_claims_it_and_the_other_way() {
    let world = World::new();
    world.grant(json!({"fields": ["input", "summary"]}));
    let named = json!({"task_type": "refund", "environment": "production"});
    world.send(&[event("run.admitted", 0.0, with(named.clone(), json!({"run_id": "first"})))]);
    world.send_spans(&[agent("a", 0.0, json!({"runfacts.run_id": "first"})), chat("a", 2, "On a span")]);
    world.send(&[event("run.admitted", 0.0, with(named, json!({"run_id": "second", "trace_id": trace("b")})))]);
    world.send(&[step("proposed", 1.0, json!({"run_id": "second", "summary": "On an event"}))]);
    assert_eq!((world.texts("first"), world.texts(&trace("b"))), (json!(["On a span"]), json!(["On an event"])));
}

#[test]
fn an_agents_grant_covers_the_work_beneath_it() {
    let world = World::new();
    world.grant(json!({"task_type": null, "agent": "refunds", "environment": "(none)"}));
    let inner = span("r", 3, 1, 0.0, json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "refunds"}));
    let beneath = |id, parent: u64, text| with(chat("r", id, text), json!({"parentSpanId": format!("{parent:016x}")}));
    let circle = [beneath(6, 7, "In a circle"), beneath(7, 6, "In a circle")];
    world.send_spans(&[
        agent("r", 0.0, json!({})),
        chat("r", 2, "Of support"),
        inner,
        beneath(4, 3, "Of refunds"),
        beneath(5, 99, "Of nobody"),
    ]);
    world.send_spans(&circle);
    assert_eq!(world.texts("r"), json!(["Of refunds"]));
    assert_eq!(world.newest_grant()["undecided"], 3);
}

#[test]
fn a_services_grant_needs_no_other_record_and_takes_logged_messages() {
    let world = World::new();
    world.grant(json!({"task_type": null, "service": "shop"}));
    let log = |caller, service: &str, environment: Option<&str>, text: &str| {
        let mut named = json!({"service.name": service});
        environment.into_iter().for_each(|name| named["deployment.environment.name"] = name.into());
        let body = json!({"kvlistValue": {"values": [{"key": "content", "value": {"stringValue": text}}]}});
        let record =
            json!({"eventName": "gen_ai.user.message", "traceId": trace("r"), "timeUnixNano": START, "body": body});
        let request = json!({"resourceLogs": [{"resource": resource(named), "scopeLogs": [{"logRecords": [record]}]}]});
        world.ingest(caller, Payload::Otlp(Signal::Logs, Encoding::Json), request.to_string().as_bytes()).unwrap();
    };
    log(world.admin, "shop", Some("production"), "Yes");
    log(world.admin, "shop", Some("staging"), "No");
    log(world.admin, "shop", None, "No");
    log(world.admin, "bank", Some("production"), "No");
    log(world.key("default", Role::Authority), "shop", Some("production"), "No");
    world.send_spans(&[agent("r", 0.0, json!({}))]);
    assert_eq!(world.texts("r"), json!([r#"{"content":"Yes"}"#]));
}

#[test]
fn a_span_that_is_refused_leaves_no_content() {
    let world = World::new();
    world.grant(json!({}));
    world.send(&[admitted("r", "refund", "production")]);
    let request = json!({"resourceSpans": [{"scopeSpans": [{"spans": [chat("r", 2, "No")]}]}]}).to_string();
    let report = world.ingest(
        world.key("default", Role::Authority),
        Payload::Otlp(Signal::Traces, Encoding::Json),
        request.as_bytes(),
    );
    assert_eq!((report.unwrap().rejected, &world.newest_grant()["captured"]), (1, &json!(0)));
}

#[test]
fn a_sample_takes_whole_runs_and_always_the_same_ones() {
    let runs = Vec::from_iter((0..200).map(|number| format!("run-{number}")));
    let taken = || {
        let world = World::new();
        world.grant(json!({"sample": 0.25}));
        world.send(&Vec::from_iter(runs.iter().map(|run| admitted(run, "refund", "production"))));
        for id in [2, 3] {
            world.send_spans(&Vec::from_iter(runs.iter().map(|run| chat(run, id, "Hello there"))));
        }
        Vec::from_iter(runs.iter().map(|run| world.texts(run).as_array().unwrap().len()))
    };
    let counts = taken();
    assert!(counts.iter().all(|count| matches!(count, 0 | 2)));
    assert!((30..70).contains(&counts.iter().filter(|count| **count == 2).count()));
    assert_eq!(counts, taken());
}

#[test]
fn a_summary_comes_as_a_span_event_or_a_log_record_too_unless_the_event_is_invalid() {
    let world = World::new();
    world.grant(json!({"fields": ["summary"]}));
    world.send(&[admitted("r", "refund", "production")]);
    let said = |to: &str, text: &str| resource(json!({"runfacts.to": to, "runfacts.summary": text}));
    let name = "agent.state.transition";
    let events = [said("PLANNING", "On a span"), said("NOWHERE", "No")].map(|event| with(event, json!({"name": name})));
    world.send_spans(&[with(agent("r", 0.0, json!({"runfacts.summary": "No"})), json!({"events": events}))]);
    let records = [said("COMPLETED", "In a log"), said("NOWHERE", "No")]
        .map(|record| with(record, json!({"eventName": name, "traceId": trace("r")})));
    let request = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).to_string();
    world.ingest(world.admin, Payload::Otlp(Signal::Logs, Encoding::Json), request.as_bytes()).unwrap();
    assert_eq!(world.texts("r"), json!(["On a span", "In a log"]));
}
