//! Thin doors onto the service: OTLP over HTTP and gRPC, and the API. They hold no logic.

mod api;
mod body;
mod browser;
mod guard;
pub mod mcp;
mod otlp;
mod pages;
mod relay;
pub mod routes;
mod status;
mod wire;

use std::sync::Arc;

use axum::{Router, middleware};
pub use relay::relay;
use runfacts_service::Service;
pub use wire::{Ports, Tls};

/// Serves until `stop` resolves, and then until the requests under way are answered.
pub async fn serve(service: Arc<Service>, ports: Ports, stop: impl Future<Output = ()>) {
    let routes = routes::router(&service).layer(middleware::from_fn(browser::sign_in::when_needed));
    listen(service, routes, ports, stop).await
}

/// Serves `routes` on the HTTP port, and OTLP alone on the other.
async fn listen<R: body::Receiver>(
    receiver: Arc<R>,
    routes: Router<Arc<R>>,
    ports: Ports,
    stop: impl Future<Output = ()>,
) {
    let only_otlp = otlp::router().fallback(otlp::elsewhere_on_grpc_port);
    ports.serve(routes.with_state(receiver.clone()), only_otlp.with_state(receiver), stop).await
}
