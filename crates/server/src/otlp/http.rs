//! OTLP over HTTP. A reply is in the request's own encoding.

use std::sync::Arc;

use axum::extract::{Request, State};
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
    let content_type = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let encoding = match content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        PROTOBUF | "application/protobuf" => Ok(Encoding::Protobuf),
        JSON => Ok(Encoding::Json),
        _ => Err(Error::Unsupported(format!("`Content-Type` must be {PROTOBUF} or {JSON}"))),
    };
    let payload = encoding.clone().map(|encoding| Payload::Otlp(signal, encoding));
    let encoding = encoding.unwrap_or(Encoding::Json);
    let content_type = [(CONTENT_TYPE, if encoding == Encoding::Json { JSON } else { PROTOBUF })];
    match body::ingest(receiver, request, payload, &body::PLAIN).await {
        Ok(report) => (content_type, reply::success(signal, encoding, &report)).into_response(),
        Err(error) => {
            let status = Status::of(&error);
            status.apply(
                (content_type, reply::failure(encoding, status.grpc, &error.to_string(), status.retry_seconds))
                    .into_response(),
            )
        }
    }
}
