//! The flags that say where a command listens, and with which certificate.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use runfacts_service::{Config, tls};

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

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let addresses = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    addresses.ok_or("expected a host and a port, such as 127.0.0.1:4318")
}
