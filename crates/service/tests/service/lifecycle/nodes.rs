//! Removal while other nodes die, or are busy.

use std::time::Duration;

use runfacts_model::vocabulary::Role;
use runfacts_store::database::Sql;

use super::*;
use crate::backend::Backend;

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn an_erasure_waits_for_an_insert_whose_node_died() {
    let world = World::on(Backend::cluster(), "");
    let control = world.control();
    world.send_spans(&refund_spans("hers", "ana@example.com"));
    // As if it had been announced and stored, and never confirmed.
    control.database().script("UPDATE changes SET key = key - 1, due = now_ms() + 600000").unwrap();
    let erased = world.service.erase(&world.admin, from(json!({"person": "ana@example.com"})));
    assert!(matches!(erased, Err(Error::Unavailable(problem)) if problem.contains("goes on in the background")));
    let world = world.crash();
    assert_eq!(json!(world.erasure(1).state), "hiding");

    control.database().script("UPDATE changes SET due = 0").unwrap();
    world.tend();
    assert_eq!((json!(world.erasure(1).state), world.erasure(1).removed.runs), (json!("complete"), 1));
    assert!(!world.has_run(&trace("hers")) && world.on_disk(&["hers-response-2"]).is_empty());
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_tenant_that_another_node_is_busy_with_holds_up_no_other() {
    let world = World::on(Backend::cluster(), "");
    world.refund("hers", "ana@example.com", "lee");
    world.refund("bens", "ben", "ana@example.com");
    world.send_as(world.key("acme", Role::Admin), &started());
    let control = world.control();
    let (acme, _) = control.tenants().unwrap().into_iter().find(|(_, name)| name == "acme").unwrap();
    let take = |work| control.database().lease(&format!("{work} {}", acme.0), Duration::ZERO).unwrap().unwrap();
    let _busy = ["fold", "lifecycle"].map(take);

    world.hold(json!({"task": "another"}));
    assert_eq!(world.erase(json!({"person": "ana@example.com", "dry_run": true})).removed.runs, 1);
    assert_eq!(world.erase(json!({"person": "ana@example.com"})).removed.runs, 1);
    assert!(!world.has_run(&trace("hers")) && world.has_run(&trace("bens")));
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn every_node_notes_a_version_anew_once_its_tenant_is_erased() {
    let first = World::on(Backend::cluster(), "");
    let second = first.peer();
    let send = |name, seconds| {
        second.send_spans(&[agent(name, seconds, json!({"runfacts.agent_version": "7"}))]);
        second.ask(Service::releases, [])["releases"].as_array().unwrap().len()
    };
    assert_eq!(send("before", 0.0), 1);
    first.erase(json!({"tenant": "default"}));
    [&first, &second].into_iter().for_each(|node| node.service.exchange_notes().unwrap());
    first.wait(runfacts_model::time::DAY);
    assert_eq!(send("after", 80_000.0), 1);
}
