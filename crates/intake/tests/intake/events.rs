//! Events by each of the three routes.

use opentelemetry_proto::tonic::logs::v1::LogRecord;
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::span::Event;
use runfacts_intake::Refusal;
use runfacts_model::vocabulary::Kind;
use serde_json::{Value, json};

use crate::support::*;

fn as_log(name: &str, object: &Value) -> LogRecord {
    LogRecord {
        event_name: name.into(),
        time_unix_nano: 7,
        trace_id: vec![1; 16],
        attributes: attributes(object),
        ..LogRecord::default()
    }
}

fn on_span(name: &str, object: &Value) -> Span {
    Span {
        events: vec![Event {
            name: name.into(),
            time_unix_nano: 7,
            attributes: attributes(object),
            ..Event::default()
        }],
        ..span("step", &json!({}))
    }
}

fn problem(body: &str) -> String {
    INTAKE.events(body.as_bytes(), builder()).unwrap_err().to_string()
}

#[test]
fn the_three_routes_give_the_same_record() {
    let name = "agent.action.proposed";
    let otlp = json!({"runfacts.action_id": 17, "runfacts.effect_class": "Write", "runfacts.amount": 42, "runfacts.argument_shape": ["id:string", "n:number"]});
    let sent = json!({
        "event_name": name, "trace_id": "01".repeat(16), "time": "1970-01-01T00:00:00.000000007Z", "action_id": "17",
        "effect_class": "write", "amount": 42.0, "argument_shape": {"id": "string", "n": "number"},
    });
    let json = INTAKE.events(sent.to_string().as_bytes(), builder()).unwrap().0;
    let (log, span) = (read_logs("", vec![as_log(name, &otlp)]).0, read_spans("", vec![on_span(name, &otlp)]).0);
    for record in [log.get(0), span.get(1)] {
        assert_eq!(
            (shown(record), record.head.trace, record.head.start),
            (shown(json.get(0)), json.get(0).head.trace, 7)
        );
    }
}

#[test]
fn the_proposed_opentelemetry_names_are_aliases() {
    let read = |name, object, expected| assert_has(read_logs("", vec![as_log(name, &object)]).0.get(0), expected);
    read(
        "gen_ai.agent.paused",
        json!({"gen_ai.agent.pause.reason": "approval"}),
        json!({"to": "WAITING_APPROVAL", "reason_code": "approval"}),
    );
    read(
        "gen_ai.agent.resumed",
        json!({"gen_ai.agent.checkpoint.id": "c"}),
        json!({"checkpoint": "resumed", "checkpoint_id": "c"}),
    );
    read("gen_ai.agent.checkpointed", json!({}), json!({"event_name": "agent.checkpoint", "checkpoint": "written"}));
    let result = json!({"gen_ai.evaluation.name": "relevance", "gen_ai.evaluation.score.value": 4, "gen_ai.evaluation.explanation": "text"});
    read(
        "gen_ai.evaluation.result",
        result,
        json!({"event_name": "agent.evaluation", "evaluator": "relevance", "score": 4.0}),
    );
}

#[test]
fn an_invalid_json_event_is_named_by_position_and_field() {
    let good = r#"{"event_name": "agent.outcome", "task_id": "t", "outcome": "accepted"}"#;
    let cases = [
        (r#"{"event_name": "agent.outcome", "task_id": "t", "outcome": "great"}"#, "`outcome` must be one of"),
        (
            r#"{"event_name": "agent.outcome", "outcome": "accepted"}"#,
            "`trace_id` or `run_id` or `task_id` is required",
        ),
        (r#"{"event_name": "agent.action.finished", "action_id": "a"}"#, "`result` is required"),
        (r#"{"event_name": "agent.action.started", "action_id": {"a": 1}}"#, "`action_id` must be text"),
        (r#"{"event_name": "agent.outcome", "time": "2027-01-02 10:00"}"#, "`time` must be"),
        (r#"{"event_name": "agent.outcom"}"#, "`event_name` must be one of"),
        ("7", "must be a JSON object"),
    ];
    for (bad, cause) in cases {
        for body in [format!("[{good},{bad}]"), format!("\u{feff}{good}\r\n\r\n{bad}\r\n")] {
            let problem = problem(&body);
            assert!(problem.starts_with("event 2: ") && problem.contains(cause), "{problem}");
        }
    }
    assert!(matches!(INTAKE.events(&good.as_bytes()[..20], builder()), Err(Refusal::Malformed(_))));
}

#[test]
fn unknown_fields_are_dropped_and_counted() {
    let sent = r#"{"event_name": "agent.outcome", "task_id": 123456789012345678901234, "outcome": "accepted", "note": "x", "decision": "deny"}"#;
    let (batch, mut report) = INTAKE.events(sent.as_bytes(), builder()).unwrap();
    assert_has(batch.get(0), json!({"task_id": "123456789012345678901234", "decision": null}));
    report.dropped_keys.sort();
    assert_eq!(report.dropped_keys, [("decision".into(), 1), ("note".into(), 1)]);
}

#[test]
fn over_otlp_an_invalid_event_is_dropped_reported_and_marked_on_its_run() {
    let (name, bad) = ("agent.state.transition", json!({"runfacts.to": "ASLEEP"}));
    let ((of_log, log), (of_span, span)) =
        (read_logs("", vec![as_log(name, &bad)]), read_spans("", vec![on_span(name, &bad)]));
    assert_eq!((log.rejected, span.rejected, span.accepted), (1, 0, 1));
    assert!(log.problem.unwrap().contains("`to`") && span.problem.unwrap().contains("`to`"));
    assert_eq!((of_log.get(0).kind(), of_span.get(1).kind()), (Kind::Refused, Kind::Refused));
}

#[test]
fn a_logged_batch_with_any_byte_changed_is_refused_or_can_be_read() {
    let sent =
        br#"{"event_name": "agent.action.proposed", "run_id": "r", "action_id": "a", "tool": "refund", "amount": 5}"#;
    let batch = INTAKE.events(sent, builder()).unwrap().0;
    let (counts, pieces) = batch.encode();
    let whole = [&counts[..], &pieces.concat()].concat();
    let mut refused = 0;
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 0x4a;
        match runfacts_model::Batch::decode(&mut &changed[..]) {
            Some(batch) => assert!(batch.iter().all(|record| record.entries().count() == record.fields().len())),
            None => refused += 1,
        }
    }
    assert!(refused > counts.len());
}
