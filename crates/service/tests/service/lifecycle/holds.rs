//! A hold outranks retention, thinning and erasure, and each says so.

use runfacts_model::time::{DAY, HOUR};

use super::*;
use crate::sampling;

#[test]
fn what_is_held_does_not_expire_until_it_is_released() {
    let world = World::configured("[retention]\nevidence = '400d'\n");
    world.refund("task", "ana", "lee");
    world.refund("actor", "ben", "lee");
    world.refund("approver", "ana", "kim");
    world.refund("free", "ana", "lee");
    world.wait(DAY);
    world.refund("period", "ana", "lee");
    let holds = [
        json!({"task": "task-task"}),
        json!({"person": "ben"}),
        json!({"person": "kim"}),
        json!({"from": "1h", "to": at(9e4)}),
    ];
    let holds = holds.map(|what| world.hold(what));
    let world = world.crash();
    world.after(500 * DAY);

    for name in ["task", "actor", "approver", "period"] {
        let run = world.run(&trace(name));
        assert_eq!(
            (run["spans"].as_array().unwrap().len(), &run["actions"][0]["effect"]),
            (5, &json!("confirmed")),
            "{name}"
        );
        assert!(world.packet(&format!("{name}-action")).is_some());
    }
    assert_eq!(world.on_disk(&["free-payment", "free-response-2", "task-payment"]), ["task-payment"]);
    let retention = json!(world.service.retention(&world.admin).unwrap());
    assert_has(&retention["held"], json!({"runs": 4, "other_traces": 4, "spans": 20, "evidence_entries": 4}));
    assert_eq!(retention["holds"], json!([1, 2, 3, 4]));
    assert_has(
        &json!(world.service.holds(&world.admin).unwrap())["holds"][0]["holding"],
        json!({"runs": 1, "events": 6}),
    );

    holds.iter().for_each(|id| _ = world.service.release_hold(&world.admin, id).unwrap());
    world.after(2 * DAY);
    assert_eq!(world.on_disk(&["task-payment", "actor-payment", "approver-payment", "period-payment"]), [""; 0]);
}

#[test]
fn what_is_held_is_not_thinned() {
    let world = World::configured("[sampling]\nrate = 0\n");
    (12..200).for_each(|n| _ = world.send_spans(&sampling::spans(n)));
    let holds = (10..30).map(|task| world.hold(json!({"task": format!("task-{task}")}))).collect::<Vec<_>>();
    let sample = || {
        world.wait(2 * DAY);
        while world.service.sample_some().unwrap() {}
        let thinned = (20..60).filter(|n| world.run(&trace(&format!("run-{n}")))["sampling"] == "thinned").count();
        let groups = world.service.coverage(&world.admin, Params::default()).unwrap().groups;
        (thinned, groups.iter().map(|group| group.held).sum::<u64>())
    };
    assert_eq!(sample(), (0, 40));
    holds.iter().for_each(|id| _ = world.service.release_hold(&world.admin, id).unwrap());
    assert!(matches!(sample(), (10.., 0)));
}

#[test]
fn an_erasure_leaves_what_is_held_and_takes_it_on_release() {
    let world = World::new();
    world.refund("held", "ana", "lee");
    world.refund("free", "ana", "lee");
    let (ana, hold) = (world.pseudonym("held"), world.hold(json!({"task": "held-task", "reference": "CASE-7"})));
    world.erase(json!({"person": "ana"}));
    world.tend();
    let first = json!(world.erasure(1));
    assert_has(&first["removed"], json!({"runs": 1, "evidence_entries": 1}));
    assert_has(&first["held"], json!({"runs": 1, "other_traces": 1, "evidence_entries": 1}));
    assert_has(&first, json!({"holds": [1], "state": "complete"}));

    // The held run still takes its late records, whole.
    let late = span("held", 9, 1, 8.0, json!({"gen_ai.operation.name": "chat", "user.id": "ana"}));
    assert_eq!(world.send_spans(&[late]).accepted, 1);
    assert_eq!(world.run(&trace("held"))["spans"][5]["actor"], ana);
    assert_eq!(world.packet("held-action").unwrap()["principal"]["value"], ana);

    world.service.release_hold(&world.admin, &hold).unwrap();
    world.after(HOUR);
    let second = json!(world.erasure(2));
    assert_has(&second, json!({"of": "released_hold", "reference": "hold-1", "state": "complete", "holds": []}));
    assert_has(&second["removed"], json!({"runs": 1, "spans": 6, "events": 6}));
    assert_eq!(world.on_disk(&[&ana, "held-payment", "held-task", &trace("held")]), [""; 0]);
}

