//! OTLP over HTTP. A reply is in the request's own encoding.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use runfacts_intake::wire::reply;
use runfacts_intake::{Encoding, Signal};
use runfacts_service::Error;
use runfacts_service::ingest::Payload;

use crate::body::{self, Receiver};
use crate::status::Status;

pub const PROTOBUF: &str = "application/x-protobuf";
pub const JSON: &str = "application/json";

pub fn handlers<R: Receiver>() -> [(String, MethodRouter<Arc<R>>); 3] {
    [Signal::Traces, Signal::Logs, Signal::Metrics].map(|signal| {
        let path = format!("/v1/{}", signal.name());
        (path, post(move |State(receiver), request| export::<R>(receiver, signal, request)))
    })
}

async fn export<R: Receiver>(receiver: Arc<R>, signal: Signal, request: Request) -> Response {
    let encoding = encoding(request.headers());
    let unsupported = || Error::Unsupported(format!("`Content-Type` must be {PROTOBUF} or {JSON}"));
    let payload = encoding.map(|encoding| Payload::Otlp(signal, encoding)).ok_or_else(unsupported);
    let encoding = encoding.unwrap_or(Encoding::Json);
    match body::ingest(receiver, request, payload, &body::PLAIN).await {
        Ok(report) => in_kind(encoding, reply::success(signal, encoding, &report)),
        Err(error) => failure(encoding, &error),
    }
}

pub fn encoding(headers: &HeaderMap) -> Option<Encoding> {
    let media_type = headers.get(CONTENT_TYPE)?.to_str().ok()?.split(';').next()?;
    match media_type.trim().to_ascii_lowercase().as_str() {
        PROTOBUF | "application/protobuf" => Some(Encoding::Protobuf),
        JSON => Some(Encoding::Json),
        _ => None,
    }
}

pub fn failure(encoding: Encoding, error: &Error) -> Response {
    let status = Status::of(error);
    status.apply(in_kind(encoding, reply::failure(encoding, status.grpc, &error.to_string(), status.retry_seconds)))
}

fn in_kind(encoding: Encoding, body: Vec<u8>) -> Response {
    ([(CONTENT_TYPE, if encoding == Encoding::Json { JSON } else { PROTOBUF })], body).into_response()
}
