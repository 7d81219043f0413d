//! An action, as a row of a list and whole.

use foldhash::HashSet;
use runfacts_model::action::Action;
use runfacts_model::run::Run;
use runfacts_model::units::{Millis, Time};
use runfacts_model::vocabulary::AttemptResult;
use runfacts_model::{Field, Text, TraceId};
use serde::Serialize;

use super::EventDetail;
use crate::Folded;
use crate::action::FoldedAction;
use crate::action::steps::Step;
use crate::references::SourceLink;

/// An action as lists give it.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
pub struct ActionRow {
    #[serde(flatten)]
    pub action: Action,
    /// The run that answers for it.
    pub run_id: Option<TraceId>,
    pub task_id: Option<Text>,
}

impl ActionRow {
    /// `id` and `run` are those of the summary that holds the action.
    pub fn new(action: Action, id: TraceId, run: Option<&Run>) -> Self {
        let task_id = run.map(|run| run.task_id.clone().unwrap_or_else(|| id.to_string().into()));
        Self { action, run_id: run.map(|_| id), task_id }
    }
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct ActionDetail<'a> {
    #[serde(flatten)]
    pub row: ActionRow,
    /// Every run that has a step of it.
    pub runs: Vec<TraceId>,
    tool_call_id: Option<&'a str>,
    request_digest: Option<&'a str>,
    resource: Option<&'a str>,
    compensates: Option<&'a str>,
    attempts: Vec<AttemptDetail<'a>>,
    events: Vec<EventDetail<'a>>,
    /// To its task and its transactions. Within a run's answer, they are among the run's.
    pub links: Vec<SourceLink>,
}

#[derive(Serialize, schemars::JsonSchema)]
struct AttemptDetail<'a> {
    attempt: i64,
    start: Time,
    duration_ms: Option<Millis>,
    result: Option<AttemptResult>,
    error_type: Option<&'a str>,
    idempotency_key: Option<&'a str>,
}

impl<'a> ActionDetail<'a> {
    /// The latest that any of its steps gave.
    pub fn text(&self, field: Field) -> Option<&'a str> {
        self.events.iter().rev().find_map(|event| event.text(field))
    }
}

impl<'a> Folded<'a> {
    /// The actions that a run answers for.
    pub fn actions_of(&self, id: TraceId) -> impl Iterator<Item = ActionRow> {
        let at = self.position(id);
        let taken_part_in = at.and_then(|at| self.runs[at].as_ref()).into_iter().flat_map(|run| &run.actions);
        taken_part_in
            .map(|action| &self.actions[*action])
            .filter(move |action| Some(action.owner) == at)
            .map(|action| self.action_row(action))
    }

    fn action_row(&self, action: &FoldedAction<'_>) -> ActionRow {
        let run = self.runs[action.owner].as_ref().map(|run| &*run.summary);
        ActionRow::new(action.summary.clone(), self.traces[action.owner].home.id, run)
    }

    pub fn action(&self, id: &str) -> Option<ActionDetail<'a>> {
        self.actions.iter().rfind(|action| action.summary.action_id == id).map(|action| self.action_detail(action))
    }

    pub(crate) fn runs_of(&self, action: &FoldedAction<'_>) -> Vec<TraceId> {
        let mut seen = HashSet::default();
        let traces =
            action.steps.iter().map(|step| step.trace).filter(|at| self.runs[*at].is_some() && seen.insert(*at));
        traces.map(|at| self.traces[at].home.id).collect()
    }

    pub(crate) fn task_of(&self, action: &FoldedAction<'_>) -> Option<Text> {
        let owner = &self.traces[action.owner];
        owner
            .facts
            .text(Field::TaskId)
            .map(Text::from)
            .or_else(|| owner.is_run.then(|| owner.home.id.to_string().into()))
    }

    pub(super) fn action_detail(&self, action: &FoldedAction<'a>) -> ActionDetail<'a> {
        let attempts = action.attempts.iter().map(|attempt| AttemptDetail {
            attempt: attempt.number(),
            start: Time(attempt.start.time),
            duration_ms: attempt.duration().map(Millis::from_nanos),
            result: attempt.result(),
            error_type: attempt.finish.as_ref().and_then(|finish| finish.record.text(Field::ErrorType)),
            idempotency_key: attempt.key(),
        });
        let event = |step: &Step<'a>| EventDetail::new(step.name, step.time, step.record);
        ActionDetail {
            row: self.action_row(action),
            runs: self.runs_of(action),
            tool_call_id: action.text(Field::ToolCallId),
            request_digest: action.digest(),
            resource: action.text(Field::Resource),
            compensates: action.text(Field::Compensates),
            attempts: attempts.collect(),
            events: action.steps.iter().filter(|step| !step.is_derived()).map(event).collect(),
            links: Vec::new(),
        }
    }
}
