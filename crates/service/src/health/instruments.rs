//! The agent metrics of `/metrics`, as data. `docs/health.md` lists them for users.

use runfacts_model::query::{Column, Condition, Items};

use super::exposition::Shape;

/// The GenAI conventions' advice, and beyond it for runs that take minutes.
pub const SECONDS: &[f64] =
    &[0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92, 163.84, 655.36, 2621.44];
pub const CALLS: &[f64] = &[0.0, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0];

/// The statuses that a run keeps. It may leave any other, so those are gauges.
const FINAL: &[&str] = &["completed", "failed", "cancelled", "timed_out", "denied", "continued"];

#[derive(Clone, Copy)]
pub enum Figure {
    Count(Column),
    Dollars(Column),
    Seconds(Column),
    Calls(Column),
    /// A counter for each value of a column, under one more label.
    CountBy(&'static str, Column, fn() -> Condition),
    /// The same for values that may change later.
    GaugeBy(&'static str, Column, fn() -> Condition),
}

use Figure::{Calls, Count, CountBy, Dollars, GaugeBy, Seconds};

impl Figure {
    pub fn shape(self) -> Shape {
        match self {
            Count(_) | Dollars(_) | CountBy(..) => Shape::Counter,
            GaugeBy(..) => Shape::Gauge,
            Seconds(_) => Shape::Histogram(SECONDS),
            Calls(_) => Shape::Histogram(CALLS),
        }
    }
}

/// Metrics that share their labels, and so one scan.
pub struct Instruments {
    pub items: Items,
    pub labels: &'static [(&'static str, Column)],
    /// Each with its name and its help.
    pub figures: &'static [(&'static str, Figure, &'static str)],
}

const SERVICE: (&str, Column) = ("service_name", "run.service");

fn is_final() -> Condition {
    Condition::among("run.status", FINAL)
}

fn always() -> Condition {
    Condition::All(Vec::new())
}

#[rustfmt::skip]
pub const ALL: &[Instruments] = &[
    Instruments {
        items: Items::RUNS,
        labels: &[SERVICE, ("gen_ai_agent_name", "run.agent"), ("task_type", "run.task_type")],
        figures: &[
            ("runfacts_runs", CountBy("status", "run.status", is_final), "Runs that have ended."),
            ("runfacts_open_runs", GaugeBy("status", "run.status", || is_final().negated()), "Runs whose status may still change."),
            ("runfacts_runs_with_finding", GaugeBy("finding", "run.findings", always), "Runs that have a finding."),
            ("runfacts_runs_with_gap", GaugeBy("gap", "run.gaps", super::is_over), "Runs whose record may be incomplete."),
            ("runfacts_run_cost_usd", Dollars("run.cost_usd"), "The cost of runs."),
            ("gen_ai_invoke_agent_duration_seconds", Seconds("run.duration_ms"), "The duration of runs."),
            ("gen_ai_invoke_agent_inference_calls", Calls("run.model_calls"), "Model calls in a run."),
            ("gen_ai_invoke_agent_tool_calls", Calls("run.tool_executions"), "Tool executions in a run."),
        ],
    },
    Instruments {
        items: Items::MODELS,
        labels: &[SERVICE, ("gen_ai_provider_name", "run.models.provider"), ("gen_ai_response_model", "run.models.model")],
        figures: &[
            ("gen_ai_client_inference_duration_seconds", Seconds("run.models.duration_ms"), "The duration of model calls."),
            ("gen_ai_client_inference_time_to_first_chunk_seconds", Seconds("run.models.first_chunk_ms"), "Time to the first chunk."),
            ("gen_ai_client_inference_usage_input_tokens", Count("run.models.input_tokens"), "Input tokens, cache reads and writes included."),
            ("gen_ai_client_inference_usage_output_tokens", Count("run.models.output_tokens"), "Output tokens, reasoning included."),
            ("gen_ai_client_inference_usage_cache_read_input_tokens", Count("run.models.cached_input_tokens"), "Input tokens read from the cache."),
            ("gen_ai_client_inference_usage_cache_write_input_tokens", Count("run.models.cache_write_tokens"), "Input tokens written to the cache."),
            ("gen_ai_client_inference_usage_reasoning_output_tokens", Count("run.models.reasoning_tokens"), "Output tokens spent on reasoning."),
            ("runfacts_model_errors", Count("run.models.errors"), "Model calls that failed."),
            ("runfacts_model_cost_usd", Dollars("run.models.cost_usd"), "The cost of model calls."),
            ("runfacts_unpriced_calls", Count("run.models.unpriced_calls"), "Model calls that the cost leaves out."),
        ],
    },
    Instruments {
        items: Items::TOOLS,
        labels: &[SERVICE, ("gen_ai_tool_name", "run.tools.tool")],
        figures: &[
            ("gen_ai_execute_tool_duration_seconds", Seconds("run.tools.duration_ms"), "The duration of tool executions."),
            ("runfacts_tool_calls", Count("run.tools.calls"), "Tool executions."),
            ("runfacts_tool_errors", Count("run.tools.errors"), "Tool executions that failed."),
        ],
    },
    Instruments {
        items: Items::ACTIONS,
        labels: &[SERVICE, ("gen_ai_tool_name", "actions.tool")],
        figures: &[
            ("runfacts_actions", GaugeBy("effect", "actions.effect", always), "Actions, by what is known of their effect."),
        ],
    },
];
