//! The evidence packet of a consequential action: what was known of it, each field with where it came from.
//!
//! The same facts give the same bytes, which is how the ledger tells that nothing is new.

use runfacts_model::field::CAPTURE_POLICY;
use runfacts_model::record::Flags;
use runfacts_model::units::Time;
use runfacts_model::vocabulary::{Origin, Status};
use runfacts_model::{EventName, Field, Nanos, Record, Text};
use serde::Serialize;

use crate::Folded;
use crate::action::FoldedAction;
use crate::action::steps::{self, Step};
use crate::detail::Shown;
use crate::trace::Trace;

/// The documents nearest before the action. More than a model's context holds would only bloat the ledger.
const DOCUMENTS: usize = 200;

const VERSIONS: &[Field] = &[
    Field::Service,
    Field::ServiceVersion,
    Field::Environment,
    Field::Agent,
    Field::AgentVersion,
    Field::GraphVersion,
    Field::HarnessVersion,
    Field::PromptId,
    Field::PromptVersion,
    Field::IndexVersion,
];

pub struct Packet {
    pub action_id: Text,
    pub task_id: Option<Text>,
    pub time: Nanos,
    /// A JSON object.
    pub json: String,
}

/// A JSON object being written, whose leaves are `{"value": …, "origin": …}`.
struct Object<'o> {
    out: &'o mut Vec<u8>,
    empty: bool,
}

