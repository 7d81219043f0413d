//! Starting and stopping: the data folder, its secrets, the config and signals.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use prost::Message;
use serde_json::json;

use crate::support::telemetry::*;
use crate::support::{Ran, Server, assert_has, eventually};

const SERVE: &[&str] = &["serve", "--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"];

#[test]
fn a_second_process_on_the_folder_is_refused_and_harms_nothing() {
    let server = Server::start();
    assert_has(&server.run(SERVE).failed(), &["data", "another"]);
    server.post("/v1/traces", &json!(small_run(1)));
    assert_eq!(server.get(&run_path(1))["model_calls"], 1);
}

#[test]
fn a_port_that_is_taken_names_its_flag() {
    let server = Server::start();
    let refusal =
        server.run(&["serve", "--data", "other", "--listen", "127.0.0.1:0", "--grpc-listen", &server.grpc]).failed();
    assert_has(&refusal, &[&server.grpc, "--grpc-listen"]);
}

#[test]
fn an_alert_links_to_the_port_that_the_system_chose() {
    let server = Server::with_config("[alerts]\nevery = '1s'");
    let steps = [
        ("action.decided", json!({"action_id": "a", "decision": "deny", "time": null})),
        ("action.started", json!({"action_id": "a", "time": null})),
    ];
    server.post("/api/v1/events", &events("r", &steps));
    let link = || server.get("/api/v1/alerts")["alerts"][0]["url"].clone();
    eventually(|| link().is_string());
    assert_has(link().as_str().unwrap(), &[&format!("{}/alerts/", server.url())]);
}

#[test]
fn only_a_first_key_makes_a_data_folder() {
    let server = Server::start();
    let mistakes: [&[&str]; 3] = [&["list"], &["revoke", "1"], &["create", "--role", "admin"]];
    for mistake in mistakes {
        let refusal = server.run(&[&["key"], mistake, &["--data", "dtaa"]].concat()).failed();
        assert!(refusal.contains("is not a data folder") || refusal.contains("--tenant"), "{refusal}");
    }
    assert!(!server.path("dtaa").exists());
}

#[test]
fn sigterm_answers_the_request_under_way_and_exits_with_0() {
    let (mut server, body) = (Server::start(), small_run(1).encode_to_vec());
    let mut connection = TcpStream::connect(&server.http).unwrap();
    let head = "POST /v1/traces HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/x-protobuf";
    write!(connection, "{head}\r\ncontent-length: {}\r\n\r\n", body.len()).unwrap();
    connection.write_all(&body[..10]).unwrap();
    eventually(|| server.get("/api/v1/health")["bytes_in_flight"] == 10);

    server.signal("TERM");
    std::thread::sleep(std::time::Duration::from_millis(200));
    connection.write_all(&body[10..]).unwrap();
    let mut reply = String::new();
    connection.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    assert_eq!(server.wait(), Some(0));

    server.start_again();
    assert_eq!(server.get("/api/v1/runs")["runs"][0]["input_tokens"], 1000);
}

#[test]
fn what_was_acknowledged_survives_a_kill() {
    let mut server = Server::start();
    server.post("/v1/traces", &json!(small_run(1)));
    server.kill();
    server.start_again();
    assert_eq!(server.get("/api/v1/runs")["runs"][0]["input_tokens"], 1000);
}

#[test]
fn it_does_not_start_without_the_secrets_that_the_data_was_written_with() {
    let mut server = Server::start();
    let admitted = |run| events(run, &[("run.admitted", json!({"actor": "jane"}))]);
    server.post("/api/v1/events", &admitted("before"));
    assert_eq!(server.stop(), Some(0));

    for (file, variable) in [("pseudonym.key", "RUNFACTS_PSEUDONYM_KEY"), ("signing.key", "RUNFACTS_SIGNING_KEY")] {
        let (path, another) = (server.path("data").join(file), "ab".repeat(32));
        let original = fs::read_to_string(&path).unwrap();
        assert_has(&Ran::of(server.command(SERVE).env(variable, &another)).failed(), &[variable, "is not the key"]);
        fs::write(&path, &another).unwrap();
        assert_has(&server.run(SERVE).failed(), &[file, "is not the key"]);
        fs::write(&path, "hunter2").unwrap();
        assert_has(&server.run(SERVE).failed(), &[file, "64 hex digits"]);
        fs::remove_file(&path).unwrap();
        assert_has(&server.run(SERVE).failed(), &[file, "is missing"]);
        assert!(!path.exists(), "a new key was left in its place");
        fs::write(&path, original.replace('\n', "\r\n")).unwrap();
    }
    server.start_again();
    server.post("/api/v1/events", &admitted("after"));
    assert_eq!(server.get("/api/v1/runs/before")["actor"], server.get("/api/v1/runs/after")["actor"]);
}

#[test]
fn a_wrong_config_names_the_cause() {
    let server = Server::start();
    let refusal = |file| server.run(&[SERVE, &["--data", "other", "--config", file]].concat()).failed();
    assert_has(&refusal("absent.toml"), &["absent.toml", "No such file"]);
    let cases: [(&str, &[&str]); 7] = [
        ("\nlisen = \"127.0.0.1:1\"", &["wrong.toml", "line 2", "lisen", "listen"]),
        ("silence = 15", &["line 1", "\"15m\""]),
        ("[tools.refund\n", &["line 1"]),
        ("[tools.refund]\neffect_class = \"explode\"", &["line 2", "write"]),
        ("[[prices]]\nmodel = \"m\"\ninput = -1\noutput = 1", &["`m`", "from 0 up"]),
        ("[allow]\nregion = \"text\"", &["line 2", "label"]),
        ("[allow]\n\"gen_ai.input.messages\" = \"label\"", &["gen_ai.input.messages", "content"]),
    ];
    for (config, parts) in cases {
        fs::write(server.path("wrong.toml"), config).unwrap();
        assert_has(&refusal("wrong.toml"), parts);
    }
}

#[test]
fn a_config_saved_on_windows_means_the_same() {
    let (mut server, config) = (Server::start(), "\u{feff}[allow]\r\napp.region = \"label\"\r\n");
    let in_utf_16: Vec<u8> = config.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (trace, saved) in [(1, config.as_bytes()), (2, &in_utf_16)] {
        server.kill();
        fs::write(server.path("runfacts.toml"), saved).unwrap();
        server.start_again();
        server.post("/v1/traces", &json!(traces([agent(trace), span(trace, 2, 1, "step", &[("app.region", "eu")])])));
        assert_eq!(server.get(&run_path(trace))["spans"][1]["attributes"], json!({"app.region": "eu"}));
    }
}
