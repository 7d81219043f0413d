//! The two ports: accepting, TLS, time limits and draining.

mod connection;
mod tls;

use std::io;
use std::time::Duration;

use axum::Router;
use tokio::net::TcpListener;
use tokio::sync::watch;

pub use self::tls::Tls;
use crate::browser::headers;

/// How long requests under way get to finish. What is cut off was never acknowledged, and will be sent again.
const DRAIN: Duration = Duration::from_secs(10);

/// After a failure to accept, as when there is no file descriptor left.
const PAUSE: Duration = Duration::from_millis(500);

pub struct Ports {
    pub http: TcpListener,
    pub grpc: TcpListener,
    /// For both.
    pub tls: Option<Tls>,
}

impl Ports {
    /// Serves until `stop` resolves, and then until the requests under way are answered.
    pub(crate) async fn serve(self, on_http: Router, on_grpc: Router, stop: impl Future<Output = ()>) {
        let (stopping, stopped) = watch::channel(());
        let port = |listener, routes| {
            accept(listener, headers::protect(routes, self.tls.is_some()), self.tls.clone(), stopped.clone())
        };
        tokio::select! {
            _ = port(self.http, on_http) => {}
            _ = port(self.grpc, on_grpc) => {}
            () = stop => {}
        }
        drop(stopped);
        _ = stopping.send(());
        // Each connection holds a receiver.
        _ = tokio::time::timeout(DRAIN, stopping.closed()).await;
    }
}

/// Whatever may wait happens in the connection's own task, so that no client holds up another.
async fn accept(listener: TcpListener, routes: Router, tls: Option<Tls>, stopped: watch::Receiver<()>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                _ = tokio::spawn(connection::serve(stream, routes.clone(), tls.clone(), stopped.clone()))
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::error!("a connection cannot be accepted: {error}");
                tokio::time::sleep(PAUSE).await;
            }
        }
    }
}
