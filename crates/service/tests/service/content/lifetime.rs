//! Each way in which content ends, seen in the files.

use runfacts_model::time::{DAY, HOUR, SECOND};
use runfacts_model::{Tenant, TraceId};
use runfacts_store::content::ContentStore;
use serde_json::json;

use super::say;
use crate::support::*;

impl World {
    fn content_store(&self) -> ContentStore {
        ContentStore::beside(self.control().database()).unwrap()
    }

    /// The newest grant's key, as it is stored.
    fn stored_key(&self) -> Vec<u8> {
        let key = self.content_store().grants(Tenant::DEFAULT).unwrap().remove(0).wrapped_key.unwrap();
        assert!(self.holds(&key));
        key
    }

    /// The run's first value, as it is stored.
    pub fn stored_value(&self, run: &str) -> Vec<u8> {
        let homes = [TraceId::from_name(run); 2];
        let value = self.content_store().values_of(Tenant::DEFAULT, homes, 0, 1).unwrap().remove(0).sealed;
        assert!(self.holds(&value));
        value
    }
}

#[test]
fn expiry_destroys_the_key_and_the_values() {
    let world = World::new();
    world.grant(json!({"expires": "4h"}));
    say(&world, "r", "Zebra");
    let (key, value) = (world.stored_key(), world.stored_value("r"));
    world.grant(json!({"fields": ["output"]}));
    let other_key = world.stored_key();

    world.wait(4 * HOUR - SECOND);
    world.service.tend_content().unwrap();
    assert_eq!(world.texts("r"), json!(["Zebra"]));

    // Reading and capture stop on the clock, before any tick.
    world.wait(SECOND);
    assert_eq!(world.texts("r"), json!([]));
    say(&world, "late", "Zebra");
    assert_eq!(each(&world.content("late"), "field"), json!(["output"]));

    world.service.tend_content().unwrap();
    assert!(!world.holds(&key) && !world.holds(&value) && world.holds(&other_key));
    assert_eq!(world.audited("grant.expired"), [json!({"grant": 1, "values": 1, "by": "server"})]);
    let grants = json!(world.service.grants(&world.admin).unwrap().grants);
    assert_has(&grants[1], json!({"state": "expired", "captured": 1, "key_destroyed_at": at(14_500.0)}));
}

#[test]
fn a_grant_that_expired_while_the_server_was_down_ends_at_the_start() {
    let world = World::new();
    world.grant(json!({}));
    let key = world.stored_key();
    world.wait(DAY);
    assert!(!world.crash().holds(&key));
}

#[test]
fn revoking_destroys_them_at_once() {
    let world = World::new();
    world.grant(json!({}));
    say(&world, "r", "Zebra");
    let (key, value) = (world.stored_key(), world.stored_value("r"));
    for _ in 0..2 {
        assert_has(
            &json!(world.service.revoke_grant(&world.admin, "1").unwrap()),
            json!({"state": "revoked", "revoked_by": "local"}),
        );
    }
    assert!(!world.holds(&key) && !world.holds(&value));
    say(&world, "r", "Zebra again");
    assert_eq!((world.texts("r"), world.audited("grant.revoked").len()), (json!([]), 1));
}

#[test]
fn a_revocation_elsewhere_holds_before_this_node_hears_of_it_and_is_finished_here() {
    let world = World::new();
    world.grant(json!({}));
    let key = world.stored_key();
    world.content_store().end_grant(Tenant::DEFAULT, 1, START, Some("key:9")).unwrap();
    say(&world, "r", "Zebra");
    assert_eq!(world.newest_grant()["captured"], 0);
    world.service.tend_content().unwrap();
    assert!(!world.holds(&key));
}

#[test]
fn values_are_removed_by_age_by_run_and_by_tenant() {
    let world = World::new();
    world.grant(json!({"expires": "30d"}));
    ["old", "held"].into_iter().for_each(|run| say(&world, run, "Zebra"));
    world.wait(HOUR);
    ["new", "erased"].into_iter().for_each(|run| say(&world, run, "Zebra"));
    let (key, values) = (world.stored_key(), ["old", "held", "new", "erased"].map(|run| world.stored_value(run)));
    let left = || values.each_ref().map(|value| world.holds(value));

    let (service, tenant, is_held) = (&world.service, Tenant::DEFAULT, |run| run == TraceId::from_name("held"));
    assert_eq!((service.remove_content_before(tenant, service.now(), &is_held, true), left()), (Ok(1), [true; 4]));
    assert_eq!(service.remove_content_before(tenant, service.now(), &is_held, false), Ok(1));
    assert_eq!(left(), [false, true, true, true]);
    assert_eq!(service.remove_content_of_runs(tenant, &[TraceId::from_name("erased")]), Ok(1));
    assert_eq!(left(), [false, true, true, false]);
    assert_eq!((service.remove_content_of_tenant(Tenant(9)), service.remove_content_of_tenant(tenant)), (Ok(0), Ok(2)));
    assert_eq!((left(), world.holds(&key)), ([false; 4], false));
}
