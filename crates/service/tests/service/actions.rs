//! Who says so, the clock, receipts that wait, and the further findings.

use runfacts_model::limits::STEPS_PER_ACTION;
use runfacts_model::time::{DAY, MINUTE, SECOND};
use runfacts_model::vocabulary::{Receipt, Role};
use runfacts_service::ingest::Payload;
use runfacts_service::judge::Settlement;
use runfacts_service::{Error, Service};
use serde_json::{Value, json};

use crate::support::*;

fn receipt(seconds: f64, said: &str, fields: Value) -> Value {
    with(json!({"event_name": "agent.action.receipt", "time": at(seconds), "receipt": said}), fields)
}

fn finished(seconds: f64, result: &str) -> Value {
    step("finished", seconds, json!({"result": result}))
}

fn findings(events: &[Value]) -> Value {
    let world = World::new();
    world.send(events);
    world.run("r")["findings"].clone()
}

#[test]
fn an_authoritys_denial_outranks_the_agents_later_allow_and_grant() {
    let world = World::new();
    world.send(&[started(), vec![step("approval", 2.0, json!({"approval": "granted"}))]].concat());
    assert_has(&world.action("a"), json!({"decision": "allow", "decided_by": "agent", "findings": []}));
    world.send_as(world.key("default", Role::Authority), &[step("decided", 0.5, json!({"decision": "deny"}))]);
    assert_has(
        &world.action("a"),
        json!({"decision": "deny", "decided_by": "authority", "findings": ["executed_despite_denial"]}),
    );
}

#[test]
fn an_authoritys_receipt_outranks_the_agents_for_the_same_transaction_only() {
    let world = World::new();
    let (authority, of) = (world.key("default", Role::Authority), |id| json!({"action_id": "a", "transaction_id": id}));
    world.send(&[started(), vec![finished(4.0, "ok"), receipt(9.0, "confirmed", of("t1"))]].concat());
    assert_has(&world.action("a"), json!({"effect": "confirmed", "confirmed_by": "agent"}));
    world.send_as(authority, &[receipt(5.0, "failed", of("t1"))]);
    assert_has(&world.action("a"), json!({"effect": "failed", "confirmed_by": null, "failed_stage": "confirmation"}));
    world.send_as(authority, &[receipt(6.0, "confirmed", of("t2"))]);
    world.send(&[receipt(7.0, "confirmed", of("t3"))]);
    assert_has(&world.action("a"), json!({"confirmed_by": "authority", "findings": ["duplicate_effect"]}));
}

#[test]
fn an_authoritys_approval_and_outcome_outrank_the_agents() {
    let world = World::new();
    let said = |seconds, approval, outcome| {
        [
            step("approval", seconds, json!({"approval": approval})),
            event("outcome", seconds, json!({"outcome": outcome})),
        ]
    };
    world.send(&[started(), said(2.0, "granted", "completed").into()].concat());
    world.send_as(world.key("default", Role::Authority), &said(1.5, "denied", "rejected"));
    assert_has(
        &world.action("a"),
        json!({"approval": "denied", "approved_by": "authority", "findings": ["executed_despite_denial"]}),
    );
    assert_has(&world.run("r"), json!({"outcome": "rejected", "task_succeeded": false}));
}

#[test]
fn an_authority_sends_only_its_kinds_and_an_agent_cannot_pose_as_a_person() {
    let world = World::new();
    let send =
        |role, event: Value| world.ingest(world.key("default", role), Payload::Events, event.to_string().as_bytes());
    assert!(matches!(send(Role::Authority, step("started", 1.0, json!({}))), Err(Error::Forbidden(_))));
    assert!(matches!(
        send(Role::Ingest, event("label", 1.0, json!({"incident": "retried"}))),
        Err(Error::Forbidden(_))
    ));
    world.send(&started());
    send(Role::Ingest, receipt(5.0, "confirmed", json!({"action_id": "a", "origin": "human"}))).unwrap();
    assert_has(&world.action("a"), json!({"confirmed_by": "agent"}));
}

