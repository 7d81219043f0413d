//! What the relay tells its senders, and whom it serves.

use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use prost::Message;
use serde_json::json;
use tonic::Code;

use super::{KEY, relay};
use crate::support::mock::{Mock, TAKEN};
use crate::support::telemetry::*;
use crate::support::{Process, Ran, assert_has, grpc, runfacts};

#[test]
fn a_large_request_goes_on_in_pieces() {
    let backend = Mock::start(|_| TAKEN);
    let (relay, _home) = relay(&backend.url, KEY, &[]);
    grpc::call(&relay.grpc, grpc::TRACES, traces((2..15_002).map(|id| chat(1, id, 1)))).unwrap();
    let spans =
        |body: &[u8]| ExportTraceServiceRequest::decode(body).unwrap().resource_spans[0].scope_spans[0].spans.len();
    let received = backend.received();
    assert!(received.len() > 1 && received.iter().all(|request| request.body.len() < 4 << 20));
    assert_eq!(received.iter().map(|request| spans(&request.body)).sum::<usize>(), 15_000);
}

#[test]
fn it_acknowledges_only_what_the_next_hop_took() {
    let answer = Arc::new(Mutex::new(TAKEN));
    let next = answer.clone();
    let backend = Mock::start(move |_| next.lock().unwrap().clone());
    let (relay, _home) = relay(&backend.url, KEY, &[]);
    let cases = [
        ((429, ""), 503, Code::Unavailable),
        ((502, ""), 503, Code::Unavailable),
        ((400, ""), 400, Code::InvalidArgument),
        ((401, ""), 403, Code::PermissionDenied),
        ((413, ""), 413, Code::ResourceExhausted),
        ((500, ""), 500, Code::Internal),
        ((307, "location: /elsewhere\r\n"), 500, Code::Internal),
        ((200, "content-type: text/html\r\n"), 500, Code::Internal),
    ];
    for ((status, headers), passed_on, code) in cases {
        *answer.lock().unwrap() = (status, headers, Vec::new());
        let reply = relay.request("POST", "/v1/traces", &[PROTOBUF], &small_run(1).encode_to_vec());
        assert_eq!((reply.status, reply.header("retry-after").is_some()), (passed_on, passed_on == 503), "{status}");
        assert_eq!(grpc::call(&relay.grpc, grpc::TRACES, small_run(1)).unwrap_err().code(), code, "{status}");
    }

    let partial = ExportTracePartialSuccess { rejected_spans: 1, error_message: "too old".into() };
    *answer.lock().unwrap() = (200, "", ExportTraceServiceResponse { partial_success: Some(partial) }.encode_to_vec());
    let reply = relay.post("/v1/traces", &json!(small_run(1)));
    assert_eq!(
        reply["partialSuccess"],
        json!({"rejectedSpans": "1", "errorMessage": "the next hop rejected 1: too old"})
    );
    let admitted = events("r", &[("run.admitted", json!({}))]).to_string();
    assert_eq!(relay.request("POST", "/api/v1/events", &[], admitted.as_bytes()).status, 422);
    assert_eq!(relay.log().matches("fails").count(), 1, "one outage is one line: {}", relay.log());
}

#[test]
fn a_next_hop_gets_the_pause_that_it_asks_for_and_no_retry_after_an_endless_answer() {
    for (answer, status, requests) in [
        ((429, "retry-after: 60\r\n", Vec::new()), 503, 1),
        ((503, "retry-after: Fri, 31 Dec 2100 23:59:59 GMT\r\n", Vec::new()), 503, 1),
        ((503, "retry-after: Sun, 06 Nov 1994 08:49:37 GMT\r\n", Vec::new()), 503, 2),
        ((200, "", vec![0; 5 << 20]), 500, 2),
    ] {
        let backend = Mock::start(move |_| answer.clone());
        let (relay, _home) = relay(&backend.url, KEY, &[]);
        let send = |()| relay.request("POST", "/v1/traces", &[PROTOBUF], &small_run(1).encode_to_vec()).status;
        assert_eq!(([(); 2].map(send), backend.received().len()), ([status; 2], requests));
    }
}

#[test]
fn a_next_hop_that_is_down_or_hangs_is_worth_a_retry() {
    let hanging = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (relay, _home) = relay(&format!("http://{}", hanging.local_addr().unwrap()), KEY, &[]);
    let send = || relay.request("POST", "/v1/traces", &[PROTOBUF], &small_run(1).encode_to_vec());
    let timed_out = send();
    drop(hanging);
    for (reply, cause) in [(timed_out, "timeout"), (send(), "refused")] {
        assert_eq!(reply.status, 503);
        assert_has(&reply.text(), &[cause]);
    }
}

#[test]
fn it_serves_this_machine_or_those_with_its_token() {
    let backend = Mock::start(|_| TAKEN);
    let send = |to: &Process, header| {
        to.request("POST", "/v1/traces", &[PROTOBUF, header], &small_run(1).encode_to_vec()).status
    };
    let ((local, _home), (guarded, _other)) =
        (relay(&backend.url, KEY, &[]), relay(&backend.url, KEY, &["--token", "s3cret"]));
    assert_eq!(
        [("host", "relay.example"), ("origin", "http://page.example")].map(|header| send(&local, header)),
        [403; 2]
    );
    assert_eq!(
        [("authorization", "Bearer wrong"), ("host", "localhost")].map(|header| send(&guarded, header)),
        [401; 2]
    );
    assert_eq!(send(&guarded, ("authorization", "Bearer s3cret")), 200);
    assert_eq!(backend.received().iter().map(|request| request.head.contains("s3cret")).collect::<Vec<_>>(), [false]);
    assert_has(&local.request("GET", "/api/v1/runs", &[], &[]).text(), &["stores nothing"]);

    let refusal = |key: Option<&str>, args: &[&str]| {
        let ports = ["relay", "--grpc-listen", "127.0.0.1:0"];
        Ran::of(runfacts().envs(key.map(|key| ("RUNFACTS_RELAY_KEY", key))).args(ports).args(args)).failed()
    };
    assert_has(&refusal(Some(KEY), &["--to", &backend.url, "--listen", "0.0.0.0:0"]), &["RUNFACTS_RELAY_TOKEN"]);
    assert_has(&refusal(None, &["--to", &backend.url]), &["runfacts key relay"]);
    assert_has(&refusal(Some("short"), &["--to", &backend.url]), &["64 hex digits"]);
    assert_has(&refusal(Some(KEY), &[]), &["--to"]);
    assert_has(&refusal(Some(KEY), &["--to", "backend"]), &["OTLP/HTTP URL"]);
}
