//! The names by which users filter and group, and the summary columns behind them.

use runfacts_model::Class;
use runfacts_model::query::{Column, Items};
use runfacts_model::vocabulary::{
    Approval, Decision, Effect, EffectClass, Finding, Gap, Incident, Origin, Outcome, Receipt, Reporter, Sampling,
    Stage, State, Status,
};

pub struct Dimension {
    pub name: &'static str,
    pub column: Column,
    pub class: Class,
    /// The items that have exactly one value of it, and so can be grouped by it.
    pub single_for: Option<Items>,
}

const fn one(name: &'static str, column: Column, class: Class, items: Items) -> Dimension {
    Dimension { name, column, class, single_for: Some(items) }
}

const fn label(name: &'static str, column: Column) -> Dimension {
    one(name, column, Class::Label, Items::RUNS)
}

const fn many(name: &'static str, column: Column, class: Class) -> Dimension {
    Dimension { name, column, class, single_for: None }
}

const OF_RUNS: &[Dimension] = &[
    one("status", "run.status", Class::Word(Status::WORDS), Items::RUNS),
    one("state", "run.state", Class::Word(State::WORDS), Items::RUNS),
    one("outcome", "run.outcome", Class::Word(Outcome::WORDS), Items::RUNS),
    one("task_outcome", "run.task_outcome", Class::Word(Outcome::WORDS), Items::RUNS),
    many("task_succeeded", "run.task_succeeded", Class::Flag),
    one("sampling", "run.sampling", Class::Word(Sampling::WORDS), Items::RUNS),
    label("reason_code", "run.reason_code"),
    label("error_type", "run.error_type"),
    many("finding", "run.findings", Class::Word(Finding::WORDS)),
    many("gap", "run.gaps", Class::Word(Gap::WORDS)),
    many("incident", "run.incidents", Class::Word(Incident::WORDS)),
    many("root_cause", "run.root_causes", Class::Label),
    one("task_id", "run.task_id", Class::Id, Items::RUNS),
    one("run_id", "run.run_id", Class::Id, Items::RUNS),
    one("conversation_id", "run.conversation_id", Class::Id, Items::RUNS),
    many("parent_id", "run.parent_id", Class::Id),
    one("actor", "run.actor", Class::Person, Items::RUNS),
    // It also finds those who approved or labelled.
    many("person", "run.actor", Class::Person),
    label("service", "run.service"),
    label("service_version", "run.service_version"),
    label("environment", "run.environment"),
    label("task_type", "run.task_type"),
    label("trigger", "run.trigger"),
    label("agent", "run.agent"),
    label("agent_version", "run.agent_version"),
    label("graph_version", "run.graph_version"),
    label("harness_version", "run.harness_version"),
    label("prompt_version", "run.prompt_version"),
    label("policy_version", "run.policy_version"),
    label("index_version", "run.index_version"),
    label("cohort", "run.cohort"),
    label("account_tier", "run.account_tier"),
    // A filter on `model` finds the first of these, and a grouping of runs the second.
    one("model", "run.models.model", Class::Label, Items::MODELS),
    label("model", "run.model"),
    label("main_model", "run.model"),
    label("fallback_model", "run.fallback_model"),
    one("provider", "run.models.provider", Class::Label, Items::MODELS),
    one("tool", "run.tools.tool", Class::Label, Items::TOOLS),
    one("tool_version", "run.tools.tool_version", Class::Label, Items::TOOLS),
    many("duration_ms", "run.duration_ms", Class::Number),
    many("cost_usd", "run.cost_usd", Class::Number),
    many("model_calls", "run.model_calls", Class::Count),
    many("unpriced_calls", "run.unpriced_calls", Class::Count),
    many("repeated_calls", "run.repeated_calls", Class::Count),
    many("stop_requests", "run.stop_requests", Class::Count),
    many("stop_ms", "run.stop_ms", Class::Number),
    one("in_state", "run.states.state", Class::Word(State::WORDS), Items::STATES),
    many("in_state_ms", "run.states.duration_ms", Class::Number),
    one("retry_from", "run.retries.from", Class::Word(State::WORDS), Items::RETRIES),
    one("retry_to", "run.retries.to", Class::Word(State::WORDS), Items::RETRIES),
    one("retry_reason", "run.retries.reason_code", Class::Label, Items::RETRIES),
    one("source", "run.sources.source", Class::Label, Items::SOURCES),
    many("documents", "run.sources.documents", Class::Count),
    many("cited", "run.sources.cited", Class::Count),
    many("best_score", "run.sources.best_score", Class::Number),
    one("evaluator", "run.evaluations.evaluator", Class::Label, Items::EVALUATIONS),
    one("evaluator_version", "run.evaluations.evaluator_version", Class::Label, Items::EVALUATIONS),
    one("rubric", "run.evaluations.rubric", Class::Label, Items::EVALUATIONS),
    one("evaluated_by", "run.evaluations.origin", Class::Word(Origin::WORDS), Items::EVALUATIONS),
    many("score", "run.evaluations.score", Class::Number),
    many("first_score", "run.evaluations.first_score", Class::Flag),
    many("disagrees", "run.evaluations.disagrees", Class::Flag),
    many("human_gap", "run.evaluations.human_gap", Class::Number),
    one("effect", "actions.effect", Class::Word(Effect::WORDS), Items::ACTIONS),
    many("valid", "actions.valid", Class::Flag),
    many("transaction_id", "actions.transaction_ids", Class::Id),
    many("idempotency_key", "actions.idempotency_keys", Class::Id),
];

