//! Streamable HTTP at `/mcp`. Each request stands alone, so any node can answer it.

use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderValue, Method};
use axum::response::Response;
use futures::FutureExt;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use runfacts_model::limits::CALL_BYTES;
use runfacts_service::access::Permission;
use serde_json::Value;
use tower::ServiceExt;

use super::tools::Tools;
use super::{Api, Query};
use crate::routes::call::Call;
use crate::routes::{self, Route, page};

pub fn routes() -> Vec<Route> {
    let api: Arc<OnceLock<Router>> = Arc::default();
    let handler = move |Call { service, .. }: Call, request: Request| {
        serve(api.get_or_init(|| routes::router(&service).with_state(service.clone())).clone(), request)
    };
    vec![page(Method::POST, "/mcp", Permission::Read, "The Model Context Protocol, read-only").handler(handler)]
}

async fn serve(router: Router, request: Request) -> Response {
    let key = request.headers().get(AUTHORIZATION).cloned();
    let api: Api = Arc::new(move |path, query| get(router.clone(), key.clone(), path, query).boxed());
    // The route's rule has checked the host in local mode, and a key makes it moot. No web page has business here.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(CALL_BYTES)
        .disable_allowed_hosts()
        .enforce_origin_validation();
    let tools = move || Ok(Tools::new(api.clone()));
    StreamableHttpService::new(tools, Arc::new(NeverSessionManager::default()), config)
        .handle(request)
        .await
        .map(Body::new)
}

/// Goes through the route table with the caller's key, as a request from outside would.
async fn get(router: Router, key: Option<HeaderValue>, path: String, query: Query) -> Result<Value, String> {
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    let request = Request::get(format!("/api/v1{path}?{query}")).body(Body::empty());
    let mut request = request.map_err(|_| "the arguments are too long")?;
    request.headers_mut().extend(key.map(|key| (AUTHORIZATION, key)));
    let Ok(reply) = router.oneshot(request).await;
    let is_success = reply.status().is_success();
    let body = axum::body::to_bytes(reply.into_body(), usize::MAX).await.map_err(|error| error.to_string())?;
    let answer: Value = serde_json::from_slice(&body).map_err(|error| error.to_string())?;
    if is_success { Ok(answer) } else { Err(answer["error"]["message"].as_str().unwrap_or("it failed").into()) }
}