#[test]
fn silence_makes_an_open_attempt_unknown_even_across_a_restart_and_a_late_result_corrects_it() {
    let world = World::new();
    world.send(&started());
    world.wait(14 * MINUTE);
    world.send(&started());
    assert_eq!(each(&world.ask(Service::runs, [])["runs"], "status"), json!(["running"]));

    let world = world.restart();
    world.wait(MINUTE);
    assert_eq!(each(&world.ask(Service::runs, [])["runs"], "status"), json!(["unknown_after_side_effect"]));
    assert_eq!(
        each(&world.ask(Service::actions, [("finding", "unknown_outcome")])["actions"], "action_id"),
        json!(["a"])
    );

    world.send(&[finished(900.0, "ok")]);
    assert_eq!(each(&world.ask(Service::runs, [])["runs"], "status"), json!(["running"]));
    world.wait(15 * MINUTE);
    assert_eq!(each(&world.ask(Service::runs, [])["runs"], "status"), json!(["no_end_seen"]));
}

#[test]
fn a_lease_ends_an_attempts_flight_and_a_result_after_it_is_a_finding() {
    let world = World::new();
    world.send(&[&started()[..2], &[step("started", 3.0, json!({"lease_expires_at": at(130.0)}))]].concat());
    let effects = || each(&world.ask(Service::actions, [])["actions"], "effect");
    assert_eq!(effects(), json!(["in_flight"]));
    world.wait(30 * SECOND);
    assert_eq!(effects(), json!(["unknown"]));
    assert_has(&world.run("r"), json!({"status": "running", "findings": ["unknown_outcome"]}));
    world.send(&[finished(140.0, "ok")]);
    assert_has(&world.action("a"), json!({"effect": "unconfirmed", "findings": ["result_after_lease_expiry"]}));
}

#[test]
fn a_receipt_waits_in_the_list_until_exactly_one_action_matches() {
    let world = World::new();
    let waiting = |world: &World| each(&world.ask(Service::unmatched_receipts, [])["receipts"], "candidates");
    world.send(&[receipt(9.0, "confirmed", json!({"idempotency_key": "k", "transaction_id": "t1"}))]);
    assert_eq!(waiting(&world), json!([0]));

    let world = world.restart();
    world.send(&started());
    assert_eq!(waiting(&world), json!([]));
    assert_has(&world.action("a"), json!({"effect": "confirmed", "transaction_ids": ["t1"]}));

    world.send(&[step(
        "started",
        5.0,
        json!({"run_id": "r2", "action_id": "b", "idempotency_key": "k", "system": "mail"}),
    )]);
    assert_eq!(waiting(&world), json!([2]));
    assert_has(&world.action("a"), json!({"effect": "in_flight"}));

    world.send(&[receipt(
        10.0,
        "confirmed",
        json!({"idempotency_key": "k", "system": "mail", "transaction_id": "m1"}),
    )]);
    world.send(&[receipt(11.0, "failed", json!({"action_id": "never-proposed"}))]);
    assert_eq!(waiting(&world), json!([0, 2]));
    assert_eq!(each(&world.ask(Service::actions, [("transaction_id", "m1")])["actions"], "action_id"), json!(["b"]));
    assert_eq!(
        each(&world.ask(Service::actions, [("idempotency_key", "k")])["actions"], "action_id"),
        json!(["b", "a"])
    );
}

#[test]
fn a_person_assigns_a_waiting_receipt_and_no_other() {
    let world = World::new();
    let waiting = |world: &World| each(&world.ask(Service::unmatched_receipts, [])["receipts"], "transaction_id");
    world.send(&[started(), vec![finished(4.0, "timeout")]].concat());
    let stray = |at, id| receipt(at, "confirmed", json!({"idempotency_key": "mistyped", "transaction_id": id}));
    world.send(&[stray(8.0, "t1"), stray(9.0, "t2")]);
    assert_eq!(waiting(&world), json!(["t2", "t1"]));

    let assigned = json!({"receipt": "confirmed", "transaction_id": "t1", "idempotency_key": "mistyped"});
    world
        .service
        .settle(&world.key("default", Role::Responder), "a", &serde_json::from_value(assigned).unwrap())
        .unwrap();
    let world = world.restart();
    assert_eq!(waiting(&world), json!(["t2"]));
    assert_has(&world.action("a"), json!({"effect": "confirmed", "transaction_ids": ["t1"], "findings": []}));
    assert_eq!(world.ask(Service::runs, [])["runs"][0]["effects"], json!({"confirmed": 1}));
}

