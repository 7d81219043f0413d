//! What the audit log holds, and what its verification catches.

use runfacts_evidence::trail::{Entry, Head};
use runfacts_model::Tenant;
use runfacts_model::time::DAY;
use runfacts_model::vocabulary::Role;
use runfacts_service::audit::{Act, AuditVerdict, record_offline};
use runfacts_service::read::Params;
use runfacts_service::{Error, Service};
use runfacts_store::database::Sql;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::*;

fn of<T: DeserializeOwned>(fields: Value) -> T {
    serde_json::from_value(fields).unwrap()
}

fn log(world: &World) -> Value {
    world.ask(Service::audit_log, [("order", "oldest"), ("limit", "1000")])["entries"].take()
}

fn verify(world: &World, since: Option<Head>) -> AuditVerdict {
    let since = since.map(|head| head.to_string()).unwrap_or_default();
    world.service.verify_audit(&world.admin, [("since", &since[..])].into()).unwrap()
}

fn head(world: &World) -> Head {
    let keys = world.service.evidence_keys(&world.admin).unwrap();
    Head::open(&verify(world, None).head.unwrap(), &[keys.key]).unwrap()
}

fn tamper(world: &World, sql: &str) {
    world.control().database().script(sql).unwrap();
}

fn label(world: &World) -> Result<(), Error> {
    world.service.label(&world.admin, "r", &of(json!({"incident": "escalated", "by": "ana"})))
}

/// One entry a day.
fn with_entries(count: usize) -> World {
    let world = World::new();
    world.send(&started());
    for _ in 0..count {
        label(&world).unwrap();
        world.wait(DAY);
    }
    world
}

#[test]
fn each_act_is_recorded_with_who_did_it_and_no_raw_id() {
    let world = World::new();
    let (service, admin) = (&world.service, &world.key("default", Role::Admin));
    world.send(&started());
    world.send(&[event("run.admitted", 0.0, json!({"task_id": "ana@example.com"}))]);
    service.label(admin, "r", &of(json!({"root_cause": "STALE_INDEX", "by": "ana"}))).unwrap();
    service.settle(admin, "a", &of(json!({"receipt": "failed", "by": "ana"}))).unwrap();
    service.silence(admin, of(json!({"cohort": {"agent": "support"}, "by": "ana"}))).unwrap();
    service.lift_silence(admin, "1").unwrap();
    service.request_stop(admin, of(json!({"task": "ana@example.com", "by": "ana"}))).unwrap();
    service.lift_stop(admin, "1").unwrap();
    service.action_evidence(admin, "a").unwrap();
    service.evidence(admin, [("task_id", "ana@example.com")].into()).unwrap();
    service.evidence_log(admin, Params::default()).unwrap();
    service.rotate_evidence_key(admin).unwrap();
    let key = service.create_key(admin, of(json!({"role": "viewer", "name": "ana"}))).unwrap().key;
    service.sign_out(&service.sign_in_with_key(&key).unwrap().token).unwrap();
    service.rotate_key(admin, "2", &of(json!({}))).unwrap();
    service.revoke_key(admin, "2").unwrap();
    // What is refused did not happen.
    service.lift_stop(admin, "9").unwrap_err();
    service.action_evidence(admin, "absent").unwrap_err();

    let entries = log(&world);
    let told = |entry: &Value| format!("{} {}", entry["by"].as_str().unwrap(), entry["act"].as_str().unwrap());
    let expected = "operator key.created, key:1 run.labelled, key:1 action.settled, key:1 silence.created, \
        key:1 silence.lifted, key:1 stop.requested, key:1 stop.lifted, key:1 evidence.read, key:1 evidence.exported, \
        key:1 evidence.exported, key:1 evidence.key_rotated, key:1 key.created, key:2 session.started, \
        key:2 session.ended, key:1 key.rotated, key:1 key.revoked";
    assert_eq!(Vec::from_iter(entries.as_array().unwrap().iter().map(told)).join(", "), expected);
    assert_eq!(entries[1]["details"], json!({"run": trace("r"), "root_cause": "STALE_INDEX"}));
    let details = each(&entries, "details").to_string();
    assert!(!details.contains("ana") && !details.contains(&key), "{details}");
    assert_eq!((verify(&world, None).intact, verify(&world, None).entries), (true, 16));

    let numbers = |name, value| each(&world.ask(Service::audit_log, [(name, value)])["entries"], "number");
    assert_eq!(numbers("act", "stop"), json!([7, 6]));
    assert_eq!(numbers("act", "key.created"), json!([12, 1]));
    assert_eq!(numbers("by", "key:2"), json!([14, 13]));
    assert_eq!(numbers("cursor", "3"), json!([2, 1]));
    let other = world.key("other", Role::Auditor);
    assert_eq!(service.audit_log(&other, Params::default()).unwrap().entries.len(), 1);
}

#[test]
fn an_operation_fails_if_its_entry_cannot_be_written() {
    let world = with_entries(0);
    let (service, admin) = (&world.service, &world.admin);
    tamper(&world, "ALTER TABLE audit RENAME TO elsewhere");
    assert!(matches!(label(&world), Err(Error::Internal(_))));
    assert!(matches!(service.action_evidence(admin, "a"), Err(Error::Internal(_))));
    assert!(matches!(service.request_stop(admin, of(json!({"run": "r"}))), Err(Error::Internal(_))));
    assert!(matches!(service.create_key(admin, of(json!({"role": "admin"}))), Err(Error::Internal(_))));
    assert_eq!(world.run("r")["incidents"], json!([]));
    assert!(service.stops(admin).unwrap().stops.is_empty());
    assert_eq!(each(&json!(service.keys(admin).unwrap())["keys"], "state"), json!(["revoked"]));
}

