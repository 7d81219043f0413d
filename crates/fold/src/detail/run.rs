//! A run, as a row of a list and whole.

use std::collections::BTreeMap;

use runfacts_model::action::Action;
use runfacts_model::run::Run;
use runfacts_model::units::{Millis, Time};
use runfacts_model::vocabulary::{Effect, Finding, Gap, State};
use runfacts_model::{Field, Text, TraceId};
use serde::Serialize;

use super::{ActionDetail, EventDetail, RetrievalDetail, SpanDetail, retrievals, spans};
use crate::Folded;
use crate::references::SourceLink;
use crate::run::budget::{self, Budget};
use crate::trace::Trace;

/// A run as lists give it.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
pub struct RunRow {
    pub id: TraceId,
    #[serde(flatten)]
    pub run: Run,
    pub tool_calls: BTreeMap<Text, i64>,
    pub time_in_state_ms: BTreeMap<State, Millis>,
    /// How many of the consequential actions that it answers for have each effect. A duplicate counts once for each
    /// of its transactions.
    pub effects: BTreeMap<Effect, i64>,
}

impl RunRow {
    pub fn new<'a>(id: TraceId, mut run: Run, actions: impl IntoIterator<Item = &'a Action>) -> Self {
        run.task_id.get_or_insert_with(|| id.to_string().into());
        let mut tool_calls = BTreeMap::new();
        run.tools.iter().for_each(|usage| *tool_calls.entry(usage.tool.clone()).or_default() += usage.calls);
        let time_in_state_ms = run.states.iter().map(|stay| (stay.state, stay.duration_ms)).collect();
        let mut effects = BTreeMap::new();
        for action in actions.into_iter().filter(|action| action.consequential) {
            let is_duplicate = action.findings.contains(&Finding::DuplicateEffect);
            let times = if is_duplicate { action.transaction_ids.len().max(1) } else { 1 };
            *effects.entry(action.effect).or_default() += times as i64;
        }
        Self { id, run, tool_calls, time_in_state_ms, effects }
    }
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct RunDetail<'a> {
    #[serde(flatten)]
    pub row: RunRow,
    /// The rate in force when sampling decided on it, and how many of `span_count` are no longer in `spans`.
    pub sampling_rate: Option<f64>,
    pub thinned_spans: usize,
    /// How many are no longer there because their retention has passed.
    pub expired_spans: usize,
    pub budgets: Vec<Budget>,
    pub transitions: Vec<TransitionDetail<'a>>,
    /// Each before its children.
    pub spans: Vec<SpanDetail<'a>>,
    pub events: Vec<EventDetail<'a>>,
    pub actions: Vec<ActionDetail<'a>>,
    pub retrieval_evidence: Vec<RetrievalDetail<'a>>,
    /// To its task, its documents and its actions' transactions, where the config has a template.
    pub links: Vec<SourceLink>,
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct TransitionDetail<'a> {
    time: Time,
    from: Option<State>,
    to: State,
    reason_code: Option<&'a str>,
    led_to_retry: bool,
    gap: Option<Gap>,
    budget_delta: BTreeMap<&'static str, f64>,
}

impl<'a> Folded<'a> {
    /// The runs of the group, as lists give them.
    pub fn rows(&self) -> impl Iterator<Item = RunRow> {
        (0..self.runs.len()).filter_map(|at| self.row(at))
    }

    fn row(&self, at: usize) -> Option<RunRow> {
        let run = self.runs[at].as_ref()?;
        let own = run.actions.iter().map(|action| &self.actions[*action]).filter(|action| action.owner == at);
        Some(RunRow::new(self.traces[at].home.id, Run::clone(&run.summary), own.map(|action| &action.summary)))
    }

    /// The run that has this id or, failing that, the latest that the application gave this name.
    pub fn run_id(&self, id: TraceId, name: &str) -> Option<TraceId> {
        let is_run = |at: &usize| self.runs[*at].is_some();
        let direct = self.position(id).and_then(|at| self.traces[at].joined.map_or(Some(at), |id| self.position(id)));
        let named = || {
            let claims = |at: &usize| self.traces[*at].records().any(|record| record.text(Field::RunId) == Some(name));
            (0..self.traces.len())
                .filter(claims)
                .filter(is_run)
                .max_by_key(|at| self.runs[*at].as_ref().map(|run| run.summary.start))
        };
        direct.filter(is_run).or_else(named).map(|at| self.traces[at].home.id)
    }

    pub fn run(&self, id: TraceId) -> Option<RunDetail<'a>> {
        let at = self.position(id)?;
        let (trace, run) = (&self.traces[at], self.runs[at].as_ref()?);
        let mut events: Vec<_> = trace.events.iter().chain(&run.adopted).collect();
        events.sort_by_key(|event| event.time());
        let mut actions: Vec<_> = run.actions.iter().map(|action| self.action_detail(&self.actions[*action])).collect();
        actions.sort_by_key(|action| action.row.action.time);
        let spans = spans::of(trace);
        let gone = run.summary.span_count as usize - spans.len();
        let (thinned_spans, expired_spans) = if trace.closed().is_some() { (0, gone) } else { (gone, 0) };
        Some(RunDetail {
            row: self.row(at)?,
            sampling_rate: trace.sampled.as_ref().and_then(|sampled| sampled.rate),
            thinned_spans,
            expired_spans,
            budgets: budget::of(trace, &run.summary),
            transitions: transitions(trace),
            spans,
            events: events.into_iter().map(|event| EventDetail::new(event.name, event.time(), event.record)).collect(),
            actions,
            retrieval_evidence: retrievals::of(trace),
            links: Vec::new(),
        })
    }
}

fn transitions<'a>(trace: &Trace<'a>) -> Vec<TransitionDetail<'a>> {
    let transitions = trace.states.transitions.iter().map(|transition| {
        let record = transition.record;
        let delta = |field: Field| Some((field.name().strip_prefix("budget_delta.")?, record.number(field)?));
        TransitionDetail {
            time: Time(transition.time()),
            from: transition.from,
            to: transition.to,
            reason_code: record.text(Field::ReasonCode),
            led_to_retry: transition.led_to_retry,
            gap: transition.gap,
            budget_delta: record.fields().iter().filter_map(delta).collect(),
        }
    });
    transitions.collect()
}
