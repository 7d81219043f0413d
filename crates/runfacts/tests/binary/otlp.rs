//! What the OTLP specification asks of a server, over HTTP and over gRPC.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::json;
use tonic::Code;
use tonic::codec::CompressionEncoding;
use tonic_types::StatusExt;

use crate::support::grpc::{self, Grpc};
use crate::support::telemetry::*;
use crate::support::{Server, assert_has};

/// A request whose one resource is not protobuf.
#[derive(Message)]
struct Garbled {
    #[prost(bytes = "vec", tag = "1")]
    resource: Vec<u8>,
}

fn garbled() -> Garbled {
    Garbled { resource: b"\x12\xffCANARY".into() }
}

fn with_a_bad_id(trace: u128) -> impl Message + serde::Serialize {
    traces([agent(trace), Span { span_id: vec![0; 8], ..chat(trace, 2, 1) }, chat(trace, 3, 1)])
}

#[test]
fn http_takes_each_encoding_and_compression_and_replies_in_the_same_type() {
    let server = Server::start();
    type Compress = fn(&[u8]) -> Vec<u8>;
    let codings: [(_, Compress); 3] = [("identity", <[u8]>::to_vec), ("gzip", gzip), ("zstd", zstd)];
    let cases = codings.into_iter().flat_map(|coding| [(PROTOBUF, coding), (JSON, coding)]);
    for (trace, (content_type, (coding, compress))) in (1..).zip(cases) {
        let requests = [
            ("/v1/traces", small_run(trace).encode_to_vec(), json!(small_run(trace))),
            ("/v1/logs", logs(trace, &["FAILED"]).encode_to_vec(), json!(logs(trace, &["FAILED"]))),
            ("/v1/metrics", metrics().encode_to_vec(), json!(metrics())),
        ];
        for (path, protobuf, json) in requests {
            let (body, success) = if content_type == JSON { (json.to_string().into(), "{}") } else { (protobuf, "") };
            let reply = server.request("POST", path, &[content_type, ("content-encoding", coding)], &compress(&body));
            assert_eq!(
                (reply.status, reply.header("content-type"), &*reply.text()),
                (200, Some(content_type.1), success)
            );
        }
        let run = server.get(&run_path(trace));
        assert_eq!(
            (&run["input_tokens"], &run["state"]),
            (&json!(1000), &json!("FAILED")),
            "{content_type:?} {coding}"
        );
    }
}

#[test]
fn grpc_takes_each_signal_and_compression_on_both_ports() {
    let server = Server::start();
    let codings = [None, Some(CompressionEncoding::Gzip), Some(CompressionEncoding::Zstd)];
    let cases = codings.into_iter().flat_map(|coding| [(&server.grpc, coding), (&server.http, coding)]);
    for (trace, (address, compression)) in (1..).zip(cases) {
        let client = Grpc { compression, key: None };
        let replies = [
            client.call(address, grpc::TRACES, small_run(trace)),
            client.call(address, grpc::LOGS, logs(trace, &["FAILED"])),
            client.call(address, grpc::METRICS, metrics()),
        ];
        replies.into_iter().for_each(|reply| assert_eq!(reply.unwrap().partial_success, None));
        let run = server.get(&run_path(trace));
        assert_eq!((&run["input_tokens"], &run["state"]), (&json!(1000), &json!("FAILED")));
    }
}

#[test]
fn an_empty_request_is_a_success() {
    let server = Server::start();
    for (path, method) in [("/v1/traces", grpc::TRACES), ("/v1/logs", grpc::LOGS), ("/v1/metrics", grpc::METRICS)] {
        for (content_type, body, success) in [(PROTOBUF, "", ""), (JSON, "{}", "{}"), (JSON, "", "{}")] {
            let reply = server.request("POST", path, &[content_type], body.as_bytes());
            assert_eq!((reply.status, &*reply.text()), (200, success));
        }
        assert_eq!(grpc::call(&server.grpc, method, ()).unwrap().partial_success, None);
    }
}

#[test]
fn a_bad_id_rejects_only_its_span() {
    let server = Server::start();
    let over_http = server.request("POST", "/v1/traces", &[PROTOBUF], &with_a_bad_id(1).encode_to_vec());
    assert_eq!(over_http.status, 200);
    let over_grpc = grpc::call(&server.grpc, grpc::TRACES, with_a_bad_id(2)).unwrap();
    for reply in [ExportTraceServiceResponse::decode(&over_http.body[..]).unwrap(), over_grpc] {
        let partial = reply.partial_success.unwrap();
        assert_eq!(partial.rejected_spans, 1);
        assert_has(&partial.error_message, &["8 bytes"]);
    }
    assert_eq!(server.post("/v1/traces", &json!(with_a_bad_id(3)))["partialSuccess"]["rejectedSpans"], "1");
    (1..=3).for_each(|trace| assert_eq!(server.get(&run_path(trace))["span_count"], 2));
}

