//! Requests with a canary in every key of the registry, and in every other place of OTLP that can hold text.

use runfacts_intake::content::SOURCES;
use runfacts_intake::{Signal, key_rules};
use runfacts_model::{Class, EventName, Field, Nanos, TraceId, event};
use serde_json::{Value, json};

use super::canaries::{Canaries, SHAPES, Shape};

/// Dialects read some keys only on some kinds of span.
const OPERATIONS: [&str; 4] = ["chat", "execute_tool", "invoke_agent", "retrieval"];

struct Key {
    name: String,
    holds_names: bool,
    is_read: bool,
}

fn keys(allowed: &[String]) -> Vec<Key> {
    let is_content = |key: &str| SOURCES.iter().any(|source| source.keys.contains(&key)) || key.ends_with(".content");
    let known = key_rules().into_iter().map(|rule| Key {
        holds_names: rule.field.map_or(rule.read && !is_content(&rule.key), keeps_names),
        name: rule.key.replace(".N", ".0"),
        is_read: rule.read,
    });
    let own = allowed.iter().map(|name| Key { name: name.clone(), holds_names: true, is_read: false });
    known
        .chain(own)
        .chain([Key { name: "app.not_in_the_allowlist".into(), holds_names: false, is_read: false }])
        .collect()
}

fn keeps_names(field: Field) -> bool {
    matches!(field.class(), Class::Label | Class::Labels | Class::Id | Class::Host | Class::Route)
}

fn pair(key: &str, text: &str) -> Value {
    json!({"key": key, "value": {"stringValue": text}})
}

/// Makes each request anew, with canaries of its own.
pub struct Requests<'a> {
    pub canaries: &'a mut Canaries,
    pub allowed: &'a [String],
    pub now: Nanos,
}

