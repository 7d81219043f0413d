//! Ordinary tasks of three agents. The two bad releases show here, as rates.

use runfacts_sdk::{Action, Budget, Decision, EffectClass, Origin, Outcome, Run, State, Verdict, reason};
use serde_json::json;

use super::moves::{self, LARGE, MANAGER, POLICY, SMALL, Ticket};
use super::world::{INDEX, MINUTE, REFUND_AGENT, World};

const ARTICLES: &[&str] =
    &["returns", "shipping", "warranty", "sizes", "gift-cards", "payments", "accounts", "repairs"];

const RELEVANCE: &str = "retrieval_relevance";

pub fn announce_releases(world: &mut World) {
    world.go_back(REFUND_AGENT.age);
    runfacts_sdk::release("refund-agent").agent_version(REFUND_AGENT.after);
    world.go_back(INDEX.age);
    runfacts_sdk::release("help-agent").index_version(INDEX.after);
}

pub fn task(world: &mut World) {
    let ticket = Ticket::new(world);
    match world.number(0..100) {
        0..45 => refund(world, &ticket),
        45..80 => question(world, &ticket),
        _ => delivery(world, &ticket),
    }
}

fn refund(world: &mut World, ticket: &Ticket) {
    let run = ticket.start_refund(world);
    moves::think(world, &run, LARGE);
    if !look_up_order(world, &run, ticket) {
        run.outcome(Outcome::Failed).source("agent");
        return run.expire("ORDER_LOOKUP_TIMEOUT");
    }
    moves::think(world, &run, LARGE);
    let cents = match world.number(0..100) {
        0..3 => 60_000..200_000,
        3..15 => 10_001..40_000,
        _ => 500..10_000,
    };
    match moves::propose_refund(&run, ticket, f64::from(world.number(cents)) / 100.0) {
        (refund, Decision::Allow) => pay_and_tell(world, &run, ticket, &refund),
        (refund, Decision::RequireApproval) => {
            refund.request_approval();
            take_up(world, ticket, &run.pause(&refund));
        }
        (_, Decision::Deny) => {
            run.handoff("billing-team");
            run.outcome(Outcome::NeedsReview).source("agent");
            run.fail(reason::POLICY_DENIED);
        }
    }
}

/// Tries twice. Says whether the order was found.
fn look_up_order(world: &mut World, run: &Run, ticket: &Ticket) -> bool {
    let lookup = moves::propose_lookup(world, run, ticket);
    for is_last in [false, true] {
        if !world.chance(if world.has(&REFUND_AGENT) { 0.45 } else { 0.02 }) {
            moves::read(world, run, &lookup, "orders");
            return true;
        }
        run.state(State::WaitingTool);
        moves::time_out(world, &lookup.execute().system("orders").start());
        if !is_last {
            run.state(State::Runnable).reason_code("TOOL_TIMEOUT");
            moves::think(world, run, LARGE);
        }
    }
    false
}

/// A manager answers, and another worker goes on.
fn take_up(world: &mut World, ticket: &Ticket, token: &str) {
    let minutes = world.number(2..45);
    world.wait(MINUTE * minutes);
    let resumed = runfacts_sdk::resume(token).trigger("approval").actor(&ticket.customer).policy_version(POLICY);
    let (run, Some(refund)) = resumed.agent_version(world.version(&REFUND_AGENT)).prompt_version("12").start() else {
        return;
    };
    if world.chance(0.85) {
        refund.approve(MANAGER).scope("single_refund");
        pay_and_tell(world, &run, ticket, &refund);
    } else {
        refund.deny(MANAGER);
        run.outcome(Outcome::Rejected).source("manager");
        run.fail(reason::APPROVAL_DENIED);
    }
}

fn pay_and_tell(world: &mut World, run: &Run, ticket: &Ticket, refund: &Action) {
    let key = format!("refund-{}", ticket.id);
    if world.chance(0.02) {
        // A lost reply, and the safe way to retry.
        let first = moves::start_payment(world, run, refund, &key);
        moves::time_out(world, &first);
        run.state(State::Runnable).reason_code(reason::DEPENDENCY_TIMEOUT_UNKNOWN);
        let again = moves::start_payment(world, run, refund, &key);
        world.work(120);
        again.deduplicated();
        again.confirm(moves::transaction(world));
    } else {
        moves::pay(world, run, refund, &key);
    }
    let letter = json!({"to": ticket.customer, "body": "CANARY your refund is on its way"});
    let email = run.propose("send_email", &letter).effect_class(EffectClass::Send).record();
    email.decide(Decision::Allow).policy_version(POLICY).rule("own_customer");
    let attempt = email.execute().system("mail").start();
    world.work(200);
    attempt.confirm(format!("msg-{}", ticket.id));
    moves::answer(world, run, LARGE);
}

