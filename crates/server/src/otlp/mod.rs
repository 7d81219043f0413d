//! OTLP's two transports. Both are served on both ports, since exporters are often pointed at the wrong one.

pub mod grpc;
pub mod http;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use runfacts_intake::Encoding;
use runfacts_service::Error;
use runfacts_service::access::Permission;
use schemars::json_schema;

use crate::body::Receiver;
use crate::routes::{Route, outside};

pub fn routes() -> Vec<Route> {
    let export = |path: &str| outside(Method::POST, path, Permission::Send, "Export telemetry, as OTLP specifies");
    let over_http = http::handlers().map(|(path, handler)| {
        let declared = export(&path).takes_shaped(http::JSON, |_| json_schema!({"type": "object"}));
        let declared = declared.takes_shaped(http::PROTOBUF, |_| json_schema!({"type": "string", "format": "binary"}));
        declared.gives_file(http::JSON).gives_file(http::PROTOBUF).intake(handler)
    });
    over_http.into_iter().chain(grpc::handlers().map(|(path, handler)| export(&path).intake(handler))).collect()
}

/// For the gRPC port and the relay, which serve none of the other routes.
pub fn router<R: Receiver>() -> Router<Arc<R>> {
    let handlers = http::handlers().into_iter().chain(grpc::handlers());
    handlers.fold(Router::new(), |router, (path, handler)| router.route(&path, handler))
}

/// For an exporter whose request no route takes, an answer that it can read. `None` if it is not plainly an exporter.
pub fn misdirected(headers: &HeaderMap) -> Option<Response> {
    if grpc::is_grpc(headers) {
        return Some(grpc::unimplemented());
    }
    let error = Error::NotFound("there is no such route. OTLP goes to /v1/traces, /v1/logs and /v1/metrics".into());
    (http::encoding(headers)? == Encoding::Protobuf).then(|| http::failure(Encoding::Protobuf, &error))
}

pub async fn elsewhere_on_grpc_port(headers: HeaderMap) -> Response {
    let message = "This is the OTLP/gRPC port of runfacts. The API is on the other port.\n";
    misdirected(&headers).unwrap_or_else(|| (StatusCode::NOT_FOUND, message).into_response())
}
