//! The commands of an investigation, the exit codes, the help, and the references that list commands and routes.

use std::fs::{self, File};
use std::net::TcpListener;

use runfacts_server::routes::{self, Door};
use serde_json::{Value, json};

use crate::support::telemetry::events;
use crate::support::{Ran, Server, assert_has, eventually, runfacts};

const CLI_REFERENCE: &str = include_str!("../../../../docs/reference/cli.md");
const API_REFERENCE: &str = include_str!("../../../../docs/reference/api.md");

fn with_a_lost_response() -> Server {
    let server = Server::start();
    let steps = [
        ("run.admitted", json!({"task_id": "t/1", "agent": "support", "agent_version": "7", "actor": "jane"})),
        ("action.proposed", json!({"action_id": "a1", "tool": "refund", "effect_class": "write"})),
        ("action.decided", json!({"action_id": "a1", "decision": "require_approval"})),
        ("action.approval", json!({"action_id": "a1", "approval": "granted", "approver": "lee"})),
        ("action.started", json!({"action_id": "a1", "idempotency_key": "k1"})),
        ("action.finished", json!({"action_id": "a1", "result": "timeout"})),
        ("state.transition", json!({"to": "FAILED"})),
    ];
    server.post("/api/v1/events", &events("lost", &steps));
    eventually(|| server.get("/api/v1/stats")["groups"][0]["runs"] == 1);
    server
}

#[test]
fn an_incident_is_followed_from_the_overview_to_the_drill() {
    let server = with_a_lost_response();
    assert_has(&server.run(&["overview"]).ok(), &["may or may not have taken effect: 1", "a1", "0% of tasks"]);
    assert_has(&server.run(&["search", "k1"]).ok(), &["Idempotency key k1", "runfacts action a1"]);
    assert_has(&server.run(&["search", "jane"]).ok(), &["Person p_", "runfacts runs --person p_"]);
    assert_has(&server.run(&["map"]).ok(), &["agent support", "→ refund", "→ (unknown_after_side_effect)"]);

    let drill = server.run(&["drill", "t/1"]).ok();
    assert_has(&drill, &["agent support 7", "policy required approval", "approval granted by p_", "refund: unknown"]);
    assert_has(&drill, &["not known: whether the provider confirms it", "not known: what became of the task"]);
    assert!(drill.lines().count() <= 24, "it must fit one screen:\n{drill}");
    assert_eq!(server.run(&["drill", "lost"]).ok(), drill, "a run's id leads to its task");
}

#[test]
fn exit_codes_tell_the_failures_apart() {
    let server = with_a_lost_response();
    let code = |args: &[&str]| server.run(args).code.unwrap();
    assert_eq!([code(&["run", "nothing"]), code(&["search", "nothing"]), code(&["drill", "nothing"])], [4; 3]);
    assert_eq!([code(&["runs", "--nonsense"]), code(&["runs", "--status", "nonsense"]), code(&["nonsense"])], [2; 3]);

    assert_eq!([code(&["compare", "agent=a", "b"]), code(&["ask", "rates", "--behind", "nonsense"])], [2; 2]);

    let (reader, unread) = std::io::pipe().unwrap();
    drop(reader);
    let found = server.command(&["privacy", "scan", "refund"]).stdout(unread).status().unwrap();
    assert_eq!(found.code(), Some(1), "a reader that has left must not turn a failed check into a success");

    let closed = format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    assert_eq!([code(&["runs", "--url", &closed]), code(&["tail", "--url", &closed])], [6; 2]);

    let (ingest, viewer) = (server.create_key("default", "ingest"), server.create_key("default", "viewer"));
    assert_eq!([code(&["runs", "--api-key", &ingest]), code(&["import", "-", "--api-key", &viewer])], [5; 2]);
    assert_eq!([code(&["runs"]), code(&["runs", "--api-key", &viewer])], [5, 0]);
}

#[test]
fn tail_prints_every_run_that_comes_to_pass_its_filter() {
    const RUNS: usize = 1_200;
    let server = Server::start();
    let state = |run: &str, to: &str| json!({"event_name": "agent.state.transition", "run_id": run, "to": to});
    server.post("/api/v1/events", &json!([state("earlier", "FAILED"), state("changes", "PLANNING")]));
    eventually(|| server.get("/api/v1/stats")["groups"][0]["runs"] == 2);

    let mut command = server.command(&["tail", "--json", "--status", "failed", "--count", &(RUNS + 1).to_string()]);
    command.stdout(File::create(server.path("out")).unwrap()).stderr(File::create(server.path("err")).unwrap());
    let mut tail = command.spawn().unwrap();
    eventually(|| fs::read_to_string(server.path("err")).unwrap().contains("Following"));

    let mut expected: Vec<String> = (0..RUNS).map(|number| format!("run-{number}")).chain(["changes".into()]).collect();
    let burst = expected.iter().map(|run| state(run, "FAILED")).chain([state("fine", "COMPLETED")]);
    server.post("/api/v1/events", &burst.collect());
    eventually(|| tail.try_wait().unwrap().is_some());
    assert!(tail.wait().unwrap().success());

    let name = |line| serde_json::from_str::<Value>(line).unwrap()["run_id"].as_str().unwrap().to_owned();
    let out = fs::read_to_string(server.path("out")).unwrap();
    let mut printed: Vec<String> = out.lines().map(name).collect();
    printed.sort();
    expected.sort();
    assert_eq!(printed, expected);
}

#[test]
fn every_command_is_in_a_group_in_the_reference_and_in_the_completions() {
    let help = Ran::of(runfacts().arg("--help")).ok();
    assert!(!help.contains("Other:"), "add the command to a group in commands/help.rs:\n{help}");
    let is_command = |line: &&str| line.starts_with(|c: char| c.is_ascii_lowercase());
    let lines = help.lines().filter_map(|line| line.strip_prefix("  ")).filter(is_command);
    let commands: Vec<&str> = lines.filter_map(|line| line.split(' ').next()).collect();
    assert!(commands.len() > 30, "{help}");
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&Ran::of(runfacts().args(["completions", shell])).ok(), &commands);
    }
    let is_listed = |command: &str| ["`", " "].iter().any(|end| CLI_REFERENCE.contains(&format!("`{command}{end}")));
    let missing: Vec<_> = commands.iter().filter(|command| !is_listed(command)).collect();
    assert!(missing.is_empty(), "docs/reference/cli.md lacks {missing:?}");
}

#[test]
fn every_subject_of_the_api_is_in_the_reference() {
    let table = routes::table();
    let of_api = table.iter().filter(|route| route.declared.door != Door::Page);
    let subjects = of_api.filter_map(|route| route.declared.path.strip_prefix("/api/v1/")?.split('/').next());
    let missing: Vec<_> = subjects.filter(|subject| !API_REFERENCE.contains(&format!("/{subject}"))).collect();
    assert!(missing.is_empty(), "docs/reference/api.md lacks {missing:?}");
}
