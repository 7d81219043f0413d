//! Whole runs and actions, as the API gives them.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use runfacts_model::action::Action;
use runfacts_model::record::Flags;
use runfacts_model::run::Run;
use runfacts_model::units::{Millis, Time};
use runfacts_model::vocabulary::{AttemptResult, Effect, Finding, Gap, Kind, State};
use runfacts_model::{Class, EventName, Field, Record, SpanId, Text, TraceId, Value};
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use crate::Folded;
use crate::action::FoldedAction;
use crate::action::steps::{self, Step};
use crate::references::{Linked, Reference, SourceLink};
use crate::run::budget::{self, Budget};
use crate::trace::{Search, Trace};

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

#[derive(Serialize, schemars::JsonSchema)]
pub struct SpanDetail<'a> {
    span_id: SpanId,
    parent_span_id: Option<SpanId>,
    depth: u32,
    name: std::borrow::Cow<'a, str>,
    kind: Kind,
    span_kind: runfacts_model::vocabulary::SpanKind,
    start: Time,
    duration_ms: Millis,
    error: bool,
    /// For a model or tool span: whether it is the one that counts for its call.
    #[serde(skip_serializing_if = "Option::is_none")]
    counted: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    links: Vec<Fields<'a>>,
    #[serde(flatten)]
    fields: Fields<'a>,
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct EventDetail<'a> {
    pub event_name: EventName,
    pub time: Time,
    origin: runfacts_model::vocabulary::Origin,
    reported_by: runfacts_model::vocabulary::Reporter,
    /// The id of the key that sent it; 0 in local mode.
    sender: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace_id: Option<TraceId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    span_id: Option<SpanId>,
    #[serde(flatten)]
    fields: Fields<'a>,
}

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

#[derive(Serialize, schemars::JsonSchema)]
pub struct RetrievalDetail<'a> {
    time: Time,
    #[serde(flatten)]
    fields: Fields<'a>,
    results: Vec<Fields<'a>>,
}

impl RetrievalDetail<'_> {
    pub(crate) fn references(&self) -> impl Iterator<Item = Reference<'_>> {
        let source = self.fields.0.and_then(|query| query.text(Field::Source));
        self.results
            .iter()
            .filter_map(move |document| Some((Linked::Document, source, document.0?.text(Field::DocumentId)?)))
    }
}

/// A record's fields under their own names, but for those that stand beside them.
struct Fields<'a>(Option<Record<'a>>, fn(Field) -> bool);

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (field, value) in self.0.into_iter().flat_map(Record::entries).filter(|(field, _)| self.1(*field)) {
            map.serialize_entry(field.name(), &Shown(field, value))?;
        }
        map.end()
    }
}

impl schemars::JsonSchema for Fields<'_> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Fields".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "type": "object",
            "description": "Each field of the registry that the record has, under its own name.",
            "additionalProperties": {"type": ["string", "number", "boolean", "array", "object", "null"]},
        })
    }
}

/// A value as JSON has it: a time as text, a list as an array.
pub(crate) struct Shown<'a>(pub Field, pub Value<'a>);

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.0.class(), self.1) {
            (Class::Time, Value::Int(time)) => Time(time).serialize(serializer),
            (Class::Labels, Value::Text(list)) => {
                serializer.collect_seq(list.split(',').filter(|item| !item.is_empty()))
            }
            (Class::Attributes, Value::Text(json)) => {
                serde_json::from_str::<serde_json::Value>(json).ok().serialize(serializer)
            }
            (_, value) => value.serialize(serializer),
        }
    }
}

impl<'a> RetrievalDetail<'a> {
    pub fn documents(&self) -> usize {
        self.results.len()
    }

    /// Keeps at most so many documents: those that were cited, and then the best ranked.
    pub fn keep_best(&mut self, most: usize) {
        self.results.sort_by_key(|document| document.0.and_then(|record| record.flag(Field::Cited)) != Some(true));
        self.results.truncate(most);
    }
}

impl<'a> ActionDetail<'a> {
    /// The latest that any of its steps gave.
    pub fn text(&self, field: Field) -> Option<&'a str> {
        self.events.iter().rev().find_map(|event| event.text(field))
    }
}

