//! How runs end.

use super::{RUNS, SUCCESSES, TASKS};
use crate::questions::question::Formula::{Share, Spread, Total};
use crate::questions::question::{Amount, Formula, Question, Unit, count, values};

const fn rate(says: &'static str, filter: &'static str) -> Formula {
    Share(count(says, filter), RUNS)
}

const COMPLETED: Formula = rate("runs that completed", "status=completed");
const FAILED: Formula = rate("runs that failed", "status=failed");
const CANCELLED: Formula = rate("runs that were cancelled", "status=cancelled");
const TIMED_OUT: Formula = rate("runs that timed out", "status=timed_out");

const ASKED_TO_STOP: Amount = count("runs that were asked to stop, without continued ones", RUNS.filter);
const WENT_WRONG: &str = "status=failed,timed_out,unknown_after_side_effect";

#[rustfmt::skip]
pub const QUESTIONS: &[Question] = &[
    Question {
        name: "terminal-states",
        asks: "What share of admitted runs reach each terminal state?",
        note: "Every run counts as admitted, whether or not it reported its admission. The shares add up to 1.",
        figures: &[
            ("runs", Total(RUNS)),
            ("completed", COMPLETED),
            ("failed", FAILED),
            ("cancelled", CANCELLED),
            ("timed_out", TIMED_OUT),
            ("denied", rate("runs that were denied", "status=denied")),
            ("unknown", rate("runs that ended with an unknown side effect", "status=unknown_after_side_effect")),
            ("no_end_seen", rate("runs that fell silent", "status=no_end_seen")),
            ("open", rate("runs that are running or await a person", "status=running,awaiting_human")),
        ],
        ..Question::OF_RUNS
    },
    Question {
        name: "rates",
        asks: "How often do runs complete, fail, time out, escalate, loop or need correcting?",
        figures: &[
            ("runs", Total(RUNS)),
            ("completion", COMPLETED),
            ("failure", FAILED),
            ("timeout", TIMED_OUT),
            ("escalation", rate("runs with the outcome needs_review or the label escalated", "escalated=true")),
            ("correction", rate("runs with the outcome or the label corrected", "corrected=true")),
            ("reversal", rate("runs whose outcome, or an effect, was reversed", "reversed=true")),
            ("invalid_arguments", rate("runs with an invalid proposal, or that ended on one", "invalid_arguments=true")),
            ("fallback", rate("runs that called another model after a failed call", "fallback_model!=(none)")),
            ("loop", rate("runs with a tool loop or a handoff loop", "finding=tool_loop,handoff_loop")),
            ("step_limit", rate("runs that ended with MAX_STEPS, or a framework's error for it", "step_limit=true")),
        ],
        ..Question::OF_RUNS
    },
    Question {
        name: "cancellations",
        asks: "Which graph version cancels most?",
        by: &[&["agent", "graph_version"]],
        ranked_by: Some("cancelled"),
        figures: &[("runs", Total(RUNS)), ("cancelled", CANCELLED)],
        ..Question::OF_RUNS
    },
    Question {
        name: "stops",
        asks: "How fast do runs stop when asked?",
        note: "A request counts if it names the run or its task, and came before the run's end.",
        filter: "stop_requests=1..",
        figures: &[
            ("asked", Total(ASKED_TO_STOP)),
            ("cancelled", Share(count("runs that were cancelled", "status=cancelled"), ASKED_TO_STOP)),
            ("not_stopped", Share(count("runs that have not ended", "stop_ms=(none)"), ASKED_TO_STOP)),
            ("time_to_stop", Spread(values("the time from the first request to the run's end", "run.stop_ms", Unit::Ms))),
        ],
        ..Question::OF_RUNS
    },
    Question {
        name: "success",
        asks: "Which model, prompt, tool or index version changes success?",
        note: "A task counts under what its latest run used: its main model, and each of its tools. \
               The groups may have had different tasks, which `runfacts compare` adjusts for.",
        by: &[&["agent", "model"], &["agent", "prompt_version"], &["tool", "tool_version"], &["agent", "index_version"]],
        figures: &[
            ("tasks", Total(TASKS)),
            ("success", Share(SUCCESSES, TASKS)),
            ("change", Formula::Change("success")),
        ],
        ..Question::OF_RUNS
    },
    Question {
        name: "failures",
        asks: "Which combination of versions produces the failures?",
        note: "For the combination behind one run, filter by its `run_id`.",
        by: &[&["agent", "agent_version", "prompt_version", "model", "index_version", "policy_version"]],
        ranked_by: Some("failures"),
        figures: &[
            ("runs", Total(RUNS)),
            ("failures", Total(count("runs that failed, timed out or left an unknown side effect", WENT_WRONG))),
            ("failure_rate", rate("runs that failed, timed out or left an unknown side effect", WENT_WRONG)),
        ],
        ..Question::OF_RUNS
    },
    Question {
        name: "failure-causes",
        asks: "Which combination produced each kind of failure?",
        filter: WENT_WRONG,
        always_by: &["status", "reason_code", "error_type"],
        by: &[&["agent", "agent_version", "prompt_version", "model"]],
        figures: &[("runs", Total(count("runs that failed, timed out or left an unknown side effect", "")))],
        ..Question::OF_RUNS
    },
];
