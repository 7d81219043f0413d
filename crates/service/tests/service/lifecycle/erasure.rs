//! What an erasure takes, what it leaves, and that nothing brings it back.

use runfacts_model::time::{DAY, HOUR};
use runfacts_model::vocabulary::Role;

use super::*;

/// Ana has a refund, its retry that does not name her, and a plain trace. She approved and labelled Ben's.
fn with_ana() -> (World, String) {
    let world = World::new();
    world.refund("hers", "ana@example.com", "lee");
    let world = world.restart();
    world.refund("bens", "ben", "ana@example.com");
    world.send(&[
        event("run.admitted", 50.0, json!({"run_id": "hers-retry", "task_id": "hers-task", "agent": "support"})),
        json!({"event_name": "agent.outcome", "task_id": "hers-task", "outcome": "accepted", "time": at(60.0)}),
    ]);
    world.send_spans(&[span("page", 1, 0, 0.0, json!({"user.id": "ana@example.com", "http.route": "/hers-page"}))]);
    let label = json!({"root_cause": "STALE_INDEX", "by": "ana@example.com"});
    world.service.label(&world.admin, &trace("bens"), &from(label)).unwrap();
    let silence = json!({"cohort": {"agent": "support"}, "by": "ana@example.com"});
    world.service.silence(&world.admin, from(silence)).unwrap();
    world.fold();
    let ana = world.pseudonym("hers");
    (world, ana)
}

fn hers(ana: &str, run: &str) -> Vec<String> {
    let ids = ["task", "action", "key", "payment", "response-2", "response-4", "retry", "page"]
        .map(|id| format!("hers-{id}"));
    ids.into_iter().chain([ana.into(), run.into()]).collect()
}

#[test]
fn a_person_is_hidden_at_once_and_then_gone_from_the_disk() {
    let (world, ana) = with_ana();
    let marks = hers(&ana, &trace("hers"));
    let marks: Vec<&str> = marks.iter().map(String::as_str).collect();
    assert_eq!([world.in_answers(&marks), world.on_disk(&marks)], [marks.clone(), marks.clone()]);
    let (checkpoint, bens) = (world.service.checkpoint(&world.admin).unwrap(), world.run(&trace("bens")));

    let entries = checkpoint.says.size;

    let rehearsed = world.erase(json!({"person": "ana@example.com", "dry_run": true}));
    assert_eq!(world.in_answers(&marks), marks);
    assert_eq!(json!(world.erase(json!({"person": " ana@example.com ", "reference": "DSR-1"})).state), "hidden");
    assert_eq!(world.in_answers(&marks), [""; 0]);
    assert!(!world.has_run(&trace("hers")) && !world.has_run("hers-retry") && world.packet("hers-action").is_none());
    assert!(world.service.action(&world.admin, "hers-action", |_| ()).is_err());
    assert!(world.service.task(&world.admin, "hers-task", |_| ()).is_err());
    assert_eq!(world.erasure(1).report, None);

    // Ben's run is his: it was still approved and labelled, by nobody in particular.
    assert_eq!(world.run(&trace("bens")).to_string(), bens.to_string().replace(&ana, "erased"));
    assert_eq!(world.packet("bens-action").unwrap()["steps"][2]["approver"]["value"], "erased");

    world.tend();
    assert_eq!(world.on_disk(&marks), [""; 0]);
    let erasure = world.erasure(1);
    let counts = json!({
        "runs": 2, "other_traces": 3, "actions": 1, "spans": 6, "events": 8, "records_anonymised": 2,
        "evidence_entries": entries, "evidence_resealed": 1,
    });
    assert_has(&json!(erasure.removed), counts.clone());
    assert_has(&json!(rehearsed.removed), counts.clone());

    let key = world.service.evidence_keys(&world.admin).unwrap().key;
    let report = erasure.report.unwrap();
    assert_has(&report.verify(&key).unwrap()["removed"], counts);
    let forged: runfacts_evidence::erasure::Report =
        serde_json::from_str(&json!(report).to_string().replace("DSR-1", "DSR-2")).unwrap();
    assert!(forged.verify(&key).is_err());

    assert_eq!(world.audit_evidence().removed, entries);
    let since = checkpoint.says.size.to_string();
    let proof = world.service.consistency(&world.admin, [("from", since.as_str())].into()).unwrap();
    proof.verify(&checkpoint.says, &Keyring::new(&key, &[])).unwrap();
    // A refold of Ben's run gives the packet that was sealed again, and so nothing new.
    let size = world.service.checkpoint(&world.admin).unwrap().says.size;
    world.refund("bens", "ben", "ana@example.com");
    assert_eq!(world.service.checkpoint(&world.admin).unwrap().says.size, size);
}

