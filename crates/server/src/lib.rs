//! Thin doors onto the service: OTLP over HTTP and gRPC, and the API. They hold no logic.

mod api;
mod body;
mod guard;
pub mod mcp;
mod otlp;
mod pages;
mod relay;
pub mod routes;
mod status;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
pub use relay::relay;
use runfacts_service::Service;
use tokio::net::TcpListener;
use tokio::sync::watch;

/// How long requests under way get to finish. What is cut off was never acknowledged, and will be sent again.
const DRAIN: Duration = Duration::from_secs(10);

/// Serves until `stop` resolves, and then until the requests under way are answered.
pub async fn serve(
    service: Arc<Service>,
    http: TcpListener,
    grpc: TcpListener,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    listen(service.clone(), routes::router(&service), http, grpc, stop).await
}

/// Serves `routes` on the HTTP port, and OTLP alone on the other.
async fn listen<R: body::Receiver>(
    receiver: Arc<R>,
    routes: Router<Arc<R>>,
    http: TcpListener,
    grpc: TcpListener,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let (stopping, stopped) = watch::channel(());
    let door = |listener: TcpListener, routes: Router<Arc<R>>| {
        let mut stopped = stopped.clone();
        let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
        axum::serve(listener, routes.with_state(receiver.clone()))
            .with_graceful_shutdown(async move { _ = stopped.changed().await })
    };
    let http = door(http, routes);
    let grpc = door(grpc, otlp::router().fallback(otlp::grpc::unimplemented));
    let deadline = async {
        stop.await;
        _ = stopping.send(());
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        served = async { tokio::try_join!(http.into_future(), grpc.into_future()) } => served.map(drop),
        () = deadline => Ok(()),
    }
}
