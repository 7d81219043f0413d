//! Where time and money go.

use runfacts_model::query::{Column, Items};

use super::{RUNS, SUCCESSES, TASKS};
use crate::questions::question::Formula::{Change, Per, Share, Spread, Total};
use crate::questions::question::{Amount, Figure, Formula, Question, Unit, count, values};

const WALL_TIME: Amount = values("the duration of all runs", "run.duration_ms", Unit::Ms);
const IN_STATE: Amount = values("the time that runs spent in the state", "run.states.duration_ms", Unit::Ms);
const COST: Amount = values("the cost of all runs", "run.cost_usd", Unit::Usd);
const RETRIES: Amount = count("retries", "");

const COST_NOTE: &str = "What failed attempts spent counts too. A task counts in the group of its latest run.";

const fn part(says: &'static str, column: Column) -> Formula {
    Share(values(says, column, Unit::Ms), WALL_TIME)
}

#[rustfmt::skip]
const fn spent_for(name: &'static str, results: Amount) -> [Figure; 8] {
    [
        (name, Total(results)),
        ("cost", Per(COST, results)),
        ("input_tokens", Per(values("the input tokens of all runs", "run.input_tokens", Unit::Count), results)),
        ("output_tokens", Per(values("the output tokens of all runs", "run.output_tokens", Unit::Count), results)),
        ("model_calls", Per(values("the model calls of all runs", "run.model_calls", Unit::Count), results)),
        ("tool_calls", Per(values("the tool executions of all runs", "run.tool_executions", Unit::Count), results)),
        ("attempts", Per(RUNS, results)),
        ("unpriced_calls", Total(
            values("model calls that the cost leaves out", "run.unpriced_calls", Unit::Count).only("unpriced_calls=1.."),
        )),
    ]
}

const BY_TYPE_VERSION_AND_TIER: &[&[&str]] = &[&["task_type"], &["agent", "agent_version"], &["account_tier"]];

#[rustfmt::skip]
pub const QUESTIONS: &[Question] = &[
    Question {
        name: "wall-time",
        asks: "Where does wall time build up?",
        note: "The shares add up to 1. The time of continued runs counts, but not the pause between two runs of a task. \
               `approvals` has the whole wait for an answer.",
        figures: &[
            ("total", Total(WALL_TIME)),
            ("queue", part("time in queues", "run.time_ms.queue")),
            ("model", part("time in model calls", "run.time_ms.model")),
            ("retrieval", part("time in retrievals", "run.time_ms.retrieval")),
            ("approval", part("time waiting for approval", "run.time_ms.approval")),
            ("tool", part("time in tools", "run.time_ms.tool")),
            ("orchestration", part("all other time", "run.time_ms.orchestration")),
        ],
        ..Question::OF_RUNS
    },
    Question {
        name: "time-in-state",
        asks: "In which state does wall time build up?",
        note: "A stay counts once it has ended. Runs that report no states add to the duration alone.",
        items: Items::STATES,
        always_by: &["in_state"],
        ranked_by: Some("total"),
        figures: &[
            ("runs", Total(count("runs that were in the state", ""))),
            ("total", Total(IN_STATE)),
            ("share", Share(IN_STATE, WALL_TIME.of_all_runs())),
            ("per_run", Spread(values("one run's time in the state", "run.states.duration_ms", Unit::Ms))),
        ],
        ..Question::OF_RUNS
    },
    Question {
        name: "retries",
        asks: "Which transition causes retries, and which retries duplicate work?",
        note: "`duplicates` has the same by tool, for each action.",
        items: Items::RETRIES,
        always_by: &["retry_from", "retry_to", "retry_reason"],
        figures: &[
            ("retries", Total(RETRIES)),
            ("duplicated", Share(count("retries in runs with a duplicate effect", "finding=duplicate_effect"), RETRIES)),
            ("unsafe", Share(count("retries in runs with an unsafe retry", "finding=unsafe_retry"), RETRIES)),
            ("recovered", Share(
                count("retries in runs that completed", "status=completed"),
                count("retries, without those of continued runs", RUNS.filter),
            )),
        ],
        ..Question::OF_RUNS
    },
    Question {
        name: "distributions",
        asks: "How are duration, first chunk, cost, turns and repeated calls spread?",
        figures: &[
            ("runs", Total(count("runs", ""))),
            ("duration", Spread(values("a run's duration", "run.duration_ms", Unit::Ms))),
            ("first_chunk", Spread(values("a model call's time to its first chunk", "run.models.first_chunk_ms", Unit::Ms))),
            ("cost", Spread(values("a priced run's cost", "run.cost_usd", Unit::Usd))),
            ("turns", Spread(values("a run's model calls", "run.model_calls", Unit::Count))),
            ("repeated_calls", Spread(
                values("a run's tool executions that repeat an earlier request", "run.repeated_calls", Unit::Count).sparse(),
            )),
        ],
        ..Question::OF_RUNS
    },
    Question {
        name: "cost-per-success",
        asks: "What are cost, tokens, calls and attempts per successful task?",
        note: COST_NOTE,
        by: BY_TYPE_VERSION_AND_TIER,
        figures: &spent_for("successes", SUCCESSES),
        ..Question::OF_RUNS
    },
    Question {
        name: "cost-per-accepted",
        asks: "What are cost, tokens, calls and attempts per accepted outcome?",
        note: COST_NOTE,
        by: BY_TYPE_VERSION_AND_TIER,
        figures: &spent_for("accepted", count("tasks whose latest outcome is accepted", "task_outcome=accepted")),
        ..Question::OF_RUNS
    },
    Question {
        name: "cost-growth",
        asks: "Where does cost grow without better success?",
        note: "Cost per success rises where cost has grown by more than success has. The greatest rise comes first.",
        by: &[&["agent", "task_type", "agent_version"]],
        ranked_by: Some("per_success_change"),
        figures: &[
            ("tasks", Total(TASKS)),
            ("per_task", Per(COST, TASKS)),
            ("per_task_change", Change("per_task")),
            ("success", Share(SUCCESSES, TASKS)),
            ("success_change", Change("success")),
            ("per_success", Per(COST, SUCCESSES)),
            ("per_success_change", Change("per_success")),
        ],
        ..Question::OF_RUNS
    },
];
