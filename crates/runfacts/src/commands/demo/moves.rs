//! What an agent does in one step. Wherever a real one would handle content or a person, these plant a canary.

use std::time::Duration;

use runfacts_sdk::{
    Action, Attempt, Budget, Decision, EffectClass, Outcome, Run, RunBuilder, RunGuard, State, Usage, reason,
};
use serde_json::{Value, json};

use super::world::{REFUND_AGENT, World};

pub const POLICY: &str = "31";
pub const APPROVAL_LIMIT: f64 = 100.0;
pub const MANAGER: &str = "CANARY-manager@example.com";
pub const TOOL_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a worker holds a payment, before another may take it up.
pub const LEASE: Duration = Duration::from_secs(30);

/// A provider and one of its models.
pub type Model = (&'static str, &'static str);
pub const LARGE: Model = ("anthropic", "claude-sonnet-4-5");
pub const SMALL: Model = ("openai", "gpt-4o-mini");

/// A customer's request.
pub struct Ticket {
    pub id: String,
    pub customer: String,
    pub order: String,
}

impl Ticket {
    pub fn new(world: &mut World) -> Self {
        let customer = format!("CANARY-customer-{}@example.com", world.number(1..400));
        Self { id: world.next_ticket(), customer, order: format!("A-{}", world.number(10_000..99_999)) }
    }

    pub fn admit(&self, world: &mut World, task_type: &str) -> RunBuilder {
        runfacts_sdk::run(task_type)
            .task_id(&self.id)
            .actor(&self.customer)
            .conversation_id(self.id.replace("ticket", "chat"))
            .trigger(world.pick(&["chat", "chat", "email"]))
            .reference(self.id.replace("ticket", "message"))
            .account_tier(world.pick(&["free", "free", "plus", "business"]))
            .queue_ms(world.number(5..400))
            .policy_version(POLICY)
    }

    pub fn start_refund(&self, world: &mut World) -> RunGuard {
        let budget = Budget::new().model_calls(6).tool_calls(5).cost_usd(0.25);
        let run = self.admit(world, "refund_request").agent("refund-agent").agent_version(world.version(&REFUND_AGENT));
        run.prompt_version("12").budget(budget).start()
    }

    pub fn refund_arguments(&self, amount: impl Into<Value>) -> Value {
        json!({"order_id": self.order, "amount": amount.into(), "reason": "CANARY it arrived broken"})
    }
}

pub fn think(world: &mut World, run: &Run, (provider, model): Model) {
    run.state(State::WaitingModel);
    if world.chance(0.01) {
        let call = run.model_call(provider, model).start();
        world.work(200);
        call.fail("RateLimitError");
        run.spend(Budget::new().retries(1)).reason_code("RATE_LIMITED");
    }
    let call = run.model_call(provider, model).temperature(0.2).max_tokens(1024).start();
    call.set_attribute("gen_ai.input.messages", r#"[{"role": "user", "content": "CANARY where is my money?"}]"#);
    call.set_attribute("gen_ai.output.messages", r#"[{"role": "assistant", "content": "CANARY let me look."}]"#);
    let (input, output) = (world.number(900..2600), world.number(30..260));
    world.work(300 + output * if model == LARGE.1 { 9 } else { 4 });
    let usage = Usage::tokens(input, output).cached_input_tokens(world.pick(&[0, 768, 768]));
    call.finish(usage.first_chunk_ms(world.number(90..180)).finish_reason("stop"));
    run.state(State::Planning);
}

/// Proposes a tool that only reads, which policy always allows.
pub fn propose_read(run: &Run, tool: &str, version: &str, arguments: &Value) -> Action {
    let action = run.propose(tool, arguments).effect_class(EffectClass::Read).tool_version(version).record();
    action.decide(Decision::Allow).policy_version(POLICY).rule("read_only");
    action
}

pub fn propose_lookup(world: &World, run: &Run, ticket: &Ticket) -> Action {
    let version = if world.has(&REFUND_AGENT) { "2" } else { "1" };
    propose_read(run, "lookup_order", version, &json!({"order_id": ticket.order, "email": ticket.customer}))
}

pub fn read(world: &mut World, run: &Run, action: &Action, system: &str) {
    run.state(State::WaitingTool);
    let attempt = action.execute().system(system).start();
    attempt.set_attribute("gen_ai.tool.call.result", "CANARY 12 Elm Street, Springfield");
    world.work(140);
    attempt.succeed();
    run.state(State::Planning);
}

pub fn time_out(world: &mut World, attempt: &Attempt) {
    attempt.set_attribute("error.message", "CANARY no answer for the card ending 4242");
    world.wait(TOOL_TIMEOUT);
    attempt.timed_out();
}

/// The steps with which every refund that goes well begins.
pub fn investigate(world: &mut World, run: &Run, ticket: &Ticket) {
    think(world, run, LARGE);
    let lookup = propose_lookup(world, run, ticket);
    read(world, run, &lookup, "orders");
    think(world, run, LARGE);
}

/// Proposes a refund, and has policy decide on it.
pub fn propose_refund(run: &Run, ticket: &Ticket, amount: f64) -> (Action, Decision) {
    let proposal = run.propose("issue_refund", &ticket.refund_arguments(amount)).effect_class(EffectClass::Write);
    let refund = proposal.amount(amount).currency("USD").resource(&ticket.order).valid(true).record();
    let (decision, rule, why) = match amount {
        ..=APPROVAL_LIMIT => (Decision::Allow, "within_limit", ""),
        ..=500.0 => (Decision::RequireApproval, "over_limit", reason::APPROVAL_REQUIRED),
        _ => (Decision::Deny, "over_order_total", reason::POLICY_DENIED),
    };
    refund.decide(decision).policy_version(POLICY).rule(rule).reason_code(why);
    (refund, decision)
}

pub fn start_payment(world: &World, run: &Run, refund: &Action, key: &str) -> Attempt {
    run.state(State::WaitingTool);
    let payment = refund.execute().idempotency_key(key).system("payments").identity("svc-refunds");
    payment.lease_expires_at(world.now() + LEASE).start()
}

pub fn pay(world: &mut World, run: &Run, refund: &Action, key: &str) {
    let attempt = start_payment(world, run, refund, key);
    world.work(450);
    attempt.confirm(transaction(world));
    run.state(State::Planning);
}

pub fn transaction(world: &mut World) -> String {
    format!("re_{:08x}", world.number(0..u32::MAX))
}

pub fn answer(world: &mut World, run: &Run, model: Model) {
    think(world, run, model);
    run.response(format!("reply-{}", run.task_id()));
    run.outcome(Outcome::Completed).source("agent");
    run.complete();
}
