//! One span to records: itself, its events, its links and the documents it retrieved.

use runfacts_model::limits::{ATTRIBUTES, RECORDS_PER_REQUEST};
use runfacts_model::record::Flags;
use runfacts_model::vocabulary::{Kind, SpanKind};
use runfacts_model::{Class, EventName, Field, Head, Raw, SpanId, TraceId};

use super::{Reader, relayed, sampling, time};
use crate::draft::SpanEvent;
use crate::event::{self, Carrier};
use crate::lift::documents::Document;
use crate::wire::protobuf::{Fields, Malformed, Wire};
use crate::{Refusal, dialect};

pub const STATUS_ERROR: u64 = 2;
pub const REMOTENESS_KNOWN: u32 = 0x100;
pub const PARENT_REMOTE: u32 = 0x200;

/// What a span says beside the attributes and events that go to the draft.
#[derive(Default)]
struct Span<'a> {
    trace: &'a [u8],
    id: &'a [u8],
    parent: &'a [u8],
    kind: u64,
    end: u64,
    flags: u32,
    attributes: usize,
    dropped: i64,
    links: Vec<&'a [u8]>,
}

impl<'a> Reader<'a> {
    pub(super) fn span(&mut self, message: &'a [u8]) -> Result<(), Refusal> {
        let span = self.decode(message)?;
        let head = match self.head(&span) {
            Ok(head) => head,
            Err(problem) => {
                self.report.reject(1, || problem);
                return Ok(());
            }
        };
        self.report.accepted += 1;

        // The events' own drafts will take the span's place, so it is filtered first.
        let (events, documents) = (std::mem::take(&mut self.draft.events), std::mem::take(&mut self.draft.documents));
        let dropped = span.dropped + self.filter_draft();
        if dropped > 0 {
            _ = self.builder.set(Field::Dropped, dropped);
        }
        self.finish(head);
        if self.harvest.is_some() {
            self.harvest_span(message, &events);
        }

        for event in &events {
            self.span_event(&head, event)?;
            self.check_size()?;
        }
        for link in span.links {
            self.link(&head, link)?;
            self.check_size()?;
        }
        for (rank, document) in (1..).zip(&documents) {
            self.document(&head, rank, document);
        }
        (self.draft.events, self.draft.documents) = (events, documents);
        Ok(())
    }