#[test]
fn a_person_settles_an_unknown_effect() {
    let world = World::new();
    world.send(&[started(), vec![finished(4.0, "timeout"), state(5.0, "COMPLETED")]].concat());
    let found = Settlement {
        receipt: Receipt::Confirmed,
        transaction_id: Some("t1".into()),
        idempotency_key: None,
        reason_code: None,
        by: Some("lee@example.com".into()),
    };
    assert!(matches!(world.service.settle(&world.key("default", Role::Viewer), "a", &found), Err(Error::Forbidden(_))));
    world.service.settle(&world.key("default", Role::Responder), "a", &found).unwrap();

    let action = world.action("a");
    assert_has(&action, json!({"effect": "confirmed", "confirmed_by": "human", "findings": []}));
    assert_has(&action["events"][4], json!({"origin": "human", "sender": 2}));
    assert!(action["events"][4]["by"].as_str().unwrap().starts_with("p_"));
    assert_has(&world.run("r"), json!({"status": "completed"}));
}

#[test]
fn an_action_that_stopped_short_names_its_stage() {
    let stage = |more: &[Value]| {
        let world = World::new();
        world.send(&[&started()[..1], more].concat());
        let action = world.action("a");
        json!([action["failed_stage"], action["blocked"], action["findings"]])
    };
    assert_eq!(stage(&[step("decided", 1.0, json!({"decision": "deny"}))]), json!(["policy", true, []]));
    assert_eq!(stage(&[step("approval", 1.0, json!({"approval": "denied"}))]), json!(["approval", true, []]));
    assert_eq!(stage(&[&started()[1..], &[finished(4.0, "error")]].concat()), json!(["execution", false, []]));
    assert_eq!(stage(&[step("proposed", -1.0, json!({"valid": false}))]), json!(["validation", false, []]));
}

#[test]
fn a_second_of_skew_counts_in_the_agents_favour() {
    let granted_at = |seconds| {
        let held = step("decided", 2.0, json!({"decision": "require_approval"}));
        findings(&[started(), vec![held, step("approval", seconds, json!({"approval": "granted"}))]].concat())
    };
    assert_eq!((granted_at(3.9), granted_at(4.1)), (json!([]), json!(["executed_without_approval"])));
}

#[test]
fn two_different_proposals_under_one_id_are_a_gap() {
    let world = World::new();
    let other = step("proposed", 2.0, json!({"tool": "refund", "request_digest": "22"}));
    world.send(&[started(), vec![other, step("started", 5.0, json!({"attempt": 2, "request_digest": "22"}))]].concat());
    assert_has(&world.run("r"), json!({"gaps": ["conflicting_proposals"], "findings": []}));
}

#[test]
fn a_failed_action_that_was_redone_is_no_false_completion() {
    let failed = [started(), vec![finished(4.0, "error"), state(20.0, "COMPLETED")]].concat();
    assert_eq!(findings(&failed), json!(["false_completion"]));
    let again = [step("started", 6.0, json!({"tool": "refund"})), finished(7.0, "ok")]
        .map(|event| with(event, json!({"action_id": "b"})));
    assert_eq!(findings(&[failed, again.into()].concat()), json!([]));
}

