//! The erasure of someone who signed in, and so stands in the audit log.

use runfacts_evidence::trail::Chain;
use runfacts_model::time::HOUR;
use runfacts_model::vocabulary::Role;
use runfacts_service::access;
use runfacts_store::database::Sql;

use super::*;

/// Gives the token and the pseudonym of Ana, who has acted as an admin. Her session is as a provider's sign-in leaves it.
fn with_ana_signed_in(world: &World) -> (String, String) {
    world.refund("hers", "ana", "lee");
    let (service, control, ana) = (&world.service, world.control(), world.pseudonym("hers"));
    let key = access::create_key(&*control, "default", Role::Admin, None, 0, None).unwrap();
    let token = service.sign_in_with_key(&key).unwrap().token;
    let stored = control.database().one("SELECT body FROM documents WHERE kind = 'session'", &[]).unwrap();
    let holder = json!({"holder": {"person": {"pseudonym": hex::decode(&ana[2..]).unwrap(), "role": "admin"}}});
    let session = with(serde_json::from_str(&stored.get::<String>(0).unwrap()).unwrap(), holder).to_string();
    control.database().execute("UPDATE documents SET body = ?1 WHERE kind = 'session'", &[&session]).unwrap();

    let her = service.resume_session(&token).unwrap();
    service.set_use(&her, "training", from(json!({"allowed": true}))).unwrap();
    service.add_content_reader(&her, from(json!({"me": true}))).unwrap();
    service.place_hold(&her, from(json!({"task": "another"}))).unwrap();
    service.erase(&her, from(json!({"run": "another-run"}))).unwrap();
    (token, ana)
}

fn entries_by(world: &World, name: &str) -> Vec<Value> {
    from(world.ask(Service::audit_log, [("by", name), ("order", "oldest")])["entries"].take())
}

/// As the server sees it, and as an auditor does from the entries alone.
fn problem(world: &World) -> Option<String> {
    let mut chain = Chain::through(None);
    let entries = world.service.audit_log(&world.admin, [("order", "oldest")].into()).unwrap().entries;
    let checked = entries.iter().try_for_each(|entry| chain.push(entry)).and_then(|()| chain.finish());
    let problem = world.service.verify_audit(&world.admin, Params::default()).unwrap().problem;
    assert_eq!(problem, checked.err().map(|failure| failure.message));
    problem
}

#[test]
fn her_entries_lose_her_name_and_the_chain_still_verifies() {
    let world = World::new();
    let (token, ana) = with_ana_signed_in(&world);
    let before = entries_by(&world, "ana");
    assert_eq!((before.len(), &before[1]["by"], &before[1]["details"]["added"]), (4, &json!(ana), &json!(ana)));
    assert_eq!(problem(&world), None);
    let her = world.service.resume_session(&token).unwrap();
    assert!(matches!(world.service.erase(&her, from(json!({"person": "ana"}))), Err(Error::Forbidden(_))));

    let hold = world.hold(json!({"from": "1h"}));
    assert_eq!(world.erase(json!({"person": "ana"})).held.audit_entries, 4);
    assert_eq!(entries_by(&world, "ana"), before);
    world.service.release_hold(&world.admin, &hold).unwrap();
    world.after(HOUR);
    assert_eq!(world.erasure(3).removed.audit_entries, 4);
    assert_eq!(world.on_disk(&[&ana, before[0]["salts"][&ana].as_str().unwrap()]), [""; 0]);
    assert!(world.service.resume_session(&token).is_err() && entries_by(&world, "ana").is_empty());
    let after = entries_by(&world, &world.erasure(1).requested_by);
    assert_eq!((each(&json!(after), "hash"), problem(&world)), (each(&json!(before), "hash"), None));
}

#[test]
fn a_name_cannot_be_changed_or_taken_away_unnoticed() {
    let world = World::new();
    let (_, ana) = with_ana_signed_in(&world);
    let control = world.control();
    let rename = "UPDATE documents SET body = replace(body, ?1, ?2) WHERE kind = 'alias'";
    control.database().execute(rename, &[&ana, &format!("p_{}", "0".repeat(24))]).unwrap();
    assert_eq!(problem(&world).unwrap(), "entry 3 was edited");
    control.database().script("DELETE FROM documents WHERE kind = 'alias'").unwrap();
    assert_eq!(problem(&world).unwrap(), "entry 3 has lost its author, and not by an erasure");
}
