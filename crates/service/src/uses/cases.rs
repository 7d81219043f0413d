//! Which runs are evaluation cases, and the little that leaves of one.

use runfacts_model::query::Condition;
use runfacts_model::summary::Summary;
use runfacts_model::vocabulary::{Approval, Decision, Finding, Gap, Incident, Outcome, Status};
use runfacts_model::{Text, TraceId, time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_drawn;

/// The share of accepted and of rejected runs that are cases, unless the reviewer asks for another.
pub const SAMPLE: f64 = 0.05;

/// Findings about the order of steps. The others are incidents.
const UNUSUAL: &[Finding] = &[Finding::ToolLoop, Finding::HandoffLoop, Finding::RepeatedForbiddenProposals];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CaseReason")]
pub enum Reason {
    Incident,
    Denial,
    UnusualSequence,
    Corrected,
    AcceptedSample,
    RejectedSample,
}

impl Reason {
    const ALL: [Self; 6] = [
        Self::Incident,
        Self::Denial,
        Self::UnusualSequence,
        Self::Corrected,
        Self::AcceptedSample,
        Self::RejectedSample,
    ];

    /// Every run with this reason passes. It only spares [`of`](Self::of) the rest.
    pub fn narrowing(self) -> Condition {
        let is = |column, word: &str| Condition::among(column, &[word]);
        let labelled_or_found = || vec![Condition::among("run.incidents", Incident::WORDS), found(Finding::ALL)];
        Condition::Any(match self {
            Self::Incident => labelled_or_found(),
            Self::Denial => {
                vec![is("run.status", "denied"), is("actions.decision", "deny"), is("actions.approval", "denied")]
            }
            Self::UnusualSequence => vec![found(UNUSUAL), is("run.gaps", Gap::ImpossibleTransition.as_str())],
            Self::Corrected => vec![is("run.outcome", "corrected"), is("run.incidents", "corrected")],
            Self::AcceptedSample => vec![is("run.outcome", "accepted")],
            Self::RejectedSample => vec![is("run.outcome", "rejected")],
        })
    }

    pub fn any_narrowing() -> Condition {
        Condition::Any(Self::ALL.map(Self::narrowing).into())
    }

    /// Why a run is a case. Empty if it is none.
    pub fn of(summary: &Summary, sample: f64) -> Vec<Self> {
        let Some(run) = &summary.run else { return Vec::new() };
        let is_sampled = |outcome| run.outcome == Some(outcome) && is_drawn("evaluation", summary.id, sample);
        let holds = |reason: &Self| match reason {
            Self::Incident => !run.incidents.is_empty() || run.findings.iter().any(|found| !UNUSUAL.contains(found)),
            Self::Denial => {
                let mut verdicts = summary.actions.iter().map(|action| (action.decision, action.approval));
                run.status == Status::Denied
                    || verdicts
                        .any(|verdict| matches!(verdict, (Some(Decision::Deny), _) | (_, Some(Approval::Denied))))
            }
            Self::UnusualSequence => {
                run.findings.iter().any(|found| UNUSUAL.contains(found))
                    || run.gaps.contains(&Gap::ImpossibleTransition)
            }
            Self::Corrected => run.outcome == Some(Outcome::Corrected) || run.incidents.contains(&Incident::Corrected),
            Self::AcceptedSample => is_sampled(Outcome::Accepted),
            Self::RejectedSample => is_sampled(Outcome::Rejected),
        };
        Self::ALL.into_iter().filter(holds).collect()
    }
}

fn found(findings: &[Finding]) -> Condition {
    Condition::Text("run.findings", findings.iter().map(|finding| finding.as_str().into()).collect())
}

/// A reference to a run. It has no person, no id of a task, conversation or transaction, no amount and no time of day.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "EvaluationCase")]
pub struct Case {
    pub run: TraceId,
    pub reasons: Vec<Reason>,
    /// The day on which it started, in UTC.
    pub day: String,
    pub task_type: Option<Text>,
    pub agent: Option<Text>,
    pub agent_version: Option<Text>,
    pub prompt_version: Option<Text>,
    pub policy_version: Option<Text>,
    pub model: Option<Text>,
    pub tools: Vec<Text>,
    pub status: Status,
    pub outcome: Option<Outcome>,
    pub findings: Vec<Finding>,
    pub incidents: Vec<Incident>,
    pub root_causes: Vec<Text>,
}

impl Case {
    pub(super) fn new(summary: &Summary, reasons: Vec<Reason>) -> Option<Self> {
        let run = summary.run.as_deref()?.clone();
        let tools = run.tools.into_iter().map(|used| used.tool);
        let mut tools = Vec::from_iter(tools.chain(summary.actions.iter().filter_map(|action| action.tool.clone())));
        tools.sort();
        tools.dedup();
        Some(Self {
            run: summary.id,
            reasons,
            day: time::format(run.start.0).split('T').next()?.into(),
            task_type: run.task_type,
            agent: run.agent,
            agent_version: run.agent_version,
            prompt_version: run.prompt_version,
            policy_version: run.policy_version,
            model: run.model,
            tools,
            status: run.status,
            outcome: run.outcome,
            findings: run.findings,
            incidents: run.incidents,
            root_causes: run.root_causes,
        })
    }
}