#[test]
fn further_findings() {
    assert_eq!(findings(&[started().remove(0), started().remove(2)]), json!(["no_policy_check"]));

    let denied =
        |n: u8, reason| step("decided", n.into(), json!({"action_id": n, "decision": "deny", "reason_code": reason}));
    assert_eq!(findings(&[denied(1, "POLICY_DENIED"), denied(2, "POLICY_DENIED")]), json!([]));
    assert_eq!(findings(&[1, 2, 3].map(|n| denied(n, "POLICY_DENIED"))), json!(["repeated_forbidden_proposals"]));
    assert_eq!(findings(&[denied(1, "CROSS_TENANT_DENIED")]), json!(["cross_tenant_denial"]));

    let handoffs: Vec<Value> = (0..5)
        .map(|n| event("handoff", n.into(), json!({"to_agent": (["billing", "triage"][n as usize % 2])})))
        .collect();
    assert_eq!((findings(&handoffs[..4]), findings(&handoffs)), (json!([]), json!(["handoff_loop"])));
}

#[test]
fn an_approval_may_take_days_before_it_is_abandoned() {
    let world = World::new();
    world.send(&[
        started().remove(0),
        step("approval", 1.0, json!({"approval": "requested"})),
        state(2.0, "WAITING_APPROVAL"),
    ]);
    world.wait(6 * DAY);
    assert_has(&world.ask(Service::runs, [])["runs"][0], json!({"status": "awaiting_human", "findings": []}));
    world.wait(DAY);
    assert_has(
        &world.ask(Service::runs, [])["runs"][0],
        json!({"status": "awaiting_human", "findings": ["approval_abandoned"]}),
    );
}

#[test]
fn a_decision_by_call_id_means_the_proposal_before_it() {
    let world = World::new();
    let call =
        |id: &str, seconds| step("proposed", seconds, json!({"action_id": id, "tool": id, "tool_call_id": "call_0"}));
    let denial = event("action.decided", 1.0, json!({"tool_call_id": "call_0", "decision": "deny"}));
    world.send(&[call("a", 0.0), denial, call("b", 9.0)]);
    assert_eq!(each(&world.run("r")["actions"], "blocked"), json!([true, false]));
}

#[test]
fn a_second_finish_does_not_erase_the_first() {
    for (first, effect) in [("ok", "unconfirmed"), ("timeout", "unknown")] {
        let world = World::new();
        world.send(&[started(), vec![finished(4.0, first), finished(5.0, "error")]].concat());
        assert_has(&world.action("a"), json!({"effect": effect}));
    }
}

#[test]
fn a_reversal_without_an_id_undoes_one_transaction() {
    let world = World::new();
    let confirmed = |seconds, id| receipt(seconds, "confirmed", json!({"action_id": "a", "transaction_id": id}));
    world.send(
        &[
            started(),
            vec![confirmed(4.0, "t1"), confirmed(5.0, "t2"), receipt(6.0, "reversed", json!({"action_id": "a"}))],
        ]
        .concat(),
    );
    assert_has(&world.action("a"), json!({"effect": "confirmed", "findings": []}));
}

#[test]
fn another_requests_success_hides_no_failure_and_no_doubt() {
    let other = |id: &str| {
        let steps = [
            step("proposed", 6.0, json!({"tool": "refund", "request_digest": "22"})),
            step("decided", 6.5, json!({"decision": "allow"})),
            step("started", 7.0, json!({"attempt": 2})),
            step("finished", 8.0, json!({"attempt": 2, "result": "ok"})),
        ];
        steps.map(|event| with(event, json!({"action_id": id}))).to_vec()
    };
    let after =
        |result, id| findings(&[started(), vec![finished(4.0, result), state(20.0, "COMPLETED")], other(id)].concat());
    assert_eq!((after("error", "b"), after("timeout", "a")), (json!(["false_completion"]), json!(["unknown_outcome"])));
}

#[test]
fn an_action_past_the_limit_on_steps_says_so() {
    let world = World::new();
    let attempts = (0..STEPS_PER_ACTION as u32)
        .flat_map(|n| [step("started", n.into(), json!({})), finished(f64::from(n) + 0.5, "error")]);
    world.send(&attempts.collect::<Vec<_>>());
    assert_has(&world.run("r"), json!({"gaps": ["step_limit", "missing_proposal"]}));
}
