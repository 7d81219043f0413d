//! The policy of uses, and the review of evaluation cases.

use runfacts_model::vocabulary::Role;
use runfacts_service::read::Params;
use runfacts_service::uses::{NewDecision, UseChange};
use runfacts_service::{Error, Result, Service};
use serde_json::{Value, json};

use crate::support::*;

impl World {
    pub fn allow(&self, purpose: &str, tiers: Option<&[&str]>) {
        let tiers = tiers.map(|tiers| tiers.iter().map(|tier| tier.to_string()).collect());
        self.service.set_use(&self.admin, purpose, UseChange { allowed: true, tiers }).unwrap();
    }

    /// Which of the runs `free`, `paid` and `bare` it holds anything of.
    fn exported(&self, table: &str, purpose: &str) -> Result<Vec<&str>> {
        let mut out = Vec::new();
        self.service.export(&self.admin, table, [("purpose", purpose), ("format", "json")].into())?.write(&mut out)?;
        let out = String::from_utf8(out).unwrap();
        Ok(["free", "paid", "bare"].into_iter().filter(|run| out.contains(&trace(run))).collect())
    }

    pub fn exported_cases(&self) -> Value {
        self.ask(Service::export_cases, [])["cases"].clone()
    }
}

/// A run whose one action was denied.
pub fn denied(run: &str, tier: Option<&str>) -> [Value; 3] {
    let own = |fields| with(json!({"run_id": run, "action_id": format!("of-{run}")}), fields);
    [
        event(
            "run.admitted",
            0.0,
            json!({"run_id": run, "account_tier": tier, "actor": "jane", "task_id": format!("task-{run}")}),
        ),
        step("proposed", 1.0, own(json!({"tool": "refund", "amount": 4711}))),
        step("decided", 2.0, own(json!({"decision": "deny"}))),
    ]
}

fn tiers() -> World {
    let world = World::new();
    for (run, tier) in [("free", Some("free")), ("paid", Some("enterprise")), ("bare", None)] {
        world.send(&denied(run, tier));
        world.send_spans(&[agent(run, 0.0, json!({}))]);
    }
    world.fold();
    world
}

#[test]
fn an_export_needs_an_allowed_purpose_and_keeps_to_its_tiers() {
    let world = tiers();
    assert_eq!(world.exported("runs", "operations").unwrap().len(), 3);
    for purpose in ["evaluation", "training", "resale"] {
        assert!(
            matches!(world.exported("runs", purpose), Err(Error::Forbidden(why)) if why.contains("it allows operations"))
        );
    }
    assert!(matches!(world.exported("runs", "any thing"), Err(Error::Invalid(_))));
    assert_eq!(world.audited("data.exported").len(), 1);

    world.allow("Training", Some(&["free"]));
    let world = world.restart();
    for table in ["runs", "spans", "events", "actions"] {
        assert_eq!(world.exported(table, "training").unwrap(), ["free"], "{table}");
    }
    world.allow("training", Some(&["free", "(none)"]));
    assert_eq!(world.exported("events", "training").unwrap(), ["free", "bare"]);
    assert_has(world.audited("data.exported").last().unwrap(), json!({"table": "events", "purpose": "training"}));
    assert_has(
        world.audited("policy.changed").last().unwrap(),
        json!({"purpose": "training", "tiers": ["free", "_none_"]}),
    );

    assert!(world.service.permit_use(&world.key("other", Role::Admin), "training").is_err());
    assert!(matches!(
        world.service.set_use(&world.key("default", Role::Auditor), "training", UseChange::default()),
        Err(Error::Forbidden(_))
    ));
    world.service.set_use(&world.admin, "training", UseChange::default()).unwrap();
    assert_eq!(each(&json!(world.service.uses(&world.admin).unwrap().uses), "allowed"), json!([true, false, false]));
}

