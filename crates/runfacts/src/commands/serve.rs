//! `runfacts serve`.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use runfacts_server::Tls;
use runfacts_service::{Config, Error, Service, system_time};

use crate::flags::{Addresses, Certificate, Installation};
use crate::host::{self, Stop};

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
    host::start_logging();
    let asked = addresses.or_those_of(&config);
    let tls = config.tls.as_ref().map(Tls::load).transpose()?;
    let on_network = asked.into_iter().find(|address| !address.ip().is_loopback());
    if let Some(open) = on_network.filter(|_| tls.is_none()) {
        tracing::warn!(
            "{open} is open to the network without TLS, so keys and telemetry can be read on their way to it. Give \
             --tls-cert and --tls-key, unless you trust that network"
        );
    }
    let ports = host::bind(asked)?;
    let [http, grpc] = ports.each_ref().map(|port| port.address);
    let url = host::url(&tls, http);
    config.alerts.url.get_or_insert(config.url.as_ref().map_or(url.clone(), ToString::to_string));

    let (place, flag) = match config.is_cluster() {
        true => ("ClickHouse and PostgreSQL".into(), "--config FILE.toml".into()),
        false => (data.display().to_string(), format!("--data {}", data.display())),
    };
    let service = open(data, &config)?;
    if let Some(open) = on_network.filter(|_| service.is_local()) {
        let create = format!("runfacts key create {flag} --tenant default --role admin");
        bail!("{open} is open to the network, and there is no key yet. Make one first:\n    {create}");
    }
    crate::memory::keep_between_bursts()?;
    let runtime = host::runtime()?;
    let served = runtime.block_on(async {
        let (stop, ports) = (Stop::catch()?, host::listen(ports, tls)?);
        service.start_worker()?;
        let mode = if service.is_local() {
            "local mode: no key is needed, and only this machine is served"
        } else {
            "every request needs a key or a session"
        };
        tracing::info!("runfacts {} keeps its data in {place}; {mode}", env!("CARGO_PKG_VERSION"));
        tracing::info!("The pages, the API and OTLP/HTTP are at {url}, and OTLP/gRPC at {grpc}");
        let mut ended = Ok(());
        let until = async { ended = meanwhile(service.clone(), http, stop).await };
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