#[test]
fn a_hold_names_one_thing() {
    let world = World::new();
    for (wrong, cause) in [
        (json!({}), "give one of"),
        (json!({"task": "t", "person": "ana"}), "give one of"),
        (json!({"person": " "}), "is empty"),
        (json!({"from": "2026-02-01", "to": "2026-01-01"}), "before"),
        (json!({"from": "last week"}), "RFC 3339"),
        (json!({"task": "t", "reference": "ana@example.com"}), "names nobody"),
    ] {
        let refusal = world.service.place_hold(&world.admin, from(wrong)).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn all_the_evidence_of_a_held_run_is_held_though_it_does_not_name_the_person() {
    let world = World::configured("[retention]\nevidence = '400d'\n");
    world.refund("one", "ana", "kim");
    let other = json!({"run_id": null, "trace_id": trace("one"), "tool": "delete", "effect_class": "delete"});
    world.send(&[step("proposed", 6.0, other)]);
    world.fold();
    let hold = world.hold(json!({"person": "kim"}));
    world.erase(json!({"person": "ana"}));
    world.after(40 * DAY);
    assert_has(&json!(world.erasure(1).held), json!({"runs": 1, "evidence_entries": 2}));
    // Only its spans are past their period so far.
    assert_has(
        &json!(world.service.retention(&world.admin).unwrap().held),
        json!({"runs": 0, "events": 0, "spans": 5}),
    );
    world.after(500 * DAY);
    assert_eq!(world.audit_evidence().removed, 0);
    world.service.release_hold(&world.admin, &hold).unwrap();
    world.tend();
    assert_eq!(world.audit_evidence().removed, 2);
}

#[test]
fn a_tenants_alerts_and_releases_go_once_the_hold_that_kept_them_is_released() {
    let world = World::new();
    world.refund("one", "ana", "lee");
    let release = |name: &str, seconds| json!({"event_name": "agent.release", "agent": name, "agent_version": "2", "time": at(seconds)});
    world.send(&[release("old-agent", 1.0)]);
    world.service.silence(&world.admin, from(json!({"cohort": {"agent": "old-agent"}}))).unwrap();
    let hold = world.hold(json!({"task": "one-task"}));
    world.erase(json!({"tenant": "default"}));
    world.after(HOUR);
    world.send(&[release("new-agent", 3000.0)]);
    world.service.release_hold(&world.admin, &hold).unwrap();
    world.after(HOUR);
    assert_eq!(world.in_answers(&["old-agent", "new-agent"]), ["new-agent"]);
    assert_eq!(world.erasure(2).removed.alerts, 1);
}

#[test]
fn a_late_record_does_not_take_a_run_out_of_a_held_period() {
    let world = World::new();
    world.refund("earlier", "ana", "lee");
    world.wait(DAY);
    // It began before the period, and was received in it.
    world.refund("imported", "ana", "lee");
    world.hold(json!({"from": "1h", "to": at(9e4)}));
    let world = world.restart();
    world.wait(DAY);
    world.send(&[json!({"event_name": "agent.outcome", "task_id": "imported-task", "outcome": "accepted"})]);
    world.refund("later", "ana", "lee");
    world.after(500 * DAY);
    assert_eq!(["earlier", "imported", "later"].map(|run| world.has_run(&trace(run))), [false, true, false]);
    assert_has(&world.run(&trace("imported")), json!({"outcome": "accepted", "expired_spans": 0}));
}