#[test]
fn an_invalid_event_rejects_only_its_log_record() {
    let server = Server::start();
    let partial = &server.post("/v1/logs", &json!(logs(1, &["CANARY", "COMPLETED"])))["partialSuccess"];
    assert_eq!(partial["rejectedLogRecords"], "1");
    assert!(!partial.to_string().contains("CANARY"));
    let partial =
        grpc::call(&server.grpc, grpc::LOGS, logs(2, &["CANARY", "COMPLETED"])).unwrap().partial_success.unwrap();
    assert_eq!(partial.rejected_spans, 1);
    assert_has(&partial.error_message, &["`to` must be one of"]);
    let run = server.get(&run_path(2));
    assert_eq!((&run["status"], &run["gaps"]), (&json!("completed"), &json!(["invalid_event"])));
}

#[test]
fn bad_data_gets_a_status_that_is_not_retried_and_quotes_nothing() {
    let server = Server::start();
    let cut_gzip = &gzip(&small_run(1).encode_to_vec())[..40];
    for (coding, body, cause) in [
        ("identity", &garbled().encode_to_vec()[..], "protobuf"),
        ("gzip", cut_gzip, "gzip"),
        ("zstd", b"CANARY", "zstd"),
    ] {
        let reply = server.request("POST", "/v1/traces", &[PROTOBUF, ("content-encoding", coding)], body);
        assert_eq!(
            (reply.status, reply.header("content-type"), reply.header("retry-after")),
            (400, Some(PROTOBUF.1), None)
        );
        let status = tonic_types::Status::decode(&reply.body[..]).unwrap();
        assert_eq!((status.code, status.message), (3, format!("the request is not valid {cause}")));
    }
    let reply = server.request("POST", "/v1/logs", &[JSON], br#"{"resourceLogs": "CANARY"}"#);
    assert_eq!((reply.status, reply.header("content-type"), &reply.json()["code"]), (400, Some(JSON.1), &json!(3)));

    let status = grpc::call(&server.grpc, grpc::TRACES, garbled()).unwrap_err();
    assert_eq!((status.code(), status.message()), (Code::InvalidArgument, "the request is not valid protobuf"));
    assert!(status.get_details_retry_info().is_none());
    assert!(![reply.text(), server.log(), server.get("/api/v1/health").to_string()].concat().contains("CANARY"));
}

#[test]
fn what_is_not_otlp_is_told_so() {
    let server = Server::start();
    let body = small_run(1).encode_to_vec();
    for headers in [&[("content-type", "text/plain")][..], &[], &[PROTOBUF, ("content-encoding", "br")]] {
        assert_eq!(server.request("POST", "/v1/traces", headers, &body).status, 415, "{headers:?}");
    }
    assert_eq!(server.request("GET", "/v1/traces", &[], &[]).status, 405);
    assert_has(&server.request("POST", "/", &[PROTOBUF], &body).text(), &["/v1/traces"]);
    let profiles = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export";
    assert_eq!(grpc::call(&server.grpc, profiles, ()).unwrap_err().code(), Code::Unimplemented);
    assert_eq!(server.request("GET", &run_path(1), &[], &[]).status, 404);
}

#[test]
fn json_is_read_as_the_specification_says() {
    let server = Server::start();
    let attributes = json!([
        {"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}},
        {"key": "gen_ai.usage.input_tokens", "value": {"intValue": 7}},
        {"key": "gen_ai.usage.output_tokens", "value": {"intValue": "8"}},
        {"key": "gen_ai.request.temperature", "value": {"doubleValue": "NaN"}},
        {"key": "empty", "value": {}},
    ]);
    let span = json!({
        "traceId": format!("{:032X}", 0xab), "spanId": "00000000000000CD", "parentSpanId": null, "kind": 3,
        "startTimeUnixNano": START, "endTimeUnixNano": (START + 2_000_000).to_string(), "attributes": attributes,
        "fromTheFuture": {"a": [1]},
    });
    let body = json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).to_string();
    let reply =
        server.request("POST", "/v1/traces", &[("content-type", "application/json; charset=utf-8")], body.as_bytes());
    assert_eq!(reply.json(), json!({}));
    let run = server.get(&run_path(0xab));
    assert_eq!(json!([run["input_tokens"], run["output_tokens"], run["duration_ms"]]), json!([7, 8, 2.0]));
}

#[test]
fn text_that_is_not_utf_8_costs_nothing() {
    let (server, mut body) = (Server::start(), small_run(1).encode_to_vec());
    let at = memchr::memmem::find(&body, b"CANARY").unwrap();
    body[at] = 0xff;
    assert_eq!(server.request("POST", "/v1/traces", &[PROTOBUF], &body).status, 200);
    assert_eq!(server.get(&run_path(1))["input_tokens"], 1000);
}

#[test]
fn an_exporter_with_a_wrong_path_is_answered_in_its_own_terms() {
    let server = Server::start();
    for path in ["/", "/v1development/profiles"] {
        let reply = server.request("POST", path, &[PROTOBUF], &[]);
        assert_eq!((reply.status, reply.header("content-type")), (404, Some(PROTOBUF.1)));
        assert_has(&tonic_types::Status::decode(&reply.body[..]).unwrap().message, &["/v1/traces"]);
    }
    let reply = server.request("POST", "/other.Service/Export", &[("content-type", "application/grpc")], &[]);
    assert_eq!((reply.status, reply.header("grpc-status")), (200, Some("12")));
}