    fn decode(&mut self, message: &'a [u8]) -> Result<Span<'a>, Refusal> {
        let (draft, mut span, mut fields) = (&mut self.draft, Span::default(), Fields(message));
        draft.clear();
        draft.dialects = self.scope_dialects;
        while let Some(field) = fields.read()? {
            match field {
                (9, Wire::Bytes(first)) => {
                    let mut next = Some(first);
                    while let Some(attribute) = next.filter(|_| span.attributes <= ATTRIBUTES) {
                        span.attributes += 1;
                        draft.take_attribute(attribute)?;
                        next = fields.expect(9);
                    }
                }
                (1, Wire::Bytes(id)) => span.trace = id,
                (2, Wire::Bytes(id)) => span.id = id,
                (3, Wire::Bytes(state)) => draft.fill(Field::SampleRate, sampling::sample_rate(state)),
                (4, Wire::Bytes(id)) => span.parent = id,
                (5, Wire::Bytes(name)) => draft.name = name,
                (6, Wire::Varint(kind)) => span.kind = kind,
                (7, Wire::Fixed64(start)) => draft.start = time(start),
                (8, Wire::Fixed64(end)) => span.end = end,
                (10 | 12 | 14, Wire::Varint(dropped)) => span.dropped += i64::from(dropped as u32),
                (11 | 13, _) if draft.events.len() + span.links.len() >= RECORDS_PER_REQUEST => {
                    return Err(Refusal::TooManyRecords);
                }
                (11, Wire::Bytes(event)) => draft.events.push(decode_event(event, &mut span.dropped)?),
                (13, Wire::Bytes(link)) => span.links.push(link),
                (15, Wire::Bytes(status)) => draft.error = is_error(status)?,
                (16, Wire::Fixed32(flags)) => span.flags = flags,
                _ => {}
            }
        }
        Ok(span)
    }

    /// Lets the dialects classify the span, or says why it cannot be kept.
    fn head(&mut self, span: &Span<'_>) -> Result<Head, String> {
        let trace = TraceId::from_bytes(span.trace)
            .ok_or("a span's trace id must be 16 bytes (32 hex digits), not all zero")?;
        let id = SpanId::from_bytes(span.id).ok_or("a span's id must be 8 bytes (16 hex digits), not all zero")?;
        if !matches!(span.parent.len(), 0 | 8) {
            return Err("a span's parent id must be empty or 8 bytes (16 hex digits)".into());
        }
        if span.attributes > ATTRIBUTES {
            return Err(format!("a span is over the limit of {ATTRIBUTES} attributes"));
        }
        let end = time(span.end);
        if self.draft.start == 0 {
            self.draft.start = end;
        }
        dialect::refine(&mut self.draft);

        let mut head = Head::new(self.draft.kind.unwrap_or(Kind::Other), trace, id, self.draft.start, end);
        let span_kind = SpanKind::ALL.get(span.kind as usize).copied().unwrap_or(SpanKind::Unspecified);
        head.set_span_kind(span_kind);
        head.parent = SpanId::from_bytes(span.parent).unwrap_or(SpanId::NONE);
        head.mark(Flags::ERROR, self.draft.error);
        // Old senders do not say, but what serves a request or consumes a message was called from elsewhere.
        let remote = match span.flags & REMOTENESS_KNOWN {
            0 => matches!(span_kind, SpanKind::Server | SpanKind::Consumer),
            _ => span.flags & PARENT_REMOTE != 0,
        };
        head.mark(Flags::REMOTE_PARENT, remote && head.parent != SpanId::NONE);
        head.mark(Flags::FROM_LOG, self.draft.is_relayed && relayed::is_set(&self.draft, relayed::FROM_LOG));
        Ok(head)
    }

    fn span_event(&mut self, span: &Head, event: &SpanEvent<'a>) -> Result<(), Malformed> {
        let time = if event.time == 0 { span.end } else { event.time };
        let carrier = Carrier { trace: Some(span.trace), span: span.span, time: Some(time), position: 0 };
        if self.draft.is_relayed && event.name == relayed::INVALID_EVENT {
            self.note_invalid_event(&carrier);
            return Ok(());
        }
        if !event::is_known(event.name) {
            self.report.ignored += 1;
            return Ok(());
        }
        self.draft.clear();
        self.draft.name = event.name;
        let mut attributes = Fields(event.message);
        while let Some(attribute) = attributes.read_bytes(SpanEvent::ATTRIBUTES)? {
            self.draft.take_attribute(attribute)?;
        }
        if let Err(problem) = event::keep(&mut self.draft, &carrier, &self.inherited, &mut self.builder) {
            self.report.invalid_span_events += 1;
            self.report.reject(0, || problem);
            self.note_invalid_event(&carrier);
        } else if self.harvest.is_some() {
            self.harvest_span_event(event);
        }
        Ok(())
    }

    /// Leaves a mark on the run, which would otherwise lack the event without anyone seeing it.
    pub(super) fn note_invalid_event(&mut self, carrier: &Carrier) {
        if let (Some(trace), Some(time)) = (carrier.trace, carrier.time) {
            self.builder.finish(Head::new(Kind::Refused, trace, carrier.span, time, time));
        }
    }

    fn link(&mut self, span: &Head, message: &[u8]) -> Result<(), Malformed> {
        let trace = Fields(message).read_bytes(1)?.and_then(TraceId::from_bytes);
        let linked = Fields(message).read_bytes(2)?.and_then(SpanId::from_bytes);
        let (Some(trace), Some(linked)) = (trace, linked) else {
            self.report.ignored += 1;
            return Ok(());
        };
        _ = self.builder.set(Field::LinkedTrace, trace.to_string().as_str());
        _ = self.builder.set(Field::LinkedSpan, linked.to_string().as_str());
        self.builder.finish(Head::new(Kind::Link, span.trace, span.span, span.start, span.start));
        Ok(())
    }

    fn document(&mut self, span: &Head, rank: i64, document: &Document<'_>) {
        let hash = document.text.map(|text| self.builder.key().stand_in(Class::Id, text.as_bytes()));
        let values = [
            (Field::EventName, Some(EventName::Document.as_str().into())),
            (Field::Rank, Some(Raw::Int(rank))),
            (Field::DocumentId, document.id),
            (Field::ChunkId, document.chunk),
            (Field::Score, document.score),
            (Field::Revision, document.revision),
            (Field::DocumentHash, hash.as_ref().map(|hash| hash.as_str().into())),
        ];
        for (field, raw) in values {
            _ = raw.map(|raw| self.builder.set(field, raw));
        }
        self.finish(Head::new(Kind::Event, span.trace, span.span, span.end, span.end));
        if self.harvest.is_some() {
            self.harvest_document(document.text);
        }
    }
}

fn decode_event<'a>(message: &'a [u8], dropped: &mut i64) -> Result<SpanEvent<'a>, Malformed> {
    let (mut event, mut fields) = (SpanEvent { name: b"", time: 0, message }, Fields(message));
    while let Some(field) = fields.read()? {
        match field {
            (1, Wire::Fixed64(nanos)) => event.time = time(nanos),
            (2, Wire::Bytes(name)) => event.name = name,
            (4, Wire::Varint(count)) => *dropped += i64::from(count as u32),
            _ => {}
        }
    }
    Ok(event)
}

fn is_error(status: &[u8]) -> Result<bool, Malformed> {
    let (mut fields, mut error) = (Fields(status), false);
    while let Some(field) = fields.read()? {
        if let (3, Wire::Varint(code)) = field {
            error = code == STATUS_ERROR;
        }
    }
    Ok(error)
}
