//! TLS 1.2 and 1.3, with a certificate that may be renewed while the server runs.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use runfacts_service::tls::{Files, read_pem};
use runfacts_service::{Error, Result};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

/// A handshake reads the files again if they were last read this long ago.
const REREAD_AFTER: Duration = Duration::from_secs(5);

/// The first byte of a TLS handshake record.
const HANDSHAKE: u8 = 22;

const USE_HTTPS: &[u8] = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-type: application/json\r\n\r\n\
    {\"error\": {\"code\": \"bad_request\", \"message\": \"this port speaks TLS: use https://\"}}\n";

#[derive(Clone)]
pub struct Tls(TlsAcceptor);

impl Tls {
    pub fn load(files: &Files) -> Result<Self> {
        let pems = read(files)?;
        let shown = Shown { key: certified(files, &pems)?, pems, read_at: Instant::now() };
        let mut config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("the provider supports both versions")
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(Renewing { files: files.clone(), shown: Mutex::new(shown) }));
        // gRPC clients insist on `h2`.
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Self(Arc::new(config).into()))
    }

    pub(super) async fn accept(&self, mut stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let mut first = [0];
        stream.peek(&mut first).await?;
        if first == [HANDSHAKE] {
            return self.0.accept(stream).await;
        }
        stream.write_all(USE_HTTPS).await?;
        stream.shutdown().await?;
        // Closing with the request unread would reset the connection before the client has read why.
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
        Err(io::ErrorKind::InvalidData.into())
    }
}

struct Renewing {
    files: Files,
    shown: Mutex<Shown>,
}

struct Shown {
    key: Arc<CertifiedKey>,
    /// What the files last held, usable or not, so that the log tells of each change once.
    pems: [String; 2],
    read_at: Instant,
}

impl ResolvesServerCert for Renewing {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let mut shown = self.shown.lock().unwrap_or_else(PoisonError::into_inner);
        if shown.read_at.elapsed() >= REREAD_AFTER {
            shown.read_at = Instant::now();
            if let Some(pems) = read(&self.files).ok().filter(|pems| *pems != shown.pems) {
                match certified(&self.files, &pems) {
                    Ok(key) => {
                        tracing::info!("the TLS certificate was renewed");
                        shown.key = key;
                    }
                    Err(error) => tracing::warn!("the old TLS certificate stays in use: {error}"),
                }
                shown.pems = pems;
            }
        }
        Some(shown.key.clone())
    }
}

/// It holds the private key.
impl std::fmt::Debug for Renewing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.files.fmt(f)
    }
}

fn read(files: &Files) -> Result<[String; 2]> {
    Ok([read_pem(&files.cert)?, read_pem(&files.key)?])
}

fn certified(files: &Files, [chain, key]: &[String; 2]) -> Result<Arc<CertifiedKey>> {
    let (cert_path, key_path) = (files.cert.display(), files.key.display());
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<_, _>>().unwrap_or_default();
    if chain.is_empty() {
        return Err(Error::Setup(format!("{cert_path} holds no certificate in PEM form")));
    }
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| Error::Setup(format!("{key_path} holds no private key in PEM form without a passphrase")))?;
    let certified = CertifiedKey::from_der(chain, key, &default_provider());
    certified.map(Arc::new).map_err(|error| {
        Error::Setup(format!("{key_path} is not a usable key of the first certificate in {cert_path}: {error}"))
    })
}
