//! What each released format stored opens whole. Each has a folder `tests/fixtures/format-N`, with a README.
//!
//! The server runs in this process, so that its clock can stand where the folder was left and nothing has expired.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use runfacts_server::Ports;
use runfacts_service::{Config, Service};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::support::{Ran, runfacts};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures");

struct Fixture {
    /// Holds the copy of `data`, and is where commands run.
    home: TempDir,
    config: String,
    /// The time, the credentials, and what auditors kept.
    setting: Value,
    answers: Vec<Value>,
}

struct Opened<'a> {
    fixture: &'a Fixture,
    runtime: Runtime,
    service: Arc<Service>,
    url: String,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => _ = fs::copy(entry.path(), to.join(entry.file_name())).unwrap(),
        }
    }
}

/// An object may have gained members. All else is as it was.
fn assert_holds(found: &Value, expected: &Value, at: &str) {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => {
            for (name, member) in expected {
                let at = format!("{at} .{name}");
                assert_holds(found.get(name).unwrap_or_else(|| panic!("{at} is gone")), member, &at);
            }
        }
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
                assert_holds(found, expected, &format!("{at}[{index}]"));
            }
        }
        _ => assert_eq!(found, expected, "{at}"),
    }
}

fn each_format() -> impl Iterator<Item = Fixture> {
    let entries = fs::read_dir(FIXTURES).unwrap().map(Result::unwrap);
    let formats = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("format-"));
    formats.map(|entry| Fixture::copied(&entry.path()))
}

impl Fixture {
    fn copied(folder: &Path) -> Self {
        let home = tempfile::tempdir().unwrap();
        copy(&folder.join("data"), &home.path().join("data"));
        let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
        let mut answers: Vec<Value> =
            read("expected.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        Self { home, config: read("config.toml"), setting: answers.remove(0), answers }
    }

    fn open(&self) -> Opened<'_> {
        let (config, time) = (Config::parse(&self.config).unwrap(), self.setting["time"].as_i64().unwrap());
        let service = Service::open(&self.home.path().join("data"), config, Arc::new(move || time)).unwrap();
        let runtime = Runtime::new().unwrap();
        let [http, grpc] = [(); 2].map(|()| runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap());
        let url = format!("http://{}", http.local_addr().unwrap());
        runtime.spawn(runfacts_server::serve(service.clone(), Ports { http, grpc, tls: None }, std::future::pending()));
        Opened { fixture: self, runtime, service, url }
    }
}

impl Opened<'_> {
    fn ask(&self, who: &str, path: &str, body: Option<Value>) -> (u16, Value) {
        let agent: ureq::Agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let (url, header) = (format!("{}/api/v1{path}", self.url), &self.fixture.setting["credentials"][who]);
        let (name, value) = (text(&header[0]), text(&header[1]));
        let reply = match body {
            Some(body) => agent.post(&url).header(name, value).send(body.to_string().as_bytes()),
            None => agent.get(&url).header(name, value).call(),
        };
        let (head, mut body) = reply.unwrap().into_parts();
        (head.status.as_u16(), serde_json::from_slice(&body.read_to_vec().unwrap()).unwrap())
    }

    fn assert_answers_as_before(&self) {
        for expected in &self.fixture.answers {
            let (who, path) = (text(&expected["who"]), text(&expected["path"]));
            let (status, answer) = self.ask(who, path, None);
            assert_eq!(json!(status), expected["status"], "{who} {path}: {answer}");
            assert_holds(&answer, &expected["answer"], &format!("{who} {path}"));
        }
    }

    fn close(self) {
        drop(self.runtime);
        self.service.close().unwrap();
    }
}

#[test]
fn each_gives_every_answer_that_it_gave_before_and_after_its_log_is_written_out() {
    for fixture in each_format() {
        for _ in 0..2 {
            let opened = fixture.open();
            opened.assert_answers_as_before();
            opened.close();
        }
    }
}

#[test]
fn each_continues_the_checkpoints_that_its_auditors_kept() {
    for fixture in each_format() {
        let opened = fixture.open();
        for (tenant, kept) in fixture.setting["kept_by_auditors"].as_object().unwrap() {
            for name in ["key", "checkpoint", "head"] {
                fs::write(fixture.home.path().join(name), text(&kept[name])).unwrap();
            }
            let key = text(&fixture.setting["credentials"][tenant][1]).strip_prefix("Bearer ").unwrap();
            for line in [
                "evidence audit --since checkpoint --key key",
                "evidence export --from 2000-01-01 -o bundle.json",
                "evidence verify bundle.json --key key",
                "audit verify --since head",
            ] {
                let mut command = runfacts();
                command.current_dir(&fixture.home).env("RUNFACTS_URL", &opened.url).env("RUNFACTS_API_KEY", key);
                Ran::of(command.args(line.split(' '))).ok();
            }
        }
    }
}

#[test]
fn each_takes_late_records_but_for_those_of_what_was_erased() {
    for fixture in each_format() {
        let opened = fixture.open();
        let erased = text(&fixture.setting["erased_run"]);
        let late = json!([
            {"event_name": "agent.outcome", "trace_id": erased, "outcome": "accepted"},
            {"event_name": "agent.action.receipt", "idempotency_key": "twice", "receipt": "reversed", "transaction_id": "re_2"},
        ]);
        assert_eq!(opened.ask("provider", "/events", Some(late)).0, 200);
        opened.service.catch_up().unwrap();

        assert_eq!(opened.ask("default", &format!("/runs/{erased}"), None).0, 404);
        let (_, runs) = opened.ask("default", "/runs?task_id=twice", None);
        assert_holds(&runs, &json!({"runs": [{"findings": [], "outcome": "corrected"}]}), "the reversed duplicate");
    }
}
