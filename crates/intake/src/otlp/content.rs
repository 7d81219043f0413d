//! Shows a request's spans and log records to its harvest, each just after it has become a record.

use runfacts_model::vocabulary::Kind;

use super::Reader;
use crate::content::Place;
use crate::draft::SpanEvent;
use crate::event::Carrier;
use crate::wire::protobuf::Fields;
use crate::wire::value::Any;

const SPAN_ATTRIBUTES: u32 = 9;
const LOG_BODY: u32 = 5;
const LOG_ATTRIBUTES: u32 = 6;

impl Reader<'_> {
    #[cold]
    pub(super) fn harvest_span(&mut self, message: &[u8], events: &[SpanEvent<'_>]) {
        let (Some(harvest), batch) = (&mut self.harvest, self.builder.batch()) else { return };
        let span = batch.get(batch.len() - 1);
        harvest.encoded(span, message, SPAN_ATTRIBUTES);
        events.iter().for_each(|event| harvest.span_event(span, event));
    }

    #[cold]
    pub(super) fn harvest_span_event(&mut self, event: &SpanEvent<'_>) {
        let (Some(harvest), batch) = (&mut self.harvest, self.builder.batch()) else { return };
        harvest.encoded(batch.get(batch.len() - 1), event.message, SpanEvent::ATTRIBUTES);
    }

    #[cold]
    pub(super) fn harvest_document(&mut self, text: Option<&str>) {
        let (Some(harvest), Some(text), batch) = (&mut self.harvest, text, self.builder.batch()) else { return };
        harvest.document(batch.get(batch.len() - 1), text);
    }

    #[cold]
    pub(super) fn harvest_log_record(&mut self, message: &[u8], carrier: &Carrier) {
        let (Some(harvest), builder) = (&mut self.harvest, &mut self.builder) else { return };
        if builder.batch().len() > carrier.position {
            let record = builder.batch().get(carrier.position);
            if record.kind() != Kind::Refused {
                harvest.encoded(record, message, LOG_ATTRIBUTES);
            }
        } else if let (Some(trace), Ok(Some(body))) = (carrier.trace, Fields(message).read_bytes(LOG_BODY)) {
            harvest.logged_message(self.draft.name, Any::decode(body).unwrap_or_default(), || {
                // A message makes no record, so one is opened just to read what its resource says.
                self.inherited.iter().for_each(|entry| builder.put(*entry));
                let place = Place::without_record(trace, carrier.span, carrier.time, |field| builder.text(field));
                builder.discard();
                place
            });
        }
    }
}
