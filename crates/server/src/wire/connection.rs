//! One connection, from its first byte to its end.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use runfacts_model::limits::{FIRST_REQUEST_SECONDS, IDLE_SECONDS};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tower::ServiceExt;

use super::Tls;

/// Time for a client that has asked nothing yet to learn that the connection ends, or to get a request in.
const FAREWELL: Duration = Duration::from_secs(1);

pub async fn serve(stream: TcpStream, routes: Router, tls: Option<Tls>, mut stopped: watch::Receiver<()>) {
    _ = stream.set_nodelay(true);
    let deadline = Instant::now() + Duration::from_secs(FIRST_REQUEST_SECONDS);
    let Some(tls) = tls else { return converse(stream, routes, deadline, stopped).await };
    let secured = tokio::select! {
        secured = timeout_at(deadline, tls.accept(stream)) => secured,
        _ = stopped.changed() => return,
    };
    if let Ok(Ok(stream)) = secured {
        converse(stream, routes, deadline, stopped).await;
    }
}

/// `deadline` is for the head of the first request.
async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    routes: Router,
    deadline: Instant,
    mut stopped: watch::Receiver<()>,
) {
    let has_asked = Arc::new(AtomicBool::new(false));
    let asked = has_asked.clone();
    let answer = tower::service_fn(move |request: Request<_>| {
        asked.store(true, Ordering::Relaxed);
        ServiceExt::oneshot(routes.clone(), request)
    });
    let (mut builder, idle) = (Builder::new(TokioExecutor::new()), Duration::from_secs(IDLE_SECONDS));
    builder.http1().timer(TokioTimer::new()).header_read_timeout(idle);
    // A peer that stalls in the middle of a frame cannot answer a ping.
    builder.http2().timer(TokioTimer::new()).keep_alive_interval(idle);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(answer)));

    let never_asked = async {
        sleep_until(deadline).await;
        if has_asked.load(Ordering::Relaxed) {
            std::future::pending::<()>().await;
        }
    };
    tokio::select! {
        _ = connection.as_mut() => return,
        () = never_asked => {}
        _ = stopped.changed() => {}
    }
    connection.as_mut().graceful_shutdown();
    if timeout(FAREWELL, connection.as_mut()).await.is_err() && has_asked.load(Ordering::Relaxed) {
        _ = connection.await;
    }
}
