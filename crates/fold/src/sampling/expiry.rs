//! What stays of a run when its spans expire, whatever kind of run it was.
//!
//! Its use of models and its wall time are frozen, as thinning freezes them. The spans that its status, its actions and
//! its evidence rest on stay as an *outline*: their ids, their times and the few fields that the fold reads, much as
//! events would have given them. So a late event gives the summary and the packets that it would have given before.

use runfacts_model::record::{FieldSet, Flags, Restorer};
use runfacts_model::run::Run;
use runfacts_model::summary::Summary;
use runfacts_model::units::Usd;
use runfacts_model::vocabulary::Kind;
use runfacts_model::{Batch, Field, Head, Record, SpanId, Text};
use serde::{Deserialize, Serialize};

use super::{Frozen, Stored};
use crate::run::{count_models, extent};
use crate::trace::Trace;
use crate::{Folded, Settings};

/// What is frozen at expiry, beside the use of models.
#[derive(Serialize, Deserialize)]
pub struct Closed {
    /// How many are not in the outline.
    pub spans: usize,
    /// In microseconds: queue, model, retrieval, tool and approval.
    pub time: [i64; 5],
    pub fallback_model: Option<Text>,
    pub had_late_spans: bool,
}

/// Which spans are outlined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outline {
    Needed,
    /// For the rare trace of which the others turn out to matter.
    All,
}

/// What takes the place of a home's spans.
pub struct Expiry {
    outline: Batch,
    /// In order.
    outlined: Vec<SpanId>,
    frozen: Batch,
}

impl Expiry {
    /// The home's records from now on.
    pub fn applied_to(&self, records: &[Record<'_>]) -> Batch {
        let stays = |record: &Record<'_>| match record.kind() {
            Kind::Link => self.outlined.binary_search(&record.head.span).is_ok(),
            kind => !kind.is_span() && kind != Kind::Sampling,
        };
        records.iter().copied().filter(stays).chain(self.outline.iter()).chain(self.frozen.iter()).collect()
    }
}

impl Folded<'_> {
    /// The costs that are frozen are those of `priced`, a summary of the home, whatever the prices are by now.
    pub fn expire(&self, priced: &Summary, which: Outline, settings: &Settings) -> Option<Expiry> {
        let at = self.position(priced.id)?;
        let trace = &self.traces[at];
        let is_needed = match which {
            Outline::All => vec![true; trace.tree.spans.len()],
            Outline::Needed if trace.is_run => self.needed(at),
            Outline::Needed => vec![false; trace.tree.spans.len()],
        };
        let spans: Vec<Record<'_>> =
            trace.tree.spans.iter().zip(is_needed).filter_map(|(span, is_needed)| is_needed.then_some(*span)).collect();
        let (mut outline, kept) = (Restorer::default(), outlined_fields());
        for span in &spans {
            let mut head = *span.head;
            head.mark(Flags::OUTLINE, true);
            outline.push_unsorted(head, span.entries().filter(|(field, _)| kept.contains(*field)));
        }
        let mut outlined: Vec<SpanId> = spans.iter().map(|span| span.head.span).collect();
        outlined.sort_unstable();
        let frozen = self.runs[at].as_ref().map(|run| {
            frozen_record(trace, &spans, &run.summary, priced.run.as_deref().unwrap_or(&run.summary), settings)
        });
        Some(Expiry { outline: outline.build(), outlined, frozen: frozen.unwrap_or_default() })
    }

    /// For each span of a run, whether anything but the use of models rests on it.
    fn needed(&self, at: usize) -> Vec<bool> {
        let (trace, tree) = (&self.traces[at], &self.traces[at].tree);
        let calls = trace.calls_seen();
        let is_a_turn = |span: &&Record<'_>| span.head.is(Flags::ERROR) || span.has(Field::Disposition);

        // Evidence names the call before each action, and a status depends on whether one followed an error or a pause.
        let actions = self.runs[at].iter().flat_map(|run| &run.actions).map(|action| &self.actions[*action].summary);
        let before_actions = actions
            .filter(|action| action.consequential)
            .filter_map(|action| calls[..calls.partition_point(|call| call.start() <= action.time.0)].last());
        let turns = tree.spans.iter().filter(is_a_turn);
        let after_turns =
            turns.filter_map(|span| calls.get(calls.partition_point(|call| call.start() < span.head.end)));
        let under_a_remote_parent = calls.first().filter(|_| !tree.has_root());
        let witnesses = before_actions.chain(after_turns).chain(under_a_remote_parent);
        let mut witnesses: Vec<SpanId> = witnesses.flat_map(|call| call.spans()).map(|span| span.head.span).collect();
        witnesses.sort_unstable();

        let names_another = |span: &Record<'_>| {
            let differs = |field| span.text(field).is_some_and(|name| trace.facts.text(field) != Some(name));
            [Field::RunId, Field::TaskId, Field::ConversationId].into_iter().any(differs)
        };
        let mut needed = vec![false; tree.spans.len()];
        for (at, span) in tree.spans.iter().enumerate().rev() {
            needed[at] |= tree.parent(at).is_none()
                || span.kind().is_agent()
                || matches!(span.kind(), Kind::Tool | Kind::Retrieval | Kind::Handoff)
                || is_a_turn(&span)
                || names_another(span)
                || witnesses.binary_search(&span.head.span).is_ok();
            if let Some(parent) = tree.parent(at) {
                needed[parent] |= needed[at];
            }
        }
        needed
    }
}