#[test]
fn late_and_resent_data_does_not_bring_a_person_back() {
    let (world, ana) = with_ana();
    // The root of this run, which alone names her, has not arrived yet.
    world.send_spans(&refund_spans("unfinished", "ana@example.com")[1..]);
    world.erase(json!({"person": ana}));
    let world = world.crash();
    world.after(10 * DAY);

    let resent = world.send_spans(&refund_spans("hers", "ana@example.com"));
    assert_eq!((resent.accepted, resent.rejected), (0, 5));
    assert_eq!(world.send_spans(&[span("hers", 77, 1, 9e5, json!({"gen_ai.operation.name": "chat"}))]).accepted, 0);
    world.send(&refund_events("hers", "lee"));
    world.send(&refund_events("bens", "ana@example.com"));
    world.send(&[
        json!({"event_name": "agent.action.receipt", "action_id": "hers-action", "receipt": "reversed"}),
        json!({"event_name": "agent.outcome", "task_id": "hers-task", "outcome": "accepted", "time": at(60.0)}),
    ]);
    world.send_spans(&refund_spans("unseen", "ana@example.com"));
    world.send(&refund_events("unseen", "lee")[..5]);
    world.send_spans(&refund_spans("unfinished", "ana@example.com")[..1]);
    let world = world.crash();
    world.tend();

    let mut marks = hers(&ana, &trace("hers"));
    marks.extend(["unseen-action", "unseen-response-2", "unfinished-response-2"].map(String::from));
    assert_eq!(world.on_disk(&marks.iter().map(String::as_str).collect::<Vec<_>>()), [""; 0]);
    assert_has(&json!(world.erasure(2)), json!({"of": "late_data", "state": "complete"}));
    assert_eq!(each(&world.ask(Service::runs, [])["runs"], "task_id"), json!(["bens-task"]));

    // What she does from a day later on is new, and is recorded like anyone's.
    assert_eq!(world.send_spans(&[agent("anew", 8e5, json!({"user.id": "ana@example.com"}))]).accepted, 1);
    world.erase(json!({"run": "another"}));
    assert_eq!(world.pseudonym("anew"), ana);
}

#[test]
fn a_crash_at_any_stage_changes_neither_the_result_nor_its_counts() {
    let mut all = Vec::new();
    // The first stage is reached by a fault in a data folder.
    for stage in u8::from(crate::backend::Backend::is_cluster_chosen())..4 {
        let (world, ana) = with_ana();
        let world = world.restart();
        // The swap of the manifest fails, after the step was written down.
        let draft = world.folder.path().join("telemetry/manifest.draft");
        if stage == 0 {
            fs::create_dir(&draft).unwrap();
        }
        assert_eq!(world.service.erase(&world.admin, from(json!({"person": "ana@example.com"}))).is_err(), stage == 0);
        _ = fs::remove_dir(&draft);
        match stage {
            2 => assert_eq!(world.packet("hers-action"), None),
            3 => world.tend(),
            _ => {}
        }
        let world = world.crash();
        assert!(!world.has_run(&trace("hers")));
        world.tend();
        assert_eq!(world.on_disk(&[&ana, "hers-payment", "hers-response-4"]), [""; 0]);
        all.push((json!(world.erasure(1).state), world.erasure(1).removed));
    }
    assert_eq!(all, vec![(json!("complete"), all[2].1); all.len()]);
}

