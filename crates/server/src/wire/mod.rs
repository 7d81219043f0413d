//! The two ports: accepting, TLS, time limits and draining.

mod connection;
mod tls;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use runfacts_model::limits::CONNECTIONS;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

pub use self::tls::Tls;
use crate::browser::headers;

/// How long requests under way get to finish. What is cut off was never acknowledged, and will be sent again.
const DRAIN: Duration = Duration::from_secs(10);

/// After a failure to accept, as when there is no file descriptor left.
const PAUSE: Duration = Duration::from_millis(500);

/// File descriptors that no client can take, so that the store can always open its files.
const OWN_DESCRIPTORS: usize = 512;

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
        let places = Arc::new(Semaphore::new(most_connections()));
        let port = |listener, routes| {
            let routes = headers::protect(routes, self.tls.is_some());
            accept(listener, routes, self.tls.clone(), places.clone(), stopped.clone())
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

/// The usual limit of 1,024 descriptors is raised as far as the system allows.
fn most_connections() -> usize {
    let wanted = CONNECTIONS + OWN_DESCRIPTORS;
    let allowed = rlimit::increase_nofile_limit(wanted as u64).map_or(wanted, |allowed| wanted.min(allowed as usize));
    let most = allowed - OWN_DESCRIPTORS.min(allowed / 2);
    if most < CONNECTIONS {
        tracing::warn!("only {allowed} files may be open, so {most} connections are served at once; raise `ulimit -n`");
    }
    most
}

/// Whatever may wait happens in the connection's own task, so that no client holds up another.
async fn accept(
    listener: TcpListener,
    routes: Router,
    tls: Option<Tls>,
    places: Arc<Semaphore>,
    stopped: watch::Receiver<()>,
) {
    while let Ok(place) = places.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let serving = connection::serve(stream, routes.clone(), tls.clone(), stopped.clone());
                tokio::spawn(async move {
                    serving.await;
                    drop(place);
                });
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::error!("a connection cannot be accepted: {error}");
                tokio::time::sleep(PAUSE).await;
            }
        }
    }
}
