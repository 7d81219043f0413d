//! The tables and their columns. A column has the name and the unit that the API gives its value.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{Field, Schema, SchemaRef};
use runfacts_model::query::Items;

use super::records::{self, Of};
use super::summaries::{self, Shape::*};

pub struct Table {
    pub name: &'static str,
    pub about: &'static str,
    /// A guess, for a join's choice of the side to hold in memory.
    pub rows_per_run: usize,
    pub source: Source,
    pub schema: SchemaRef,
}

pub enum Source {
    Summaries(Items, &'static [summaries::Column]),
    Records(Of, Vec<records::Column>),
}

impl Source {
    /// Each column's field, and what it holds.
    pub fn columns(&self) -> Vec<(Field, &'static str)> {
        match self {
            Self::Summaries(_, columns) => columns.iter().map(|column| (column.field(), column.about)).collect(),
            Self::Records(_, columns) => columns.iter().map(|column| (column.field(), column.about)).collect(),
        }
    }
}

pub static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
    let table = |name, about, rows_per_run, source: Source| {
        let fields: Vec<Field> = source.columns().into_iter().map(|(field, _)| field).collect();
        Table { name, about, rows_per_run, source, schema: Arc::new(Schema::new(fields)) }
    };
    let (nested, recorded) = (Source::Summaries, |of| Source::Records(of, records::columns(of)));
    vec![
        table("runs", "Each run", 1, nested(Items::RUNS, RUNS)),
        table("spans", "Each span that is still kept, also of traces that are not runs", 10, recorded(Of::Spans)),
        table("events", "Each event, also those outside any run", 5, recorded(Of::Events)),
        table("actions", "Each action", 2, nested(Items::ACTIONS, ACTIONS)),
        table("run_models", "Each model that a run called, with its totals", 2, nested(Items::MODELS, MODELS)),
        table("run_tools", "Each tool that a run executed, with its totals", 2, nested(Items::TOOLS, TOOLS)),
        table("evaluations", "Each evaluation of a run", 1, nested(Items::EVALUATIONS, EVALUATIONS)),
    ]
});

/// A column is read from the prefix and its name, unless it lists its own paths.
macro_rules! columns {
    ($prefix:literal; $($name:literal $shape:ident $([$($path:literal),+])? $about:literal;)+) => {
        &[$(summaries::Column {
            name: $name,
            shape: $shape,
            paths: columns!(@paths $prefix $name $($($path)+)?),
            about: $about,
        }),+]
    };
    (@paths $prefix:literal $name:literal) => { &[concat!($prefix, $name)] };
    (@paths $prefix:literal $name:literal $($path:literal)+) => { &[$($path),+] };
}

const RUNS: &[summaries::Column] = columns! { "run.";
    "id" Id ["id"] "The trace id";
    "start" Time "When it began";
    "duration_ms" Millis "Its wall time";
    "status" Text "How it went, as derived";
    "state" Text "The last state that it reported";
    "reason_code" Text "The reason given for that state";
    "error_type" Text "The class of the error that ended it";
    "outcome" Text "The business outcome";
    "task_succeeded" Flag "Whether its task succeeded. Null but on the task's latest run";
    "task_outcome" Text "Its task's outcome. Null but on the task's latest run";
    "findings" Texts "The codes of its findings";
    "gaps" Texts "Why its trace may be incomplete";
    "sampling" Text "Why it was kept or thinned";
    "run_id" Text "The application's own name for it. Other tables join by `id`";
    "task_id" TaskId ["run.task_id", "id", "run.start"] "Its task or, without one, its own id";
    "conversation_id" Text "Its conversation";
    "parent_id" Id "The run that started it";
    "attempt" Count "Which attempt at its task it is";
    "actor" Text "The pseudonym of the person that it acted for";
    "service" Text "The service that ran it";
    "service_version" Text "That service's version";
    "environment" Text "The deployment environment";
    "task_type" Text "The kind of task";
    "trigger" Text "What started it";
    "agent" Text "The agent's or workflow's name";
    "agent_version" Text "The agent's version";
    "graph_version" Text "The workflow graph's version";
    "harness_version" Text "The harness's version";
    "prompt_version" Text "The prompt template's version";
    "policy_version" Text "The policy's version";
    "index_version" Text "The version of the index that it searched";
    "cohort" Text "The experiment or rollout cohort";
    "account_tier" Text "The customer's tier";
    "model" Text "The model that took the most calls";
    "span_count" Count "Its spans, thinned ones too";
    "model_calls" Count "Its model calls";
    "input_tokens" Count "Input tokens, cached ones included";
    "cached_input_tokens" Count "Input tokens read from the cache";
    "cache_write_tokens" Count "Input tokens written to the cache";
    "output_tokens" Count "Output tokens, reasoning included";
    "reasoning_tokens" Count "Output tokens spent on reasoning";
    "tool_calls" CountByName ["run.tools.tool", "run.tools.calls"] "Executions by tool, as in `tool_calls['search']`";
    "tool_executions" Count "Executions of all tools";
    "tool_errors" Count "Executions that failed";
    "retrievals" Count "Its retrievals";
    "repeated_calls" Count "Executions with the tool and digest of an earlier one. Null if there are none";
    "fallback_model" Text "The model that was called next after another had failed";
    "stop_requests" Count "Requests to stop that came before its end";
    "stop_ms" Millis "From the first of those to its end";
    "documents" Count "Its references to retrieved documents";
    "budgeted" Flag "True if it was given a budget";
    "cost_usd" Usd "Its cost. Null if nothing is priced";
    "unestimated_cost_usd" Usd "The part of that which rests on a sender's word";
    "reported_cost_usd" Usd "All the cost that senders reported";
    "unpriced_calls" Count "Model calls that `cost_usd` leaves out";
    "time_ms" MillisByPart [
        "run.time_ms.queue", "run.time_ms.model", "run.time_ms.retrieval", "run.time_ms.tool", "run.time_ms.approval",
        "run.time_ms.orchestration"
    ] "Where the wall time went, as in `time_ms['model']`";
    "time_in_state_ms" MillisByName ["run.states.state", "run.states.duration_ms"] "Time by state, as in `time_in_state_ms['PLANNING']`";
    "incidents" Texts "The incident labels that people gave it";
    "root_causes" Texts "The root causes that people gave it";
};

