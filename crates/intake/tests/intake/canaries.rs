//! Generated requests of every kind, in which any string may be content: keys, values, names and descriptions.
//!
//! The other strings are those that the dialects look for, so that the content meets the code that lifts values.

use std::sync::LazyLock;

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, EntityRef, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::logs::v1::{LogRecord, ResourceLogs, ScopeLogs};
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::*;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, Status};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRng};
use prost::Message;
use runfacts_intake::{Encoding, Signal, key_rules};
use runfacts_model::EventName;
use serde_json::{Value, json};

use crate::privacy::{CONTENT, assert_clean};
use crate::support::{self, INTAKE, builder, read};

static KEYS: LazyLock<Vec<String>> =
    LazyLock::new(|| key_rules().iter().map(|rule| rule.key.replace(".N", ".0")).collect());

const WORDS: &str = "chat execute_tool invoke_agent retrieval LLM TOOL RETRIEVER AGENT llm tool retriever generation \
    model action ai.toolCall ai.generateText.doGenerate call_llm tools/call ok true 7 0.5";
const MEMBERS: &str = "id name type model usage input output documents metadata score text content role tokens";
const LOG_NAMES: &str = "exception gen_ai.client.inference.operation.details gen_ai.evaluation.result \
    codex.tool_result codex.sse_event claude_code.api_request claude_code.tool_result claude_code.api_error";
const METRICS: &str = "otel.sdk.processor.span.processed otel.sdk.exporter.span.exported otel.sdk.span.started \
    otel.sdk.exporter.operation.duration otel.sdk.processor.log.queue.size";
const METRIC_KEYS: &str = "error.type otel.component.name otel.component.type otel.span.sampling_result";

struct Planter(TestRng);

