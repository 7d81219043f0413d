//! What stays of a thinned model span, so that a late report of the same call is known for one.
//!
//! The rules are those of [`ModelCalls`](crate::trace::ModelCalls), on short hashes. The times are in the timeline.

use std::ops::Range;

use runfacts_model::{Field, Nanos, Record, TraceId};
use serde::{Deserialize, Serialize};

use crate::trace::Call;

/// The marks of its call's response id, of its kind with its parent, and of its call's instrumentation scopes.
#[derive(Serialize, Deserialize)]
pub struct RemovedCall(Option<u32>, u16, Vec<u16>);

/// 24 bits, since these are random and so are most of what is stored.
fn mark(parts: &[&str]) -> u32 {
    let [a, b, c, ..] = TraceId::derive(parts).0;
    u32::from_be_bytes([0, a, b, c])
}

fn response(call: &Call<'_>) -> Option<u32> {
    call.text(Field::ResponseId).map(|id| mark(&[id]))
}

fn place(span: Record<'_>) -> u16 {
    mark(&[span.kind().as_str(), &span.head.parent.to_string()]) as u16
}

fn scope(span: Record<'_>) -> u16 {
    mark(&[span.text(Field::Instrumentation).unwrap_or_default()]) as u16
}

impl RemovedCall {
    /// `span` is one of the call's.
    pub fn new(span: Record<'_>, call: &Call<'_>) -> Self {
        Self(response(call), place(span), call.spans().map(scope).collect())
    }
}

/// Takes out the calls that repeat a removed one. Parallel calls overlap too, so each takes its closest match.
pub fn drop_repeats(calls: &mut Vec<Call<'_>>, mut removed: Vec<(&RemovedCall, Range<Nanos>)>) {
    let answered: Vec<u32> = removed.iter().filter_map(|(removed, _)| removed.0).collect();
    calls.retain(|call| response(call).is_none_or(|id| !answered.contains(&id)));
    calls.retain(|call| {
        let is_twin = |(RemovedCall(id, under, scopes), during): &(&RemovedCall, Range<Nanos>)| {
            call.start() < during.end
                && during.start < call.end()
                && (id.is_none() || call.text(Field::ResponseId).is_none())
                && call.spans().any(|span| place(span) == *under)
                && !call.spans().any(|span| scopes.contains(&scope(span)))
        };
        let distance =
            |during: &Range<Nanos>| during.start.abs_diff(call.start()).saturating_add(during.end.abs_diff(call.end()));
        let twin = (0..removed.len()).filter(|at| is_twin(&removed[*at])).min_by_key(|at| distance(&removed[*at].1));
        twin.map(|at| removed.remove(at)).is_none()
    });
}
