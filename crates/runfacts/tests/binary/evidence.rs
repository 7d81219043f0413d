//! `runfacts evidence`, and the routes behind it.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{Ran, Server, assert_has, eventually};

const REQUEST: &str = r#"{"amount":50,"order":"o-1"}"#;

fn event(name: &str, action: &str, mut fields: Value) -> Value {
    fields["event_name"] = format!("agent.action.{name}").into();
    fields["action_id"] = action.into();
    fields["run_id"] = format!("run-of-{action}").into();
    fields
}

fn proposal(action: &str, task: &str) -> Value {
    let digest = runfacts_intake::request_digest(REQUEST.as_bytes());
    event(
        "proposed",
        action,
        json!({"task_id": task, "tool": "refund", "effect_class": "write", "request_digest": digest}),
    )
}

fn receipt(action: &str, receipt: &str) -> Value {
    event("receipt", action, json!({"receipt": receipt, "transaction_id": "rf_0123456789abcdef"}))
}

fn refund(server: &Server, action: &str) {
    let steps = [proposal(action, "t-1"), event("started", action, json!({})), receipt(action, "confirmed")];
    server.post("/api/v1/events", &json!(steps));
}

/// `line` is split at spaces.
fn evidence(server: &Server, line: &str) -> Ran {
    server.run(&format!("evidence {line}").split(' ').collect::<Vec<_>>())
}

fn save(server: &Server, line: &str, file: &str) -> String {
    let printed = evidence(server, line).ok();
    fs::write(server.path(file), &printed).unwrap();
    printed
}

fn while_stopped(server: &mut Server, change: impl FnOnce(&mut Vec<u8>)) {
    assert_eq!(server.stop(), Some(0));
    assert!(!server.path("data/control.sqlite-wal").exists());
    let mut database = fs::read(server.path("data/control.sqlite")).unwrap();
    change(&mut database);
    fs::write(server.path("data/control.sqlite"), database).unwrap();
    server.start_again();
}

#[test]
fn a_bundle_holds_the_history_and_verifies_without_the_server() {
    let mut server = Server::start();
    refund(&server, "a-1");
    evidence(&server, "checkpoint").ok();
    server.post("/api/v1/events", &receipt("a-1", "reversed"));
    let key = save(&server, "key", "key.txt");
    evidence(&server, "export --action a-1 -o bundle.json").ok();
    server.kill();

    let verify = format!("verify bundle.json --key {}", key.trim());
    assert_has(&evidence(&server, &verify).ok(), &["a-1: refund, effect reversed", "(2 entries)"]);
    let entries = &evidence(&server, "verify bundle.json --key key.txt --json").json()["actions"][0]["entries"];
    assert_eq!([0, 1].map(|at| &entries[at]["packet"]["conclusion"]["effect"]["value"]), ["confirmed", "reversed"]);

    let text = fs::read_to_string(server.path("bundle.json")).unwrap();
    let utf16 =
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    fs::write(server.path("bundle.json"), utf16).unwrap();
    evidence(&server, &verify).ok();

    let mut bundle: Value = serde_json::from_str(&text).unwrap();
    bundle["actions"][0]["entries"].as_array_mut().unwrap().pop();
    fs::write(server.path("bundle.json"), bundle.to_string()).unwrap();
    assert_has(&evidence(&server, &verify).failed(), &["action a-1", "later ones are missing"]);
    let refused = evidence(&server, &format!("{verify} --json"));
    assert_eq!(serde_json::from_str::<Value>(&refused.stdout).unwrap()["check"], "history");
    refused.failed();

    assert_has(&evidence(&server, "verify key.txt --key key.txt").failed(), &["not an evidence bundle"]);
    assert_has(&evidence(&server, "verify bundle.json --key abc").failed(), &["public key is incomplete"]);
}

#[test]
fn a_task_or_a_period_is_one_bundle_however_many_pages() {
    let server = Server::start();
    let dated = |n| {
        let mut proposal = proposal(&format!("a-{n}"), &format!("t-{}", n / 3));
        proposal["time"] = format!("2026-03-0{}T10:00:00Z", 1 + n / 205).into();
        proposal
    };
    server.post("/api/v1/events", &(0..210).map(dated).collect());
    save(&server, "key", "key.txt");
    let actions = |selection: &str| {
        save(&server, &format!("export {selection}"), "bundle.json");
        evidence(&server, "verify bundle.json --key key.txt --json").json()["actions"].as_array().unwrap().len()
    };
    assert_eq!(["--task t-7", "--to 2026-03-02", "--from 2026-03-02"].map(actions), [3, 205, 5]);
    assert_has(&evidence(&server, "export --task t-999").failed(), &["no action"]);
    assert_has(&evidence(&server, "export --action a-999").failed(), &["no action"]);
    assert_eq!(evidence(&server, "export --task=").code, Some(2));
}