impl<'a> EventDetail<'a> {
    pub fn text(&self, field: Field) -> Option<&'a str> {
        self.fields.0?.text(field)
    }

    fn new(name: EventName, time: i64, record: Record<'a>) -> Self {
        let head = record.head;
        Self {
            event_name: name,
            time: Time(time),
            origin: steps::origin(record),
            reported_by: head.reporter(),
            sender: head.sender,
            trace_id: (!head.is(Flags::RUNLESS)).then_some(head.trace),
            span_id: head.span.present(),
            fields: Fields(Some(record), |field| !matches!(field, Field::EventName | Field::Origin)),
        }
    }
}

impl<'a> Folded<'a> {
    pub(crate) fn position(&self, id: TraceId) -> Option<usize> {
        self.traces.binary_search_by_key(&id, |trace| trace.home.id).ok()
    }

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
        let spans = spans(trace);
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
            retrieval_evidence: retrievals(trace),
            links: Vec::new(),
        })
    }

    /// The events that mark a turn in a run's course, as a task's answer lists them.
    pub fn milestones(&self, id: TraceId) -> Vec<EventDetail<'a>> {
        use EventName::*;
        let Some(at) = self.position(id) else { return Vec::new() };
        let events = self.traces[at].events.iter().chain(self.runs[at].iter().flat_map(|run| &run.adopted));
        let turns = events.filter(|event| match event.name {
            Transition => {
                event.record.word(Field::To).is_some_and(|to: State| to.is_terminal() || to == State::WaitingApproval)
            }
            Proposed | Decided | Started | Finished | Retrieval | Document | Release => false,
            _ => true,
        });
        turns.map(|event| EventDetail::new(event.name, event.time(), event.record)).collect()
    }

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

    fn action_detail(&self, action: &FoldedAction<'a>) -> ActionDetail<'a> {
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

fn spans<'a>(trace: &Trace<'a>) -> Vec<SpanDetail<'a>> {
    let counted = trace.counted_spans();
    let mut links: HashMap<SpanId, Vec<Fields<'a>>> = HashMap::default();
    for link in trace.notes.iter().filter(|note| note.kind() == Kind::Link) {
        links.entry(link.head.span).or_default().push(Fields(Some(*link), |_| true));
    }
    let mut spans: Vec<SpanDetail<'a>> = Vec::with_capacity(trace.tree.spans.len());
    let mut depths: Vec<Option<u32>> = vec![None; trace.tree.spans.len()];
    for (at, span) in trace.tree.spans.iter().enumerate().filter(|(_, span)| !span.head.is(Flags::OUTLINE)) {
        let (head, kind) = (span.head, span.kind());
        let depth = trace.tree.parent(at).and_then(|parent| depths[parent]).map_or(0, |depth| depth + 1);
        depths[at] = Some(depth);
        spans.push(SpanDetail {
            span_id: head.span,
            parent_span_id: head.parent.present(),
            depth,
            name: span.name(),
            kind,
            span_kind: head.span_kind(),
            start: Time(head.start),
            duration_ms: Millis::from_nanos(span.duration()),
            error: head.is(Flags::ERROR),
            counted: crate::rows::is_counted(*span, &counted),
            links: links.remove(&head.span).unwrap_or_default(),
            fields: Fields(Some(*span), |field| field != Field::Name),
        });
    }
    spans
}

/// Each retrieval with its documents, which name it by its `query_id` or were sent on its span.
fn retrievals<'a>(trace: &Trace<'a>) -> Vec<RetrievalDetail<'a>> {
    let of_retrieval = |field| EventName::Retrieval.fields().contains(&field);
    let of_document = |field| field != Field::QueryId && EventName::Document.fields().contains(&field);
    let detail = |search: Search<'a>| RetrievalDetail {
        time: Time(search.time),
        fields: Fields(search.query, of_retrieval),
        results: search.documents.into_iter().map(|document| Fields(Some(document), of_document)).collect(),
    };
    trace.searches().into_iter().map(detail).collect()
}
