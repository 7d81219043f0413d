//! Keys, sessions, limits, links and the audit log, with a clock that tests move.

mod audit;
mod keys;
mod links;
mod quotas;

use runfacts_service::{Config, Service};

/// Why a server does not start with this config.
fn refusal(config: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let opened =
        Config::parse(config).and_then(|config| Service::open(folder.path(), config, std::sync::Arc::new(|| 0)));
    opened.map(drop).unwrap_err().to_string()
}
