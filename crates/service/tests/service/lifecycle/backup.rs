//! A restored backup gives the same answers, less what has been erased or has expired since.

use std::sync::Arc;

use runfacts_model::time::{DAY, HOUR};
use runfacts_service::Config;
use runfacts_service::lifecycle::backup::{self, Restored, Since};
use tempfile::TempDir;

use super::*;

fn backed_up(world: &World) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    backup::backup(world.folder.path(), folder.path(), world.service.now()).unwrap();
    folder
}

fn journal(world: &World) -> Since {
    Since::Journal(world.folder.path().join(backup::JOURNAL))
}

fn restore(world: &World, from: &TempDir, since: Since) -> Result<(World, Restored), Error> {
    let (to, now) = (tempfile::tempdir().unwrap(), world.service.now());
    let restored = backup::restore(
        from.path(),
        to.path(),
        Some(world.folder.path()),
        since,
        Config::default(),
        Arc::new(move || now),
    );
    assert_eq!(fs::read_dir(to.path()).unwrap().count() == 0, restored.is_err());
    restored.map(|restored| (world.beside(to, ""), restored))
}

#[test]
fn it_gives_the_same_answers_and_holds_no_key() {
    let world = World::embedded("");
    world.refund("flushed", "ana", "lee");
    let world = world.restart();
    world.refund("logged", "ben", "lee");
    world.send_spans(&refund_spans("unfolded", "cy"));
    let folder = backed_up(&world);
    let keys = ["pseudonym.key", "signing.key"].map(|name| fs::read_to_string(world.folder.path().join(name)).unwrap());
    assert_eq!(on_disk(folder.path(), &[keys[0].trim(), keys[1].trim()]), [""; 0]);

    let (restored, said) = restore(&world, &folder, journal(&world)).unwrap();
    assert_eq!(said.stored.runs, 3);
    assert_eq!(answers(&restored.service, &restored.admin), answers(&world.service, &world.admin));
    assert_eq!(restored.run(&trace("logged")), world.run(&trace("logged")));
    assert_eq!(restored.audit_evidence().checkpoint, world.audit_evidence().checkpoint);
}

#[test]
fn a_restore_applies_what_was_erased_held_and_changed_since() {
    let world = World::embedded("");
    ["erased", "held", "expired"].into_iter().for_each(|name| world.refund(name, name, "lee"));
    world.wait(20 * DAY);
    world.refund("approved", "ben", "erased");
    let (folder, person) = (backed_up(&world), world.pseudonym("erased"));
    world.erase(json!({"person": "erased"}));
    world.hold(json!({"task": "held-task"}));
    world.service.change_retention(&world.admin, from(json!({"runs": "25d"}))).unwrap();
    world.after(10 * DAY);

    let (restored, said) = restore(&world, &folder, journal(&world)).unwrap();
    assert_eq!([said.erased.runs, said.erased.records_anonymised, said.expired.runs, said.stored.runs], [1, 1, 1, 2]);
    assert_eq!(
        restored.on_disk(&[&person, "erased-payment", "expired-response-3", "held-response-3"]),
        ["held-response-3"]
    );
    assert_eq!(restored.ask(Service::runs, []), world.ask(Service::runs, []));
    assert_eq!(restored.erasure(1), world.erasure(1));
    assert_eq!(restored.send_spans(&refund_spans("erased", "erased")).accepted, 0);
    assert_eq!(restored.hold(json!({"task": "another"})), "2");
    restored.audit_evidence();

    assert!(restore(&world, &folder, Since::Nothing).unwrap().0.has_run(&trace("erased")));
}

#[test]
fn a_restore_refuses_what_would_be_unsafe() {
    let (world, other) = (World::embedded(""), World::embedded(""));
    world.refund("one", "ana", "lee");
    let old_journal = other.folder.path().join("old.json");
    fs::copy(world.folder.path().join(backup::JOURNAL), &old_journal).unwrap();
    let (early, _) = (backed_up(&world), world.erase(json!({"person": "ana"})));
    let folder = backed_up(&world);
    let refusal = |world: &World, folder: &TempDir, since| restore(world, folder, since).err().unwrap().to_string();

    assert!(refusal(&world, &folder, Since::Configured).contains("--no-journal"));
    assert!(refusal(&world, &folder, Since::Journal(old_journal)).contains("not the newest"));
    assert!(refusal(&world, &early, journal(&other)).contains("another installation"));
    assert!(refusal(&other, &folder, journal(&world)).contains("not the key"));
    assert!(backup::backup(world.folder.path(), folder.path(), 0).unwrap_err().to_string().contains("not empty"));
    let inside = world.folder.path().join("backup");
    assert!(backup::backup(world.folder.path(), &inside, 0).is_err() && !inside.exists());
    fs::write(folder.path().join("control.sqlite"), "cut").unwrap();
    assert!(refusal(&world, &folder, journal(&world)).contains("damaged"));
}

