//! One run's summary, from its trace and the actions that it took part in.

pub mod budget;
mod findings;
pub mod remarks;
mod spending;
mod status;
mod wall_time;

use std::ops::Range;

use runfacts_model::limits::SPANS_PER_RUN;
use runfacts_model::record::Flags;
use runfacts_model::run::{Run, StateTime};
use runfacts_model::units::{Millis, Time};
use runfacts_model::vocabulary::{Gap, Kind};
use runfacts_model::{EventName, Field, Nanos, Record, SpanId, Text, TraceId};

pub use self::spending::{UNNAMED, count_models, executions_of};
pub use self::wall_time::{Doing, of_span as time_of_span};
use crate::Moment;
use crate::action::{Attempt, FoldedAction};
use crate::trace::{Event, Trace};

pub struct FoldedRun<'a> {
    pub summary: Box<Run>,
    /// The positions of the actions that it has a step of.
    pub actions: Vec<usize>,
    /// Events that named only its task or one of its actions.
    pub adopted: Vec<Event<'a>>,
    /// The event that says what became of its task.
    pub task_outcome: Option<Record<'a>>,
    /// It stopped to wait for a person.
    pub paused: bool,
    pub deadline: Option<Nanos>,
}

/// A run while it is being folded.
struct Scope<'s, 'a> {
    position: usize,
    trace: &'s Trace<'a>,
    /// The actions that it has a step of.
    actions: Vec<&'s FoldedAction<'a>>,
    moment: &'s Moment<'s>,
}

impl<'s, 'a> Scope<'s, 'a> {
    /// The attempts that this run started.
    fn attempts(&self) -> impl Iterator<Item = (&'s FoldedAction<'a>, &'s Attempt<'a>)> {
        let all = self.actions.iter().flat_map(|action| action.attempts.iter().map(move |attempt| (*action, attempt)));
        all.filter(|(_, attempt)| attempt.start.trace == self.position)
    }

    /// Whether it started something consequential of which nobody knows what came.
    fn left_in_doubt(&self) -> bool {
        self.attempts().any(|(action, attempt)| action.is_unknown_after(attempt))
    }

    /// Whether it answers for the action: it started it or, if no run did, it came first.
    fn answers_for(&self, action: &FoldedAction<'_>) -> bool {
        action.owner == self.position || action.attempts.iter().any(|attempt| attempt.start.trace == self.position)
    }
}

/// One for each trace, or `None` where it is not a run.
pub fn fold<'a>(
    traces: &[Trace<'a>],
    actions: &mut [FoldedAction<'a>],
    moment: &Moment<'_>,
) -> Vec<Option<FoldedRun<'a>>> {
    let mut taken_part_in: Vec<Vec<usize>> = vec![Vec::new(); traces.len()];
    for (at, action) in actions.iter().enumerate() {
        action.traces.iter().for_each(|trace| taken_part_in[*trace].push(at));
    }
    findings::mark_false_completions(traces, actions);
    let fold_one = |(position, (trace, own)): (usize, (&Trace<'a>, Vec<usize>))| {
        trace.is_run.then(|| {
            let scope = Scope { position, trace, actions: own.iter().map(|at| &actions[*at]).collect(), moment };
            let (summary, deadline) = summarise(&scope);
            FoldedRun {
                summary,
                actions: own,
                adopted: Vec::new(),
                task_outcome: None,
                paused: status::is_paused(trace),
                deadline,
            }
        })
    };
    traces.iter().zip(taken_part_in).enumerate().map(fold_one).collect()
}

fn summarise(scope: &Scope<'_, '_>) -> (Box<Run>, Option<Nanos>) {
    let trace = scope.trace;
    let text = |field| trace.facts.text(field).map(Text::from);
    let (extent, last) = (extent(trace), trace.states.last());
    let (status, deadline) = status::of(scope);
    let mut run = Box::new(Run {
        start: Time(extent.start),
        duration_ms: Millis::from_nanos(extent.end - extent.start),
        status,
        state: last.map(|last| last.to),
        reason_code: last.and_then(|last| last.record.text(Field::ReasonCode)).map(Text::from),
        error_type: error_type(trace).map(Text::from),
        gaps: gaps(scope),
        sampling: trace.sampled.as_ref().and_then(|sampled| sampled.sampling),

        run_id: text(Field::RunId),
        task_id: text(Field::TaskId),
        conversation_id: text(Field::ConversationId),
        parent_id: parent_id(trace),
        attempt: trace.facts.source(Field::Attempt).and_then(|record| record.int(Field::Attempt)),
        actor: text(Field::Actor),

        service: text(Field::Service),
        service_version: text(Field::ServiceVersion),
        environment: text(Field::Environment),
        task_type: text(Field::TaskType),
        trigger: text(Field::Trigger),
        agent: text(Field::Agent),
        agent_version: text(Field::AgentVersion),
        graph_version: text(Field::GraphVersion),
        harness_version: text(Field::HarnessVersion),
        prompt_version: text(Field::PromptVersion),
        policy_version: text(Field::PolicyVersion),
        index_version: text(Field::IndexVersion),
        cohort: text(Field::Cohort),
        account_tier: text(Field::AccountTier),

        span_count: (trace.tree.spans.len() + trace.thinned_spans()) as i64,
        documents: Some(trace.events_named(EventName::Document).count() as i64).filter(|count| *count > 0),
        budgeted: budget::is_set(trace).then_some(true),
        time_ms: wall_time::of(scope, &extent),
        states: time_in_states(trace),
        retries: trace.states.transitions.iter().filter(|step| step.led_to_retry).map(|step| step.as_retry()).collect(),
        ..Run::default()
    });
    spending::count(scope, &mut run);
    run.findings = findings::of(scope, &run);
    (run, deadline)
}

/// From its first to its last piece of work. What others say afterwards does not stretch it.
pub fn extent(trace: &Trace<'_>) -> Range<Nanos> {
    use EventName::{Approval, Evaluation, Label, Outcome, Receipt, Release, StopRequested};
    let is_work = |event: &&Event<'_>| {
        !matches!(event.name, Approval | Receipt | Outcome | Evaluation | Label | Release | StopRequested)
    };
    let work = trace.tree.spans.iter().chain(trace.events.iter().filter(is_work).map(|event| &event.record)).copied();
    let work = work.chain(trace.thinned().map(|(_, record)| record));
    fn around<'a>(records: impl Iterator<Item = Record<'a>>) -> Option<Range<Nanos>> {
        let times = records.map(|record| match record.head.start {
            // A span with no times at all is placed at its receipt.
            0 => record.head.received..record.head.received,
            start => start..record.head.end,
        });
        times.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }
    around(work).or_else(|| around(trace.records())).unwrap_or(0..0)
}

