//! The certificates that the server shows, and those that its own calls trust.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use ureq::tls::{PemItem, TlsConfig, parse_pem};

use crate::{Error, Result};

/// `[tls]` in the config. Both are PEM files.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Files {
    /// The server's own certificate first, and then its chain.
    pub cert: PathBuf,
    pub key: PathBuf,
}

/// Whatever its encoding and byte order mark.
pub fn read_pem(path: &Path) -> Result<String> {
    let bytes =
        std::fs::read(path).map_err(|error| Error::Setup(format!("cannot read {}: {error}", path.display())))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The authorities in a PEM file and no others, or, without one, the public ones.
pub fn trusting(ca_file: Option<&Path>) -> Result<TlsConfig> {
    let Some(path) = ca_file else { return Ok(TlsConfig::default()) };
    let pem = read_pem(path)?;
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    let roots: Vec<_> = parse_pem(pem.as_bytes()).filter_map(certificate).collect();
    if roots.is_empty() {
        return Err(Error::Setup(format!("{} holds no certificate in PEM form", path.display())));
    }
    Ok(TlsConfig::builder().root_certs(roots.into()).build())
}
