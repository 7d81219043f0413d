//! Content, planted in every position and under every key that the allowlist knows, is not kept or echoed.

use opentelemetry_proto::tonic::logs::v1::LogRecord;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
use opentelemetry_proto::tonic::trace::v1::{Span, Status};
use prost::Message;
use runfacts_intake::{Encoding, Intake, Refusal, Report, Signal, key_rules};
use runfacts_model::{Batch, Class, EventName};
use serde_json::{Value, json};

use crate::support::*;

pub const CONTENT: &[&str] = &[
    "please refund the CANARY order today",
    "CANARY, how are you",
    "canary@example.com",
    "https://example.com/CANARY?token=1",
    "sk-proj-CANARY0123456789abcdef",
    r#"{"model": "my CANARY", "usage": {"input": "my CANARY"}, "documents": [{"id": "my CANARY", "text": "CANARY"}]}"#,
    r#"["what is CANARY"]"#,
];

#[track_caller]
pub fn assert_clean(result: Result<(Batch, Report), Refusal>) {
    let everything = format!("{result:?}").to_lowercase();
    let at = everything.find("canary");
    assert_eq!(at.map(|at| &everything[at.saturating_sub(80)..(at + 40).min(everything.len())]), None);
}

fn under_every_key(text: &str) -> Value {
    key_rules()
        .into_iter()
        .map(|rule| rule.key.replace(".N", ".0"))
        .chain([text.into()])
        .map(|key| (key, json!(text)))
        .collect()
}

#[test]
fn nothing_on_a_span_gets_through() {
    let kinds = ["LLM", "TOOL", "RETRIEVER", "AGENT", "CHAIN"];
    for (text, kind) in CONTENT.iter().flat_map(|text| kinds.map(|kind| (*text, kind))) {
        let mut planted = under_every_key(text);
        planted.as_object_mut().unwrap().retain(|key, _| {
            !["langsmith.span.kind", "ai.operationId"].contains(&key.as_str()) && !key.starts_with("genkit")
        });
        planted["openinference.span.kind"] = kind.into();
        let event = |name: &str| Event { name: name.into(), attributes: attributes(&planted), ..Event::default() };
        let span = Span {
            trace_state: text.into(),
            status: Some(Status { code: 2, message: text.into() }),
            events: [text, "exception"].into_iter().chain(EventName::WORDS.iter().copied()).map(event).collect(),
            links: vec![Link {
                trace_id: vec![3; 16],
                span_id: vec![4; 8],
                trace_state: text.into(),
                attributes: attributes(&planted),
                ..Link::default()
            }],
            ..span(text, &planted)
        };
        let mut request = traces(
            text,
            vec![span, crate::support::span(text, &under_every_key(text)), crate::support::span(text, &json!({}))],
        );
        request.resource_spans[0].resource = Some(Resource { attributes: attributes(&planted), ..Resource::default() });
        request.resource_spans[0].schema_url = text.into();
        request.resource_spans[0].scope_spans[0].scope.as_mut().unwrap().version = text.into();
        assert_clean(read(Signal::Traces, Encoding::Protobuf, &request.encode_to_vec()));
    }
}

#[test]
fn nothing_in_a_log_record_or_an_event_gets_through() {
    for text in CONTENT {
        for name in [text, "gen_ai.client.inference.operation.details", "codex.tool_result"] {
            let record = LogRecord {
                event_name: name.into(),
                trace_id: vec![1; 16],
                body: Some(any(&json!(text))),
                attributes: attributes(&under_every_key(text)),
                ..LogRecord::default()
            };
            assert_clean(Ok(read_logs(text, vec![record])));
        }
        for event in EventName::ALL {
            for field in event.fields().iter().map(|field| field.name()).chain([
                "summary",
                "trace_id",
                "time",
                "event_name",
                text,
            ]) {
                let mut sent = json!({"event_name": event, "run_id": "r", "action_id": "a", "to": "FAILED", "result": "ok", "receipt": "failed"});
                sent[field] = json!(text);
                assert_clean(INTAKE.events(sent.to_string().as_bytes(), builder()));
            }
        }
    }
}

#[test]
fn an_error_does_not_quote_the_request() {
    for body in [
        r#"{"resourceSpans": "CANARY"}"#,
        r#"{"resourceSpans": [{"scopeSpans": [{"spans": [{"kind": "CANARY"}]}]}]}"#,
        "CANARY",
    ] {
        let result = read(Signal::Traces, Encoding::Json, body.as_bytes());
        assert!(result.is_err());
        assert_clean(result);
    }
}

#[test]
fn the_config_cannot_allow_known_content_in_the_clear() {
    let allow = |key: &str, class| Intake::new([(key.to_owned(), class)]).err();
    assert!(allow("gen_ai.input.messages", Class::Label).unwrap().contains("content"));
    assert_eq!(allow("gen_ai.input.messages", Class::Digest), None);
    assert!(allow("user.id", Class::Label).unwrap().contains("already kept"));
}
