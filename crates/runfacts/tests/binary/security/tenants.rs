//! Two tenants use the same ids, and one looks for the other through every route that reads.

use runfacts_server::routes::{Rule, table};
use serde_json::{Value, json};

use super::{session, with_key};
use crate::support::mock::{Mock, TAKEN};
use crate::support::telemetry::*;
use crate::support::{Server, eventually};

/// Every name that a tenant sends has its mark in it, and its ids do not.
fn populate(server: &Server, key: &str, mark: &str) {
    let post = |path: &str, body: Value| {
        let reply = with_key(server, key, "POST", path, &body.to_string());
        assert_eq!(reply.status, 200, "{path}: {}", reply.text());
    };
    let model = span(1, 2, 1, "chat", &[("gen_ai.operation.name", "chat"), ("gen_ai.request.model", mark)]);
    post("/v1/traces", json!(traces([agent(1), model, tool(1, 3, mark)])));
    let steps = [
        ("run.admitted", json!({"agent": mark, "prompt_version": mark, "task_id": "1", "conversation_id": "1"})),
        ("action.proposed", json!({"action_id": "1", "tool": mark, "effect_class": "write"})),
        ("action.decided", json!({"action_id": "1", "decision": "deny", "rule": mark})),
        ("action.started", json!({"action_id": "1", "system": mark})),
        ("action.receipt", json!({"idempotency_key": mark, "receipt": "confirmed", "transaction_id": mark})),
        ("release", json!({"agent": mark, "agent_version": "1"})),
    ];
    // Without their times they are recent, and raise an alert.
    let mut steps = events("1", &steps);
    steps.as_array_mut().unwrap().iter_mut().for_each(|step| _ = step.as_object_mut().unwrap().remove("time"));
    post("/api/v1/events", steps);
    let code = mark.to_uppercase();
    post("/api/v1/runs/1/labels", json!({"root_cause": code}));
    post("/api/v1/stops", json!({"task": "1", "reason_code": code}));
    post("/api/v1/keys", json!({"role": "viewer", "name": mark}));
    eventually(|| with_key(server, key, "GET", "/api/v1/alerts", "").text().contains(mark));
    post("/api/v1/silences", json!({"rule": "tool_loops", "reason_code": code}));
}

/// Each route that reads, with each id that it might take.
fn reads() -> Vec<(&'static str, String, String)> {
    let mut calls = Vec::new();
    for route in table().into_iter().map(|route| route.declared) {
        if route.method != "GET" || route.rule == Rule::Public {
            continue;
        }
        let ids = ["1", &run_id(1), "runs", "spans", "events", "actions", "rates"];
        for id in &ids[..if route.path.contains('{') { ids.len() } else { 1 }] {
            let path = route.path.split('/').map(|part| if part.starts_with('{') { id } else { part });
            let path = Vec::from_iter(path).join("/");
            let queries = ["", "?q=1", "?group_by=agent", "?purpose=operations&format=csv"];
            calls.extend(queries.map(|query| ("GET", format!("{path}{query}"), String::new())));
        }
    }
    let select = |table| json!({"sql": format!("select * from {table}")}).to_string();
    calls.extend(["runs", "spans", "events", "actions"].map(|table| ("POST", "/api/v1/sql".into(), select(table))));
    calls
}

#[test]
fn no_route_shows_one_tenant_anything_of_another() {
    let (mut server, hook) = (Server::start(), Mock::start(|_| TAKEN));
    let [acme, zeta] = ["acme", "zeta"].map(|tenant| server.create_key(tenant, "admin"));
    let receiver = format!("{{format = 'slack', url = '{}', tenant = 'zeta'}}", hook.url);
    std::fs::write(server.path("runfacts.toml"), format!("[alerts]\nevery = '1s'\nreceivers.chat = {receiver}"))
        .unwrap();
    server.stop();
    server.start_again();
    populate(&server, &acme, "acme_mark");
    populate(&server, &zeta, "zeta_mark");
    let cookie = session(&server, &zeta);

    let mut showing_its_own = Vec::new();
    for (method, path, body) in reads() {
        let headers = [("cookie", &cookie[..]), super::OWN_PAGE, JSON];
        let seen = server.request(method, &path, &headers, body.as_bytes()).text().to_lowercase();
        assert!(!seen.contains("acme"), "{path}: {seen}");
        let anonymous = server.request(method, &path, &[JSON], body.as_bytes()).text().to_lowercase();
        assert!(!anonymous.contains("_mark"), "{path}: {anonymous}");
        if seen.contains("zeta_mark") {
            showing_its_own.push(path);
        }
    }
    // A door that shows nothing at all would prove nothing.
    let doors = "runs runs/1 tasks/1 conversations/1 actions actions/1 receipts/unmatched stats/models stats/tools \
        releases alerts alerts/1 silences stops stops/1 runs/1/stop keys audit sql export/spans?purpose=operations&format=csv";
    let outside =
        ["/metrics", "/", "/runs", "/runs/1", "/tasks/1", "/actions/1", "/alerts/1", "/stops"].map(String::from);
    for door in doors.split_whitespace().map(|door| format!("/api/v1/{door}")).chain(outside) {
        assert!(showing_its_own.contains(&door), "{door} is not in {showing_its_own:?}");
    }

    let call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_runs", "arguments": {}}});
    let headers =
        [JSON, ("accept", "application/json, text/event-stream"), ("authorization", &format!("Bearer {zeta}"))];
    let by_mcp = server.request("POST", "/mcp", &headers, call.to_string().as_bytes()).text();
    eventually(|| !hook.received().is_empty());
    let notices = String::from_utf8(hook.received().into_iter().flat_map(|notice| notice.body).collect()).unwrap();
    for told in [by_mcp, notices] {
        assert!(told.contains("zeta_mark") && !told.contains("acme"), "{told}");
    }

    let get = |key, path| with_key(&server, key, "GET", path, "").json();
    assert_eq!(get(&zeta, "/api/v1/stats")["groups"][0]["runs"], 2);
    assert_eq!(get(&zeta, "/api/v1/health")["requests"], 2);
    assert_ne!(get(&zeta, "/api/v1/evidence/key")["key"], get(&acme, "/api/v1/evidence/key")["key"]);
    assert_eq!(with_key(&server, &zeta, "POST", "/api/v1/stops/1/lift", "").status, 200);
    assert_eq!([&acme, &zeta].map(|key| get(key, "/api/v1/runs/1/stop")["stop"].take()), [true, false]);
}

#[test]
fn a_tenant_over_its_rate_is_asked_to_retry_and_loses_nothing_in_the_count() {
    let server = Server::with_config("[limits.tenants.loud]\nrecords_per_second = 1");
    let [loud, quiet] = ["loud", "quiet"].map(|tenant| server.create_key(tenant, "admin"));
    let batch = json!(traces((1..=1000).map(agent))).to_string();
    let send = |key| with_key(&server, key, "POST", "/v1/traces", &batch);
    assert_eq!([&loud, &loud, &quiet, &quiet].map(|key| send(key).status), [200, 503, 200, 200]);
    assert_eq!(send(&loud).header("retry-after"), Some("1"));
    let over_grpc = crate::support::grpc::Grpc { key: Some(&loud), compression: None };
    let status = over_grpc.call(&server.grpc, crate::support::grpc::TRACES, small_run(1)).unwrap_err();
    assert_eq!(status.code(), tonic::Code::Unavailable);
    let deferred = |key| with_key(&server, key, "GET", "/api/v1/health", "").json()["deferred_requests"].take();
    assert_eq!([&loud, &quiet].map(|key| deferred(key)), [3, 0]);
}
