//! An erasure takes nothing of anyone else's, and its report counts nothing of another erasure's.

use runfacts_model::time::{DAY, HOUR, SECOND};

use super::*;

fn admitted(run: &str, seconds: f64, fields: Value) -> Value {
    event("run.admitted", seconds, with(json!({"run_id": run, "task_id": "ticket"}), fields))
}

fn outcome(seconds: f64, outcome: &str) -> Value {
    json!({"event_name": "agent.outcome", "task_id": "ticket", "outcome": outcome, "time": at(seconds)})
}

#[test]
fn a_task_goes_on_after_its_only_run_is_erased() {
    for (what, is_retry_kept) in [(json!({"run": "first"}), true), (json!({"person": "ana"}), false)] {
        let world = World::new();
        world.send(&[admitted("first", 0.0, json!({"actor": "ana"})), outcome(5.0, "rejected")]);
        world.erase(what);
        world.tend();
        assert_eq!(world.on_disk(&["ticket"]), [""; 0]);
        world.wait(HOUR);
        world.send(&[outcome(5.0, "rejected"), admitted("retry", 1000.0, json!({}))]);
        // The root, which alone names Ben, comes last.
        let call = json!({"gen_ai.operation.name": "chat", "runfacts.task_id": "ticket"});
        world.send_spans(&[span("bens", 2, 1, 2001.0, call)]);
        world.send_spans(&[agent("bens", 2000.0, json!({"user.id": "ben", "runfacts.task_id": "ticket"}))]);
        world.send(&[outcome(3000.0, "accepted")]);
        world.after(HOUR);
        assert_eq!(world.has_run("retry"), is_retry_kept);
        assert_has(&world.run(&trace("bens")), json!({"model_calls": 1, "outcome": "accepted"}));
        assert!(!answers(&world.service, &world.admin)["tables"][2].to_string().contains("rejected"));
    }
}

#[test]
fn in_a_shared_task_a_run_without_an_actor_is_its_parents_or_the_last_actors() {
    let world = World::new();
    world.send(&[
        admitted("anas", 0.0, json!({"actor": "ana"})),
        admitted("anas-retry", 10.0, json!({})),
        admitted("bens", 20.0, json!({"actor": "ben"})),
        admitted("bens-retry", 30.0, json!({})),
        admitted("anas-child", 40.0, json!({"parent_id": "anas"})),
        admitted("anas-again", 50.0, json!({"actor": "ana"})),
        admitted("bens-child", 60.0, json!({"parent_id": "bens"})),
    ]);
    world.erase(json!({"person": "ana"}));
    assert_eq!(each(&world.ask(Service::runs, [])["runs"], "run_id"), json!(["bens-child", "bens-retry", "bens"]));
}

#[test]
fn the_evidence_of_anothers_expired_run_in_the_same_task_stays() {
    let world = World::new();
    let proposed = step("proposed", 1.0, json!({"run_id": "bens", "tool": "refund", "effect_class": "write"}));
    world.send(&[admitted("bens", 0.0, json!({"actor": "ben"})), proposed]);
    world.fold();
    world.after(500 * DAY);
    world.send(&[admitted("anas", (500 * DAY / SECOND) as f64, json!({"actor": "ana"}))]);
    assert_eq!(world.erase(json!({"person": "ana"})).removed.runs, 1);
    assert!(world.packet("a").is_some());
}

#[test]
fn each_report_counts_its_own_evidence() {
    let world = World::new();
    ["ana", "ben", "cy"].into_iter().for_each(|name| world.refund(name, name, "lee"));
    world.hold(json!({"task": "ana-task"}));
    ["ana", "ben", "cy"].into_iter().for_each(|name| _ = world.erase(json!({"person": name})));
    world.tend();
    let counts = |erasure: Erasure| (erasure.removed.evidence_entries, erasure.held.evidence_entries, erasure.holds);
    assert_eq!([1, 2, 3].map(|id| counts(world.erasure(id))), [(0, 1, vec![1]), (1, 0, vec![]), (1, 0, vec![])]);
    assert_eq!(counts(world.erase(json!({"person": "nobody", "dry_run": true}))), (0, 0, vec![]));
}

#[test]
fn a_case_stays_accepted_when_its_approver_is_erased() {
    let world = World::new();
    world.refund("bens", "ben", "ana");
    world.send(&[json!({"event_name": "agent.outcome", "task_id": "bens-task", "outcome": "corrected"})]);
    world.fold();
    world.service.set_use(&world.admin, "evaluation", from(json!({"allowed": true}))).unwrap();
    world.service.accept_case(&world.admin, &trace("bens"), None).unwrap();
    world.erase(json!({"person": "ana"}));
    assert_eq!(each(&world.ask(Service::export_cases, [])["cases"], "run"), json!([trace("bens")]));
}
