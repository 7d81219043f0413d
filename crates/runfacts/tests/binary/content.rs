//! The content lane, the privacy checks and the review queue, through the commands.

use runfacts_intake::wire::reply;
use runfacts_intake::{Encoding, Signal};
use serde_json::{Value, json};

use crate::support::mock::{Mock, TAKEN};
use crate::support::{Ran, Server, assert_has, eventually, runfacts};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

/// A run that raises an alert, with content on a span and on an event.
fn send_run(server: &Server) {
    let event = |name: &str, mut fields: Value| {
        (fields["event_name"], fields["trace_id"]) = (format!("agent.{name}").into(), TRACE.into());
        fields
    };
    let events = json!([
        event("run.admitted", json!({"task_type": "refund", "environment": "production", "agent": "support"})),
        event("action.proposed", json!({"action_id": "a", "tool": "pay", "summary": "Zebra is owed it\u{1b}[2J"})),
        event("action.decided", json!({"action_id": "a", "decision": "deny"})),
        event("state.transition", json!({"to": "FAILED", "reason_code": "CROSS_TENANT_DENIED"})),
    ]);
    server.post("/api/v1/events", &events);
    let attributes = [("gen_ai.operation.name", "chat"), ("gen_ai.input.messages", "Zebra, of jane@example.com")];
    let attributes = attributes.map(|(key, text)| json!({"key": key, "value": {"stringValue": text}}));
    let now = runfacts_service::system_time();
    let span =
        json!({"traceId": TRACE, "spanId": "0000000000000002", "endTimeUnixNano": now, "attributes": attributes});
    server.post("/v1/traces", &json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}));
}

#[test]
fn captured_content_leaves_by_its_own_command_and_no_other_way() {
    let (hook, next_hop) = (Mock::start(|_| TAKEN), Mock::start(|_| TAKEN));
    let server = Server::with_config(&format!(
        "[forward]\nurl = '{}'\n[alerts]\nevery = '1s'\n[alerts.receivers]\nchat = {{ format = 'slack', url = '{}' }}",
        next_hop.url, hook.url
    ));
    let run = |command: &str| server.run(&words(command));
    assert_has(&run("content grants").ok(), &["no content is kept"]);
    let grant =
        "content grant --fields input,summary --task-type refund --environment production --purpose INC-7 --expires 1h";
    assert_has(&run(grant).ok(), &["Grant 1", "live", "input, summary", "task type refund", "by local"]);
    send_run(&server);

    let show = format!("content show {TRACE}");
    assert_has(&run(&show).stderr, &["no role has by itself", "runfacts content allow"]);
    assert_has(&run("privacy scan zebra").ok(), &["is not stored", "Skipped"]);
    assert_has(&run("content allow --me").ok(), &["local"]);
    assert_has(&run(&show).ok(), &["│ Zebra, of [email]", "not the cause", r"│ Zebra is owed it\u{1b}[2J"]);
    let scan = run("privacy scan zebra --json");
    let found: Value = serde_json::from_str(&scan.stdout).unwrap();
    assert!(scan.code == Some(1) && found["found"].as_array().unwrap().iter().all(|found| found["store"] == "content"));

    eventually(|| !hook.received().is_empty());
    run("uses allow evaluation").ok();
    assert_has(&run("review list").ok(), &[TRACE, "denial"]);
    assert_has(&run(&format!("review accept {TRACE}")).ok(), &["is accepted"]);
    let received =
        |mock: &Mock| mock.received().iter().map(|got| String::from_utf8_lossy(&got.body).into_owned()).collect();
    let bundle = server.get("/api/v1/actions/a/evidence");
    let mut ways: Vec<(String, String)> = vec![
        ("a receiver".into(), received(&hook)),
        ("the next hop".into(), received(&next_hop)),
        ("the log".into(), server.log()),
        ("metrics".into(), server.request("GET", "/metrics", &[], &[]).text()),
        ("evidence".into(), packets(&bundle)),
    ];
    for table in ["runs", "spans", "events", "actions"] {
        ways.push((format!("SQL of {table}"), server.run(&["sql", &format!("SELECT * FROM {table}"), "--json"]).ok()));
        ways.push((
            format!("export of {table}"),
            run(&format!("export {table} --purpose operations --format csv")).ok(),
        ));
    }
    for command in [&format!("run {TRACE} --json"), "action a --json", "alerts --json", "audit --json", "review export"]
    {
        ways.push((command.into(), run(command).ok()));
    }
    for (way, text) in ways {
        assert!(text.len() > 40 && !text.to_lowercase().contains("zebra"), "{way}: {text}");
    }

    assert_has(&run("content revoke 1").ok(), &["revoked", "Destroyed", "2 values"]);
    assert_has(&run(&show).ok(), &["None is kept"]);
    assert_has(&run("content disallow --me").ok(), &["Nobody"]);
    assert_has(&run("uses forbid evaluation").ok(), &["evaluation", "no"]);
    assert_has(&run("review export").stderr, &["does not allow the purpose `evaluation`"]);
    assert_has(&run("uses").ok(), &["operations", "by default"]);
}

