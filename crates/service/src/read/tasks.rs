//! A task with all its attempts and child runs, and a conversation with all its tasks.

use foldhash::{HashMap, HashSet};
use runfacts_fold::detail::{ActionRow, EventDetail, RunRow};
use runfacts_model::limits::LINKED_RUNS;
use runfacts_model::link::Named;
use runfacts_model::query::{Condition, Items, List, Selection};
use runfacts_model::units::{Time, Usd};
use runfacts_model::vocabulary::{Outcome, Status};
use runfacts_model::{Class, Link, Tenant, Text, TraceId};
use serde::Serialize;

use super::{action_row, runs};
use crate::access::Permission;
use crate::source_links::SourceLink;
use crate::{Caller, Error, Result, Service};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Attempts {
    pub task_id: Text,
    pub task_type: Option<Text>,
    pub start: Time,
    /// Of the latest run.
    pub status: Status,
    pub outcome: Option<Outcome>,
    pub succeeded: bool,
    /// Of all the attempts.
    pub cost_usd: Option<Usd>,
    /// Oldest first.
    pub runs: Vec<RunRow>,
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct Task<'a> {
    #[serde(flatten)]
    pub attempts: Attempts,
    /// Runs of other tasks that these runs started, directly or not. Oldest first.
    pub child_runs: Vec<RunRow>,
    /// What those cost, which `cost_usd` leaves out.
    pub child_cost_usd: Option<Usd>,
    pub actions: Vec<ActionRow>,
    /// Of the child runs. Oldest first.
    pub child_actions: Vec<ActionRow>,
    /// Admissions, pauses, checkpoints, approvals, guardrail results, handoffs, compensations, ends and outcomes.
    pub milestones: Vec<EventDetail<'a>>,
    /// To the task and its transactions, where the config has a template.
    pub links: Vec<SourceLink>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Conversation {
    pub conversation_id: Text,
    /// Oldest first.
    pub tasks: Vec<Attempts>,
}

impl Attempts {
    fn of(mut runs: Vec<RunRow>) -> Option<Self> {
        runs.sort_by_key(|row| (row.run.start, row.id));
        let (first, last) = (&runs.first()?.run, &runs.last()?.run);
        Some(Self {
            task_id: last.task_id.clone()?,
            task_type: runs.iter().find_map(|row| row.run.task_type.clone()),
            start: first.start,
            status: last.status,
            outcome: last.task_outcome,
            succeeded: last.task_succeeded == Some(true),
            cost_usd: runs.iter().filter_map(|row| row.run.cost_usd).reduce(|a, b| a + b),
            runs,
        })
    }
}

impl Service {
    /// By `task_id`, or by the id of a run that is its own task.
    pub fn task<T>(&self, caller: &Caller, id: &str, take: impl FnOnce(Task<'_>) -> T) -> Result<T> {
        let tenant = caller.may(Permission::Read)?;
        let id = self.as_stored(tenant, Class::Id, id);
        let (as_run, link) = (TraceId::from_name(&id), Link::new(tenant, Named::Task, id.as_bytes()));
        if self.telemetry.linked(tenant, &[link], 1)?.is_empty() {
            self.catch_up_on(tenant)?;
        }
        self.fold(tenant, &[as_run], &[link], |folded| {
            let attempts = Attempts::of(folded.rows().filter(|row| row.run.task_id.as_ref() == Some(&id)).collect());
            let attempts = attempts.ok_or_else(|| Error::NotFound("no task has this id".into()))?;
            let mut actions: Vec<ActionRow> = attempts.runs.iter().flat_map(|row| folded.actions_of(row.id)).collect();
            actions.sort_by_key(|row| row.action.time);
            let mut milestones: Vec<_> = attempts.runs.iter().flat_map(|row| folded.milestones(row.id)).collect();
            milestones.sort_by_key(|event| event.time);
            let of_runs = attempts.runs.iter().filter_map(RunRow::references);
            let links = self.links.of(tenant, || of_runs.chain(actions.iter().flat_map(ActionRow::references)));
            let child_runs = self.descendants(tenant, &attempts.runs)?;
            let child_cost_usd = child_runs.iter().filter_map(|row| row.run.cost_usd).reduce(|a, b| a + b);
            let child_actions = self.actions_in(tenant, &child_runs)?;
            Ok(take(Task { attempts, child_runs, child_cost_usd, actions, child_actions, milestones, links }))
        })?
    }

    pub fn conversation(&self, caller: &Caller, id: &str) -> Result<Conversation> {
        let tenant = caller.may(Permission::Read)?;
        let id = self.as_stored(tenant, Class::Id, id);
        let mut runs = self.runs_where(tenant, Condition::Text("run.conversation_id", vec![id.clone()]))?;
        if runs.is_empty() {
            return Err(Error::NotFound("no conversation has this id".into()));
        }
        // A resumed run may know its task and not its conversation.
        let tasks = runs.iter().filter_map(|row| row.run.task_id.clone()).collect();
        let known: HashSet<TraceId> = runs.iter().map(|row| row.id).collect();
        runs.extend(
            self.runs_where(tenant, Condition::Text("run.task_id", tasks))?
                .into_iter()
                .filter(|row| !known.contains(&row.id)),
        );

        let mut by_task: HashMap<Option<Text>, Vec<RunRow>> = HashMap::default();
        runs.into_iter().for_each(|row| by_task.entry(row.run.task_id.clone()).or_default().push(row));
        let mut tasks: Vec<Attempts> = by_task.into_values().filter_map(Attempts::of).collect();
        tasks.sort_by_key(|task| (task.start, task.task_id.clone()));
        Ok(Conversation { conversation_id: id, tasks })
    }

    /// A child may name its parent by trace id or by the application's `run_id`.
    fn descendants(&self, tenant: Tenant, runs: &[RunRow]) -> Result<Vec<RunRow>> {
        let names = |runs: &[RunRow]| -> Vec<TraceId> {
            runs.iter()
                .flat_map(|row| [Some(row.id), row.run.run_id.as_deref().map(TraceId::from_name)])
                .flatten()
                .collect()
        };
        let mut known: HashSet<TraceId> = runs.iter().map(|row| row.id).collect();
        let (mut descendants, mut parents) = (Vec::new(), names(runs));
        while !parents.is_empty() && descendants.len() < LINKED_RUNS {
            let mut children = self.runs_where(tenant, Condition::Id("run.parent_id", parents))?;
            children.retain(|child| known.insert(child.id));
            parents = names(&children);
            descendants.append(&mut children);
        }
        descendants.sort_by_key(|row| (row.run.start, row.id));
        Ok(descendants)
    }

    fn actions_in(&self, tenant: Tenant, runs: &[RunRow]) -> Result<Vec<ActionRow>> {
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        let of_runs = Condition::Id("id", runs.iter().map(|row| row.id).collect());
        let selection = Selection::all(tenant, Items::ACTIONS).with(of_runs);
        let newest = self.telemetry.list(&List { selection, after: None, limit: LINKED_RUNS })?;
        Ok(newest.iter().rev().map(|(position, summary)| action_row(position, summary)).collect())
    }

    fn runs_where(&self, tenant: Tenant, condition: Condition) -> Result<Vec<RunRow>> {
        let list =
            List { selection: Selection::all(tenant, Items::RUNS).with(condition), after: None, limit: LINKED_RUNS };
        Ok(self.telemetry.list(&list)?.iter().filter_map(|(_, summary)| runs::row(summary)).collect())
    }
}
