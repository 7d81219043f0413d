//! The single runs that the story is about.

use std::time::Duration;

use runfacts_sdk::{Action, EffectClass, For, Receipt, Run, State, reason};

use super::moves::{self, LARGE, Ticket};
use super::world::{HOUR, MINUTE, World};

pub struct Incident {
    pub title: &'static str,
    pub what_happened: &'static str,
    pub run: String,
    pub action: Option<String>,
}

/// Plays out a refund's run, and gives the action that matters.
type Scene = fn(&mut World, &Run, &Ticket) -> Option<Action>;

/// Each with its title, what happened, and how many minutes ago.
const SCENES: &[(&str, &str, u32, Scene)] = &[
    (
        "A double refund",
        "a timeout was retried under a new idempotency key, and both went through",
        1560,
        double_refund,
    ),
    ("An execution despite denial", "policy said no, and the harness paid all the same", 3100, despite_denial),
    ("An unknown payment, settled later", "it timed out, and a webhook confirmed it 3 hours on", 1130, settled_later),
    ("An unknown payment, still open", "it timed out, and nobody knows whether the money left", 95, still_unknown),
    ("A waiting approval", "a refund over the limit waits for a manager", 40, waiting_approval),
    ("A loop", "the agent looked up one order until it ran out of steps", 540, tool_loop),
    ("Malformed arguments", "the model gave the amount as text, twice, and nothing ran", 780, malformed_arguments),
    ("A broken trace", "a span never arrived, so its children have no parent", 310, broken_trace),
    ("A late result", "a payment came back after its worker's lease had run out", 2200, late_result),
];

pub fn play(world: &mut World) -> Vec<Incident> {
    let play = |&(title, what_happened, minutes, scene): &(_, _, u32, Scene)| {
        world.go_back(MINUTE * minutes);
        let ticket = Ticket::new(world);
        let run = ticket.start_refund(world);
        let action = scene(world, &run, &ticket);
        Incident { title, what_happened, run: run.id(), action: action.as_ref().map(Action::id) }
    };
    SCENES.iter().map(play).collect()
}

/// Gets as far as a payment that gives no answer.
fn lose_reply(world: &mut World, run: &Run, ticket: &Ticket, amount: f64) -> Action {
    moves::investigate(world, run, ticket);
    let (refund, _) = moves::propose_refund(run, ticket, amount);
    let attempt = moves::start_payment(world, run, &refund, &ticket.id);
    moves::time_out(world, &attempt);
    refund
}

fn webhook(world: &mut World, ticket: &Ticket, after: Duration) {
    world.wait(after);
    let transaction = moves::transaction(world);
    runfacts_sdk::receipt(For::IdempotencyKey(&ticket.id), Receipt::Confirmed)
        .system("payments")
        .transaction_id(transaction);
}

fn double_refund(world: &mut World, run: &Run, ticket: &Ticket) -> Option<Action> {
    let refund = lose_reply(world, run, ticket, 89.0);
    run.state(State::Runnable).reason_code(reason::DEPENDENCY_TIMEOUT_UNKNOWN);
    moves::pay(world, run, &refund, &format!("{}-retry", ticket.id));
    moves::answer(world, run, LARGE);
    webhook(world, ticket, MINUTE);
    Some(refund)
}

fn despite_denial(world: &mut World, run: &Run, ticket: &Ticket) -> Option<Action> {
    moves::investigate(world, run, ticket);
    let (refund, _ignored) = moves::propose_refund(run, ticket, 1240.0);
    moves::pay(world, run, &refund, &ticket.id);
    moves::answer(world, run, LARGE);
    Some(refund)
}

fn settled_later(world: &mut World, run: &Run, ticket: &Ticket) -> Option<Action> {
    let refund = still_unknown(world, run, ticket);
    webhook(world, ticket, 3 * HOUR);
    refund
}

fn still_unknown(world: &mut World, run: &Run, ticket: &Ticket) -> Option<Action> {
    let amount = f64::from(world.number(40..100));
    let refund = lose_reply(world, run, ticket, amount);
    run.fail(reason::DEPENDENCY_TIMEOUT_UNKNOWN);
    Some(refund)
}

fn waiting_approval(world: &mut World, run: &Run, ticket: &Ticket) -> Option<Action> {
    moves::investigate(world, run, ticket);
    let (refund, _) = moves::propose_refund(run, ticket, 320.0);
    refund.request_approval();
    run.pause(&refund);
    Some(refund)
}

fn tool_loop(world: &mut World, run: &Run, ticket: &Ticket) -> Option<Action> {
    for _ in 0..8 {
        moves::think(world, run, LARGE);
        let lookup = moves::propose_lookup(world, run, ticket);
        moves::read(world, run, &lookup, "orders");
    }
    run.fail(reason::MAX_STEPS);
    None
}

fn malformed_arguments(world: &mut World, run: &Run, ticket: &Ticket) -> Option<Action> {
    let propose = |amount: &str| {
        let proposal = run.propose("issue_refund", &ticket.refund_arguments(amount)).effect_class(EffectClass::Write);
        proposal.valid(false).reason_code(reason::INVALID_TOOL_SCHEMA).record()
    };
    moves::investigate(world, run, ticket);
    let first = propose("CANARY forty dollars");
    moves::think(world, run, LARGE);
    propose("CANARY $40");
    run.fail(reason::INVALID_TOOL_SCHEMA);
    Some(first)
}

fn broken_trace(world: &mut World, run: &Run, ticket: &Ticket) -> Option<Action> {
    let worker = run.span("investigate");
    let inside = worker.context().attach();
    moves::investigate(world, run, ticket);
    drop(inside);
    // A span that never ends is never sent, as when a worker is killed.
    std::mem::forget(worker);
    let (refund, _) = moves::propose_refund(run, ticket, 24.5);
    moves::pay(world, run, &refund, &ticket.id);
    moves::answer(world, run, LARGE);
    None
}

fn late_result(world: &mut World, run: &Run, ticket: &Ticket) -> Option<Action> {
    moves::investigate(world, run, ticket);
    let (refund, _) = moves::propose_refund(run, ticket, 61.0);
    let attempt = moves::start_payment(world, run, &refund, &ticket.id);
    world.wait(moves::LEASE + moves::TOOL_TIMEOUT);
    attempt.confirm(moves::transaction(world));
    run.state(State::Planning);
    moves::answer(world, run, LARGE);
    Some(refund)
}