fn question(world: &mut World, ticket: &Ticket) {
    let run = ticket.admit(world, "product_question").agent("help-agent").agent_version("1.8.2");
    let run = run.cohort(world.pick(&["control", "concise"])).budget(Budget::new().model_calls(4).documents(8)).start();
    if world.chance(0.015) {
        run.guardrail("prompt_injection", Verdict::Block).scope("input");
        return run.fail("GUARDRAIL_BLOCKED");
    }
    run.guardrail("prompt_injection", Verdict::Pass).scope("input");
    moves::think(world, &run, SMALL);

    let is_covered = world.chance(if world.has(&INDEX) { 0.55 } else { 0.97 });
    let search = run.retrieval("help-centre").query(&format!("CANARY question of {}", ticket.id)).top_k(4);
    let search = search.index_version(world.version(&INDEX)).embedding_version("text-embedding-3-small").start();
    world.work(60);
    let (found, best) = if is_covered { (3, world.number(78..95)) } else { (world.number(0..2), world.number(25..45)) };
    let topic = world.number(0..8) as usize;
    for (rank, article) in (0..found).zip(ARTICLES.iter().cycle().skip(topic)) {
        let score = f64::from(best - 7 * rank) / 100.0;
        search.document(format!("help/{article}.md")).score(score).cited(is_covered && rank == 0);
    }
    search.finish();
    let score = f64::from(best) / 100.0;
    run.evaluate(RELEVANCE).evaluator_version("3").score(score).label(relevance(is_covered)).origin(Origin::Computed);
    if !is_covered {
        run.handoff("support-team");
        run.outcome(Outcome::NeedsReview).source("agent");
        run.fail(reason::EVIDENCE_INSUFFICIENT);
        return spot_check(world, ticket, false);
    }
    moves::answer(world, &run, SMALL);
    if world.chance(0.3) {
        world.wait(MINUTE);
        let verdict = if world.chance(0.9) { Outcome::Accepted } else { Outcome::Corrected };
        runfacts_sdk::outcome(&ticket.id, verdict).source("customer").origin(Origin::Human);
        spot_check(world, ticket, verdict == Outcome::Accepted);
    }
}

/// Someone from support judges what was found, for every third ticket that was escalated or got a verdict.
fn spot_check(world: &mut World, ticket: &Ticket, is_relevant: bool) {
    if world.tasks().is_multiple_of(3) {
        world.wait(MINUTE);
        let check = runfacts_sdk::evaluate(&ticket.id, RELEVANCE).origin(Origin::Human);
        check.score(if is_relevant { 1.0 } else { 0.0 }).label(relevance(is_relevant));
    }
}

fn relevance(is_relevant: bool) -> &'static str {
    if is_relevant { "relevant" } else { "irrelevant" }
}

fn delivery(world: &mut World, ticket: &Ticket) {
    let run = ticket
        .admit(world, "delivery_status")
        .agent("delivery-agent")
        .agent_version("0.9.1")
        .graph_version("7")
        .start();
    let history = run.span("load_history");
    history.set_attribute("db.query.text", format!("SELECT * FROM chats WHERE email = '{}'", ticket.customer));
    world.work(25);
    history.finish();
    moves::think(world, &run, SMALL);
    if world.chance(0.04) {
        run.outcome(Outcome::Abandoned).source("customer");
        return run.cancel(reason::USER_CANCELED);
    }
    let parcel = json!({"order_id": ticket.order, "postcode": "CANARY-90210"});
    moves::read(world, &run, &moves::propose_read(&run, "track_parcel", "1", &parcel), "carrier");
    if world.chance(0.15) {
        let inquiry = run.child("carrier_inquiry").agent("carrier-agent").agent_version("0.3.0").trigger("agent");
        let inquiry = inquiry.graph_version("1").task_id(format!("{}-inquiry", ticket.id)).start();
        moves::answer(world, &inquiry, SMALL);
    }
    moves::answer(world, &run, SMALL);
}
