//! The incident drill: the nine things to know about one task, without a transcript.

use std::collections::BTreeMap;

use foldhash::HashSet;
use runfacts_fold::detail::{EventDetail, RetrievalDetail};
use runfacts_model::query::Items;
use runfacts_model::run::{Evaluation, Run};
use runfacts_model::units::{Millis, Time, Usd};
use runfacts_model::vocabulary::{Finding, Gap, Incident, Status};
use runfacts_model::{EventName, Field, Text, TraceId};
use serde::Serialize;

use super::Figures;
use super::lacks::{self, Lack};
use crate::access::Permission;
use crate::read::{ActionRow, Params, RunDetail, RunRow, filters};
use crate::{Caller, Error, Result, Service};

/// The first and the last half of so many runs are read.
const RUNS: usize = 100;

/// The retrievals, the documents of each, and the actions that an answer holds.
const RETRIEVALS: usize = 20;
const DOCUMENTS: usize = 10;
const ACTIONS: usize = 50;

/// A filter of runs, and its value in one.
type Part = (&'static str, fn(&Run) -> &Option<Text>);

/// What ran. Runs that agree on all of it and on the task type are one cohort.
const RELEASE: &[Part] = &[
    ("service", |run| &run.service),
    ("service_version", |run| &run.service_version),
    ("agent", |run| &run.agent),
    ("agent_version", |run| &run.agent_version),
    ("graph_version", |run| &run.graph_version),
    ("harness_version", |run| &run.harness_version),
    ("prompt_version", |run| &run.prompt_version),
    ("policy_version", |run| &run.policy_version),
    ("index_version", |run| &run.index_version),
    ("environment", |run| &run.environment),
];

pub type Release = BTreeMap<&'static str, Text>;

#[derive(Serialize, schemars::JsonSchema)]
pub struct Drill<'a> {
    pub task_id: Text,
    pub task_type: Option<Text>,
    /// Of the latest attempt.
    pub status: Status,
    pub succeeded: bool,
    /// Of the attempts and their child runs, as is all that follows.
    pub cost_usd: Option<Usd>,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    /// Oldest first.
    pub runs: Vec<DrilledRun>,
    pub request: Request<'a>,
    /// What the attempts ran, the latest last. More than one if it changed between them.
    pub releases: Vec<Release>,
    pub evidence: Vec<RetrievalDetail<'a>>,
    pub models: BTreeMap<Text, Calls>,
    pub tools: BTreeMap<Text, Calls>,
    /// With their policy, approval and effect. Where there are too many, those that matter least are left out.
    pub actions: Vec<DrilledAction<'a>>,
    /// The last `agent.response`.
    pub response: Option<EventDetail<'a>>,
    /// Every `agent.outcome`, oldest first.
    pub outcomes: Vec<EventDetail<'a>>,
    pub evaluations: Vec<Evaluation>,
    pub incidents: Vec<Incident>,
    pub root_causes: Vec<Text>,
    pub cohort: Cohort,
    /// How many `runs`, `retrievals`, `documents` and `actions` are past what one answer holds.
    pub left_out: BTreeMap<&'static str, usize>,
    /// Each answer that the telemetry lacks.
    pub lacks: Vec<Lack>,
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct DrilledRun {
    pub id: TraceId,
    pub start: Time,
    pub duration_ms: Millis,
    pub status: Status,
    pub reason_code: Option<Text>,
    pub error_type: Option<Text>,
    pub is_child: bool,
}

/// What began the first attempt.
#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "InitiatingRequest")]
pub struct Request<'a> {
    pub time: Time,
    pub trigger: Option<Text>,
    /// Where the request is kept, in its own system.
    pub reference: Option<&'a str>,
    pub actor: Option<Text>,
    pub conversation_id: Option<Text>,
    pub parent_id: Option<TraceId>,
}

#[derive(Default, Serialize, schemars::JsonSchema)]
#[schemars(rename = "DrilledCalls")]
pub struct Calls {
    pub calls: i64,
    pub errors: i64,
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct DrilledAction<'a> {
    #[serde(flatten)]
    pub row: ActionRow,
    pub approver: Option<&'a str>,
}