#[test]
fn a_run_goes_alone_and_its_task_is_folded_without_it() {
    let world = World::new();
    let attempt = |run: &str, seconds: f64, to: &str| {
        let own = json!({"run_id": run});
        [
            event("run.admitted", seconds, with(own.clone(), json!({"task_id": "shared"}))),
            with(state(seconds + 9.0, to), own),
        ]
    };
    world.send(&[attempt("first-try", 0.0, "FAILED"), attempt("second-try", 20.0, "COMPLETED")].concat());
    world.send(&[
        step("proposed", 1.0, json!({"run_id": "first-try", "tool": "refund"})),
        step("started", 21.0, json!({"run_id": "second-try", "idempotency_key": "second-key"})),
        step("finished", 22.0, json!({"run_id": "second-try", "result": "timeout"})),
    ]);
    world.wait(HOUR / 4);
    world.service.evaluate_alerts().unwrap();
    world.wait(HOUR / 4);
    world.service.evaluate_alerts().unwrap();
    let marks = ["second-try", "second-key", &trace("second-try")].map(String::from);
    let marks = marks.each_ref().map(String::as_str);
    assert!(answers(&world.service, &world.admin)["alerts"].to_string().contains(marks[2]));

    world.erase(json!({"run": "second-try"}));
    assert_eq!(world.in_answers(&marks), [""; 0]);
    assert_has(&world.ask(Service::runs, [])["runs"][0], json!({"run_id": "first-try", "task_succeeded": false}));
    assert_eq!(world.packet("a").unwrap()["conclusion"]["effect"]["value"], "none");
    world.tend();
    assert_eq!(world.on_disk(&marks), [""; 0]);
    world.audit_evidence();

    // The task goes on.
    world.send(&attempt("third-try", 40.0, "COMPLETED"));
    world.erase(json!({"task": "shared"}));
    world.tend();
    assert_has(&json!(world.erasure(2).removed), json!({"runs": 2, "events": 5, "evidence_entries": 1}));
    assert_eq!(world.on_disk(&["first-try", "third-try"]), [""; 0]);
}

#[test]
fn evidence_is_erased_after_its_run_has_expired() {
    let world = World::new();
    // Enough for several chunks of the ledger.
    (0..150).for_each(|n| world.refund(&format!("n{n}x"), ["ana", "ben", "cy"][n % 3], "lee"));
    let ana = world.pseudonym("n0x");
    world.after(500 * DAY);
    for what in [json!({"person": "ana"}), json!({"task": "n1x-task"}), json!({"run": trace("n2x")})] {
        world.erase(what);
    }
    world.tend();
    assert_eq!((1..=3).map(|id| world.erasure(id).removed.evidence_entries).sum::<u64>(), 52);
    assert_eq!(
        world.in_answers(&[&ana, "n1x-payment", "n2x-payment", "n147x-payment", "n4x-payment"]),
        ["n4x-payment"]
    );
    assert_eq!(world.on_disk(&[&ana]), [""; 0]);
    assert_eq!((world.audit_evidence().removed, world.audit_evidence().actions), (52, 98));
    let bundle = world.service.evidence(&world.admin, [("limit", "1000")].into()).unwrap().bundle;
    assert_eq!(bundle.verify(&world.service.evidence_keys(&world.admin).unwrap().key, None).unwrap().actions.len(), 98);
}

