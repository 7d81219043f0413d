//! What the spans that thinning removes added to their run.
//!
//! A thinned run keeps its root, and the spans that events can refer to: tools, retrievals and handoffs. The rest
//! bear on a summary only through what is frozen here, and the fold adds that to whatever else the run has. So a
//! late event gives the same summary as it would have without thinning.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use runfacts_model::record::Flags;
use runfacts_model::run::{ModelUse, Run};
use runfacts_model::units::{Durations, Usd};
use runfacts_model::vocabulary::{Kind, Sampling};
use runfacts_model::{Field, Head, Nanos, Record, SpanId, Text, Value};
use serde::{Deserialize, Serialize};

use super::expiry::Closed;
use super::removed_calls::{RemovedCall, drop_repeats};
use crate::Settings;
use crate::run::{Doing, count_models, time_of_span};
use crate::trace::{Call, Facts, ModelCalls, Trace, Tree};

/// Fewer spans take no more room than the record that would stand for them.
const FEWEST_REMOVED: usize = 4;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Frozen {
    /// The marks of the removed spans that are in a model call, and of the others, each in order. They tell a resend.
    model_spans: Vec<u64>,
    other_spans: Vec<u64>,
    /// Those of the spans that stay, and whose usage is in `models` or repeats it.
    counted: Vec<u64>,
    /// How many spans stay.
    staying: usize,
    /// For each kind of work, in turn the time from one span's end to the next one's start, and that one's length.
    timeline: BTreeMap<Doing, Vec<Nanos>>,
    /// One for each of the timeline's model spans.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<RemovedCall>,
    models: Vec<Usage>,
    /// The cost of the model calls, what senders reported, and what rests on their word, in billionths of a dollar.
    costs: [Option<i64>; 3],
    pub lost_attributes: bool,
    /// Once the spans have expired. The timeline is then empty, and the only marks are those of missing parents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed: Option<Closed>,
}

/// A [`ModelUse`] in whole numbers, since its own JSON is rounded for people: provider, model, counts, cost, and the
/// buckets of durations and of times to the first chunk.
#[derive(Serialize, Deserialize)]
struct Usage(Option<Text>, Option<Text>, [i64; 8], Option<i64>, Vec<u16>, Vec<u16>);

fn counts(usage: &mut ModelUse) -> [&mut i64; 8] {
    [
        &mut usage.calls,
        &mut usage.errors,
        &mut usage.unpriced_calls,
        &mut usage.input_tokens,
        &mut usage.cached_input_tokens,
        &mut usage.cache_write_tokens,
        &mut usage.output_tokens,
        &mut usage.reasoning_tokens,
    ]
}

impl Usage {
    fn freeze(mut usage: ModelUse) -> Self {
        let (counts, cost) = (counts(&mut usage).map(|count| *count), usage.cost_usd.map(|cost| cost.0));
        Self(
            usage.provider,
            usage.model,
            counts,
            cost,
            usage.duration_ms.0.into_vec(),
            usage.first_chunk_ms.0.into_vec(),
        )
    }

    fn thaw(&self) -> ModelUse {
        let mut usage = ModelUse {
            provider: self.0.clone(),
            model: self.1.clone(),
            cost_usd: self.3.map(Usd),
            duration_ms: Durations::from(self.4.clone()),
            first_chunk_ms: Durations::from(self.5.clone()),
            ..ModelUse::default()
        };
        counts(&mut usage).into_iter().zip(self.2).for_each(|(count, frozen)| *count = frozen);
        usage
    }
}

/// 40 bits of a span's id, which is most of what a span takes on disk. A new span is taken for a resend of one of a
/// thousand removed spans once in a billion times.
fn mark(span: SpanId) -> u64 {
    span.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24
}

fn has(marks: &[u64], span: SpanId) -> bool {
    marks.binary_search(&mark(span)).is_ok()
}

/// In order.
pub(super) fn removed(trace: &Trace<'_>) -> Vec<SpanId> {
    let mut ids: Vec<SpanId> = trace.tree.spans.iter().filter(|span| !stays(span)).map(|span| span.head.span).collect();
    ids.sort_unstable();
    ids
}

/// The model spans, and those inside them, such as an HTTP request's.
fn spans_in_calls(tree: &Tree<'_>) -> HashSet<SpanId> {
    let is_a_call = |at: usize| tree.spans[at].kind().is_model_call();
    let is_inside = |at: usize| {
        !tree.spans[at].kind().is_agent() && tree.enclosing_work[at].is_some_and(|outer| is_a_call(outer as usize))
    };
    (0..tree.spans.len()).filter(|at| is_a_call(*at) || is_inside(*at)).map(|at| tree.spans[at].head.span).collect()
}

