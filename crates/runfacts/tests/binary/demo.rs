//! `runfacts demo`: the story that it tells is the story that the server found.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Process, Ran, assert_has, eventually, runfacts};

struct Demo {
    process: Process,
    home: TempDir,
}

impl Demo {
    fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("tmp")).unwrap();
        let mut command = runfacts();
        command
            .arg("demo")
            .env("TMPDIR", home.path().join("tmp"))
            .stdout(File::create(home.path().join("tour")).unwrap());
        Self { process: Process::listen(&mut command, &home.path().join("log")), home }
    }

    fn tour(&self) -> String {
        let read = || fs::read_to_string(self.home.path().join("tour")).unwrap();
        eventually(|| read().ends_with("removes its data.\n"));
        read()
    }

    fn get(&self, path: &str) -> Value {
        self.process.get(&format!("/api/v1{path}"))
    }

    /// The `run` or the `action` that the tour names under a title.
    fn incident(&self, title: &str, what: &str) -> Value {
        let tour = self.tour();
        let mut links = tour.split_once(title).unwrap().1.lines().skip(1).take_while(|line| line.starts_with("  "));
        let id = links.find_map(|line| line.split_once(&format!("/{what}s/"))).unwrap().1;
        self.get(&format!("/{what}s/{id}"))
    }

    /// One figure over another, in the groups before and after a release.
    fn rates(&self, path: &str, keys: [&str; 2], [part, whole]: [&str; 2]) -> [f64; 2] {
        let stats = self.get(path);
        keys.map(|key| {
            let is_wanted = |group: &&Value| group["key"].as_object().unwrap().values().any(|value| value == key);
            let group = stats["groups"].as_array().unwrap().iter().find(is_wanted).unwrap();
            let figure = |pointer| group.pointer(pointer).and_then(Value::as_f64).unwrap_or_default();
            figure(part) / figure(whole)
        })
    }

    fn scratch_files(&self) -> Vec<PathBuf> {
        entries(&self.home.path().join("tmp"))
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| entries(&path).into_iter().chain([path])).collect()
}

#[test]
fn the_story_shows_and_nothing_is_left_behind() {
    let mut demo = Demo::start();
    demo.tour();
    each_incident_is_found(&demo);
    each_incident_raises_its_own_alert(&demo);
    the_bad_releases_show_in_the_totals(&demo);
    comparing_the_releases_names_the_timeouts(&demo);
    the_questions_about_graphs_stops_leases_and_people_have_answers(&demo);
    everything_in_the_tour_works(&demo);
    no_canary_is_stored(&demo);

    let runs = || demo.get("/stats")["groups"][0]["runs"].as_u64().unwrap();
    let before = runs();
    eventually(|| runs() > before);

    demo.process.signal("INT");
    assert_eq!(demo.process.wait(), Some(0), "{}", demo.process.log());
    assert_eq!(demo.scratch_files(), [] as [PathBuf; 0]);
}

fn each_incident_is_found(demo: &Demo) {
    let cases = [
        ("A double refund", "action", "findings", json!(["duplicate_effect", "unsafe_retry"])),
        ("An execution despite denial", "run", "findings", json!(["executed_despite_denial"])),
        ("An unknown payment, settled later", "action", "effect", json!("confirmed")),
        ("An unknown payment, settled later", "run", "reason_code", json!("DEPENDENCY_TIMEOUT_UNKNOWN")),
        ("An unknown payment, still open", "run", "status", json!("unknown_after_side_effect")),
        ("An unknown payment, still open", "action", "findings", json!(["unknown_outcome"])),
        ("A waiting approval", "run", "status", json!("awaiting_human")),
        ("A waiting approval", "action", "approval", json!("requested")),
        ("A loop", "run", "findings", json!(["tool_loop", "budget_exceeded"])),
        ("Malformed arguments", "action", "failed_stage", json!("validation")),
        ("Malformed arguments", "run", "reason_code", json!("INVALID_TOOL_SCHEMA")),
        ("A broken trace", "run", "gaps", json!(["missing_parent"])),
        ("A late result", "action", "findings", json!(["result_after_lease_expiry"])),
        ("A stop request", "run", "status", json!("cancelled")),
        ("A stop request", "run", "root_causes", json!(["GRAPH_DEAD_END"])),
    ];
    for (title, what, field, expected) in cases {
        assert_eq!(demo.incident(title, what)[field], expected, "{title}");
    }
    // The ordinary traffic adds no finding and no gap of its own.
    let findings = json!({
        "duplicate_effect": 1, "unsafe_retry": 1, "executed_despite_denial": 1, "unknown_outcome": 1, "tool_loop": 1,
        "budget_exceeded": 1, "result_after_lease_expiry": 1,
    });
    assert_eq!(demo.get("/stats")["groups"][0]["findings"], findings);
    let gaps = "missing_root,missing_parent,dropped_events,invalid_event,impossible_transition,missing_transition";
    assert_eq!(demo.get(&format!("/stats?to=1m&gap={gaps}"))["groups"][0]["runs"], 1);
    let health = demo.get("/health");
    assert_eq!([&health["rejected"], &health["dropped_by_senders"]], [0, 0]);
}

