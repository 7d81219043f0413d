//! An OTLP request to records: resources and scopes here, spans and log records in their own files.

mod content;
pub mod logs;
pub mod metrics;
pub mod relayed;
mod sampling;
mod senders;
pub mod spans;

use bumpalo::Bump;
use runfacts_model::field::CAPTURE_POLICY;
use runfacts_model::limits::RECORDS_PER_REQUEST;
use runfacts_model::record::Entry;
use runfacts_model::{Batch, BatchBuilder, Class, EventName, Field, Head, Nanos, Raw};

use self::senders::Senders;
use crate::content::Harvest;
use crate::dialect::{DIALECTS, Dialects};
use crate::draft::Draft;
use crate::rules::Rules;
use crate::wire::protobuf::{Fields, Malformed};
use crate::wire::value::Any;
use crate::{Refusal, Report, Signal};

// Traces and logs number their envelopes alike.
pub const RESOURCES: u32 = 1;
pub const HEADER: u32 = 1;
pub const ITEMS: u32 = 2;
const SCHEMA_URL: u32 = 3;

/// The state of one request.
struct Reader<'a> {
    builder: BatchBuilder,
    draft: Draft<'a>,
    report: Report,
    /// The resource's and the scope's fields, which each of their records gets unless it has its own.
    inherited: Vec<Entry>,
    inherited_allowed: Vec<(&'a (String, Class), Any<'a>)>,
    scope: &'a [u8],
    scope_dialects: Dialects,
    dialect_names: [Option<Entry>; DIALECTS.len()],
    harvest: Option<&'a mut Harvest>,
}

pub fn read(
    rules: &Rules,
    signal: Signal,
    body: &[u8],
    builder: BatchBuilder,
    harvest: Option<&mut Harvest>,
) -> Result<(Batch, Report), Refusal> {
    let arena = Bump::new();
    let mut reader = Reader {
        builder,
        draft: Draft::new(rules, &arena),
        report: Report::default(),
        inherited: Vec::new(),
        inherited_allowed: Vec::new(),
        scope: b"",
        scope_dialects: Dialects::NONE,
        dialect_names: [None; DIALECTS.len()],
        harvest,
    };
    let (mut request, mut senders) = (Fields(body), Senders::default());
    while let Some(resource) = request.read_bytes(RESOURCES)? {
        let (sent, before) = (senders.of(resource)?, reader.report.accepted);
        if signal == Signal::Metrics {
            metrics::read(resource, reader.builder.key(), &mut sent.metrics)?;
            continue;
        }
        reader.draft.dropped_keys = std::mem::take(&mut sent.dropped_keys);
        reader.resource(signal, resource)?;
        sent.dropped_keys = std::mem::take(&mut reader.draft.dropped_keys);
        sent.accepted += reader.report.accepted - before;
    }
    reader.report.senders = senders.filtered(reader.builder.key());
    reader.report.dropped_keys = reader.report.senders.iter().flat_map(|sender| sender.dropped_keys.clone()).collect();
    reader.report.count_sender_drops(reader.builder.batch());
    Ok((reader.builder.build(), reader.report))
}

impl<'a> Reader<'a> {
    fn resource(&mut self, signal: Signal, message: &'a [u8]) -> Result<(), Refusal> {
        self.draft.clear();
        let mut attributes = Fields(Fields(message).read_bytes(HEADER)?.unwrap_or_default());
        while let Some(attribute) = attributes.read_bytes(1)? {
            self.draft.take_attribute(attribute)?;
        }
        self.draft.is_relayed = relayed::is_set(&self.draft, relayed::MARK);
        self.builder.keep_stand_ins(self.draft.is_relayed);
        self.inherited.clear();
        self.inherit(Field::CapturePolicy, Some(Raw::Int(CAPTURE_POLICY)));
        let described: Vec<Field> = self.draft.fields().filter(|field| may_stand_on_resource(*field)).collect();
        for field in described {
            self.inherit(field, self.draft.raw(field));
        }
        self.inherited_allowed = self.draft.allowed().to_vec();

        let (of_resource, schema_url) = (self.inherited.len(), Fields(message).read_bytes(SCHEMA_URL)?);
        let mut scopes = Fields(message);
        while let Some(scope) = scopes.read_bytes(ITEMS)? {
            self.inherited.truncate(of_resource);
            self.scope(scope, schema_url)?;
            let mut items = Fields(scope);
            let count = std::iter::from_fn(|| items.read_bytes(ITEMS).ok().flatten()).take(RECORDS_PER_REQUEST).count();
            self.builder.reserve(count + count / 8);
            let mut items = Fields(scope);
            while let Some(item) = items.read_bytes(ITEMS)? {
                if signal == Signal::Traces {
                    self.span(item)?
                } else {
                    self.log_record(item)?
                }
                self.check_size()?;
            }
        }
        Ok(())
    }

    fn scope(&mut self, message: &'a [u8], resource_schema_url: Option<&'a [u8]>) -> Result<(), Malformed> {
        let scope = Fields(message).read_bytes(HEADER)?.unwrap_or_default();
        self.scope = Fields(scope).read_bytes(1)?.unwrap_or_default();
        self.scope_dialects = Dialects::of_scope(self.scope);
        self.inherit(Field::Instrumentation, Some(Raw::Text(self.scope)));
        self.inherit(Field::InstrumentationVersion, Fields(scope).read_bytes(2)?.map(Raw::Text));
        let schema_url = Fields(message).read_bytes(SCHEMA_URL)?.filter(|url| !url.is_empty()).or(resource_schema_url);
        let version = schema_url.and_then(|url| url.rsplit(|byte| *byte == b'/').next());
        let is_version = |text: &&[u8]| text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.'));
        self.inherit(Field::ConventionVersion, version.filter(is_version).map(Raw::Text));
        Ok(())
    }

    fn inherit(&mut self, field: Field, raw: Option<Raw<'_>>) {
        self.inherited.extend(raw.and_then(|raw| self.builder.filter(field, raw).ok()));
    }

    fn check_size(&self) -> Result<(), Refusal> {
        if self.builder.batch().len() > RECORDS_PER_REQUEST { Err(Refusal::TooManyRecords) } else { Ok(()) }
    }

    /// Filters the draft into the open record. Gives the number of values that their class could not parse.
    fn filter_draft(&mut self) -> i64 {
        let mut unparsed = 0;
        for field in self.draft.fields() {
            let kept = self.draft.raw(field).is_some_and(|raw| self.builder.set(field, raw).is_ok());
            unparsed += i64::from(!kept);
        }
        self.draft.inherit_allowed(&self.inherited_allowed);
        self.draft.keep_allowed(&mut self.builder);

        let dialect = self.draft.dialects.first();
        let name = || self.builder.filter(Field::Dialect, DIALECTS[dialect].name.into()).expect("a label");
        let name = *self.dialect_names[dialect].get_or_insert_with(name);
        self.builder.put(name);
        unparsed
    }

    fn finish(&mut self, head: Head) {
        self.inherited.iter().for_each(|entry| self.builder.put(*entry));
        self.builder.finish(head);
    }
}

pub fn may_stand_on_resource(field: Field) -> bool {
    matches!(field, Field::Service | Field::ServiceVersion | Field::ConventionVersion | Field::TaskId | Field::RunId)
        || EventName::Admitted.fields().contains(&field)
}

/// OTLP's times are unsigned, and those past the year 2262 are not real.
fn time(nanos: u64) -> Nanos {
    Nanos::try_from(nanos).unwrap_or(0)
}