const ACTIONS: &[summaries::Column] = columns! { "actions.";
    "action_id" Text "The action";
    "run_id" RunId ["id", "run.start"] "The `id` of the run that answers for it";
    "task_id" TaskId ["run.task_id", "id", "run.start"] "That run's task";
    "time" Time "When its first step happened";
    "tool" Text "The tool";
    "tool_version" Text "The tool's version";
    "effect_class" Text "What the tool does to the world";
    "consequential" Flag "Whether it writes, sends, purchases or deletes";
    "derived" Flag "Whether it was made from a plain tool span";
    "valid" Flag "Whether its arguments passed the tool's schema";
    "amount" Number "The money at stake";
    "currency" Text "That amount's currency";
    "decision" Text "What policy decided";
    "decided_by" Text "Who reported that";
    "policy_version" Text "The policy's version";
    "rule" Text "The rule that decided";
    "approval" Text "Where its approval stands";
    "approved_by" Text "Who reported that";
    "approval_wait_ms" Millis "From the request for approval to its answer or expiry";
    "blocked" Flag "Whether it was denied and never started";
    "system" Text "The system that was acted on";
    "attempt_count" Count "Its attempts";
    "deduplicated" Count "Attempts that the provider recognised and did not repeat";
    "idempotency_keys" Texts "The keys of its attempts";
    "effect" Text "What is known of its effect";
    "confirmed_by" Text "Whose word a confirmation rests on";
    "transaction_ids" Texts "The provider's records of the effect";
    "failed_stage" Text "Where it stopped, if it had no effect";
    "reason_code" Text "The last reason that any step gave";
    "findings" Texts "The codes of its findings";
    "gaps" Texts "Why its record may be incomplete";
};

const MODELS: &[summaries::Column] = columns! { "run.models.";
    "run_id" Id ["id"] "The run's `id`";
    "start" Time ["run.start"] "When the run began";
    "provider" Text "The model's provider";
    "model" Text "The model";
    "calls" Count "Calls to it";
    "errors" Count "Calls that failed";
    "input_tokens" Count "Input tokens, cached ones included";
    "cached_input_tokens" Count "Input tokens read from the cache";
    "cache_write_tokens" Count "Input tokens written to the cache";
    "output_tokens" Count "Output tokens, reasoning included";
    "reasoning_tokens" Count "Output tokens spent on reasoning";
    "cost_usd" Usd "Their cost. Null if none is priced";
    "unpriced_calls" Count "Calls that `cost_usd` leaves out";
};

const TOOLS: &[summaries::Column] = columns! { "run.tools.";
    "run_id" Id ["id"] "The run's `id`";
    "start" Time ["run.start"] "When the run began";
    "tool" Text "The tool";
    "tool_version" Text "The tool's version";
    "calls" Count "Its executions";
    "errors" Count "Executions that failed";
    "cost_usd" Usd "Their cost";
};

const EVALUATIONS: &[summaries::Column] = columns! { "run.evaluations.";
    "run_id" Id ["id"] "The run's `id`";
    "time" Time "When it was made";
    "evaluator" Text "The evaluator";
    "evaluator_version" Text "The evaluator's version. Scores of two versions are not comparable";
    "rubric" Text "The rubric";
    "scope" Text "What it covers";
    "score" Number "The score";
    "label" Text "The verdict";
    "origin" Text "Whether a model or a person made it";
    "disagrees" Flag "Whether its label differs from a person's";
    "human_gap" Number "How far its score is from a person's";
};
