//! The relay's doors: the same ways in as the server's, and no way to read.

use std::sync::Arc;

use axum::body::Body;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::routing::get;
use runfacts_intake::Report;
use runfacts_service::ingest::Payload;
use runfacts_service::relay::Relay;
use runfacts_service::{Error, Result};

use crate::body::{self, Framing, Receiver};
use crate::routes::call::Failure;
use crate::{Ports, api, guard, otlp};

/// Serves as [`serve`](crate::serve) does.
pub async fn relay(relay: Arc<Relay>, ports: Ports, stop: impl Future<Output = ()>) {
    let elsewhere = async |headers: HeaderMap| {
        let routes = "this is a relay, which stores nothing. It takes /v1/traces, /v1/logs and /api/v1/events";
        otlp::misdirected(&headers).unwrap_or_else(|| Failure(Error::NotFound(routes.into())).into_response())
    };
    let probe = get(async || "ok\n");
    let routes = otlp::router()
        .route("/api/v1/events", api::events::handler())
        .route("/healthz", probe.clone())
        .route("/readyz", probe);
    crate::listen(relay, routes.fallback(elsewhere), ports, stop).await
}

impl Receiver for Relay {
    async fn receive(
        self: Arc<Self>,
        head: &Parts,
        body: &mut Body,
        payload: Result<Payload>,
        framing: &Framing,
    ) -> Result<Report> {
        if let Some(what) = guard::foreign(head).filter(|_| self.is_local()) {
            return Err(Error::Forbidden(format!(
                "without a token, the relay answers only this machine, and this request has {what}. To serve others, set RUNFACTS_RELAY_TOKEN"
            )));
        }
        let (mut upload, payload) = (self.begin_upload(guard::bearer(head))?, payload?);
        body::fill(&mut upload, head, body, framing).await?;
        self.pass_on(payload, upload).await
    }
}