/// The failing span's own type or, since frameworks rarely repeat it on the way up, that of the last error.
fn error_type<'a>(trace: &Trace<'a>) -> Option<&'a str> {
    trace.ending.failure?.text(Field::ErrorType).or_else(|| {
        let errors = trace.tree.spans.iter().filter(|span| span.head.is(Flags::ERROR) && span.has(Field::ErrorType));
        errors.max_by_key(|span| span.head.end)?.text(Field::ErrorType)
    })
}

/// The spans whose parent never arrived, or that have none.
fn tops<'a>(trace: &Trace<'a>) -> impl Iterator<Item = Record<'a>> {
    let was_thinned = |span| trace.thinned().is_some_and(|(frozen, _)| frozen.stands_for(span));
    trace.tree.tops().map(|(_, span)| span).filter(move |span| !was_thinned(span.head.parent))
}

fn parent_id(trace: &Trace<'_>) -> Option<TraceId> {
    let linked = || {
        let is_top = |span: SpanId| tops(trace).any(|top| top.head.span == span);
        let links = trace.notes.iter().filter(|note| note.kind() == Kind::Link && is_top(note.head.span));
        links.filter_map(|link| link.text(Field::LinkedTrace)).map(TraceId::from_name).find(|id| *id != trace.home.id)
    };
    trace.facts.text(Field::ParentId).map(TraceId::from_name).or_else(linked)
}

fn time_in_states(trace: &Trace<'_>) -> Vec<StateTime> {
    let mut states: Vec<StateTime> = Vec::new();
    for (state, stay) in trace.states.stays() {
        let duration_ms = Millis::from_nanos(stay.end - stay.start);
        match states.iter_mut().find(|known| known.state == state) {
            Some(known) => known.duration_ms += duration_ms,
            None => states.push(StateTime { state, duration_ms }),
        }
    }
    states
}

fn gaps(scope: &Scope<'_, '_>) -> Vec<Gap> {
    let (trace, tree) = (scope.trace, &scope.trace.tree);
    let frozen = trace.thinned().map(|(frozen, _)| frozen);
    let orphans = || tops(trace).filter(|span| span.head.parent != SpanId::NONE);
    let has_root = tree.has_root();
    let lost_some = |record: &Record<'_>| record.int(Field::Dropped) > Some(0);
    let own = [
        (Gap::MissingRoot, !has_root && !tree.spans.is_empty()),
        // Without a root, the spans that hang from it are orphans of one missing span, which is the gap above.
        (
            Gap::MissingParent,
            orphans()
                .any(|span| has_root || orphans().next().is_some_and(|first| first.head.parent != span.head.parent)),
        ),
        (Gap::DroppedAttributes, trace.facts.has(Field::Dropped) && tree.spans.iter().any(lost_some)),
        (Gap::DroppedAttributes, frozen.is_some_and(|frozen| frozen.lost_attributes)),
        (Gap::DroppedEvents, trace.events.iter().map(|event| &event.record).any(lost_some)),
        (Gap::SampledUpstream, trace.facts.has(Field::SampleRate)),
        (Gap::SpanLimit, tree.spans.len() >= SPANS_PER_RUN),
        (Gap::LinkLimit, trace.links.any_cut()),
        (Gap::InvalidEvent, trace.notes.iter().any(|note| note.kind() == Kind::Refused)),
        (Gap::AmbiguousRunId, trace.ambiguous),
        (Gap::LateAfterThinning, frozen.is_some_and(|frozen| frozen.has_late_spans(trace))),
    ];
    let mut gaps: Vec<Gap> = own.into_iter().filter_map(|(gap, holds)| holds.then_some(gap)).collect();
    gaps.extend(trace.states.transitions.iter().filter_map(|transition| transition.gap));
    gaps.extend(
        scope.actions.iter().filter(|action| scope.answers_for(action)).flat_map(|action| &action.summary.gaps),
    );
    gaps.extend(scope.actions.iter().flat_map(|action| &action.summary.gaps).filter(|gap| **gap == Gap::StepLimit));
    gaps.sort_unstable();
    gaps.dedup();
    gaps
}
