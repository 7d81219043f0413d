//! The life of a key, and of a session.

use runfacts_model::limits::UNKNOWN_KEYS_AT_ONCE;
use runfacts_model::time::{DAY, HOUR, MINUTE, SECOND};
use runfacts_model::vocabulary::Role;
use runfacts_service::access::{IssuedKey, Rotation};
use runfacts_service::{Error, Result};
use serde_json::{Value, json};

use super::refusal;
use crate::support::*;

const OIDC: &str = "url = 'http://127.0.0.1:1'\n[oidc]\nissuer = 'http://127.0.0.1:1'\nclient_id = 'c'\n\
    [[oidc.roles]]\nclaim = 'groups'\nvalue = 'sre'\ntenant = 'acme'\nrole = 'viewer'";

fn create(world: &World, fields: Value) -> Result<IssuedKey> {
    world.service.create_key(&world.admin, serde_json::from_value(fields).unwrap())
}

#[test]
fn a_rotated_key_works_until_the_overlap_ends() {
    let world = World::new();
    let works = |key: &IssuedKey| world.service.authenticate(Some(&key.key)).is_ok();
    let rotate =
        |id, overlap: &str| world.service.rotate_key(&world.admin, id, &Rotation { overlap: Some(overlap.into()) });
    let old = create(&world, json!({"role": "ingest", "name": "agents", "expires_in": "30d"})).unwrap();
    world.wait(10 * DAY);
    let new = rotate("1", "1h").unwrap();
    assert_has(&json!(new), json!({"id": 2, "role": "ingest", "name": "agents"}));
    assert_eq!(new.facts.expires.unwrap().0, world.service.now() + 30 * DAY);
    assert!(matches!(rotate("1", "1h"), Err(Error::Invalid(_))));
    world.wait(HOUR - 1);
    assert_eq!([&old, &new].map(works), [true, true]);
    world.wait(1);
    assert_eq!([&old, &new].map(works), [false, true]);

    // An overlap never lengthens a key's life.
    let newest = rotate("2", "90d").unwrap();
    assert_eq!(newest.replaces.as_ref().unwrap().expires, new.facts.expires);
    world.service.revoke_key(&world.admin, "2").unwrap();
    assert_eq!([&new, &newest].map(works), [false, true]);
    assert_eq!(
        each(&json!(world.service.keys(&world.admin).unwrap())["keys"], "state"),
        json!(["expired", "revoked", "active"])
    );
}

#[test]
fn an_admin_manages_only_their_own_tenants_keys() {
    let world = World::new();
    let (service, other) = (&world.service, world.key("other", Role::Admin));
    assert!(matches!(service.revoke_key(&world.admin, "1"), Err(Error::NotFound(_))));
    assert!(matches!(service.rotate_key(&world.admin, "1", &Rotation::default()), Err(Error::NotFound(_))));
    assert!(matches!(create(&world, json!({"role": "admin", "tenant": "other"})), Err(Error::Forbidden(_))));
    assert!(matches!(create(&world, json!({"role": "admin", "name": "\u{1b}[2J"})), Err(Error::Invalid(_))));
    create(&world, json!({"role": "viewer", "tenant": "default"})).unwrap();
    assert_eq!([world.admin, other].map(|admin| service.keys(&admin).unwrap().keys[0].id), [2, 1]);
    assert_eq!(service.keys(&other).unwrap().keys.len(), 1);
}

#[test]
fn failures_are_throttled_and_lock_no_known_key_out() {
    let world = World::new();
    let key = create(&world, json!({"role": "viewer"})).unwrap().key;
    let guess = || world.service.authenticate(Some("rfk_guess")).unwrap_err();
    (0..UNKNOWN_KEYS_AT_ONCE).for_each(|_| assert!(matches!(guess(), Error::Unauthenticated(_))));
    (0..1000).for_each(|_| assert!(matches!(guess(), Error::Throttled(_))));
    assert!(world.service.sign_in_with_key(&key).is_ok());
    world.wait(SECOND);
    assert!(matches!(guess(), Error::Unauthenticated(_)));
}

#[test]
fn a_session_outlives_a_restart_and_ends_with_its_time_or_its_key() {
    let world = World::configured("session = '1h'");
    let lasting = create(&world, json!({"role": "viewer"})).unwrap().key;
    let brief = create(&world, json!({"role": "viewer", "expires_in": "10m"})).unwrap().key;
    let revoked = create(&world, json!({"role": "viewer"})).unwrap().key;
    let tokens = [&lasting, &lasting, &brief, &revoked].map(|key| world.service.sign_in_with_key(key).unwrap().token);
    let world = world.restart();
    let alive = || tokens.each_ref().map(|token| world.service.resume_session(token).is_ok());
    assert_eq!(alive(), [true; 4]);

    world.service.sign_out(&tokens[1]).unwrap();
    world.service.revoke_key(&world.admin, "3").unwrap();
    assert_eq!(alive(), [true, false, true, false]);
    world.wait(10 * MINUTE);
    assert_eq!(alive(), [true, false, false, false]);
    assert!(world.service.resume_session(&tokens[0].replacen('0', "1", 1)).is_err());
    world.wait(50 * MINUTE);
    assert_eq!(alive(), [false; 4]);

    let sender = create(&world, json!({"role": "ingest"})).unwrap().key;
    assert!(matches!(world.service.sign_in_with_key(&sender), Err(Error::Forbidden(_))));
}

#[test]
fn an_identity_provider_ends_local_mode_and_its_config_is_checked() {
    let world = World::new().reconfigured(OIDC);
    assert!(matches!(world.service.authenticate(None), Err(Error::Unauthenticated(_))));
    let cases = [
        ("url = 'http://127.0.0.1:1'\n", "", "needs `url`"),
        ("url = 'http://127.0.0.1:1'", "url = 'https://example.com/runfacts'", "no path"),
        ("issuer = 'http://127.0.0.1:1'", "issuer = 'http://example.com'", "https"),
        ("'viewer'", "'ingest'", "viewer, responder"),
        ("'acme'", "'a b'", "tenant's name"),
    ];
    for (from, to, expected) in cases {
        let told = refusal(&OIDC.replace(from, to));
        assert!(told.contains(expected), "{told}");
    }
}
