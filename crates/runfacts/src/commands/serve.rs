//! `runfacts serve`.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use runfacts_server::{Ports, Tls};
use runfacts_service::{Config, Error, Service, system_time, tls};
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::installation::Installation;

/// Each holds one large request or one question. One tenant gets at most three quarters of them.
const BLOCKING_THREADS: usize = 64;

/// A node is often started together with its databases.
const WAIT_FOR_DATABASES: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    installation: Installation,
    #[command(flatten)]
    addresses: Addresses,
    #[command(flatten)]
    certificate: Certificate,
}

#[derive(clap::Args)]
pub struct Certificate {
    /// A PEM file with the certificate and its chain. Both ports then speak only TLS
    #[arg(long, value_name = "FILE", env = "RUNFACTS_TLS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// A PEM file with the certificate's private key
    #[arg(long, value_name = "FILE", env = "RUNFACTS_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl Certificate {
    pub fn files(self) -> Option<tls::Files> {
        self.tls_cert.zip(self.tls_key).map(|(cert, key)| tls::Files { cert, key })
    }
}

#[derive(clap::Args)]
pub struct Addresses {
    /// Where to serve OTLP/HTTP and the API [default: 127.0.0.1:4318]
    #[arg(long, value_name = "ADDR", env = "RUNFACTS_LISTEN", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Where to serve OTLP/gRPC [default: 127.0.0.1:4317]
    #[arg(long, value_name = "ADDR", env = "RUNFACTS_GRPC_LISTEN", value_parser = address)]
    grpc_listen: Option<SocketAddr>,
}

impl Addresses {
    /// For HTTP and for gRPC.
    pub fn or_those_of(&self, config: &Config) -> [SocketAddr; 2] {
        [
            self.listen.or(config.listen).unwrap_or((Ipv4Addr::LOCALHOST, 4318).into()),
            self.grpc_listen.or(config.grpc_listen).unwrap_or((Ipv4Addr::LOCALHOST, 4317).into()),
        ]
    }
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

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let addresses = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    addresses.ok_or("expected a host and a port, such as 127.0.0.1:4318")
}

pub fn run(args: Args) -> Result<()> {
    let (data, mut config) = args.installation.locate()?;
    config.tls = args.certificate.files().or(config.tls);
    serve(&data, config, &args.addresses, async |_, _, stop| {
        stop.signalled().await;
        Ok(())
    })
}

/// Serves for as long as `meanwhile` takes, which is given the HTTP address.
pub fn serve(
    data: &Path,
    mut config: Config,
    addresses: &Addresses,
    meanwhile: impl AsyncFnOnce(Arc<Service>, SocketAddr, Stop) -> Result<()>,
) -> Result<()> {
    start_logging();
    let [http, grpc] = addresses.or_those_of(&config);
    let tls = config.tls.as_ref().map(Tls::load).transpose()?;
    let own = config.url.as_ref().map_or_else(|| url(&tls, http), ToString::to_string);
    config.alerts.url.get_or_insert(own);

    let (place, flag) = match config.is_cluster() {
        true => ("ClickHouse and PostgreSQL".into(), "--config FILE.toml".into()),
        false => (data.display().to_string(), format!("--data {}", data.display())),
    };
    let service = open(data, &config)?;
    let on_network = [http, grpc].into_iter().find(|address| !address.ip().is_loopback());
    if let Some(open) = on_network.filter(|_| service.is_local()) {
        let create = format!("runfacts key create {flag} --tenant default --role admin");
        bail!("{open} is open to the network, and there is no key yet. Make one first:\n    {create}");
    }
    if let Some(open) = on_network.filter(|_| tls.is_none()) {
        tracing::warn!(
            "{open} is open to the network without TLS, so keys and telemetry can be read on their way to it. Give \
             --tls-cert and --tls-key, unless you trust that network"
        );
    }
    crate::memory::keep_between_bursts()?;
    let runtime = runtime()?;
    let served = runtime.block_on(async {
        let (stop, ports) = (Stop::catch()?, bind([http, grpc], tls).await?);
        service.start_worker()?;
        let mode = if service.is_local() {
            "local mode: no key is needed, and only this machine is served"
        } else {
            "every request needs a key or a session"
        };
        tracing::info!("runfacts {} keeps its data in {place}; {mode}", env!("CARGO_PKG_VERSION"));
        let (address, mut ended) = (ports.http.local_addr()?, Ok(()));
        let (http, grpc) = (url(&ports.tls, address), ports.grpc.local_addr()?);
        tracing::info!("The pages, the API and OTLP/HTTP are at {http}, and OTLP/gRPC at {grpc}");
        let until = async { ended = meanwhile(service.clone(), address, stop).await };
        runfacts_server::serve(service.clone(), ports, until).await;
        ended
    });
    drop(runtime);
    served.and(service.close().context("the buffer was not written out; its records are safe in the log"))
}

fn open(data: &Path, config: &Config) -> Result<Arc<Service>> {
    let began = Instant::now();
    loop {
        match Service::open(data, config.clone(), Arc::new(system_time)) {
            Err(Error::Unavailable(problem)) if began.elapsed() < WAIT_FOR_DATABASES => tracing::warn!("{problem}"),
            opened => return Ok(opened?),
        }
        std::thread::sleep(Duration::from_secs(2));
    }
}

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

pub async fn bind([http, grpc]: [SocketAddr; 2], tls: Option<Tls>) -> Result<Ports> {
    let taken = |address, flag| move || format!("cannot listen on {address}; choose another address with {flag}");
    Ok(Ports {
        http: TcpListener::bind(http).await.with_context(taken(http, "--listen"))?,
        grpc: TcpListener::bind(grpc).await.with_context(taken(grpc, "--grpc-listen"))?,
        tls,
    })
}
