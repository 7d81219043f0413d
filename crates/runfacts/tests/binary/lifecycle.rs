//! Retention, holds, erasure and backups, as an operator types them at a live server.

use std::fs;

use serde_json::json;

use crate::support::telemetry::events;
use crate::support::*;

fn refund(server: &Server, run: &str, actor: &str) {
    let steps =
        [("run.admitted", json!({"actor": actor})), ("action.started", json!({"action_id": run, "tool": "refund"}))];
    server.post("/api/v1/events", &events(run, &steps));
}

fn runs(server: &Server) -> usize {
    server.run(&["runs", "--json"]).json()["runs"].as_array().unwrap().len()
}

#[test]
fn an_erasure_is_reported_and_outlasts_a_restore() {
    let mut server = Server::start();
    eventually(|| server.log().contains("content 3d; spans 30d; runs, events and totals 400d; evidence forever"));
    [("r1", "ana"), ("r2", "ana"), ("r3", "ben")].into_iter().for_each(|(run, actor)| refund(&server, run, actor));
    assert_has(&server.run(&["backup", "saved"]).ok(), &["1 tenant", "pseudonym.key", "journal.json"]);
    assert_has(&server.run(&["hold", "--task", "r2", "--reference", "CASE-1"]).ok(), &["Hold 1", "1 run"]);
    assert_has(&server.run(&["hold"]).ok(), &["task r2", "CASE-1"]);

    assert_has(&server.run(&["erase", "--person", "ana"]).failed(), &["--yes"]);
    assert_has(&server.run(&["erase", "--person", "ana", "--dry-run"]).ok(), &["Would remove", "1 run", "by hold 1"]);
    assert_eq!(runs(&server), 3);
    let report = server.run(&["erase", "--person", "ana", "--reference", "DSR-7", "--yes", "--wait", "--json"]).ok();
    assert_has(&server.run(&["erasures"]).ok(), &["DSR-7", "complete", "1 entry of evidence"]);
    assert_has(&server.run(&["evidence", "audit"]).ok(), &["removed the body of 1 entry"]);
    let counted = server.post("/api/v1/sql", &json!({"sql": "select count(*) from events"}));
    assert_eq!(counted["rows"], json!([[4]]));

    let key = server.run(&["evidence", "key"]).ok();
    assert_eq!(server.stop(), Some(0));
    let verify = |report: &str| {
        fs::write(server.path("report.json"), format!("\u{feff}{}", report.replace('\n', "\r\n"))).unwrap();
        server.run(&["erasures", "--verify", "report.json", "--key", key.trim()])
    };
    assert_has(&verify(&report).ok(), &["signed by this key", "DSR-7"]);
    assert_has(&verify(&report.replace("DSR-7", "DSR-8")).failed(), &["changed after it was signed"]);
    assert_has(&verify(&report.replacen("DSR-7", "DSR-8", 1)).failed(), &["no longer says"]);

    fs::rename(server.path("data"), server.path("old")).unwrap();
    assert_has(&server.run(&["restore", "saved", "--keys", "old"]).failed(), &["--journal", "--no-journal"]);
    assert_has(&server.run(&["restore", "saved", "--no-journal"]).failed(), &["--keys"]);
    let restored = server.run(&["restore", "saved", "--keys", "old", "--journal", "old/journal.json"]).ok();
    assert_has(&restored, &["Erased again  1 run", "2 runs"]);
    server.start_again();
    server.run(&["hold", "--release", "1"]).ok();
    eventually(|| runs(&server) == 1);
}

#[test]
fn a_shorter_period_needs_a_yes_and_then_takes_effect() {
    let server = Server::start();
    refund(&server, "r1", "ana");
    let change = |more: &[&str]| server.run(&[&["retention", "--runs", "1s"], more].concat());
    eventually(|| change(&["--dry-run"]).ok().contains("Would remove  1 run"));
    assert_has(&change(&[]).failed(), &["--yes"]);
    assert_eq!(runs(&server), 1);
    change(&["--yes"]).ok();
    eventually(|| server.run(&["retention"]).ok().contains("Last removed  1 run"));
    assert_eq!(runs(&server), 0);
}

#[test]
fn a_low_disk_refuses_writes_for_now_and_serves_the_rest() {
    let mut server = Server::start();
    refund(&server, "r1", "ana");
    server.kill();
    fs::write(server.path("runfacts.toml"), "disk_floor_mib = 1000000000").unwrap();
    server.start_again();

    let body = events("r2", &[("run.admitted", json!({}))]).to_string();
    let refused = server.request("POST", "/api/v1/events", &[("Content-Type", "application/json")], body.as_bytes());
    assert_eq!((refused.status, refused.header("retry-after").is_some()), (503, true));
    assert_has(&refused.text(), &["disk is nearly full"]);
    assert_has(&server.run(&["health"]).ok(), &["writes are refused"]);
    assert_eq!(runs(&server), 1);
    assert_has(&server.run(&["erase", "--run", "r1", "--yes", "--wait"]).ok(), &["complete", "1 run"]);
}