#[test]
fn resends_and_kills_leave_one_entry_for_each_fact() {
    let mut server = Server::start();
    let actions: Value = (0..100).map(|n| proposal(&format!("a-{n}"), &format!("t-{n}"))).collect();
    for seal_first in [false, true, false] {
        server.post("/api/v1/events", &actions);
        if seal_first {
            evidence(&server, "checkpoint").ok();
        }
        server.kill();
        server.start_again();
    }
    let audited = evidence(&server, "audit --json").json();
    assert_eq!([&audited["checkpoint"]["size"], &audited["actions"]], [100, 100]);
}

#[test]
fn an_audit_catches_a_cut_a_fork_and_an_edit() {
    let mut server = Server::start();
    refund(&server, "a-1");
    save(&server, "checkpoint", "first.txt");
    let mut backup = Vec::new();
    while_stopped(&mut server, |database| backup.clone_from(database));
    refund(&server, "a-2");
    let second = evidence(&server, "checkpoint").ok();
    fs::write(server.path("second.txt"), second.trim_end().replace('\n', "\r\n")).unwrap();
    assert_has(&evidence(&server, "audit --since first.txt").ok(), &["2 entries", "only grown since it had 1 entry"]);

    while_stopped(&mut server, |database| *database = backup);
    assert_has(&evidence(&server, "audit --since second.txt").failed(), &["was cut"]);
    refund(&server, "a-3");
    assert_has(&evidence(&server, "audit --since second.txt").failed(), &["edited, removed or reordered"]);
    assert_has(&evidence(&server, "checkpoint --since second.txt").failed(), &["edited, removed or reordered"]);
    evidence(&server, "audit --since first.txt").ok();

    let database = rusqlite::Connection::open(server.path("data/control.sqlite")).unwrap();
    let edit = |change: &str| assert_eq!(database.execute(&format!("UPDATE ledger_chunks SET {change}"), []), Ok(1));
    edit("leaves = unhex(hex(substr(leaves, 33, 32)) || hex(substr(leaves, 33)))");
    assert_has(&evidence(&server, "audit").failed(), &["entry 0", "edited"]);
    edit("bodies = zeroblob(length(bodies))");
    assert_has(&evidence(&server, "audit").failed(), &["entry 0", "damaged"]);
    assert_has(&evidence(&server, "export --action a-1").failed(), &["damaged at entry 0"]);
}

#[test]
fn bundles_and_checkpoints_outlast_a_rotation() {
    let mut server = Server::start();
    refund(&server, "a-1");
    let old_key = save(&server, "key", "old.key");
    save(&server, "export --action a-1", "old.json");
    let new_key = save(&server, "rotate-key", "new.key");
    assert_ne!(new_key, old_key);
    server.kill();
    server.start_again();
    refund(&server, "a-2");
    let keys = evidence(&server, "key --json").json();
    assert_eq!([&keys["key"], &keys["retired"][0]], [new_key.trim(), old_key.trim()]);

    save(&server, "export --action a-1", "new.json");
    save(&server, "checkpoint --since old.json", "proof.json");
    assert_has(&evidence(&server, "verify old.json --key new.key").failed(), &["rotated"]);
    for line in [
        "verify old.json --key old.key",
        "verify new.json --key old.key",
        "verify new.json --key new.key",
        "verify old.json --key new.key --consistency proof.json",
        "audit --since old.json --key old.key",
        "audit --since old.json --key new.key",
    ] {
        evidence(&server, line).ok();
    }
}

