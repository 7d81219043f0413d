//! One tenant's flood is refused, retryably, and the other tenant goes on.

use runfacts_model::limits::{BYTES_IN_FLIGHT, CALLS_AT_ONCE, REQUEST_BYTES};
use runfacts_model::time::{MINUTE, SECOND};
use runfacts_model::vocabulary::Role;
use runfacts_service::ingest::Payload;
use runfacts_service::{Caller, Error, Result};
use serde_json::{Value, json};

use super::refusal;
use crate::support::*;

fn tenants(config: &str) -> (World, Caller, Caller) {
    let world = World::configured(config);
    let [loud, quiet] = ["loud", "quiet"].map(|name| world.key(name, Role::Admin));
    (world, loud, quiet)
}

fn send(world: &World, caller: Caller, runs: std::ops::Range<u32>) -> Result<()> {
    let events: Value = runs.map(|run| event("run.admitted", 0.0, json!({"run_id": format!("r{run}")}))).collect();
    world.ingest(caller, Payload::Events, events.to_string().as_bytes()).map(drop)
}

#[track_caller]
fn assert_deferred<T>(result: Result<T>, limit: &str) {
    match result.map(drop) {
        Err(Error::Unavailable(message)) => assert!(message.contains(limit), "{message}"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_rate_allows_a_burst_and_then_its_average() {
    let (world, loud, quiet) = tenants("[limits]\nrecords_per_second = 10\ntenants.large.records_per_second = 1000");
    // More than a burst gets in, or it never could, and is paid for afterwards.
    send(&world, loud, 0..150).unwrap();
    assert_deferred(send(&world, loud, 0..1), "10 records a second");
    send(&world, quiet, 0..99).unwrap();
    let large = world.key("large", Role::Ingest);
    (0..3).for_each(|_| send(&world, large, 0..150).unwrap());
    world.wait(5 * SECOND);
    assert_deferred(send(&world, loud, 0..1), "10 records a second");
    world.wait(SECOND);
    assert_eq!((0..100).take_while(|_| send(&world, loud, 0..1).is_ok()).count(), 10);
}

#[test]
fn malformed_requests_count_against_the_rate_of_bytes() {
    let (world, loud, quiet) = tenants("limits.tenants.loud.bytes_per_second = '1 KiB'");
    assert!(matches!(world.ingest(loud, Payload::Events, &[b'x'; 10 << 10]), Err(Error::BadRequest(_))));
    assert_deferred(send(&world, loud, 0..1), "1024 bytes a second");
    (0..2).for_each(|_| send(&world, quiet, 0..200).unwrap());
}

#[test]
fn a_tenant_that_fills_the_memory_for_requests_shuts_out_only_itself() {
    let (world, loud, quiet) = tenants("");
    let piece = vec![b' '; REQUEST_BYTES];
    let hold =
        |caller| world.service.begin_upload(&caller).and_then(|mut upload| upload.extend(&piece).map(|()| upload));
    let flood: Vec<_> = (0..BYTES_IN_FLIGHT / REQUEST_BYTES).map(|_| hold(loud).unwrap()).collect();
    assert_deferred(send(&world, loud, 0..1), "in flight");
    send(&world, quiet, 0..1).unwrap();
    hold(quiet).unwrap();
    drop(flood);
    send(&world, loud, 0..1).unwrap();
}

#[test]
fn a_tenants_calls_wait_in_a_queue_of_their_own() {
    let (world, loud, quiet) = tenants("limits.calls_per_second = 2");
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let mut turns = Vec::new();
        for _ in 0..CALLS_AT_ONCE {
            turns.push(world.service.turn(&loud).await.unwrap());
        }
        let mut waiting = std::pin::pin!(world.service.turn(&loud));
        assert!(waiting.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop())).is_pending());
        world.service.turn(&quiet).await.unwrap();
        turns.clear();
        waiting.await.unwrap();
        for _ in CALLS_AT_ONCE + 1..20 {
            world.service.turn(&loud).await.unwrap();
        }
        assert_deferred(world.service.turn(&loud).await, "2 calls a second");
    });
}

#[test]
fn a_tenant_at_its_limit_of_storage_can_read_and_cannot_send() {
    let (world, loud, quiet) = tenants("limits.stored_records = 50");
    send(&world, loud, 0..50).unwrap();
    send(&world, quiet, 0..48).unwrap();
    world.wait(MINUTE);
    world.service.measure_storage_if_due().unwrap();
    assert_deferred(send(&world, loud, 0..1), "50 stored records");
    send(&world, quiet, 1..2).unwrap();
    world.service.run(&loud, "r1", |_| ()).unwrap();

    let world = world.restart();
    assert_deferred(send(&world, loud, 0..1), "50 stored records");
    let world = world.reconfigured("[limits]\nstored_records = 50\ntenants.loud.stored_records = 51");
    send(&world, loud, 0..1).unwrap();
}

#[test]
fn a_limit_that_cannot_be_meant_is_refused() {
    let cases = [
        ("limits.bytes_per_second = 20", "a size in quotes"),
        ("limits.bytes_per_second = '20 G'", "a size in quotes"),
        ("limits.records_per_second = 0", "nonzero"),
        ("limits.tenants.a.tenants.b.bytes_per_second = '1 GB'", "no tenants of its own"),
    ];
    for (config, expected) in cases {
        assert!(refusal(config).contains(expected), "{}", refusal(config));
    }
}
