//! Captured content expires, is held and erased with its run, and is in no backup.

use runfacts_intake::{Encoding, Signal};
use runfacts_model::Tenant;
use runfacts_model::time::{DAY, HOUR};
use runfacts_service::ingest::Payload;
use runfacts_service::lifecycle::backup;
use runfacts_store::control::documents::{Kind, Which};

use super::*;
use crate::content::say;
use crate::uses::denied;

#[test]
fn content_expires_first_unless_it_is_held_and_goes_with_an_erased_run() {
    let world = World::embedded("");
    world.grant(json!({"expires": "7d"}));
    let values = ["expired", "held", "erased"].map(|run| {
        say(&world, run, "Zebra");
        world.stored_value(run)
    });
    let on_disk =
        |folder: &Path| values.each_ref().map(|value| memchr::memmem::find(&decoded(folder), value).is_some());
    let folder = tempfile::tempdir().unwrap();
    backup::backup(world.folder.path(), folder.path(), 0).unwrap();
    assert_eq!(on_disk(folder.path()), [false; 3]);

    world.hold(json!({"task": trace("held")}));
    assert_eq!(world.erase(json!({"run": "erased"})).removed.content_values, 1);
    say(&world, "erased", "Zebra");
    world.after(3 * DAY - HOUR);
    assert_eq!(on_disk(world.folder.path()), [true, true, false]);
    world.after(2 * HOUR);
    assert_eq!(on_disk(world.folder.path()), [false, true, false]);
    assert_eq!([world.texts("expired"), world.texts("held")], [json!([]), json!(["Zebra"])]);
    assert_eq!(world.service.retention(&world.admin).unwrap().last_applied.unwrap().removed.content_values, 1);
}

#[test]
fn an_erased_persons_logged_messages_are_not_kept_whenever_they_come() {
    let world = World::new();
    world.grant(json!({"task_type": null, "service": "shop", "environment": "(none)"}));
    let log = |run: &str| {
        let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]});
        let record =
            json!({"eventName": "gen_ai.user.message", "traceId": trace(run), "body": {"stringValue": "Zebra"}});
        let request = json!({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": [record]}]}]});
        let payload = Payload::Otlp(Signal::Logs, Encoding::Json);
        world.ingest(world.admin, payload, request.to_string().as_bytes()).unwrap();
    };
    let of_jane = |run| world.send_spans(&[agent(run, 0.0, json!({"user.id": "jane"}))]);
    of_jane("known");
    world.fold();
    world.erase(json!({"person": "jane"}));
    log("known");
    assert_eq!(world.newest_grant()["captured"], 0);

    // Nothing says whose this is until its span comes.
    log("late");
    let value = world.stored_value("late");
    of_jane("late");
    world.after(HOUR);
    assert!(!world.holds(&value));
}

#[test]
fn an_accepted_case_does_not_leave_once_its_run_is_erased() {
    let world = World::new();
    world.allow("evaluation", None);
    for run in ["erased", "kept"] {
        world.send(&denied(run, None));
        world.fold();
        world.service.accept_case(&world.admin, run, None).unwrap();
    }
    world.erase(json!({"run": "erased"}));
    assert_eq!(each(&world.exported_cases(), "run"), json!([trace("kept")]));
    world.after(HOUR);
    let found = world.scan_as(world.admin, &trace("erased"));
    assert!(found["found"].as_array().unwrap().iter().all(|found| found["field"] != "documents"), "{found}");
}

#[test]
fn a_review_decision_does_not_outlive_the_period_of_runs() {
    let world = World::new();
    world.allow("evaluation", None);
    world.send(&denied("old", None));
    world.fold();
    world.service.accept_case(&world.admin, "old", None).unwrap();
    let decisions = || world.control().documents(Tenant::DEFAULT, Kind::Review, Which::Newest(9)).unwrap().len();
    world.after(399 * DAY);
    assert_eq!(decisions(), 1);
    world.after(2 * DAY);
    assert_eq!(decisions(), 0);
}