#[test]
fn a_tenant_goes_whole_and_no_other_notices() {
    let world = World::new();
    world.refund("kept", "ana", "lee");
    let (acme, auditor) = (world.key("acme", Role::Admin), world.key("acme", Role::Auditor));
    world.send_as(acme, &refund_events("acmes", "lee"));
    let before = answers(&world.service, &world.admin);
    let erase = |caller, name: &str| world.service.erase(caller, from(json!({"tenant": name})));
    assert!(matches!(erase(&auditor, "acme"), Err(Error::Forbidden(_))));
    assert!(matches!(erase(&acme, "default"), Err(Error::Invalid(_))));

    erase(&acme, "acme").unwrap();
    world.send_as(acme, &refund_events("acmes", "lee"));
    assert!(!answers(&world.service, &acme).to_string().contains("acmes"));
    world.tend();
    assert_eq!(world.on_disk(&["acmes-payment", "acmes-action", "kept-payment"]), ["kept-payment"]);
    assert_eq!(answers(&world.service, &world.admin), before);
    assert!(matches!(world.service.erasure(&world.admin, "1"), Err(Error::NotFound(_))));
    let removed = json!(world.service.erasure(&auditor, "1").unwrap().removed);
    assert_has(&removed, json!({"runs": 1, "other_traces": 1, "events": 6, "evidence_entries": 1}));

    // The tenant starts afresh.
    world.wait(HOUR);
    world.send_as(acme, &[event("run.admitted", 3000.0, json!({"run_id": "fresh"}))]);
    world.tend();
    assert!(world.service.run(&acme, "fresh", |_| ()).is_ok());
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn an_erasure_on_one_node_holds_on_another_at_once_and_is_finished_there() {
    let first = World::on(crate::backend::Backend::cluster(), "");
    let second = first.peer();
    second.refund("hers", "ana@example.com", "lee");
    second.refund("bens", "ben", "lee");
    let marks = ["hers-payment", "hers-response-2", "bens-payment"];
    assert_eq!(first.on_disk(&marks), marks);
    first.erase(json!({"person": "ana@example.com"}));
    assert_eq!(second.send_spans(&refund_spans("hers", "ana@example.com")).accepted, 0);
    assert_eq!(second.in_answers(&marks), ["bens-payment"]);
    second.tend();
    assert_eq!((first.on_disk(&marks), json!(first.erasure(1).state)), (vec!["bens-payment"], json!("complete")));
}

#[test]
fn a_senders_clock_that_is_ahead_does_not_save_a_person() {
    let world = World::new();
    let approval = json!({"run_id": "bens", "approval": "granted", "approver": "ana"});
    world.send_spans(&[agent("hers", 9e6, json!({"user.id": "ana"}))]);
    world.send(&[
        step("proposed", 9e6, json!({"run_id": "bens", "tool": "refund", "effect_class": "write"})),
        step("approval", 9e6 + 1.0, approval),
    ]);
    world.fold();
    let ana = world.pseudonym("hers");
    world.erase(json!({"person": "ana"}));
    world.tend();
    assert!(!world.has_run(&trace("hers")) && world.has_run("bens"));
    assert_eq!(world.on_disk(&[&ana]), [""; 0]);
}

#[test]
fn an_approval_without_a_time_stays_nameless_whenever_it_is_resent() {
    let world = World::new();
    let approval = |run: &str| {
        let own = json!({"run_id": run, "action_id": run, "time": null, "approval": "granted", "approver": "ana"});
        step("approval", 0.0, own)
    };
    let approvers = |action| each(&world.action(action)["events"], "approver");
    world.send(&[approval("before")]);
    let ana = approvers("before")[0].as_str().unwrap().to_owned();
    world.erase(json!({"person": "ana"}));
    world.send(&[approval("in-flight")]);
    world.after(10 * DAY);

    world.send(&["before", "in-flight"].map(approval));
    assert_eq!(["before", "in-flight"].map(approvers), [json!(["erased"]), json!(["erased"])]);
    assert_eq!(world.on_disk(&[&ana]), [""; 0]);
    world.send(&[approval("anew")]);
    assert_eq!(approvers("anew"), json!([ana]));
}