#[test]
fn edits_and_removals_are_caught() {
    let cases = [
        ("UPDATE audit SET author = 'key:7' WHERE number = 2", "entry 2 was edited"),
        ("UPDATE audit SET time = time + 1 WHERE number = 4", "entry 4 was edited"),
        ("UPDATE audit SET details = 'x' WHERE number = 1", "entry 1 was edited"),
        ("UPDATE audit SET seal = NULL WHERE number = 3", "entry 3 is not what this server wrote"),
        ("DELETE FROM audit WHERE number = 2", "entry 3 does not follow entry 1"),
        ("DELETE FROM audit WHERE number < 3", "entries 1 to 2 are gone"),
    ];
    for (sql, expected) in cases {
        let world = with_entries(4);
        tamper(&world, sql);
        let verdict = verify(&world, None);
        assert!(!verdict.intact && verdict.head.is_none(), "{sql}");
        assert!(verdict.problem.as_ref().unwrap().contains(expected), "{sql}: {verdict:?}");
    }
}

#[test]
fn a_chain_that_is_computed_anew_without_the_secret_is_caught() {
    let world = with_entries(1);
    let old: Entry = of(log(&world)[0].take());
    let new = Entry::after(Head::EMPTY, old.time, &old.act, "key:7", old.details);
    world.control().database().execute("UPDATE audit SET author = 'key:7', hash = ?1", &[&new.hash.0]).unwrap();
    label(&world).unwrap();
    assert_eq!(verify(&world, None).problem.unwrap(), "entry 1 is not what this server wrote");
}

#[test]
fn a_cut_tail_is_caught_against_a_saved_head_even_once_the_log_has_grown_again() {
    let world = with_entries(3);
    let saved = Some(head(&world));
    assert!(verify(&world, saved).intact);
    tamper(&world, "DELETE FROM audit WHERE number = 3");
    assert!(verify(&world, None).intact);
    assert_eq!(verify(&world, saved).problem.unwrap(), "the log was cut: it reached entry 3, and ends at 2");
    (0..2).for_each(|_| label(&world).unwrap());
    assert!(verify(&world, saved).problem.unwrap().contains("rewritten"));
}

#[test]
fn retention_leaves_a_chain_that_verifies() {
    let world = with_entries(5);
    let (service, saved) = (&world.service, Some(head(&world)));
    let before = service.now() - 3 * DAY;
    assert_eq!(service.audit_older_than(Tenant::DEFAULT, before).unwrap(), 2);
    assert_eq!([(); 2].map(|()| service.trim_audit(Tenant::DEFAULT, before).unwrap()), [2, 0]);
    assert_eq!(each(&log(&world), "number"), json!([3, 4, 5, 6]));
    assert_has(&json!(verify(&world, saved)), json!({"intact": true, "entries": 4, "dropped": 2}));

    world.wait(DAY);
    assert_eq!(service.trim_audit(Tenant::DEFAULT, service.now()).unwrap(), 4);
    label(&world).unwrap();
    assert_has(&json!(verify(&world, saved)), json!({"intact": true, "entries": 2, "dropped": 6}));
    tamper(&world, "DELETE FROM audit WHERE number = 7");
    assert!(!verify(&world, None).intact);
}

#[test]
fn writers_with_connections_of_their_own_make_one_chain() {
    let world = with_entries(0);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let control = world.control();
                (0..15)
                    .for_each(|_| record_offline(&*control, Tenant::DEFAULT, START, Act::Backup, json!({})).unwrap());
            });
        }
        (0..15).for_each(|_| label(&world).unwrap());
    });
    assert_has(&json!(verify(&world, None)), json!({"intact": true, "entries": 60}));
}

#[test]
fn a_change_of_the_config_is_recorded_at_the_next_start() {
    let changes = |world: &World| each(&each(&log(world), "details"), "sections");
    let world = World::new().reconfigured("silence = '5m'\n[allow]\na = 'label'\nb = 'id'");
    assert_eq!(changes(&world), json!([["allow", "silence"]]));
    let world =
        world.reconfigured("# The same.\nlisten = '127.0.0.1:0'\nsilence = '5m'\nallow = {b = 'id', a = 'label'}");
    let world = world.reconfigured("silence = '5m'");
    assert_eq!(changes(&world), json!([["allow", "silence"], ["allow"]]));
}

#[test]
fn labels_that_come_as_events_and_the_key_for_relays_are_recorded_too() {
    let world = World::embedded("");
    world.send(&started());
    world.send(&[event("label", 1.0, json!({"trace_id": trace("r"), "incident": "escalated"}))]);
    runfacts_service::relay::key_of(world.folder.path(), &Default::default(), "default").unwrap();
    assert_eq!(each(&log(&world), "act"), json!(["run.labelled", "key.read_for_relay"]));
    assert_eq!(log(&world)[0]["details"], json!({"labels": 1, "runs": [trace("r")]}));
}