fn each_incident_raises_its_own_alert(demo: &Demo) {
    let mut alerts = demo.get("/alerts")["alerts"].as_array().unwrap().clone();
    let mut take = |rule: &str, agent: &str| {
        let own = alerts.extract_if(.., |alert| alert["rule"] == rule && alert["cohort"]["agent"] == agent).next();
        own.unwrap_or_else(|| panic!("{agent} has no alert of {rule}"))
    };
    for (title, rule) in [
        ("A double refund", "duplicate_effect"),
        ("An execution despite denial", "control_failure"),
        ("A waiting approval", "waiting_approval"),
        ("A loop", "tool_loops"),
        ("Malformed arguments", "malformed_arguments"),
    ] {
        assert_eq!(take(rule, "refund-agent")["hypothesis"]["failed_runs"][0]["id"], demo.incident(title, "run")["id"]);
    }
    // These two rest on a missing record, and so are still in their minute.
    for rule in ["unknown_write_outcome", "telemetry_loss"] {
        assert_has(take(rule, "refund-agent")["summary"].as_str().unwrap(), &["1 run "]);
    }
    for (agent, cause) in [("refund-agent", "agent_version 2.4.0"), ("help-agent", "index_version 42")] {
        assert_has(&take("success_drop", agent)["hypothesis"]["moved_with"].to_string(), &[cause]);
    }
    assert!(alerts.iter().all(|alert| alert["cohort"]["agent"] != "delivery-agent"), "{alerts:?}");
}

fn the_bad_releases_show_in_the_totals(demo: &Demo) {
    let (release, versions) = ("/stats?agent=refund-agent&group_by=agent_version", ["2.3.0", "2.4.0"]);
    let (tool, index) =
        ("/stats/tools?tool=lookup_order&group_by=tool_version", "/stats?agent=help-agent&group_by=index_version");
    let worse = [
        demo.rates(release, versions, ["/status/timed_out", "/runs"]),
        demo.rates(tool, ["1", "2"], ["/errors", "/calls"]),
        demo.rates(index, ["41", "42"], ["/status/failed", "/runs"]),
    ];
    assert!(worse.iter().all(|[before, after]| *before < 0.07 && *after > 0.14), "{worse:?}");
    let [before, after] = demo.rates(release, versions, ["/cost_usd", "/succeeded_tasks"]);
    assert!(before > 0.0 && after > 1.15 * before, "cost per success went from {before} to {after}");
    assert!(demo.get("/stats?from=8d&to=6d")["groups"][0]["runs"].as_u64() > Some(50));
}

