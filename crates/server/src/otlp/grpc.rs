//! OTLP over gRPC: three unary methods on HTTP/2.
//!
//! The framing is done here, not by a gRPC library, so that the same limits apply while the body arrives, and so that
//! an oversized request gets the code that exporters do not retry.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use http_body_util::{BodyExt, Full};
use runfacts_intake::wire::reply;
use runfacts_intake::{Encoding, Signal};
use runfacts_service::ingest::{Payload, Upload};
use runfacts_service::{Error, Result};

use crate::body::{self, Framing, Receiver};
use crate::status::Status;

const GRPC: &str = "application/grpc";

/// A message follows a flag for compression and its length as a big-endian `u32`.
const PREFIX: usize = 5;
const FRAMING: Framing = Framing { coding_header: "grpc-encoding", prefix: PREFIX, unwrap };

pub fn handlers<R: Receiver>() -> [(String, MethodRouter<Arc<R>>); 3] {
    let services =
        [(Signal::Traces, "trace.v1.Trace"), (Signal::Logs, "logs.v1.Logs"), (Signal::Metrics, "metrics.v1.Metrics")];
    services.map(|(signal, name)| {
        let path = format!("/opentelemetry.proto.collector.{name}Service/Export");
        (path, post(move |State(receiver), request| export::<R>(receiver, signal, request)))
    })
}

pub fn unimplemented() -> Response {
    failure(&Error::Unsupported("only OTLP's three Export methods are served".into()))
}

pub fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|value| value == GRPC || value == "application/grpc+proto")
}

async fn export<R: Receiver>(receiver: Arc<R>, signal: Signal, request: Request) -> Response {
    if !is_grpc(request.headers()) {
        return StatusCode::UNSUPPORTED_MEDIA_TYPE.into_response();
    }
    match body::ingest(receiver, request, Ok(Payload::Otlp(signal, Encoding::Protobuf)), &FRAMING).await {
        Ok(report) => success(&reply::success(signal, Encoding::Protobuf, &report)),
        Err(error) => failure(&error),
    }
}

fn unwrap(upload: &mut Upload) -> Result<()> {
    let wrong = |problem: &str| Err(Error::BadRequest(format!("the gRPC request {problem}")));
    match upload.bytes.split_first_chunk::<PREFIX>() {
        Some(([flag @ 0..=1, length @ ..], message)) if u32::from_be_bytes(*length) as usize == message.len() => {
            match flag {
                0 => upload.compression = None,
                _ if upload.compression.is_none() => return wrong("is compressed, and has no `grpc-encoding`"),
                _ => {}
            }
        }
        _ => return wrong("must hold exactly one message"),
    }
    upload.bytes.drain(..PREFIX);
    Ok(())
}

fn headers() -> [(&'static str, &'static str); 2] {
    [("content-type", GRPC), ("grpc-accept-encoding", "identity,gzip,zstd")]
}

fn success(message: &[u8]) -> Response {
    let frame = [&[0], &(message.len() as u32).to_be_bytes()[..], message].concat();
    let trailers = HeaderMap::from_iter([("grpc-status".parse().expect("a header name"), HeaderValue::from(0))]);
    let body = Full::new(bytes::Bytes::from(frame)).with_trailers(std::future::ready(Some(Ok(trailers))));
    (headers(), Body::new(body)).into_response()
}

/// A failure has no message, so its status goes in the headers.
fn failure(error: &Error) -> Response {
    let (status, message) = (Status::of(error), error.to_string());
    let encode = |byte: u8| {
        if matches!(byte, b' '..=b'~') && byte != b'%' { char::from(byte).to_string() } else { format!("%{byte:02X}") }
    };
    let details = reply::failure(Encoding::Protobuf, status.grpc, &message, status.retry_seconds);
    let of_status = [
        ("grpc-status", status.grpc.to_string()),
        ("grpc-message", message.bytes().map(encode).collect()),
        ("grpc-status-details-bin", BASE64_STANDARD_NO_PAD.encode(details)),
    ];
    // The Python exporter looks for the delay here and not in the details.
    let retry = status
        .retry_seconds
        .map(|seconds| [("google.rpc.retryinfo-bin", BASE64_STANDARD_NO_PAD.encode(reply::retry_info(seconds)))]);
    (headers(), of_status, retry, ()).into_response()
}