const OF_ACTIONS: &[Dimension] = &[
    one("tool", "actions.tool", Class::Label, Items::ACTIONS),
    one("tool_version", "actions.tool_version", Class::Label, Items::ACTIONS),
    one("effect_class", "actions.effect_class", Class::Word(EffectClass::WORDS), Items::ACTIONS),
    one("decision", "actions.decision", Class::Word(Decision::WORDS), Items::ACTIONS),
    one("approval", "actions.approval", Class::Word(Approval::WORDS), Items::ACTIONS),
    one("confirmed_by", "actions.confirmed_by", Class::Word(Reporter::WORDS), Items::ACTIONS),
    one("failed_stage", "actions.failed_stage", Class::Word(Stage::WORDS), Items::ACTIONS),
    one("system", "actions.system", Class::Label, Items::ACTIONS),
    one("rule", "actions.rule", Class::Label, Items::ACTIONS),
    one("policy_version", "actions.policy_version", Class::Label, Items::ACTIONS),
    one("reason_code", "actions.reason_code", Class::Label, Items::ACTIONS),
    many("finding", "actions.findings", Class::Word(Finding::WORDS)),
    many("gap", "actions.gaps", Class::Word(Gap::WORDS)),
    many("blocked", "actions.blocked", Class::Flag),
    many("consequential", "actions.consequential", Class::Flag),
    many("attempts", "actions.attempt_count", Class::Count),
    many("approval_wait_ms", "actions.approval_wait_ms", Class::Number),
    many("deduplicated", "actions.deduplicated", Class::Count),
];

const OF_RECEIPTS: &[Dimension] = &[
    many("receipt", "receipts.receipt", Class::Word(Receipt::WORDS)),
    many("action_id", "receipts.action_id", Class::Id),
    many("idempotency_key", "receipts.idempotency_key", Class::Id),
    many("transaction_id", "receipts.transaction_id", Class::Id),
    many("system", "receipts.system", Class::Label),
];

/// Where two have one name, the first is meant.
pub fn of(items: Items) -> impl Iterator<Item = &'static Dimension> {
    let (own, of_their_run): (&[Dimension], &[Dimension]) = match items {
        Items::ACTIONS => (OF_ACTIONS, OF_RUNS),
        Items::RECEIPTS => (OF_RECEIPTS, &[]),
        _ => (OF_RUNS, &[]),
    };
    own.iter().chain(of_their_run)
}

pub fn named(items: Items, name: &str) -> Option<&'static Dimension> {
    of(items).find(|dimension| dimension.name == name)
}

pub fn for_grouping(items: Items) -> impl Iterator<Item = &'static Dimension> {
    of(items)
        .filter(move |dimension| dimension.single_for.is_some_and(|single| single == items || single == Items::RUNS))
}

/// The names, for a message.
pub fn names(dimensions: impl Iterator<Item = &'static Dimension>) -> String {
    let mut names: Vec<&str> = dimensions.map(|dimension| dimension.name).collect();
    names.sort_unstable();
    names.dedup();
    names.join(", ")
}
