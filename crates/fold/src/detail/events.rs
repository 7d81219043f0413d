//! Events, with who reported them.

use runfacts_model::record::Flags;
use runfacts_model::units::Time;
use runfacts_model::vocabulary::State;
use runfacts_model::{EventName, Field, Record, SpanId, TraceId};
use serde::Serialize;

use super::fields::Fields;
use crate::Folded;
use crate::action::steps;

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

impl<'a> EventDetail<'a> {
    pub fn text(&self, field: Field) -> Option<&'a str> {
        self.fields.0?.text(field)
    }

    pub(super) fn new(name: EventName, time: i64, record: Record<'a>) -> Self {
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
}
