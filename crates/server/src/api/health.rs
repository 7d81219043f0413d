//! The health of the telemetry, metrics for Prometheus, and the probes.

use std::sync::Arc;

use axum::extract::State;
use axum::http::Method;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use runfacts_model::query::Items;
use runfacts_service::Service;
use runfacts_service::access::Permission::Read;
use runfacts_service::health::METRICS_TYPE;

use crate::routes::call::{Call, Failure, Reply};
use crate::routes::{Route, Rule, get, outside};

pub fn routes() -> Vec<Route> {
    let probe = |path, summary| outside(Method::GET, path, Rule::Public, summary).gives_file("text/plain");
    vec![
        get("/health", Read, "What intake accepted and dropped, and how each sender is doing").plain(Service::health),
        get("/doctor", Read, "What each service's telemetry lacks").filters(Items::RUNS).by_query(Service::doctor),
        get("/sampling", Read, "The coverage of sampling").filters(Items::RUNS).by_query(Service::coverage),
        outside(Method::GET, "/metrics", Read, "Metrics for Prometheus").gives_file(METRICS_TYPE).handler(metrics),
        probe("/healthz", "Whether the process is alive").handler(async || "ok\n"),
        probe("/readyz", "Whether it can take telemetry").handler(ready),
    ]
}

async fn metrics(call: Call) -> Reply {
    call.reply(|service, caller| Ok(([(CONTENT_TYPE, METRICS_TYPE)], service.metrics(caller)?).into_response())).await
}

async fn ready(State(service): State<Arc<Service>>) -> Result<&'static str, Failure> {
    service.readiness().map(|()| "ok\n").map_err(Failure)
}