fn stays(span: &Record<'_>) -> bool {
    span.head.parent == SpanId::NONE || matches!(span.kind(), Kind::Tool | Kind::Retrieval | Kind::Handoff)
}

impl Frozen {
    /// The error is the reason to keep the run whole.
    pub(super) fn of(trace: &Trace<'_>, settings: &Settings) -> Result<Self, Sampling> {
        let (staying, mut removed): (Vec<Record<'_>>, Vec<_>) = trace.tree.spans.iter().copied().partition(stays);
        if removed.len() < FEWEST_REMOVED {
            return Err(Sampling::LittleToThin);
        }
        // Such usage gives way to that of a model span, which a frozen sum could not do if one came late.
        if !trace.models.wrappers.is_empty() || trace.notes.iter().any(|note| note.kind() == Kind::Inference) {
            return Err(Sampling::Inexact);
        }
        let ids = |spans: &[Record<'_>], is_wanted: &dyn Fn(Record<'_>) -> bool| {
            let mut ids: Vec<u64> =
                spans.iter().filter(|span| is_wanted(**span)).map(|span| mark(span.head.span)).collect();
            ids.sort_unstable();
            ids
        };
        let in_calls = spans_in_calls(&trace.tree);
        let mut spent = Run::default();
        count_models(trace, settings, &mut spent);
        let mut frozen = Self {
            model_spans: ids(&removed, &|span| in_calls.contains(&span.head.span)),
            other_spans: ids(&removed, &|span| !in_calls.contains(&span.head.span)),
            counted: ids(&staying, &|span| {
                span.kind().is_model_call() || span.has(Field::InputTokens) || span.has(Field::OutputTokens)
            }),
            staying: staying.len(),
            timeline: BTreeMap::new(),
            calls: Vec::new(),
            models: spent.models.into_iter().map(Usage::freeze).collect(),
            costs: [spent.cost_usd, spent.reported_cost_usd, spent.unestimated_cost_usd].map(|cost| Some(cost?.0)),
            lost_attributes: removed.iter().any(|span| span.int(Field::Dropped) > Some(0)),
            closed: None,
        };
        removed.sort_by_key(|span| span.head.start);
        let (began, mut last_end) = (head(trace).start, BTreeMap::new());
        let calls = trace.models.calls.iter();
        let calls: HashMap<SpanId, &Call<'_>> =
            calls.flat_map(|call| call.spans().map(move |span| (span.head.span, call))).collect();
        for span in removed {
            time_of_span(span, |doing, during| {
                if doing == Doing::Model {
                    let alone = Call::new(span);
                    frozen.calls.push(RemovedCall::new(span, calls.get(&span.head.span).copied().unwrap_or(&alone)));
                }
                let since = last_end.insert(doing, during.end).unwrap_or(began);
                frozen.timeline.entry(doing).or_default().extend([during.start - since, during.end - during.start]);
            });
        }
        Ok(frozen)
    }

    /// For a run whose spans expire, all but the `outline`. `spent` has its model calls.
    pub(super) fn closing(trace: &Trace<'_>, outline: &[Record<'_>], spent: Run, closed: Closed) -> Self {
        let earlier = trace.thinned().map(|(frozen, _)| frozen);
        let was_thinned = |span: &SpanId| earlier.is_some_and(|frozen| frozen.stands_for(*span));
        let mut parents: Vec<u64> = outline.iter().map(|span| span.head.parent).filter(was_thinned).map(mark).collect();
        parents.sort_unstable();
        parents.dedup();
        Self {
            other_spans: parents,
            staying: outline.len(),
            models: spent.models.into_iter().map(Usage::freeze).collect(),
            costs: [spent.cost_usd, spent.reported_cost_usd, spent.unestimated_cost_usd].map(|cost| Some(cost?.0)),
            lost_attributes: earlier.is_some_and(|frozen| frozen.lost_attributes)
                || trace.tree.spans.iter().any(|span| span.int(Field::Dropped) > Some(0)),
            closed: Some(closed),
            ..Self::default()
        }
    }

