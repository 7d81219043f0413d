//! `runfacts relay`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use runfacts_server::Tls;
use runfacts_service::Config;
use runfacts_service::relay::Relay;

use crate::flags::{Addresses, Certificate, not_blank};
use crate::host::{self, Stop};

const NO_KEY: &str = "the relay needs a key for its pseudonyms that never changes. Set RUNFACTS_RELAY_KEY, or give --key-file.\n    \
    If it forwards to runfacts, `runfacts key relay --tenant NAME` on the server prints the key.\n    \
    For any other backend, make one with `openssl rand -hex 32`, and keep it";

#[derive(clap::Args)]
pub struct Args {
    /// The next hop: the base URL of an OTLP/HTTP endpoint [default: `url` under [forward] in the config]
    #[arg(long, value_name = "URL", env = "RUNFACTS_FORWARD_URL")]
    to: Option<String>,
    /// A header for the next hop, such as "Authorization=Bearer KEY". Commas separate several
    #[arg(long, value_name = "NAME=VALUE", env = "RUNFACTS_FORWARD_HEADERS", hide_env_values = true)]
    header: Vec<String>,
    /// A PEM file of the authorities to trust, for a next hop whose certificate is from a private one
    #[arg(long, value_name = "FILE", env = "RUNFACTS_CA_FILE")]
    ca_file: Option<PathBuf>,
    /// A file with the key for pseudonyms and digests [default: the variable RUNFACTS_RELAY_KEY]
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// What senders must present as a bearer token. Without one, only this machine is served
    #[arg(long, env = "RUNFACTS_RELAY_TOKEN", hide_env_values = true, value_parser = not_blank)]
    token: Option<String>,
    /// A config file, for its [forward], its [allow] and its addresses
    #[arg(long, value_name = "FILE.toml", env = "RUNFACTS_CONFIG")]
    config: Option<PathBuf>,
    #[command(flatten)]
    addresses: Addresses,
    #[command(flatten)]
    certificate: Certificate,
}

pub fn run(args: Args) -> Result<()> {
    let mut config = args.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
    config.forward.url = args.to.or(config.forward.url);
    config.forward.ca_file = args.ca_file.or(config.forward.ca_file);
    args.header.iter().try_for_each(|list| config.forward.add_headers(list))?;
    let key = match &args.key_file {
        Some(path) => {
            let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            encoding_rs::UTF_8.decode(&bytes).0.into_owned()
        }
        None => std::env::var("RUNFACTS_RELAY_KEY").ok().context(NO_KEY)?,
    };
    let relay = Arc::new(Relay::new(&config, &key, args.token.as_deref())?);
    let addresses = args.addresses.or_those_of(&config);
    if let Some(open) = addresses.into_iter().find(|address| relay.is_local() && !address.ip().is_loopback()) {
        bail!(
            "{open} is open to the network, and anyone there could send as this relay. Set RUNFACTS_RELAY_TOKEN first"
        );
    }
    let tls = args.certificate.files().or(config.tls).as_ref().map(Tls::load).transpose()?;
    host::start_logging();
    host::runtime()?.block_on(async {
        let (stop, ports) = (Stop::catch()?, host::listen(host::bind(addresses)?, tls)?);
        tracing::info!("runfacts {} relays to {}, and stores nothing", env!("CARGO_PKG_VERSION"), relay.destination());
        let (http, grpc) = (host::url(&ports.tls, ports.http.local_addr()?), ports.grpc.local_addr()?);
        tracing::info!("OTLP/HTTP is at {http}, and OTLP/gRPC at {grpc}");
        runfacts_server::relay(relay, ports, stop.signalled()).await;
        Ok(())
    })
}
