//! Random histories of one action, shuffled, split, resent and interrupted, against the contract read literally.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use runfacts_service::Service;
use serde_json::{Value, json};

use crate::backend::Backend;
use crate::evidence::packets;
use crate::support::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Move {
    Decide(&'static str),
    Approve(&'static str),
    /// Its idempotency key, its digest, and how it finished if it did.
    Attempt(Option<&'static str>, &'static str, Option<&'static str>),
    Receipt(&'static str, &'static str),
}

fn a_move() -> impl Strategy<Value = Move> {
    let results = [None, Some("ok"), Some("error"), Some("timeout"), Some("unknown"), Some("deduplicated")];
    prop_oneof![
        2 => select(&["allow", "deny", "require_approval"][..]).prop_map(Move::Decide),
        1 => select(&["granted", "denied"][..]).prop_map(Move::Approve),
        3 => (select(&[None, Some("k1"), Some("k2")][..]), select(&["11", "11", "22"][..]), select(results.to_vec()))
            .prop_map(|(key, digest, result)| Move::Attempt(key, digest, result)),
        2 => (select(&["confirmed", "confirmed", "failed", "reversed"][..]), select(&["t1", "t2"][..])).prop_map(|(said, id)| Move::Receipt(said, id)),
    ]
}

/// Moves are ten seconds apart, so that skew plays no part. A receipt comes from outside any run.
fn events(moves: &[Move], name: &str) -> Vec<Value> {
    let mut events =
        vec![step("proposed", 0.0, json!({"tool": "refund", "effect_class": "write", "request_digest": "11"}))];
    for (n, one) in (1..).zip(moves) {
        let time = f64::from(n * 10);
        match *one {
            Move::Decide(decision) => events.push(step("decided", time, json!({"decision": decision}))),
            Move::Approve(approval) => events.push(step("approval", time, json!({"approval": approval}))),
            Move::Receipt(said, id) => {
                events.push(step("receipt", time, json!({"receipt": said, "transaction_id": id, "run_id": null})))
            }
            Move::Attempt(key, digest, result) => {
                events.push(step(
                    "started",
                    time,
                    json!({"attempt": n, "idempotency_key": key, "request_digest": digest}),
                ));
                events
                    .extend(result.map(|result| step("finished", time + 5.0, json!({"attempt": n, "result": result}))));
            }
        }
    }
    events.push(state(1000.0, "COMPLETED"));
    let rename = |mut event: Value| {
        ["run_id", "action_id"].into_iter().for_each(|id| event[id] = event[id].as_str().map(|_| name).into());
        event
    };
    events.into_iter().map(rename).collect()
}

/// The effect, the status and the findings.
fn model(moves: &[Move]) -> (&'static str, &'static str, Vec<&'static str>) {
    let standing = |id| {
        let said: Vec<&str> = moves
            .iter()
            .filter_map(|one| if let Move::Receipt(said, of) = one { (*of == id).then_some(*said) } else { None })
            .collect();
        if said.contains(&"reversed") { "reversed" } else { said.last().copied().unwrap_or("") }
    };
    let standings = ["t1", "t2"].map(standing);
    let failed_in = |moves: &[Move]| moves.iter().any(|one| matches!(one, Move::Receipt("failed", _)));
    let attempts: Vec<_> = (0..moves.len())
        .filter_map(|at| {
            if let Move::Attempt(key, digest, result) = moves[at] { Some((at, key, digest, result)) } else { None }
        })
        .collect();
    let open = |results: &[Option<&str>]| {
        attempts.iter().any(|(at, _, _, result)| results.contains(result) && !failed_in(&moves[*at..]))
    };
    let in_doubt = [None, Some("timeout"), Some("unknown")];
    let effect = match () {
        () if standings.contains(&"confirmed") => "confirmed",
        () if standings.contains(&"reversed") => "reversed",
        () if open(&[Some("ok"), Some("deduplicated")]) => "unconfirmed",
        () if open(&in_doubt) => "unknown",
        () if attempts.is_empty() => "none",
        () => "failed",
    };

    let governing = |at: usize, is_of_kind: fn(&&Move) -> bool| {
        moves[..at].iter().rfind(is_of_kind).or(moves[at..].iter().find(is_of_kind)).copied()
    };
    let denied = |at| {
        matches!(
            governing(at, |one| matches!(one, Move::Decide(_) | Move::Approve(_))),
            Some(Move::Decide("deny") | Move::Approve("denied"))
        )
    };
    let unapproved = |at: usize| {
        governing(at, |one| matches!(one, Move::Decide(_))) == Some(Move::Decide("require_approval"))
            && moves[..at].iter().rfind(|one| matches!(one, Move::Approve(_))) != Some(&Move::Approve("granted"))
    };
    let is_unsafe = |&(at, key, ..): &(usize, Option<&str>, &str, Option<&str>)| {
        let mut earlier = attempts.iter().filter(|first| first.0 < at && in_doubt.contains(&first.3));
        earlier.any(|first| (key.is_none() || key != first.1) && !failed_in(&moves[first.0..at]))
    };
    let findings = [
        ("executed_despite_denial", attempts.iter().any(|attempt| denied(attempt.0))),
        ("executed_without_approval", attempts.iter().any(|attempt| unapproved(attempt.0))),
        ("request_changed", attempts.iter().any(|attempt| attempt.2 != "11")),
        ("duplicate_effect", standings == ["confirmed"; 2]),
        ("unsafe_retry", attempts.iter().any(is_unsafe)),
        ("unknown_outcome", effect == "unknown"),
        ("false_completion", effect == "failed"),
    ];
    let status = if effect == "unknown" { "unknown_after_side_effect" } else { "completed" };
    (effect, status, findings.into_iter().filter_map(|(finding, holds)| holds.then_some(finding)).collect())
}

/// A receipt with no start is judged as an execution too, which the contract leaves open.
fn is_settled_by_the_contract(moves: &[Move]) -> bool {
    moves.iter().any(|one| matches!(one, Move::Attempt(..)))
        || !moves.iter().any(|one| matches!(one, Move::Receipt(..)))
}

fn deliveries() -> impl Strategy<Value = (Vec<Vec<Move>>, Vec<Value>)> {
    let history =
        prop::collection::vec(a_move(), 0..8).prop_filter("left open", |moves| is_settled_by_the_contract(moves));
    prop::collection::vec(history, 40).prop_flat_map(|histories| {
        let all: Vec<Value> =
            histories.iter().enumerate().flat_map(|(n, moves)| events(moves, &format!("h{n}"))).collect();
        let resent: Vec<Value> = all.iter().step_by(3).cloned().collect();
        (Just(histories), Just([all, resent].concat()).prop_shuffle())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: if Backend::is_cluster_chosen() { 2 } else { 12 }, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_delivery_gives_what_the_contract_says((histories, delivered) in deliveries(), breaks in prop::collection::vec(0..4u8, 8)) {
        let mut world = World::new();
        for (request, after) in delivered.chunks(delivered.len().div_ceil(breaks.len())).zip(breaks) {
            world.send(request);
            match after {
                0 => world.fold(),
                1 => world = world.crash(),
                2 => world = world.restart(),
                _ => {}
            }
        }
        world.fold();
        let packets = packets(&world);
        for (n, moves) in histories.iter().enumerate() {
            let (name, (effect, status, findings)) = (format!("h{n}"), model(moves));
            let mut found = world.action(&name)["findings"].as_array().unwrap().clone();
            found.retain(|finding| !["no_policy_check", "approval_abandoned"].contains(&finding.as_str().unwrap()));
            assert_eq!(json!([world.action(&name)["effect"], world.run(&name)["status"], found]), json!([effect, status, findings]), "{moves:?}");

            let listed = world.ask(Service::runs, [("run_id", &name)]);
            assert_has(&world.run(&name), listed["runs"][0].clone());
            let entries: Vec<_> = packets.iter().filter(|packet| packet["action_id"]["value"] == name).collect();
            assert_eq!(entries[entries.len() - 1]["conclusion"]["effect"]["value"], effect);
            assert!(entries.windows(2).all(|pair| pair[0] != pair[1]));
        }
        assert_eq!(world.ask(Service::actions, [("limit", "1000")])["actions"].as_array().unwrap().len(), histories.len());
        assert_eq!(world.ask(Service::unmatched_receipts, [])["receipts"], json!([]));
    }
}