    /// Sets the costs of a run that has none yet. Gives the usage of each provider and model.
    pub(crate) fn spend(
        &self,
        run: &mut Run,
    ) -> impl Iterator<Item = ((Option<&str>, Option<&str>), ModelUse)> + use<'_> {
        [run.cost_usd, run.reported_cost_usd, run.unestimated_cost_usd] = self.costs.map(|cost| cost.map(Usd));
        self.models.iter().map(|usage| ((usage.0.as_deref(), usage.1.as_deref()), usage.thaw()))
    }

    pub(crate) fn span_count(&self) -> usize {
        self.closed.as_ref().map_or(self.model_spans.len() + self.other_spans.len(), |closed| closed.spans)
    }

    /// Whether a span is counted here already. `record` holds this.
    pub(crate) fn is_repeated_by(&self, span: Record<'_>, record: Record<'_>) -> bool {
        match self.closed {
            Some(_) => !span.head.is(Flags::OUTLINE) && span.head.end <= record.head.end,
            None => self.stands_for(span.head.span),
        }
    }

    pub(crate) fn stands_for(&self, span: SpanId) -> bool {
        has(&self.model_spans, span) || has(&self.other_spans, span)
    }

    pub(crate) fn has_late_spans(&self, trace: &Trace<'_>) -> bool {
        trace.tree.spans.len() > self.staying || self.closed.as_ref().is_some_and(|closed| closed.had_late_spans)
    }

    /// What the removed spans were doing, and when. `began` is the start of the record that holds this.
    pub(crate) fn timeline(&self, began: Nanos) -> impl Iterator<Item = (Doing, Range<Nanos>)> {
        self.timeline.iter().flat_map(move |(doing, steps)| {
            steps.chunks_exact(2).scan(began, move |end, step| {
                let start = *end + step[0];
                *end = start + step[1];
                Some((*doing, start..*end))
            })
        })
    }

    /// The model calls of the spans that are here, but for those that the frozen ones count already. `head` is
    /// that of the record which holds this.
    pub(crate) fn further_calls<'a>(&self, head: &Head, tree: &Tree<'a>, notes: &[Record<'a>]) -> ModelCalls<'a> {
        let mut models = ModelCalls::of(tree, if self.models.is_empty() { notes } else { &[] });
        let mut repeating = Vec::new();
        let mut is_in_a_call = vec![false; tree.spans.len()];
        for (at, span) in tree.spans.iter().enumerate() {
            let begins_new_work = span.kind() == Kind::Tool || span.kind().is_agent();
            let hangs_from_a_call = has(&self.model_spans, span.head.parent);
            is_in_a_call[at] =
                !begins_new_work && tree.parent(at).map_or(hangs_from_a_call, |parent| is_in_a_call[parent]);
            // Nothing is left to compare it with, and a call that was under way by then has been counted.
            let is_from_before_expiry = self.closed.is_some() && span.head.start < head.end;
            if is_in_a_call[at]
                || is_from_before_expiry
                || span.head.is(Flags::OUTLINE)
                || has(&self.counted, span.head.span)
            {
                repeating.push(span.head.span);
            }
        }
        repeating.sort_unstable();
        let repeats = |span: Record<'_>| span.kind().is_span() && repeating.binary_search(&span.head.span).is_ok();
        models.calls.retain(|call| !call.spans().any(repeats));
        if !models.calls.is_empty() {
            let times = self.timeline(head.start).filter(|(doing, _)| *doing == Doing::Model).map(|(_, during)| during);
            drop_repeats(&mut models.calls, self.calls.iter().zip(times).collect());
        }
        models.wrappers.retain(|span| !repeats(*span));
        models
    }
}

/// It covers the time of all the spans, and was received when the run's last record was.
pub(super) fn head(trace: &Trace<'_>) -> Head {
    let heads = || trace.tree.spans.iter().map(|span| span.head);
    let (start, end) = (heads().map(|head| head.start).min(), heads().map(|head| head.end).max());
    let mut head = Head::new(Kind::Sampling, trace.home.id, SpanId::NONE, start.unwrap_or(0), end.unwrap_or(0));
    (head.tenant, head.received) = (trace.home.tenant, trace.last_received);
    head
}

/// What the spans below the root say of the run.
pub(super) fn facts<'a>(trace: &Trace<'a>) -> Vec<(Field, Value<'a>)> {
    let facts = Facts::of(&trace.tree.spans, &[], &[]);
    let below_root = |field| facts.source(field).filter(|span| span.head.parent != SpanId::NONE)?.get(field);
    Field::ALL.iter().filter_map(|field| Some((*field, below_root(*field)?))).collect()
}
