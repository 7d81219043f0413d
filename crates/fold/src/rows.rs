//! Each distinct span and event of a fold, as the tables of SQL have them.

use foldhash::HashSet;
use runfacts_model::record::Flags;
use runfacts_model::vocabulary::Kind;
use runfacts_model::{Record, SpanId, TraceId};

use crate::Folded;
use crate::trace::Trace;

pub struct Row<'a> {
    pub record: Record<'a>,
    /// For an event that gave only a `run_id`, the trace that claims it. `None` for one outside any run.
    pub trace: Option<TraceId>,
    pub in_run: bool,
    /// For a model or tool span: whether it is the one that counts for its call.
    pub counted: Option<bool>,
}

impl<'a> Folded<'a> {
    pub fn span_rows(&self, id: TraceId, rows: &mut Vec<Row<'a>>) {
        let Some(trace) = self.position(id).map(|at| &self.traces[at]) else { return };
        let counted = trace.counted_spans();
        rows.extend(trace.tree.spans.iter().filter(|span| !span.head.is(Flags::OUTLINE)).map(|&record| Row {
            record,
            trace: Some(id),
            in_run: trace.is_run,
            counted: is_counted(record, &counted),
        }));
    }

    pub fn event_rows(&self, id: TraceId, rows: &mut Vec<Row<'a>>) {
        let Some(trace) = self.position(id).map(|at| &self.traces[at]) else { return };
        rows.extend(trace.events.iter().map(|event| Row {
            record: event.record,
            trace: (!event.record.head.is(Flags::RUNLESS)).then_some(id),
            in_run: trace.is_run,
            counted: None,
        }));
    }
}

impl Trace<'_> {
    pub(crate) fn counted_spans(&self) -> HashSet<SpanId> {
        self.models.calls.iter().chain(&self.tools).map(|call| call.span.head.span).collect()
    }
}

pub(crate) fn is_counted(span: Record<'_>, counted: &HashSet<SpanId>) -> Option<bool> {
    (span.kind().is_model_call() || span.kind() == Kind::Tool).then(|| counted.contains(&span.head.span))
}