impl Object<'_> {
    fn write(out: &mut Vec<u8>, fill: impl FnOnce(&mut Object<'_>)) {
        out.push(b'{');
        fill(&mut Object { out, empty: true });
        out.push(b'}');
    }

    /// Names are the registry's or this file's, and need no escaping.
    fn name(&mut self, name: &str) {
        let comma = if std::mem::take(&mut self.empty) { "" } else { "," };
        [comma, "\"", name, "\":"].iter().for_each(|part| self.out.extend_from_slice(part.as_bytes()));
    }

    fn value(&mut self, name: &str, value: Option<impl Serialize>, origin: Origin) {
        #[derive(Serialize)]
        struct Fact<T> {
            value: T,
            origin: Origin,
        }
        if let Some(value) = value {
            self.name(name);
            serde_json::to_writer(&mut *self.out, &Fact { value, origin }).expect("memory takes any JSON");
        }
    }

    fn computed(&mut self, name: &str, value: Option<impl Serialize>) {
        self.value(name, value, Origin::Computed);
    }

    fn field_as(&mut self, name: &str, field: Field, record: Option<Record<'_>>) {
        if let Some(record) = record {
            self.value(name, record.get(field).map(|value| Shown(field, value)), steps::origin(record));
        }
    }

    fn fields<'a>(&mut self, fields: &[Field], source: impl Fn(Field) -> Option<Record<'a>>) {
        fields.iter().for_each(|field| self.field_as(field.name(), *field, source(*field)));
    }

    fn object(&mut self, name: &str, fill: impl FnOnce(&mut Object<'_>)) {
        self.name(name);
        Object::write(self.out, fill);
    }

    fn list<T>(&mut self, name: &str, items: impl IntoIterator<Item = T>, fill: impl Fn(&mut Object<'_>, T)) {
        self.name(name);
        self.out.push(b'[');
        for (at, item) in items.into_iter().enumerate() {
            self.out.extend((at > 0).then_some(b','));
            Object::write(self.out, |object| fill(object, item));
        }
        self.out.push(b']');
    }

    fn event(&mut self, name: EventName, time: Nanos, record: Record<'_>) {
        let origin = steps::origin(record);
        self.value("event_name", Some(name), if record.has(Field::EventName) { origin } else { Origin::Computed });
        self.value("time", Some(Time(time)), if record.head.is(Flags::UNTIMED) { Origin::Computed } else { origin });
        self.value("trace_id", (!record.head.is(Flags::RUNLESS)).then_some(record.head.trace), origin);
        self.computed("reported_by", Some(record.head.reporter()));
        self.computed("sender", Some(record.head.sender));
        let own =
            name.fields().iter().chain(&[Field::EventId, Field::ReasonCode]).filter(|field| **field != Field::ActionId);
        own.for_each(|field| self.field_as(field.name(), *field, Some(record)));
    }
}

impl Folded<'_> {
    /// A packet for each consequential action, denied ones too.
    pub fn packets(&self) -> impl Iterator<Item = Packet> {
        // The id of an action made from a span may still change while its run's conversation is unknown.
        let is_running = |action: &FoldedAction<'_>| {
            self.runs[action.owner].as_ref().is_some_and(|run| run.summary.status == Status::Running)
        };
        let is_due = move |action: &&FoldedAction<'_>| {
            action.summary.consequential && !(action.summary.derived && is_running(action))
        };
        self.actions.iter().filter(is_due).map(|action| {
            let mut json = Vec::with_capacity(4096);
            Object::write(&mut json, |packet| self.write_packet(packet, action));
            let (action_id, time) = (action.summary.action_id.clone(), action.summary.time.0);
            Packet {
                action_id,
                task_id: self.task_of(action),
                time,
                json: String::from_utf8(json).expect("JSON is UTF-8"),
            }
        })
    }

    fn write_packet(&self, packet: &mut Object<'_>, action: &FoldedAction<'_>) {
        let (summary, owner) = (&action.summary, &self.traces[action.owner]);
        let of_action = |field| action.source(field).map(|step| step.record);
        let proposed_in = &self.traces[action.proposal().map_or(action.owner, |proposal| proposal.trace)];
        let of_run = |field| owner.facts.source(field).or(proposed_in.facts.source(field));

        packet.value(
            "action_id",
            Some(&summary.action_id),
            if summary.derived { Origin::Computed } else { Origin::Observed },
        );
        packet.fields(&[Field::TaskId, Field::TaskType, Field::RunId, Field::ConversationId], of_run);
        packet.computed("runs", Some(self.runs_of(action)));
        packet.field_as("principal", Field::Actor, of_run(Field::Actor));
        packet.object("versions", |versions| {
            versions.fields(VERSIONS, of_run);
            versions.fields(&[Field::ToolVersion], of_action);
            versions.field_as(
                "policy_version",
                Field::PolicyVersion,
                of_action(Field::PolicyVersion).or(of_run(Field::PolicyVersion)),
            );
            let calls = proposed_in.calls_seen();
            if let Some(call) = calls[..calls.partition_point(|call| call.start() <= summary.time.0)].last() {
                let fields = [
                    Field::Provider,
                    Field::RequestedModel,
                    Field::ResolvedModel,
                    Field::ResponseId,
                    Field::PromptHash,
                ];
                versions.fields(&fields, |field| call.source(field));
            }
        });
        packet.object("request", |request| {
            request.fields(&[Field::Tool, Field::ToolCallId], of_action);
            request.computed("effect_class", summary.effect_class);
            request.field_as("digest", Field::RequestDigest, of_action(Field::RequestDigest));
            request.fields(
                &[Field::ArgumentShape, Field::Valid, Field::Amount, Field::Currency, Field::Resource],
                of_action,
            );
        });
        packet.list("documents", documents(proposed_in, summary.time.0), |object, document| {
            object.fields(EventName::Document.fields(), |_| Some(document));
        });
        packet.list("steps", &action.steps, |object, step: &Step<'_>| {
            object.event(step.name, step.time, step.record);
            object.computed("result", step.result.filter(|_| step.is_derived()));
        });
        packet.object("conclusion", |conclusion| {
            conclusion.computed("decision", summary.decision);
            conclusion.computed("approval", summary.approval);
            conclusion.computed("effect", Some(summary.effect));
            conclusion.computed("confirmed_by", summary.confirmed_by);
            conclusion.computed("transaction_ids", Some(&summary.transaction_ids));
            conclusion.computed("failed_stage", summary.failed_stage);
            conclusion.computed("findings", Some(&summary.findings));
            conclusion.computed("gaps", Some(&summary.gaps));
        });
        packet.list("afterwards", self.afterwards(action), |object, (name, record)| {
            object.event(name, record.head.start, record)
        });
        // Only its value, so that the same outcome on another run of the task is nothing new.
        packet.field_as(
            "task_outcome",
            Field::Outcome,
            self.runs[action.owner].as_ref().and_then(|run| run.task_outcome),
        );
        packet.object("handling", |handling| {
            handling.computed("capture", Some("metadata_only"));
            handling.computed("capture_policy", Some(CAPTURE_POLICY));
            handling.computed("sampling", Some("always_kept"));
            handling.field_as("upstream_sample_rate", Field::SampleRate, of_run(Field::SampleRate));
            handling.computed("retention", Some("evidence"));
            handling.computed("access", Some("auditor"));
        });
    }

    /// The outcomes and the labels of the action's run.
    fn afterwards(&self, action: &FoldedAction<'_>) -> Vec<(EventName, Record<'_>)> {
        let adopted = self.runs[action.owner].iter().flat_map(|run| &run.adopted);
        let events = self.traces[action.owner].events.iter().chain(adopted);
        // A label on an action is among that action's steps.
        let judged = events.filter(|event| {
            matches!(event.name, EventName::Outcome | EventName::Label) && !event.record.has(Field::ActionId)
        });
        let mut afterwards: Vec<_> = judged.map(|event| (event.name, event.record)).collect();
        afterwards.sort_by_key(|(_, record)| record.head.start);
        afterwards
    }
}

fn documents<'a>(trace: &Trace<'a>, before: Nanos) -> Vec<Record<'a>> {
    let mut documents: Vec<_> = trace
        .events_named(EventName::Document)
        .rev()
        .filter(|document| document.head.start <= before)
        .take(DOCUMENTS)
        .collect();
    documents.reverse();
    documents
}