impl Requests<'_> {
    pub fn otlp(&mut self, signal: Signal) -> Value {
        let (resources, scopes, items) = match signal {
            Signal::Traces => ("resourceSpans", "scopeSpans", "spans"),
            Signal::Logs => ("resourceLogs", "scopeLogs", "logRecords"),
            Signal::Metrics => ("resourceMetrics", "scopeMetrics", "metrics"),
        };
        let keys = keys(self.allowed);
        let mut all = Vec::new();
        for shape in SHAPES {
            let many = match signal {
                Signal::Traces => self.spans(&keys, shape),
                Signal::Logs => self.log_records(&keys, shape),
                Signal::Metrics => self.metrics(shape),
            };
            // A second resource has the canaries, so that they do not stand in for those of the items.
            let on_resource = self.every_key(&keys, shape, "resource ");
            let scope = json!({
                "name": self.canaries.put("scope name", shape, true),
                "version": self.canaries.put("scope version", shape, true),
                "attributes": [pair("note", &self.canaries.put("scope attribute", shape, false))],
            });
            let schema_url = self.canaries.put("schema URL", shape, false);
            let scoped = json!({"scope": scope, "schemaUrl": schema_url, items: [many[0]]});
            all.push(json!({"resource": {"attributes": on_resource}, scopes: [scoped]}));
            all.push(json!({scopes: [{items: many}]}));
        }
        json!({resources: all})
    }

    /// Each event with every field that takes text, and with content.
    pub fn events(&mut self) -> Value {
        let events = SHAPES.into_iter().flat_map(|shape| EventName::ALL.iter().map(move |name| (shape, *name)));
        let event = |(shape, name): (Shape, EventName)| {
            let mut event = json!({"event_name": name, "trace_id": self.new_trace()});
            self.event_fields(name, shape, "").into_iter().for_each(|(field, value)| event[field] = value.into());
            event[self.canaries.put("name of an unknown field", shape, true)] = "x".into();
            event
        };
        events.map(event).collect()
    }

    /// The server must refuse this without quoting it.
    pub fn invalid_event(&mut self) -> Value {
        let to = self.canaries.put("to", Shape::Sentence, false);
        json!({"event_name": EventName::Transition, "trace_id": self.new_trace(), "to": to})
    }

    fn spans(&mut self, keys: &[Key], shape: Shape) -> Vec<Value> {
        let mut spans = vec![self.span("chat", Vec::new())];
        for key in keys {
            let text = self.canaries.put(&key.name, shape, key.holds_names);
            for operation in &OPERATIONS[..if key.is_read { OPERATIONS.len() } else { 1 }] {
                spans.push(self.span(operation, vec![pair(&key.name, &text)]));
            }
        }
        for operation in OPERATIONS.into_iter().chain([""]) {
            let as_key = self.canaries.put("name of an unknown key", shape, true);
            let mut span = self.span(operation, vec![pair(&as_key, "x")]);
            let mut put = |place: &str, holds_names| self.canaries.put(place, shape, holds_names);
            span["name"] = put("span name", true).into();
            span["traceState"] = put("trace state", false).into();
            span["status"] = json!({"code": 2, "message": put("status message", false)});
            let on_link = [pair("note", &put("link attribute", false))];
            span["links"] = json!([{"traceId": span["traceId"], "spanId": "00000000000000ff", "attributes": on_link}]);
            let exception = ["exception.message", "exception.stacktrace"].map(|key| pair(key, &put(key, false)));
            let mut events = vec![json!({"name": "exception", "attributes": exception})];
            events.push(json!({"name": put("name of an unknown span event", false)}));
            for name in messages() {
                let said = ["content", "message"].map(|key| pair(key, &put(name, false)));
                events.push(json!({"name": name, "attributes": said}));
            }
            span["events"] = events.into();
            spans.push(span);
        }
        for name in EventName::ALL {
            let mut span = self.span("invoke_agent", Vec::new());
            span["events"] = json!([{"name": name, "attributes": self.event_attributes(*name, shape)}]);
            spans.push(span);
        }
        spans
    }

    fn log_records(&mut self, keys: &[Key], shape: Shape) -> Vec<Value> {
        let mut named = vec![("gen_ai.client.inference.operation.details", self.every_key(keys, shape, ""))];
        for name in ["claude_code.api_request", "claude_code.tool_result"] {
            named.push((name, self.every_key(keys, shape, "")));
        }
        named.extend(messages().chain([""]).map(|name| (name, Vec::new())));
        named.extend(EventName::ALL.iter().map(|name| (name.as_str(), self.event_attributes(*name, shape))));
        let record = |(name, attributes): (&str, Vec<Value>)| {
            json!({
                "eventName": name, "traceId": self.new_trace(), "timeUnixNano": self.now, "attributes": attributes,
                "body": {"stringValue": self.canaries.put("log body", shape, false)},
                "severityText": self.canaries.put("severity text", shape, false),
            })
        };
        named.into_iter().map(record).collect()
    }

    fn metrics(&mut self, shape: Shape) -> Vec<Value> {
        let own = self.canaries.put("metric name", shape, false);
        let metric = |name: &str| {
            let mut put = |key: &str, holds_names| self.canaries.put(key, shape, holds_names);
            let attributes =
                [pair("error.type", &put("error.type", true)), pair("note", &put("metric attribute", false))];
            let point = json!({"timeUnixNano": self.now, "asInt": 1, "attributes": attributes});
            json!({"name": name, "description": put("metric description", false), "sum": {"dataPoints": [point]}})
        };
        ["otel.sdk.exporter.span.exported", &own].map(metric).into()
    }

    fn every_key(&mut self, keys: &[Key], shape: Shape, place: &str) -> Vec<Value> {
        let mut put = |key: &Key| self.canaries.put(&format!("{place}{}", key.name), shape, key.holds_names);
        keys.iter().map(|key| pair(&key.name, &put(key))).collect()
    }

    fn event_attributes(&mut self, name: EventName, shape: Shape) -> Vec<Value> {
        self.event_fields(name, shape, "runfacts.").iter().map(|(key, text)| pair(key, text)).collect()
    }

    /// The event must be valid to be kept at all, so its enumerated fields get real words.
    fn event_fields(&mut self, name: EventName, shape: Shape, prefix: &str) -> Vec<(String, String)> {
        let mut fields = Vec::new();
        for field in name.fields().iter().chain(event::COMMON) {
            let key = format!("{prefix}{}", field.name());
            let text = match field.class() {
                Class::Word(words) => words[0].into(),
                Class::Person | Class::Digest => self.canaries.put(&key, shape, false),
                _ if keeps_names(*field) => self.canaries.put(&key, shape, true),
                _ => continue,
            };
            fields.push((key, text));
        }
        for key in ["summary", "snapshot", "not_in_the_registry"].map(|key| format!("{prefix}{key}")) {
            let text = self.canaries.put(&key, shape, false);
            fields.push((key, text));
        }
        fields
    }

    /// Of a key that is there twice the first counts, so the canary comes first.
    fn span(&self, operation: &str, mut attributes: Vec<Value>) -> Value {
        attributes.push(pair("gen_ai.operation.name", operation));
        json!({
            "traceId": self.new_trace(), "spanId": "0000000000000001", "name": "test", "attributes": attributes,
            "startTimeUnixNano": self.now, "endTimeUnixNano": self.now + 1,
        })
    }

    fn new_trace(&self) -> String {
        TraceId(rand::random()).to_string()
    }
}

fn messages() -> impl Iterator<Item = &'static str> {
    SOURCES.iter().flat_map(|source| source.messages).copied()
}
