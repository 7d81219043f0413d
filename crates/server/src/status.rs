//! Each kind of failure, in the terms of each door.

use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use runfacts_service::Error;

/// Exporters give up on a longer wait, since their whole deadline is ten seconds.
const RETRY_SECONDS: u64 = 1;

pub struct Status {
    pub http: StatusCode,
    pub grpc: u8,
    /// The `code` of the API's error object.
    pub name: &'static str,
    pub retry_seconds: Option<u64>,
}

impl Status {
    pub fn of(error: &Error) -> Self {
        let (http, grpc, name) = match error {
            Error::BadRequest(_) => (StatusCode::BAD_REQUEST, 3, "bad_request"),
            Error::Invalid(_) => (StatusCode::UNPROCESSABLE_ENTITY, 3, "invalid"),
            Error::NotFound(_) => (StatusCode::NOT_FOUND, 5, "not_found"),
            Error::Forbidden(_) => (StatusCode::FORBIDDEN, 7, "forbidden"),
            // Without `RetryInfo`, an exporter does not retry this code.
            Error::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, 8, "too_large"),
            Error::Throttled(_) => (StatusCode::TOO_MANY_REQUESTS, 8, "throttled"),
            Error::Unsupported(_) => (StatusCode::UNSUPPORTED_MEDIA_TYPE, 12, "unsupported"),
            Error::Internal(_) | Error::Setup(_) => (StatusCode::INTERNAL_SERVER_ERROR, 13, "internal"),
            Error::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, 14, "unavailable"),
            Error::Unauthenticated(_) => (StatusCode::UNAUTHORIZED, 16, "unauthenticated"),
        };
        let is_passing = matches!(error, Error::Unavailable(_) | Error::Throttled(_));
        Self { http, grpc, name, retry_seconds: is_passing.then_some(RETRY_SECONDS) }
    }

    /// Gives an HTTP reply its status and the headers that go with it.
    pub fn apply(&self, mut reply: Response) -> Response {
        *reply.status_mut() = self.http;
        if let Some(seconds) = self.retry_seconds {
            reply.headers_mut().insert(RETRY_AFTER, seconds.into());
        }
        if self.http == StatusCode::UNAUTHORIZED {
            reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        reply
    }
}
