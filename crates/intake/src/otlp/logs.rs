//! One log record to an event, a note of a model call, or nothing. Its body is read only under a content grant.

use runfacts_model::limits::ATTRIBUTES;
use runfacts_model::record::Flags;
use runfacts_model::vocabulary::Kind;
use runfacts_model::{Head, Nanos, SpanId, TraceId};

use super::{Reader, relayed, time};
use crate::event::{self, Carrier};
use crate::wire::protobuf::{Fields, Wire};
use crate::{Refusal, dialect};

pub const SEVERITY_ERROR: u64 = 17;
pub const INFERENCE_DETAILS: &[u8] = b"gen_ai.client.inference.operation.details";

impl<'a> Reader<'a> {
    pub(super) fn log_record(&mut self, message: &'a [u8]) -> Result<(), Refusal> {
        let (draft, mut fields) = (&mut self.draft, Fields(message));
        draft.clear();
        let mut carrier = Carrier { trace: None, span: SpanId::NONE, time: None, position: self.builder.batch().len() };
        let (mut happened, mut observed, mut attributes) = (0, 0, 0);
        while let Some(field) = fields.read()? {
            match field {
                (1, Wire::Fixed64(nanos)) => happened = time(nanos),
                (2, Wire::Varint(SEVERITY_ERROR)) if draft.is_relayed => draft.error = true,
                (6, Wire::Bytes(attribute)) if attributes < ATTRIBUTES => {
                    attributes += 1;
                    draft.take_attribute(attribute)?;
                }
                (6, Wire::Bytes(_)) => {
                    self.report.reject(1, || format!("a log record is over the limit of {ATTRIBUTES} attributes"));
                    return Ok(());
                }
                (9, Wire::Bytes(id)) => carrier.trace = TraceId::from_bytes(id),
                (10, Wire::Bytes(id)) => carrier.span = SpanId::from_bytes(id).unwrap_or(SpanId::NONE),
                (11, Wire::Fixed64(nanos)) => observed = time(nanos),
                (12, Wire::Bytes(name)) => draft.name = name,
                _ => {}
            }
        }
        carrier.time = [happened, observed].into_iter().find(|time| *time != 0);
        if draft.name.is_empty() {
            draft.name = draft.read_text("event.name").unwrap_or_default().as_bytes();
        }

        let time = carrier.time.unwrap_or(self.builder.received());
        if event::is_known(draft.name) {
            match event::keep(draft, &carrier, &self.inherited, &mut self.builder) {
                Ok(()) => self.report.accepted += 1,
                Err(problem) => {
                    self.report.reject(1, || problem);
                    self.note_invalid_event(&carrier);
                }
            }
        } else if draft.is_relayed && draft.name == relayed::INVALID_EVENT {
            self.note_invalid_event(&carrier);
        } else if let (INFERENCE_DETAILS, Some(trace)) = (draft.name, carrier.trace) {
            draft.classify(Some(Kind::Model));
            self.call(Head::new(Kind::Inference, trace, carrier.span, time, time));
        } else if let Some((trace, duration)) = dialect::coding_agent_span(draft, self.scope) {
            self.logged_span(trace, time, duration, message);
        } else {
            self.report.ignored += 1;
        }
        if self.harvest.is_some() {
            self.harvest_log_record(message, &carrier);
        }
        Ok(())
    }

    fn logged_span(&mut self, trace: TraceId, end: Nanos, duration: Nanos, message: &[u8]) {
        // A resend has the same bytes, and so the same id. The hash is keyed, since the bytes may be content.
        let digest = self.builder.key().stand_in(runfacts_model::Class::Id, message);
        let id = SpanId::from_bytes(&TraceId::derive(&[digest.as_str()]).0[..8]).unwrap_or(SpanId(1));
        let kind = self.draft.kind.unwrap_or(Kind::Other);
        let mut head = Head::new(kind, trace, id, end.saturating_sub(duration).max(0), end);
        head.mark(Flags::FROM_LOG, true);
        self.call(head);
    }

    fn call(&mut self, mut head: Head) {
        dialect::refine(&mut self.draft);
        head.mark(Flags::ERROR, self.draft.error);
        self.filter_draft();
        self.finish(head);
        self.report.accepted += 1;
    }
}
