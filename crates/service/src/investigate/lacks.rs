//! The answers of the drill that a task's telemetry cannot give, and what would give them.

use runfacts_model::action::Action;
use runfacts_model::vocabulary::{Decision, Effect};
use serde::Serialize;

use super::Drill;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Lack {
    /// `request`, `release`, `evidence`, `models_and_tools`, `policy_and_approval`, `side_effect`, `response`,
    /// `outcome` or `cohort`.
    pub answer: &'static str,
    /// What is not known.
    pub what: &'static str,
    /// What to report, so that it will be.
    pub send: &'static str,
}

pub fn of(drill: &Drill<'_>) -> Vec<Lack> {
    let any = |holds: fn(&Action) -> bool| drill.actions.iter().any(|action| holds(&action.row.action));
    let is_versioned = drill.releases.last().is_some_and(|parts| parts.keys().any(|name| name.ends_with("_version")));
    let has_documents = drill.evidence.iter().any(|retrieval| retrieval.documents() > 0);
    // Without a tool there is nothing to decide on, and nothing that could have had an effect.
    let tools_unexplained = !drill.tools.is_empty() && drill.actions.is_empty();

    let mut lacks = Vec::new();
    let mut note =
        |is_lacking: bool, answer, what, send| lacks.extend(is_lacking.then_some(Lack { answer, what, send }));
    note(drill.request.trigger.is_none(), "request", "what triggered it", "`trigger` on agent.run.admitted");
    note(
        drill.request.reference.is_none(),
        "request",
        "where the request is kept",
        "`reference` on agent.run.admitted",
    );
    note(drill.request.actor.is_none(), "request", "whom it acted for", "`actor` on agent.run.admitted");
    note(!is_versioned, "release", "which version ran", "`agent_version` on agent.run.admitted");
    note(drill.evidence.is_empty(), "evidence", "whether anything was retrieved", "agent.retrieval");
    note(
        !drill.evidence.is_empty() && !has_documents,
        "evidence",
        "which documents were found, if any",
        "agent.retrieval.document",
    );
    note(
        drill.models.is_empty(),
        "models_and_tools",
        "which model was called",
        "model spans with gen_ai.request.model",
    );
    note(
        tools_unexplained
            || any(|action| action.consequential && action.decision.is_none() && action.attempt_count > 0),
        "policy_and_approval",
        "what policy decided",
        "agent.action.decided",
    );
    note(
        any(|action| action.decision == Some(Decision::RequireApproval) && action.approval.is_none()),
        "policy_and_approval",
        "whether approval was given",
        "agent.action.approval",
    );
    note(
        tools_unexplained,
        "side_effect",
        "whether its tools changed anything",
        "agent.action.proposed, started and finished",
    );
    note(
        any(|action| action.consequential && matches!(action.effect, Effect::Unknown | Effect::Unconfirmed)),
        "side_effect",
        "whether the provider confirms it",
        "agent.action.receipt",
    );
    note(drill.response.is_none(), "response", "where the final response is kept", "agent.response");
    note(drill.outcomes.is_empty(), "outcome", "what became of the task", "agent.outcome");
    note(!is_versioned, "cohort", "which runs are of the same release", "`agent_version` on agent.run.admitted");
    lacks
}