/// Every run of the latest attempt's release and task type.
#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "ReleaseCohort")]
pub struct Cohort {
    /// The path of the API that lists them.
    pub list: String,
    #[serde(flatten)]
    pub figures: Figures,
}

impl Service {
    /// By `task_id`, or by the id of any of the task's runs.
    pub fn drill<T>(&self, caller: &Caller, id: &str, take: impl FnOnce(Drill<'_>) -> T) -> Result<T> {
        let tenant = caller.may(Permission::Read)?;
        let runs_of = |id: &str| self.task(caller, id, |task| (task.attempts, task.child_runs));
        let (task, children) = match runs_of(id) {
            Err(Error::NotFound(_)) => match self.with_run_row(tenant, id, |row, _| row.run.task_id) {
                Ok(Some(task)) => runs_of(&task)?,
                Ok(None) | Err(Error::NotFound(_)) => return Err(Error::NotFound("no task or run has this id".into())),
                Err(other) => return Err(other),
            },
            found => found?,
        };
        let (first, latest) = (&task.runs[0], &task.runs[task.runs.len() - 1]);
        let cohort = self.cohort_of(caller, &latest.run)?;
        let mut releases: Vec<Release> = task.runs.iter().map(|row| release(&row.run)).collect();
        releases.dedup();
        releases.drain(..releases.len().saturating_sub(RUNS));

        let mut all: Vec<&RunRow> = task.runs.iter().chain(&children).collect();
        all.sort_by_key(|row| (row.run.start, row.id));
        let runs = || all.iter().map(|row| &row.run);
        let (mut models, mut tools) = (BTreeMap::new(), BTreeMap::new());
        for run in runs() {
            let named = run.models.iter().filter_map(|usage| Some((usage.model.as_ref()?, usage)));
            named.for_each(|(name, usage)| add(&mut models, name, usage.calls, usage.errors));
            run.tools.iter().for_each(|usage| add(&mut tools, &usage.tool, usage.calls, usage.errors));
        }
        let runs_left_out = all.len().saturating_sub(RUNS);
        let (early, late) = all.split_at(all.len().min(RUNS / 2));
        let read = [early, &late[runs_left_out..]].concat();
        let ids: Vec<TraceId> = read.iter().map(|row| row.id).collect();

        self.fold(tenant, &ids, &[], |folded| {
            let mut drill = Drill {
                task_id: task.task_id.clone(),
                task_type: task.task_type.clone(),
                status: task.status,
                succeeded: task.succeeded,
                cost_usd: runs().filter_map(|run| run.cost_usd).reduce(|a, b| a + b),
                findings: distinct(runs().flat_map(|run| &run.findings)),
                gaps: distinct(runs().flat_map(|run| &run.gaps)),
                runs: read.iter().map(|row| DrilledRun::of(row, &task.task_id)).collect(),
                request: Request::of(&first.run),
                releases,
                evidence: Vec::new(),
                models,
                tools,
                actions: Vec::new(),
                response: None,
                outcomes: Vec::new(),
                evaluations: read.iter().flat_map(|row| &row.run.evaluations).take(ACTIONS).cloned().collect(),
                incidents: distinct(runs().flat_map(|run| &run.incidents)),
                root_causes: distinct(runs().flat_map(|run| &run.root_causes)),
                cohort,
                left_out: BTreeMap::from([("runs", runs_left_out)]),
                lacks: Vec::new(),
            };
            ids.iter().filter_map(|id| folded.run(*id)).for_each(|run| drill.add(run));
            drill.lacks = lacks::of(&drill);
            drill.shorten();
            take(drill)
        })
    }

    fn cohort_of(&self, caller: &Caller, run: &Run) -> Result<Cohort> {
        let parts = release(run).into_iter().chain(run.task_type.clone().map(|task_type| ("task_type", task_type)));
        // A run has these versions only if it got as far as a policy or a retrieval, so they would select by result.
        let parts = parts.filter(|(name, _)| !["policy_version", "index_version"].contains(name));
        let mut params = Params(parts.map(|(name, value)| (name.into(), value.into())).collect());
        // Left open, these would take in the runs of every other agent and version.
        for name in ["service", "agent", "agent_version", "task_type"] {
            if params.0.iter().all(|(known, _)| known != name) {
                params.0.push((name.into(), filters::NONE.into()));
            }
        }
        let (list, selection) = (params.path("runs"), self.selection(caller, Items::RUNS, params)?);
        Ok(Cohort { list, figures: Figures::of(&self.total(selection, Figures::measures())?) })
    }
}

impl<'a> Drill<'a> {
    /// Runs come oldest first.
    fn add(&mut self, run: RunDetail<'a>) {
        // A child's request, response and outcome are those of its own task.
        let is_attempt = run.row.run.task_id.as_ref() == Some(&self.task_id);
        for event in run.events.into_iter().filter(|_| is_attempt) {
            match event.event_name {
                EventName::Admitted => self.request.reference = self.request.reference.or(event.text(Field::Reference)),
                EventName::Response => self.response = Some(event),
                EventName::Outcome => self.outcomes.push(event),
                _ => {}
            }
        }
        self.evidence.extend(run.retrieval_evidence);
        let drilled =
            run.actions.into_iter().map(|one| DrilledAction { approver: one.text(Field::Approver), row: one.row });
        self.actions.extend(drilled);
        let mut known = HashSet::default();
        self.actions.retain(|action| known.insert(action.row.action.action_id.clone()));
    }