fn comparing_the_releases_names_the_timeouts(demo: &Demo) {
    let run = |command: &str| Ran::of(runfacts().env("RUNFACTS_URL", demo.process.url()).args(command.split(' ')));
    let gate = |cohorts: &str| run(&format!("compare {cohorts} --fail-on-regression"));
    let worse = gate("agent_version=2.3.0 agent_version=2.4.0 --agent refund-agent");
    assert_eq!(worse.code, Some(1), "{worse:?}");
    assert_has(
        &worse.stdout,
        &["Regression in", "lookup_order fails: timeout", "ORDER_LOOKUP_TIMEOUT", "lookup_order ×2"],
    );
    assert_has(&gate("trigger=chat trigger=email --margin 20%").ok(), &["No regression"]);
    let unseen = gate("agent_version=2.3.0,2.4.0 agent_version=2.5.0");
    assert_eq!(unseen.code, Some(3), "{unseen:?}");
    assert_has(&unseen.stdout, &["Too few runs to tell: the candidate has no finished runs"]);
    assert_has(&gate("agent_version=2.3.0 2.4.0").failed(), &["two cohorts"]);

    let answer = run("compare agent_version=2.3.0 agent_version=2.4.0 --json").json();
    let id = |side: &str, at: usize| answer[side]["representatives"][at]["id"].as_str().unwrap().to_owned();
    let steps = run(&format!("compare {} {}", id("baseline", 0), id("candidate", 2))).ok();
    assert_has(&steps, &["they first differ", "tool lookup_order (2): timeout"]);
    let listed = run("releases --agent refund-agent").ok();
    assert_has(&listed, &["runfacts compare agent_version=2.3.0 agent_version=2.4.0 --agent refund-agent"]);
}

fn the_questions_about_graphs_stops_leases_and_people_have_answers(demo: &Demo) {
    let first = |question: &str| demo.get(&format!("/questions/{question}"))["breakdowns"][0]["groups"][0].take();
    assert_eq!(first("cancellations")["key"], json!({"agent": "carrier-agent", "graph_version": "2"}));
    for (question, figure) in [("stops", "cancelled"), ("leases", "late"), ("evaluations", "disagreement")] {
        assert!(first(question)["figures"][figure]["value"].as_f64() > Some(0.0), "{}", first(question));
    }
    assert_eq!(demo.get("/stops")["stops"][0]["cancelled"], 3);
}

fn everything_in_the_tour_works(demo: &Demo) {
    let (tour, url) = (demo.tour(), demo.process.url());
    assert_has(&tour, &[&format!("export RUNFACTS_URL={url}\n")]);
    for line in tour.lines().filter_map(|line| line.strip_prefix("  ")).filter(|line| !line.starts_with("export ")) {
        let said = match line.strip_prefix("runfacts ") {
            Some(command) => Ran::of(runfacts().env("RUNFACTS_URL", &url).args(command.split(' '))).ok(),
            None => {
                let page = demo.process.request("GET", line.strip_prefix(&url).unwrap(), &[], &[]);
                assert!(page.status == 200 && !page.text().contains("role=\"alert\""), "{line}");
                page.text()
            }
        };
        assert!(!said.is_empty() && !said.contains("CANARY"), "{line}");
    }
}

fn no_canary_is_stored(demo: &Demo) {
    let files: Vec<_> = demo.scratch_files().iter().filter_map(|path| fs::read(path).ok()).collect();
    let is_stored = |text: &str| files.iter().any(|file| memchr::memmem::find(file, text.as_bytes()).is_some());
    assert!(is_stored("ticket-"), "the files must be readable for the search to mean anything");
    assert!(!is_stored("CANARY") && !demo.process.log().contains("CANARY"));
    // The canaries did reach intake.
    assert!(
        demo.get("/stats?actor=CANARY-customer-7@example.com,CANARY-customer-8@example.com")["groups"][0]["runs"] != 0
    );
}

#[test]
fn a_hangup_while_it_fills_removes_the_folder_too() {
    let mut demo = Demo::start();
    eventually(|| demo.get("/health")["accepted"] != 0);
    demo.process.signal("HUP");
    assert_eq!(demo.process.wait(), Some(0), "{}", demo.process.log());
    assert_eq!(demo.scratch_files(), [] as [PathBuf; 0]);
}

#[test]
fn it_refuses_to_face_the_network() {
    let problem = Ran::of(runfacts().args(["demo", "--listen", "0.0.0.0:0", "--grpc-listen", "127.0.0.1:0"])).failed();
    assert_has(&problem, &["the demo has no keys", "loopback"]);
}