#[test]
fn each_kind_of_case_is_queued() {
    let world = World::new();
    let outcome = |run: &str, outcome: &str| event("outcome", 1.0, json!({"run_id": run, "outcome": outcome}));
    world.send(&denied("denied", None));
    world.send(&[
        outcome("corrected", "corrected"),
        outcome("plain", "completed"),
        event("label", 0.0, json!({"run_id": "labelled", "incident": "model_error"})),
    ]);
    let call = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look", "gen_ai.tool.call.arguments": "[1]"});
    world.send_spans(&Vec::from_iter((2..8).map(|id| span("loop", id, 1, id as f64, call.clone()))));
    for word in ["accepted", "rejected"] {
        world.send(&Vec::from_iter((0..400).map(|number| outcome(&format!("{word}-{number}"), word))));
    }
    assert!(matches!(world.service.review_queue(&world.admin, Params::default()), Err(Error::Forbidden(_))));
    world.allow("evaluation", None);

    let runs = |reason| each(&world.ask(Service::review_queue, [("reason", reason)])["cases"], "run");
    for (reason, run) in
        [("denial", "denied"), ("corrected", "corrected"), ("incident", "labelled"), ("unusual_sequence", "loop")]
    {
        assert_eq!(runs(reason), json!([trace(run)]), "{reason}");
    }
    let samples = ["accepted_sample", "rejected_sample"].map(|reason| runs(reason).as_array().unwrap().len());
    assert!(samples.iter().all(|count| (8..35).contains(count)), "{samples:?}");

    let (mut all, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(next) = cursor {
        let page = world.ask(Service::review_queue, [("sample", "1"), ("limit", "300"), ("cursor", &next)]);
        all.extend(page["cases"].as_array().unwrap().iter().map(|case| case["run"].to_string()));
        cursor = page["next"].as_str().map(String::from);
    }
    assert_eq!((all.len(), std::collections::BTreeSet::from_iter(&all).len()), (804, 804));
    assert!(matches!(world.service.accept_case(&world.admin, "plain", None), Err(Error::Invalid(_))));
}

#[test]
fn only_accepted_cases_of_allowed_tiers_leave_and_as_references() {
    let world = tiers();
    world.allow("evaluation", None);
    assert_eq!(world.exported_cases(), json!([]));
    assert!(matches!(
        world.service.accept_case(&world.key("default", Role::Viewer), "free", None),
        Err(Error::Forbidden(_))
    ));
    let responder = world.key("default", Role::Responder);
    ["free", "paid", "bare"].iter().for_each(|run| _ = world.service.accept_case(&responder, run, None).unwrap());
    world.service.reject_case(&responder, "bare", Some(NewDecision { reason_code: Some("DUPLICATE".into()) })).unwrap();
    assert_eq!(
        world.audited("review.decided")[3],
        json!({"run": trace("bare"), "state": "rejected", "reason_code": "DUPLICATE", "by": "key:2"})
    );
    let listed = |state| world.ask(Service::review_queue, [("state", state)])["cases"].as_array().unwrap().len();
    assert_eq!(["pending", "accepted", "rejected"].map(listed), [0, 2, 1]);
    assert_eq!(each(&json!(world.audited("data.exported")), "rows"), json!([0, 2]));

    world.allow("evaluation", Some(&["free"]));
    let cases = world.exported_cases();
    assert_eq!(each(&cases, "run"), json!([trace("free")]));
    assert_has(&cases[0], json!({"reasons": ["denial"], "day": "2026-12-11", "tools": ["refund"]}));
    assert!(["p_", "task-free", "4711", "key:"].iter().all(|private| !cases.to_string().contains(private)), "{cases}");
    assert_has(world.audited("data.exported").last().unwrap(), json!({"purpose": "evaluation", "rows": 1}));
    assert!(matches!(world.service.reject_case(&responder, "paid", None), Err(Error::Invalid(_))));

    world.service.set_use(&world.admin, "evaluation", UseChange::default()).unwrap();
    assert!(matches!(world.service.export_cases(&world.admin, Params::default()), Err(Error::Forbidden(_))));
}