    fn shorten(&mut self) {
        let documents = |drill: &Self| drill.evidence.iter().map(RetrievalDetail::documents).sum::<usize>();
        let before = [self.evidence.len(), documents(self), self.actions.len()];
        // The last retrievals are those nearest to the answer.
        self.evidence.drain(..before[0].saturating_sub(RETRIEVALS));
        self.evidence.iter_mut().for_each(|retrieval| retrieval.keep_best(DOCUMENTS));
        self.actions
            .sort_by_key(|DrilledAction { row, .. }| (row.action.findings.is_empty(), !row.action.consequential));
        self.actions.truncate(ACTIONS);
        self.actions.sort_by_key(|action| action.row.action.time);
        self.outcomes.sort_by_key(|event| event.time);
        self.outcomes.drain(..self.outcomes.len().saturating_sub(ACTIONS));
        let after = [self.evidence.len(), documents(self), self.actions.len()];
        for (at, name) in ["retrievals", "documents", "actions"].into_iter().enumerate() {
            self.left_out.insert(name, before[at] - after[at]);
        }
        self.left_out.retain(|_, count| *count > 0);
    }
}

impl DrilledRun {
    fn of(RunRow { id, run, .. }: &RunRow, task: &Text) -> Self {
        Self {
            id: *id,
            start: run.start,
            duration_ms: run.duration_ms,
            status: run.status,
            reason_code: run.reason_code.clone(),
            error_type: run.error_type.clone(),
            is_child: run.task_id.as_ref() != Some(task),
        }
    }
}

impl Request<'_> {
    fn of(run: &Run) -> Self {
        Self {
            time: run.start,
            trigger: run.trigger.clone(),
            reference: None,
            actor: run.actor.clone(),
            conversation_id: run.conversation_id.clone(),
            parent_id: run.parent_id,
        }
    }
}

fn release(run: &Run) -> Release {
    RELEASE.iter().filter_map(|(name, of)| Some((*name, of(run).clone()?))).collect()
}

fn add(all: &mut BTreeMap<Text, Calls>, name: &Text, calls: i64, errors: i64) {
    let known = all.entry(name.clone()).or_default();
    (known.calls, known.errors) = (known.calls + calls, known.errors + errors);
}

fn distinct<'i, T: Ord + Clone + 'i>(items: impl Iterator<Item = &'i T>) -> Vec<T> {
    std::collections::BTreeSet::from_iter(items.cloned()).into_iter().collect()
}