fn outlined_fields() -> FieldSet {
    use Field::*;
    use runfacts_model::EventName::{Finished, Proposed, Retrieval, Started};
    let of_events = [Proposed, Started, Finished, Retrieval];
    let of_any = [Service, Instrumentation, ErrorType, Disposition, Origin, EventId, ReasonCode, RunId, TaskId];
    let of_calls = [Provider, RequestedModel, ResolvedModel, ResponseId, PromptHash, InputTokens, OutputTokens];
    let of_others = [ConversationId, PolicyVersion, RpcMethod, CostUsd, ToAgent];
    let of_events = of_events.map(|name| name.fields());
    of_events
        .into_iter()
        .chain([&of_any[..], &of_calls, &of_others])
        .map(FieldSet::of)
        .fold(FieldSet::EMPTY, |a, b| a | b)
}

fn frozen_record(trace: &Trace<'_>, outline: &[Record<'_>], run: &Run, priced: &Run, settings: &Settings) -> Batch {
    let mut spent = Run::default();
    count_models(trace, settings, &mut spent);
    if priced.models != run.models {
        let of_tools =
            run.unestimated_cost_usd.unwrap_or_default().0 - spent.unestimated_cost_usd.unwrap_or_default().0;
        spent.unestimated_cost_usd = priced.unestimated_cost_usd.map(|all| Usd(all.0 - of_tools));
        spent.cost_usd = priced.models.iter().filter_map(|usage| usage.cost_usd).reduce(|a, b| Usd(a.0 + b.0));
        spent.models = priced.models.clone();
    }
    let time = run.time_ms;
    let closed = Closed {
        spans: run.span_count as usize - outline.len(),
        time: [time.queue, time.model, time.retrieval, time.tool, time.approval].map(|part| part.0),
        fallback_model: run.fallback_model.clone(),
        had_late_spans: trace.thinned().is_some_and(|(frozen, _)| frozen.has_late_spans(trace)),
    };
    let (sampling, rate) = trace.sampled.as_ref().map_or((None, None), |sampled| (sampled.sampling, sampled.rate));
    let stored = Stored { sampling, rate, frozen: Some(Frozen::closing(trace, outline, spent, closed)) };

    let extent = extent(trace);
    let mut head = Head::new(Kind::Sampling, trace.home.id, SpanId::NONE, extent.start, extent.end);
    (head.tenant, head.received) = (trace.home.tenant, trace.last_received);
    let of_spans = |field| trace.facts.source(field).filter(|source| source.kind() != Kind::Event)?.get(field);
    stored.into_record(head, Field::ALL.iter().filter_map(|field| Some((*field, of_spans(*field)?))).collect())
}