#[test]
fn a_request_matches_only_if_it_never_changed() {
    let server = Server::start();
    refund(&server, "a-1");
    let changed = event("started", "a-2", json!({"request_digest": "ab".repeat(32)}));
    let bare = event("proposed", "a-3", json!({"tool": "refund", "effect_class": "write"}));
    server.post("/api/v1/events", &json!([proposal("a-2", "t-2"), changed, bare]));
    for (action, request, code, says) in [
        ("a-1", "\u{feff}{\r\n  \"order\": \"o-1\",\r\n  \"amount\": 50.0\r\n}\r\n", 0, "It matches"),
        ("a-1", r#"{"amount":51,"order":"o-1"}"#, 1, "another request"),
        ("a-1", "amount=50", 1, "not JSON"),
        ("a-2", REQUEST, 1, "differs at: agent.action.started"),
        ("a-3", REQUEST, 1, "no request digest"),
    ] {
        fs::write(server.path("request.json"), request).unwrap();
        let ran = evidence(&server, &format!("match {action} request.json"));
        assert!(ran.code == Some(code) && ran.stdout.contains(says), "{ran:?}");
    }
    assert_eq!(evidence(&server, "match a-1 request.json --json").json()["matches"], true);
}

#[test]
fn evidence_is_for_its_tenants_auditors() {
    let server = Server::start();
    refund(&server, "a-1");
    let keys = [("default", "auditor"), ("default", "responder"), ("other", "admin")];
    let keys = keys.map(|(tenant, role)| format!("Bearer {}", server.create_key(tenant, role)));
    for (method, path, statuses) in [
        ("GET", "actions/a-1/evidence", [200, 403, 404]),
        ("POST", "actions/a-1/evidence/match", [200, 403, 404]),
        ("GET", "evidence?task_id=t-1", [200, 403, 200]),
        ("GET", "evidence?task=t-1", [400, 403, 400]),
        ("GET", "evidence/key", [200, 403, 200]),
        ("GET", "evidence/checkpoint", [200, 403, 200]),
        ("GET", "evidence/consistency?from=1", [200, 403, 422]),
        ("GET", "evidence/log", [200, 403, 200]),
        ("POST", "evidence/key/rotate", [403, 403, 200]),
    ] {
        let path = format!("/api/v1/{path}");
        let call = |key: &String| server.request(method, &path, &[("authorization", key)], br#"{"digest": "ab"}"#);
        let replies = keys.each_ref().map(call);
        assert_eq!(replies.each_ref().map(|reply| reply.status), statuses, "{path}");
        assert!(!replies[2].text().contains("payload"), "{path}");
    }
}

/// Answers one request, and returns its body.
fn receive(webhook: &TcpListener, status: u16) -> String {
    let mut connection = None;
    eventually(|| {
        connection = webhook.accept().ok();
        connection.is_some()
    });
    let stream = connection.unwrap().0;
    stream.set_nonblocking(false).unwrap();
    let mut request = BufReader::new(stream);
    let head: Vec<_> = request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap()];
    request.read_exact(&mut body).unwrap();
    write!(request.get_mut(), "HTTP/1.1 {status} \r\ncontent-length: 0\r\nconnection: close\r\n\r\n").unwrap();
    String::from_utf8(body).unwrap()
}

#[test]
fn checkpoints_leave_the_server_when_the_log_has_grown() {
    let webhook = TcpListener::bind("127.0.0.1:0").unwrap();
    webhook.set_nonblocking(true).unwrap();
    let destinations =
        format!("checkpoint_folder = 'kept'\ncheckpoint_webhook = 'http://{}/'", webhook.local_addr().unwrap());
    let mut server = Server::with_config(&format!("[evidence]\ncheckpoint_every = '1s'\n{destinations}"));
    refund(&server, "a-1");
    let first = evidence(&server, "checkpoint").ok();
    assert_eq!([500, 204].map(|status| receive(&webhook, status)), [first.as_str(); 2], "a failure is retried");
    eventually(|| server.path("kept").read_dir().unwrap().count() == 1);

    refund(&server, "a-2");
    server.signal("TERM");
    let second = receive(&webhook, 204);
    assert_eq!((second.lines().nth(1), server.wait()), (Some("2"), Some(0)));
    let mut files: Vec<_> = server.path("kept").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    assert_eq!(files.iter().map(|file| fs::read_to_string(file).unwrap()).collect::<Vec<_>>(), [first, second]);
}

#[test]
fn a_mistaken_setting_or_another_signing_key_refuses_to_start() {
    let mut server = Server::start();
    server.stop();
    let serve =
        || server.command(&["serve", "--config=runfacts.toml", "--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0"]);
    assert_has(&Ran::of(serve().env("RUNFACTS_SIGNING_KEY", "ab".repeat(32))).failed(), &["signing key"]);
    for (setting, says) in
        [("checkpoint_webhook = '127.0.0.1'", "https://"), ("checkpoint_every = '0s'", "at least 1s")]
    {
        fs::write(server.path("runfacts.toml"), format!("[evidence]\n{setting}")).unwrap();
        assert_has(&Ran::of(&mut serve()).failed(), &[says]);
    }
}