impl Planter {
    fn below(&mut self, end: usize) -> usize {
        self.0.next_u32() as usize % end
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..=self.below(most)).map(|_| make(self)).collect()
    }

    fn canary(&mut self) -> String {
        self.pick(CONTENT).into()
    }

    /// One of the words, a canary, or one after the other.
    fn text(&mut self, words: &str) -> String {
        let word = self.pick(&Vec::from_iter(words.split(' ')));
        match self.below(5) {
            0 | 1 => word.into(),
            2 => format!("{word} {}", self.canary()),
            _ => self.canary(),
        }
    }

    fn json(&mut self, depth: usize) -> Value {
        match self.below(if depth == 0 { 1 } else { 7 }) {
            0..=3 => self.text(WORDS).into(),
            4 => self.some(3, |it| it.json(depth - 1)).into(),
            5 => self.some(4, |it| (it.text(MEMBERS), it.json(depth - 1))).into_iter().collect(),
            _ => self.json(depth).to_string().into(),
        }
    }

    fn value(&mut self) -> AnyValue {
        match self.below(12) {
            0 => AnyValue { value: Some(any_value::Value::BytesValue(self.canary().into())) },
            _ => support::any(&self.json(3)),
        }
    }

    /// Neighbours among the keys are of one dialect.
    fn attributes(&mut self) -> Vec<KeyValue> {
        let near = self.below(KEYS.len());
        self.some(24, |it| {
            let key = match it.below(8) {
                0 => it.text(METRIC_KEYS),
                1 => it.pick(&["service.name", "gen_ai.operation.name", "openinference.span.kind"]).into(),
                _ => KEYS[(near + it.below(30)) % KEYS.len()].clone(),
            };
            KeyValue { key, value: Some(it.value()), ..KeyValue::default() }
        })
    }

    fn resource(&mut self) -> Option<Resource> {
        let (id_keys, description_keys) = (vec![self.canary()], vec![self.canary()]);
        let entity = EntityRef { schema_url: self.canary(), r#type: self.canary(), id_keys, description_keys };
        Some(Resource { attributes: self.attributes(), entity_refs: vec![entity], dropped_attributes_count: 0 })
    }

    fn scope(&mut self) -> Option<InstrumentationScope> {
        let (name, version) = (self.text("ai pydantic-ai gcp.vertex.agent langsmith"), self.canary());
        Some(InstrumentationScope { name, version, attributes: self.attributes(), dropped_attributes_count: 0 })
    }

    fn event_name(&mut self) -> String {
        if self.below(2) == 0 { self.pick(EventName::WORDS).into() } else { self.text(LOG_NAMES) }
    }

    fn traces(&mut self) -> ExportTraceServiceRequest {
        let spans = self.some(4, |it| Span {
            trace_state: it.text("ot=th:8"),
            attributes: it.attributes(),
            status: Some(Status { code: 2, message: it.canary() }),
            events: it.some(2, |it| Event { name: it.event_name(), attributes: it.attributes(), ..Event::default() }),
            links: vec![Link {
                trace_id: vec![3; 16],
                span_id: vec![4; 8],
                trace_state: it.canary(),
                attributes: it.attributes(),
                ..Link::default()
            }],
            ..support::span(&it.text(WORDS), &json!({}))
        });
        let scope_spans = vec![ScopeSpans { scope: self.scope(), spans, schema_url: self.canary() }];
        let resource_spans = vec![ResourceSpans { resource: self.resource(), scope_spans, schema_url: self.canary() }];
        ExportTraceServiceRequest { resource_spans }
    }

    fn logs(&mut self) -> ExportLogsServiceRequest {
        let log_records = self.some(4, |it| LogRecord {
            event_name: it.event_name(),
            severity_text: it.canary(),
            trace_id: if it.below(4) == 0 { it.canary().into() } else { vec![1; 16] },
            body: Some(it.value()),
            attributes: it.attributes(),
            ..LogRecord::default()
        });
        let scope_logs = vec![ScopeLogs { scope: self.scope(), log_records, schema_url: self.canary() }];
        let resource_logs = vec![ResourceLogs { resource: self.resource(), scope_logs, schema_url: self.canary() }];
        ExportLogsServiceRequest { resource_logs }
    }

    fn points(&mut self) -> Data {
        let attributes = self.attributes();
        let exemplars = vec![Exemplar { filtered_attributes: self.attributes(), ..Exemplar::default() }];
        match self.below(5) {
            kind @ 0..=1 => {
                let value = Some(number_data_point::Value::AsDouble(3.0));
                let data_points = vec![NumberDataPoint { attributes, exemplars, value, ..Default::default() }];
                if kind == 0 {
                    Data::Gauge(Gauge { data_points })
                } else {
                    Data::Sum(Sum { data_points, ..Sum::default() })
                }
            }
            2 => Data::Histogram(Histogram {
                data_points: vec![HistogramDataPoint { attributes, exemplars, count: 3, ..Default::default() }],
                ..Default::default()
            }),
            3 => Data::ExponentialHistogram(ExponentialHistogram {
                data_points: vec![ExponentialHistogramDataPoint {
                    attributes,
                    exemplars,
                    count: 3,
                    ..Default::default()
                }],
                ..Default::default()
            }),
            _ => Data::Summary(Summary { data_points: vec![SummaryDataPoint { attributes, ..Default::default() }] }),
        }
    }

    fn metrics(&mut self) -> ExportMetricsServiceRequest {
        let metrics = self.some(6, |it| Metric {
            name: it.text(METRICS),
            description: it.canary(),
            unit: it.canary(),
            metadata: it.attributes(),
            data: Some(it.points()),
        });
        let scope_metrics = vec![ScopeMetrics { scope: self.scope(), metrics, schema_url: self.canary() }];
        let resource = ResourceMetrics { resource: self.resource(), scope_metrics, schema_url: self.canary() };
        ExportMetricsServiceRequest { resource_metrics: vec![resource] }
    }

    /// Few fields are changed, since one that is invalid refuses the event.
    fn event(&mut self) -> Value {
        let name = self.pick(EventName::ALL);
        let mut event = json!({"event_name": name, "run_id": "r", "action_id": "a", "to": "FAILED", "result": "ok"});
        let fields = Vec::from_iter(name.fields().iter().map(|field| field.name())).join(" ");
        for key in self.some(4, |it| it.text(&format!("{fields} summary budget trace_id event_id time"))) {
            event[key] = self.json(2);
        }
        event
    }
}

fn assert_clean_in_both(signal: Signal, request: &(impl Message + serde::Serialize)) {
    let as_protobuf = read(signal, Encoding::Protobuf, &request.encode_to_vec());
    assert!(as_protobuf.is_ok());
    assert_clean(as_protobuf);
    assert_clean(read(signal, Encoding::Json, &serde_json::to_vec(request).unwrap()));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_canary_is_kept_or_echoed(chance in Just(()).prop_perturb(|(), chance| chance)) {
        let mut planter = Planter(chance);
        assert_clean_in_both(Signal::Traces, &planter.traces());
        assert_clean_in_both(Signal::Logs, &planter.logs());
        assert_clean_in_both(Signal::Metrics, &planter.metrics());
        for event in planter.some(8, Planter::event) {
            assert_clean(INTAKE.events(event.to_string().as_bytes(), builder()));
        }
    }
}
