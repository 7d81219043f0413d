//! Local mode, keys, roles and tenants.

use prost::Message;
use serde_json::{Value, json};
use tonic::Code;

use crate::support::grpc::{self, Grpc};
use crate::support::telemetry::*;
use crate::support::{Reply, Server, assert_has, eventually};

fn call(server: &Server, key: &str, path: &str, body: Option<&Value>) -> Reply {
    let headers = [JSON, ("authorization", &format!("Bearer {key}"))];
    let method = if body.is_some() { "POST" } else { "GET" };
    server.request(method, path, &headers, body.map(Value::to_string).unwrap_or_default().as_bytes())
}

#[test]
fn local_mode_answers_only_this_machine() {
    let server = Server::start();
    let status = |header| {
        let sent = server.request("POST", "/v1/traces", &[PROTOBUF, header], &small_run(1).encode_to_vec());
        [sent.status, server.request("GET", "/api/v1/runs", &[header], &[]).status]
    };
    let foreign = [
        ("host", "runfacts.example"),
        ("host", "localhost.example"),
        ("origin", "http://runfacts.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("x-forwarded-for", "192.0.2.1"),
        ("forwarded", "for=192.0.2.1"),
    ];
    foreign.into_iter().for_each(|header| assert_eq!(status(header), [403; 2], "{header:?}"));
    assert_eq!(server.request("GET", &run_path(1), &[], &[]).status, 404);

    let own = server.url();
    for header in
        [("host", "localhost:4318"), ("host", "[::1]"), ("origin", &own), ("authorization", "Bearer another-backend")]
    {
        assert_eq!(status(header), [200; 2], "{header:?}");
    }
}

#[test]
fn with_no_key_it_refuses_to_listen_beyond_loopback() {
    let server = Server::start();
    for [http, grpc] in [["0.0.0.0:0", "127.0.0.1:0"], ["127.0.0.1:0", "[::]:0"]] {
        let refusal = server.run(&["serve", "--data", "other", "--listen", http, "--grpc-listen", grpc]).failed();
        assert_has(&refusal, &["open to the network", "runfacts key create --data other"]);
    }
}

#[test]
fn it_warns_of_a_network_address_without_tls() {
    let server = Server::start();
    server.run(&["key", "create", "--data", "other", "--tenant", "default", "--role", "admin"]).ok();
    // The first port is taken, so the second is never opened.
    let log =
        server.run(&["serve", "--data", "other", "--listen", &server.http, "--grpc-listen", "0.0.0.0:0"]).failed();
    assert_has(&log, &["0.0.0.0:0 is open to the network without TLS", "--tls-cert"]);
    assert!(!server.log().contains("without TLS"));
}

#[test]
fn the_first_key_ends_local_mode_for_good() {
    let mut server = Server::start();
    server.post("/v1/traces", &json!(small_run(1)));
    let key = server.create_key("default", "admin");
    eventually(|| server.request("GET", "/api/v1/runs", &[], &[]).status == 401);
    assert_eq!(call(&server, &key, &run_path(1), None).json()["model_calls"], 1);
    assert_eq!(call(&server, "rfk_wrong", "/api/v1/runs", None).status, 401);
    assert_eq!(grpc::call(&server.grpc, grpc::TRACES, small_run(2)).unwrap_err().code(), Code::Unauthenticated);
    ["/healthz", "/readyz"]
        .into_iter()
        .for_each(|probe| assert_eq!(server.request("GET", probe, &[], &[]).status, 200));
    assert_has(&server.run(&["runs"]).failed(), &["--api-key", "RUNFACTS_API_KEY"]);
    assert_has(&server.run(&["run", &run_id(1), "--api-key", &key]).ok(), &["completed"]);

    let listed = server.run(&["key", "list", "--json"]).json();
    assert_eq!(json!([listed["keys"][0]["tenant"], listed["keys"][0]["state"]]), json!(["default", "active"]));
    assert!(!listed.to_string().contains(&key));
    server.run(&["key", "revoke", &listed["keys"][0]["id"].to_string()]).ok();
    eventually(|| call(&server, &key, "/api/v1/runs", None).text().contains("revoked"));
    assert_has(&server.run(&["key", "list"]).ok(), &["default", "admin", "revoked"]);
    assert_has(&server.run(&["key", "revoke", "99"]).failed(), &["no active key"]);

    server.stop();
    server.start_again();
    assert_eq!(server.request("GET", "/api/v1/runs", &[], &[]).status, 401);
}

#[test]
fn a_key_expires() {
    let server = Server::start();
    let key = server.run(&["key", "create", "--tenant", "a", "--role", "viewer", "--expires-in", "1ms"]).ok();
    eventually(|| call(&server, key.trim(), "/api/v1/runs", None).text().contains("expired"));
}

#[test]
fn each_role_may_do_only_its_own_work() {
    let server = Server::start();
    let proposal = events("r", &[("action.proposed", json!({"action_id": "a"}))]);
    let decision = events("r", &[("action.decided", json!({"action_id": "a", "decision": "deny"}))]);
    let label = json!({"incident": "escalated"});
    let calls = [
        ("/api/v1/events", Some(&proposal)),
        ("/api/v1/events", Some(&decision)),
        ("/api/v1/runs/r", None),
        ("/api/v1/runs/r/labels", Some(&label)),
        ("/api/v1/actions/a/evidence", None),
    ];
    let roles = [
        ("admin", [200, 200, 200, 200, 200]),
        ("ingest", [200, 200, 403, 403, 403]),
        ("authority", [403, 200, 403, 403, 403]),
        ("viewer", [403, 403, 200, 403, 403]),
        ("responder", [403, 403, 200, 200, 403]),
        ("auditor", [403, 403, 200, 403, 200]),
    ];
    for (role, expected) in roles {
        let key = server.create_key("shop", role);
        assert_eq!(calls.map(|(path, body)| call(&server, &key, path, body).status), expected, "{role}");
        let over_grpc =
            Grpc { key: Some(&key), compression: None }.call(&server.grpc, grpc::TRACES, traces([agent(1)]));
        let rejected = over_grpc
            .map(|reply| reply.partial_success.map(|partial| partial.rejected_spans))
            .map_err(|status| status.code());
        let expected = match role {
            "admin" | "ingest" => Ok(None),
            "authority" => Ok(Some(1)),
            _ => Err(Code::PermissionDenied),
        };
        assert_eq!(rejected, expected, "{role}");
    }
}

#[test]
fn tenants_share_ids_and_nothing_else() {
    let server = Server::start();
    let [ours, theirs] = ["ours", "theirs"].map(|tenant| server.create_key(tenant, "admin"));
    let admitted = events("shared", &[("run.admitted", json!({"actor": "jane", "task_id": "t"}))]);
    for key in [&ours, &theirs] {
        assert_eq!(call(&server, key, "/api/v1/events", Some(&admitted)).status, 200);
    }
    call(&server, &ours, "/v1/traces", Some(&json!(small_run(1))));
    call(&server, &ours, "/api/v1/events", Some(&events("shared", &[("action.proposed", json!({"action_id": "a"}))])));
    eventually(|| call(&server, &ours, "/api/v1/stats", None).json()["groups"][0]["runs"] == 2);

    for path in [&run_path(1), "/api/v1/actions/a", "/api/v1/actions/a/evidence"] {
        assert_eq!([&ours, &theirs].map(|key| call(&server, key, path, None).status), [200, 404], "{path}");
    }
    let get = |path| call(&server, &theirs, path, None).json();
    assert_eq!(get("/api/v1/runs?actor=jane")["runs"].as_array().unwrap().len(), 1);
    assert_eq!(json!([get("/api/v1/stats")["groups"][0]["runs"], get("/api/v1/health")["accepted"]]), json!([1, 1]));
    assert_eq!(get("/api/v1/tasks/t")["actions"], json!([]));
    assert_ne!(get("/api/v1/runs/shared")["actor"], call(&server, &ours, "/api/v1/runs/shared", None).json()["actor"]);
}
