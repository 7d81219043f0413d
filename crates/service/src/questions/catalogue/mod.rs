//! Every named question. `docs/reference/questions.md` is generated from these.

mod actions;
mod outcomes;
mod quality;
mod spending;

use super::question::{Amount, Question, count};

/// A run that paused and was continued has no result of its own, so no rate of runs counts it.
const RUNS: Amount = count("runs, without continued ones", "status!=continued");

/// A task stands on its latest run.
const TASKS: Amount = count("tasks", "task_succeeded=true,false&status!=continued");
const SUCCESSES: Amount = count("tasks that succeeded", "task_succeeded=true");

pub fn all() -> impl Iterator<Item = &'static Question> {
    [outcomes::QUESTIONS, spending::QUESTIONS, actions::QUESTIONS, quality::QUESTIONS].into_iter().flatten()
}