#[test]
fn a_folder_that_was_rolled_back_learns_from_a_journal_that_is_kept_apart() {
    let apart = tempfile::tempdir().unwrap();
    let config = format!("[retention]\njournal = '{}/journal.json'", apart.path().display());
    let world = World::embedded(&config);
    world.refund("one", "ana", "lee");
    let snapshot = world.copied("");
    world.erase(json!({"person": "ana"}));
    world.after(HOUR);
    drop(world);

    let snapshot = snapshot.reconfigured(&config);
    assert!(!snapshot.has_run(&trace("one")));
    snapshot.tend();
    assert_eq!(snapshot.on_disk(&["one-payment"]), [""; 0]);
}

#[test]
fn a_hold_from_after_an_erasure_does_not_bring_its_subject_back() {
    for is_met in [false, true] {
        let world = World::embedded("");
        world.refund("hers", "ana", "lee");
        world.refund("bens", "ben", "ana");
        let (folder, ana) = (backed_up(&world), world.pseudonym("hers"));
        world.erase(json!({"person": "ana"}));
        world.tend();
        world.hold(json!({"from": "2020-01-01"}));
        if is_met {
            assert_eq!(world.erase(json!({"person": "ben"})).holds, [1]);
        }
        let (restored, _) = restore(&world, &folder, journal(&world)).unwrap();
        assert_eq!(restored.on_disk(&["hers-payment", "hers-response-3", "bens-payment"]), ["bens-payment"]);
        assert!(is_met || restored.on_disk(&[&ana]).is_empty());
        assert!(restored.packet("bens-action").is_some());
    }
}

#[test]
fn a_restore_gives_back_no_right_that_was_taken_away() {
    let world = World::embedded("");
    let (service, admin) = (&world.service, &world.admin);
    let keys = [(); 3].map(|()| service.create_key(admin, from(json!({"role": "viewer"}))).unwrap().key);
    let session = service.sign_in_with_key(&keys[2]).unwrap().token;
    service.add_content_reader(admin, from(json!({"key": 3}))).unwrap();
    service.set_use(admin, "training", from(json!({"allowed": true}))).unwrap();
    let folder = backed_up(&world);
    world.wait(HOUR);
    service.set_use(admin, "training", from(json!({"allowed": false}))).unwrap();
    service.rotate_key(admin, "2", &from(json!({"overlap": "1h"}))).unwrap();
    service.revoke_key(admin, "1").unwrap();
    world.wait(2 * HOUR);

    let (restored, _) = restore(&world, &folder, journal(&world)).unwrap();
    let service = &restored.service;
    assert_eq!(keys.map(|key| service.authenticate(Some(&key)).is_ok()), [false, false, true]);
    assert!(service.resume_session(&session).is_err());
    assert!(service.content_readers(admin).unwrap().readers.is_empty());
    assert!(matches!(service.permit_use(admin, "training"), Err(Error::Forbidden(_))));
    assert!(service.verify_audit(admin, Default::default()).unwrap().intact);
}

#[test]
fn an_erased_tenants_releases_and_silences_do_not_come_back() {
    let world = World::embedded("");
    world.send(&[json!({"event_name": "agent.release", "agent": "old-agent", "agent_version": "2", "time": at(1.0)})]);
    world.service.silence(&world.admin, from(json!({"cohort": {"agent": "old-agent"}}))).unwrap();
    world.wait(HOUR);
    let folder = backed_up(&world);
    world.erase(json!({"tenant": "default"}));
    world.after(HOUR);
    let (restored, said) = restore(&world, &folder, journal(&world)).unwrap();
    assert_eq!((said.erased.alerts, restored.in_answers(&["old-agent"])), (1, vec![]));
}

#[test]
fn a_forgotten_config_does_not_cut_long_periods_back_to_the_defaults() {
    let world = World::embedded("[retention]\nspans = '1y'\n");
    world.refund("one", "ana", "lee");
    world.after(100 * DAY);
    let refusal = restore(&world, &backed_up(&world), journal(&world)).err().unwrap().to_string();
    assert!(refusal.contains("--config") && refusal.contains(r#"spans = "30d""#), "{refusal}");

    let meant = world.copied("[retention]\nspans = '30d'\n");
    meant.tend();
    assert_eq!(meant.copied("").run(&trace("one"))["expired_spans"], 5);
}

#[test]
fn a_journal_that_cannot_be_written_stops_the_start_and_says_only_that() {
    let folder = tempfile::tempdir().unwrap();
    let config = format!("[retention]\njournal = {:?}", folder.path().join("absent/journal.json"));
    let opened =
        Service::open(folder.path(), runfacts_service::Config::parse(&config).unwrap(), std::sync::Arc::new(|| 0));
    let refusal = opened.map(drop).unwrap_err().to_string();
    assert!(refusal.contains("cannot be written") && !refusal.contains("in force"), "{refusal}");
}
