//! A run's summary: what lists and totals read. `docs/concepts.md` defines each value.

use serde::{Deserialize, Serialize};

use crate::Text;
use crate::id::TraceId;
use crate::units::{Durations, Millis, Time, Usd};
use crate::vocabulary::{Finding, Gap, Incident, Origin, Outcome, Sampling, State, Status};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Run {
    pub start: Time,
    pub duration_ms: Millis,
    pub status: Status,
    /// The last state that the run reported.
    pub state: Option<State>,
    /// The reason given for that state.
    pub reason_code: Option<Text>,
    pub error_type: Option<Text>,
    pub outcome: Option<Outcome>,
    /// These two are set on a task's latest run alone, so that counting them counts tasks.
    pub task_succeeded: Option<bool>,
    pub task_outcome: Option<Outcome>,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    /// `None` until sampling has decided, and so always if it is off.
    pub sampling: Option<Sampling>,

    pub run_id: Option<Text>,
    pub task_id: Option<Text>,
    pub conversation_id: Option<Text>,
    /// The run that started this one, as its `parent_id` or a link from its top span names it.
    pub parent_id: Option<TraceId>,
    pub attempt: Option<i64>,
    pub actor: Option<Text>,

    pub service: Option<Text>,
    pub service_version: Option<Text>,
    pub environment: Option<Text>,
    pub task_type: Option<Text>,
    pub trigger: Option<Text>,
    pub agent: Option<Text>,
    pub agent_version: Option<Text>,
    pub graph_version: Option<Text>,
    pub harness_version: Option<Text>,
    pub prompt_version: Option<Text>,
    pub policy_version: Option<Text>,
    pub index_version: Option<Text>,
    pub cohort: Option<Text>,
    pub account_tier: Option<Text>,
    /// The model that took the most calls.
    pub model: Option<Text>,

    pub span_count: i64,
    pub model_calls: i64,
    pub input_tokens: i64,
    pub cached_input_tokens: i64,
    pub cache_write_tokens: i64,
    pub output_tokens: i64,
    pub reasoning_tokens: i64,
    pub tool_executions: i64,
    pub tool_errors: i64,
    pub retrievals: i64,

    // The next four are `None` in an ordinary run, so that most files need no column for them.
    /// Executions with the tool and the request digest of an earlier one.
    pub repeated_calls: Option<i64>,
    /// The model that was called next after another model's call had failed.
    pub fallback_model: Option<Text>,
    /// Requests to stop that were made before it ended.
    pub stop_requests: Option<i64>,
    /// From the first of them to its end.
    pub stop_ms: Option<Millis>,
    /// The references to retrieved documents. `None` if there are none, like the next, so that most files lack the column.
    pub documents: Option<i64>,
    /// It was given a budget.
    pub budgeted: Option<bool>,

    /// Each call's estimated cost or, without one, its reported cost. `None` if nothing is priced.
    pub cost_usd: Option<Usd>,
    /// The part of `cost_usd` that rests on a sender's word instead of a price list.
    pub unestimated_cost_usd: Option<Usd>,
    /// Everything that senders reported, whether or not it was also estimated.
    pub reported_cost_usd: Option<Usd>,
    /// Model calls that `cost_usd` leaves out.
    pub unpriced_calls: i64,

    pub time_ms: WallTime,
    pub models: Vec<ModelUse>,
    pub tools: Vec<ToolUse>,
    pub states: Vec<StateTime>,
    pub retries: Vec<Retry>,
    pub sources: Vec<SourceUse>,
    pub evaluations: Vec<Evaluation>,
    /// Every incident label ever given, so that an old one stays findable.
    pub incidents: Vec<Incident>,
    pub root_causes: Vec<Text>,
}

/// Where the wall time went. The parts add up to the run's duration.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct WallTime {
    pub queue: Millis,
    pub model: Millis,
    pub retrieval: Millis,
    pub tool: Millis,
    pub approval: Millis,
    /// Whatever none of the others covers.
    pub orchestration: Millis,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct ModelUse {
    pub provider: Option<Text>,
    pub model: Option<Text>,
    pub calls: i64,
    pub errors: i64,
    pub input_tokens: i64,
    pub cached_input_tokens: i64,
    pub cache_write_tokens: i64,
    pub output_tokens: i64,
    pub reasoning_tokens: i64,
    pub cost_usd: Option<Usd>,
    pub unpriced_calls: i64,
    pub duration_ms: Durations,
    pub first_chunk_ms: Durations,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct ToolUse {
    pub tool: Text,
    pub tool_version: Option<Text>,
    pub calls: i64,
    pub errors: i64,
    pub cost_usd: Option<Usd>,
    pub duration_ms: Durations,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct StateTime {
    pub state: State,
    pub duration_ms: Millis,
}

/// A transition that led to a retry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Retry {
    pub from: Option<State>,
    pub to: State,
    pub reason_code: Option<Text>,
}

/// What a run's retrievals found in one source. A value that none of them reported is `None`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct SourceUse {
    pub source: Text,
    pub documents: Option<i64>,
    pub cited: Option<i64>,
    pub best_score: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Evaluation {
    pub time: Time,
    pub evaluator: Text,
    pub evaluator_version: Option<Text>,
    pub rubric: Option<Text>,
    pub scope: Option<Text>,
    pub score: Option<f64>,
    pub label: Option<Text>,
    pub origin: Origin,
    /// No earlier evaluation of the run with this evaluator, version, rubric and origin has a score, and this one has.
    #[serde(default)]
    pub first_score: bool,
    /// Whether its label differs from a person's, where both gave one.
    #[serde(default)]
    pub disagrees: Option<bool>,
    /// How far its score is from a person's, where both gave one.
    #[serde(default)]
    pub human_gap: Option<f64>,
}
