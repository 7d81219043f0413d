//! A run's spans, each before its children.

use foldhash::HashMap;
use runfacts_model::record::Flags;
use runfacts_model::units::{Millis, Time};
use runfacts_model::vocabulary::Kind;
use runfacts_model::{Field, SpanId};
use serde::Serialize;

use super::fields::Fields;
use crate::trace::Trace;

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

pub(super) fn of<'a>(trace: &Trace<'a>) -> Vec<SpanDetail<'a>> {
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
