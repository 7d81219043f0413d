//! Each distinct span and event, as the tables of SQL have them. A scan reads millions, so no run is folded for it.

use foldhash::HashSet;
use runfacts_model::record::Flags;
use runfacts_model::vocabulary::Kind;
use runfacts_model::{Home, Record, SpanId, TraceId};

use crate::trace::{Distinct, Event, Trace};
use crate::{Folded, Group, Settings};

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub record: Record<'a>,
    /// For an event that gave only a `run_id`, the trace that claims it.
    pub home: TraceId,
    /// For a model or tool span: whether it is the one that counts for its call.
    pub counted: Option<bool>,
}

impl Row<'_> {
    /// `None` for an event outside any run.
    pub fn trace(&self) -> Option<TraceId> {
        (!self.record.head.is(Flags::RUNLESS)).then_some(self.home)
    }
}

type Records<'a> = (Home, Vec<Record<'a>>);

/// No row says whether it is counted.
pub fn spans<'a>(homes: impl Iterator<Item = Records<'a>>) -> Vec<Row<'a>> {
    let of_home = |(home, records): Records<'a>| {
        let spans = Distinct::of(records).spans.into_iter().filter(is_whole);
        spans.map(move |record| Row { record, home: home.id, counted: None })
    };
    homes.map(without_events).flat_map(of_home).collect()
}

pub fn counted_spans<'a>(homes: impl Iterator<Item = Records<'a>>, settings: &'a Settings) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    for trace in Group::new(homes.map(without_events).collect(), settings).traces {
        let (home, counted) = (trace.home.id, trace.counted_spans());
        let spans = trace.tree.spans.into_iter().filter(is_whole);
        rows.extend(spans.map(|record| Row { record, home, counted: is_counted(record, &counted) }));
    }
    rows
}

/// For homes that share no `run_id` with another. The events of those may move, as [`Folded::event_rows`] shows.
pub fn events<'a>(homes: impl Iterator<Item = Records<'a>>) -> Vec<Row<'a>> {
    let of_home = |(home, mut records): Records<'a>| {
        records.retain(|record| record.kind() == Kind::Event);
        Distinct::of(records).events.into_iter().map(move |event| event_row(home.id, event))
    };
    homes.flat_map(of_home).collect()
}

impl<'a> Folded<'a> {
    pub fn event_rows(&self, ids: &[TraceId]) -> Vec<Row<'a>> {
        let traces = ids.iter().filter_map(|id| Some(&self.traces[self.position(*id)?]));
        traces.flat_map(|trace| trace.events.iter().map(|event| event_row(trace.home.id, *event))).collect()
    }
}

fn event_row(home: TraceId, event: Event<'_>) -> Row<'_> {
    Row { record: event.record, home, counted: None }
}

fn without_events((home, mut records): Records<'_>) -> Records<'_> {
    records.retain(|record| record.kind() != Kind::Event);
    (home, records)
}

fn is_whole(span: &Record<'_>) -> bool {
    !span.head.is(Flags::OUTLINE)
}

impl Trace<'_> {
    pub(crate) fn counted_spans(&self) -> HashSet<SpanId> {
        self.models.calls.iter().chain(&self.tools).map(|call| call.span.head.span).collect()
    }
}

pub(crate) fn is_counted(span: Record<'_>, counted: &HashSet<SpanId>) -> Option<bool> {
    (span.kind().is_model_call() || span.kind() == Kind::Tool).then(|| counted.contains(&span.head.span))
}
