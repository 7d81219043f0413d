//! The installation's two secrets. A fingerprint of each is stored with the data, so that the wrong one is noticed.

use std::path::{Path, PathBuf};
use std::{fs, io};

use runfacts_store::control::Control;
use runfacts_store::durable;

use crate::{Config, Error, Result};

pub struct Secret {
    name: &'static str,
    variable: &'static str,
    configured: fn(&Config) -> Option<&str>,
}

pub const PSEUDONYM: Secret = Secret {
    name: "pseudonym",
    variable: "RUNFACTS_PSEUDONYM_KEY",
    configured: |config| config.pseudonym_key.as_deref(),
};
pub const SIGNING: Secret =
    Secret { name: "signing", variable: "RUNFACTS_SIGNING_KEY", configured: |config| config.signing_key.as_deref() };

impl Secret {
    /// From the environment, else from the config. Outside a cluster, else from the data folder, else new.
    pub fn load(&self, config: &Config, data: &Path, control: &dyn Control) -> Result<[u8; 32]> {
        let Self { name, variable, configured } = self;
        let path = data.join(format!("{name}.key"));
        let failed = |error: io::Error| Error::Setup(format!("{}: {error}", path.display()));
        let mut is_new = false;
        let (source, digits) = match (std::env::var(variable), configured(config)) {
            (Ok(digits), _) => (variable.to_string(), digits),
            (_, Some(digits)) => (format!("the config's `{name}_key`"), digits.into()),
            _ if config.is_cluster() => {
                return Err(Error::Setup(format!(
                    "every node of a cluster needs the same {name} key. Set {variable}, or `{name}_key` in the config, \
                     to 64 hex digits; for a new cluster, `openssl rand -hex 32` makes some"
                )));
            }
            _ if path.exists() => {
                (path.display().to_string(), encoding_rs::UTF_8.decode(&fs::read(&path).map_err(failed)?).0.into())
            }
            _ => {
                is_new = true;
                (path.display().to_string(), create(&path).map_err(failed)?)
            }
        };
        let mut key = [0; 32];
        hex::decode_to_slice(digits.trim(), &mut key)
            .map_err(|_| Error::Setup(format!("{source} must hold 64 hex digits")))?;

        let fingerprint = hex::encode(&blake3::derive_key("runfacts 2027-01 key fingerprint", &key)[..16]);
        if control.pin_fingerprint(name, &fingerprint)? {
            return Ok(key);
        }
        let problem = if is_new { "is missing" } else { "is not the key that this data was written with" };
        if is_new {
            _ = fs::remove_file(&path);
        }
        let remedy = match config.is_cluster() {
            true => "Give this node the key that the others have".into(),
            false => format!("Restore that key to {}, or set {variable}", path.display()),
        };
        Err(Error::Setup(format!("the {name} key in {source} {problem}. {remedy}")))
    }
}

/// For a restore: the files in `folder` of the secrets that the environment does not have.
pub fn files_in(folder: Option<&Path>) -> Result<Vec<PathBuf>> {
    let file = |Secret { name, variable, .. }: Secret| {
        folder.map(|folder| folder.join(format!("{name}.key"))).filter(|file| file.exists()).ok_or_else(|| {
            Error::Setup(format!(
                "a backup holds no keys. Give --keys with a folder that has the installation's {name}.key, or set {variable}"
            ))
        })
    };
    [PSEUDONYM, SIGNING].into_iter().filter(|secret| std::env::var_os(secret.variable).is_none()).map(file).collect()
}

/// Whole and durable before its fingerprint is pinned.
fn create(path: &Path) -> io::Result<String> {
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(io::Error::other)?;
    let digits = hex::encode(key);
    durable::write(path, format!("{digits}\n").as_bytes())?;
    Ok(digits)
}
