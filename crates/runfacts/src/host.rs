//! What a command that listens needs of its process: a log, a runtime, two ports and the signals to stop.

use std::io;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use runfacts_server::{Ports, Tls};
use tokio::net::TcpSocket;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Each holds one large request or one question. One tenant gets at most three quarters of them.
const BLOCKING_THREADS: usize = 64;

/// Connections that may wait to be accepted.
const BACKLOG: u32 = 1024;

pub fn start_logging() {
    use tracing::level_filters::LevelFilter;
    use tracing_subscriber::prelude::*;
    // The MCP library logs every request, and quotes what clients send.
    let levels = tracing_subscriber::filter::Targets::new()
        .with_default(LevelFilter::INFO)
        .with_target("rmcp", LevelFilter::OFF);
    // It would report a log that cannot be written, as on a full disk, by a panic in the thread that was logging.
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .finish()
        .with(levels)
        .init();
}

pub fn runtime() -> Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_multi_thread().max_blocking_threads(BLOCKING_THREADS).enable_all().build()?)
}

pub fn url(tls: &Option<Tls>, address: SocketAddr) -> String {
    format!("{}://{address}", if tls.is_some() { "https" } else { "http" })
}

/// A port that is bound and does not listen yet, so that its number is known before anything is served.
pub struct Port {
    socket: TcpSocket,
    pub address: SocketAddr,
    flag: &'static str,
}

impl Port {
    fn bind(asked: SocketAddr, flag: &'static str) -> Result<Self> {
        let bind = || -> io::Result<Self> {
            let socket = if asked.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // So that a restart need not wait for the last process's connections to time out.
            socket.set_reuseaddr(asked.port() != 0)?;
            socket.bind(asked)?;
            Ok(Self { address: socket.local_addr()?, socket, flag })
        };
        bind().with_context(|| cannot_listen(asked, flag))
    }
}

fn cannot_listen(address: SocketAddr, flag: &str) -> String {
    format!("cannot listen on {address}; choose another address with {flag}")
}

pub fn bind([http, grpc]: [SocketAddr; 2]) -> Result<[Port; 2]> {
    Ok([Port::bind(http, "--listen")?, Port::bind(grpc, "--grpc-listen")?])
}

/// Within the runtime.
pub fn listen(ports: [Port; 2], tls: Option<Tls>) -> Result<Ports> {
    let listen = |Port { socket, address, flag }| socket.listen(BACKLOG).with_context(|| cannot_listen(address, flag));
    let [http, grpc] = ports.map(listen);
    Ok(Ports { http: http?, grpc: grpc?, tls })
}

/// SIGTERM and SIGINT, caught from before the server listens.
pub struct Stop(Signal, Signal);

impl Stop {
    pub fn catch() -> Result<Self> {
        Ok(Self(signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?))
    }

    pub async fn signalled(mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