/// The statements of a bundle, decoded.
fn packets(json: &Value) -> String {
    let decoded = |payload: &Value| serde_json::from_value::<runfacts_evidence::Base64>(payload.clone()).unwrap().0;
    match json {
        Value::Array(items) => items.iter().map(packets).collect(),
        Value::Object(members) if members.contains_key("payload") => {
            String::from_utf8(decoded(&json["payload"])).unwrap()
        }
        Value::Object(members) => members.values().map(packets).collect(),
        _ => String::new(),
    }
}

#[test]
fn the_privacy_test_passes_names_what_is_kept_by_design_and_leaves_nothing() {
    let next_hop = Mock::start(|_| TAKEN);
    let server = Server::with_config(&format!("[allow]\n'app.region' = 'label'\n[forward]\nurl = '{}'", next_hop.url));
    let report = server.run(&["privacy", "test", "--json"]);
    let report: Value = serde_json::from_str(&report.stdout).expect(&report.stderr);
    assert_eq!((&report["leaks"], &report["passed"]), (&json!([]), &json!(true)));
    assert_eq!(report["routes"].as_array().unwrap().len(), 10);
    let kept_in = |key: &str| {
        let kept = report["kept_by_design"].as_array().unwrap().iter().find(|kept| kept["sent_in"] == key);
        kept.map_or(String::new(), |kept| kept["kept_in"].to_string())
    };
    assert_has(&kept_in("gen_ai.agent.name"), &["records.agent", "summaries.run.agent"]);
    assert_has(&kept_in("tool"), &["records.tool", "ledger.packet"]);
    assert_has(&kept_in("app.region"), &["records.attributes"]);
    assert_has(&kept_in("name of an unknown key"), &["health"]);
    assert_eq!([kept_in("user.id"), kept_in("gen_ai.input.messages")], ["", ""]);

    assert_eq!(server.get("/api/v1/stats")["groups"][0]["runs"], 0);
    assert_eq!(server.get("/api/v1/alerts")["alerts"], json!([]));
    assert_eq!(server.get("/api/v1/health")["senders"], json!([]));
    assert!(next_hop.received().is_empty() && !server.log().contains("canary"));
}

#[test]
fn no_canary_is_sent_where_it_would_be_taken_for_real_and_only_an_admin_may_test() {
    let backend = Mock::start(|_| TAKEN);
    let server = Server::start();
    assert_has(&server.run(&["privacy", "test", "--url", &backend.url]).stderr, &["no test report"]);
    assert!(backend.received().len() == 1 && backend.received()[0].body.is_empty());
    let key = server.create_key("default", "ingest");
    assert_has(&server.run(&["privacy", "test", "--api-key", &key]).stderr, &["role admin"]);
}

#[test]
fn a_server_that_keeps_a_sentence_fails_the_privacy_test() {
    // The first canary is a sentence. This stands for a server that keeps it, and it answers in each route's form.
    let leaky = Mock::start(|request| {
        let report = json!({"kept": {"0": ["records.name"]}, "records": 1, "allowed_keys": []}).to_string();
        let as_otlp = runfacts_intake::Report { problem: Some(report.clone()), ..Default::default() };
        let protobuf = reply::success(Signal::Traces, Encoding::Protobuf, &as_otlp);
        let body = match () {
            () if request.head.contains("application/grpc") => [&[0; 5], &protobuf[..]].concat(),
            () if request.head.contains("application/x-protobuf") => protobuf,
            () => json!({"warning": report, "partialSuccess": {"errorMessage": report}}).to_string().into(),
        };
        (200, "", body)
    });
    let ran = Ran::of(runfacts().args(["privacy", "test", "--url", &leaky.url]));
    assert_eq!(ran.code, Some(1), "{}", ran.stderr);
    assert_has(&ran.stdout, &["Leaks", "sentence", "records.name", "Failed"]);
}
