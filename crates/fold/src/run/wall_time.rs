//! Where a run's wall time went. Each instant goes to the most specific thing that was under way.

use std::ops::Range;

use runfacts_model::run::WallTime;
use runfacts_model::time::MILLISECOND;
use runfacts_model::units::Millis;
use runfacts_model::vocabulary::{Kind, State};
use runfacts_model::{Field, Nanos, Record};
use serde::{Deserialize, Serialize};

use super::Scope;

/// Most specific first: a model call inside a tool is model time, and a span says more than a reported state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doing {
    QueuedAtProvider,
    Model,
    Retrieval,
    Approval,
    Tool,
    WaitingForModel,
    WaitingForTool,
    Queued,
}

const KINDS: usize = Doing::Queued as usize + 1;

/// Tells `add` what the span was doing, and when.
#[inline]
pub fn of_span(span: Record<'_>, mut add: impl FnMut(Doing, Range<Nanos>)) {
    let (start, end) = (span.head.start, span.head.end);
    match span.kind() {
        Kind::Model | Kind::Embedding => add(Doing::Model, start..end),
        Kind::Retrieval | Kind::Rerank => add(Doing::Retrieval, start..end),
        Kind::Tool => add(Doing::Tool, start..end),
        _ => return,
    }
    if let Some(millis) = span.number(Field::QueueMs) {
        let served = start.saturating_add((millis * MILLISECOND as f64) as Nanos);
        add(Doing::QueuedAtProvider, start..served.clamp(start, end));
    }
}

pub fn of(scope: &Scope<'_, '_>, extent: &Range<Nanos>) -> WallTime {
    let trace = scope.trace;
    let mut edges: Vec<(Nanos, Doing, i32)> = Vec::with_capacity(2 * trace.tree.spans.len());
    // The time that expired spans covered is accounted for.
    let (earlier, from) =
        trace.closed().map_or(([0; 5], extent.start), |(closed, record)| (closed.time, record.head.end));
    let mut add = |doing, during: Range<Nanos>| {
        let clamp = |time: Nanos| time.clamp(from.min(extent.end), extent.end);
        edges.extend([(clamp(during.start), doing, 1), (clamp(during.end.max(during.start)), doing, -1)]);
    };
    trace.tree.spans.iter().for_each(|span| of_span(*span, &mut add));
    if let Some((frozen, record)) = trace.thinned() {
        frozen.timeline(record.head.start).for_each(|(doing, during)| add(doing, during));
    }
    for (_, attempt) in scope.attempts() {
        add(Doing::Tool, attempt.start.time..attempt.start.time + attempt.duration().unwrap_or(0));
    }
    trace.ending.waits.iter().for_each(|wait| add(Doing::Approval, wait.clone()));
    for (state, stay) in trace.states.stays() {
        match state {
            State::WaitingApproval => add(Doing::Approval, stay),
            State::WaitingModel => add(Doing::WaitingForModel, stay),
            State::WaitingTool => add(Doing::WaitingForTool, stay),
            State::Admitted | State::Runnable => add(Doing::Queued, stay),
            _ => {}
        }
    }

    edges.sort_unstable_by_key(|edge| edge.0);
    let (mut under_way, mut spent, mut since) = ([0; KINDS], [0; KINDS], extent.start);
    for (time, doing, change) in edges {
        if let Some(first) = under_way.iter().position(|count| *count > 0) {
            spent[first] += time - since;
        }
        under_way[doing as usize] += change;
        since = time;
    }
    let sum = |kinds: &[Doing]| Millis::from_nanos(kinds.iter().map(|doing| spent[*doing as usize]).sum());
    let [queue, model, retrieval, tool, approval] = earlier.map(Millis);
    let queue = queue + sum(&[Doing::QueuedAtProvider, Doing::Queued]);
    let model = model + sum(&[Doing::Model, Doing::WaitingForModel]);
    let tool = tool + sum(&[Doing::Tool, Doing::WaitingForTool]);
    let (retrieval, approval) = (retrieval + sum(&[Doing::Retrieval]), approval + sum(&[Doing::Approval]));
    let covered = queue + model + tool + retrieval + approval;
    let orchestration = Millis(Millis::from_nanos(extent.end - extent.start).0 - covered.0);
    WallTime { queue, model, retrieval, tool, approval, orchestration }
}
