//! Which stores an installation has: a data folder, or ClickHouse and PostgreSQL.
//!
//! | File | Job |
//! |---|---|
//! | `data_folder` | What must hold of a folder before it is opened |
//! | `secrets` | The two keys that belong to the data |
//! | `peers` | What a cluster's nodes tell each other |
//! | `migrate` | From a folder to a cluster |

mod data_folder;
pub mod migrate;
pub mod peers;
pub mod secrets;

use std::path::Path;
use std::sync::Arc;

use runfacts_store::cluster::{Cluster, Notes};
use runfacts_store::control::{self, Control};
use runfacts_store::database::Database;
use runfacts_store::embedded::{Embedded, Options};
use runfacts_store::telemetry::Telemetry;
use serde::Deserialize;

use crate::{Config, Error, Result};

/// `clickhouse_url` in the config.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "expected a URL, or a list of shards, each a URL or a list of its replicas' URLs")]
pub(crate) enum Shards {
    One(String),
    Several(Vec<Replicas>),
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged)]
pub(crate) enum Replicas {
    One(String),
    Several(Vec<String>),
}

impl Shards {
    pub fn urls(&self) -> Vec<Vec<String>> {
        let replicas = |shard: &Replicas| match shard {
            Replicas::One(url) => vec![url.clone()],
            Replicas::Several(urls) => urls.clone(),
        };
        match self {
            Self::One(url) => vec![vec![url.clone()]],
            Self::Several(shards) => shards.iter().map(replicas).collect(),
        }
    }
}

impl Config {
    /// Lets the environment name the databases, since their URLs hold passwords.
    pub fn with_environment(mut self) -> Result<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        self.postgres_url = variable("RUNFACTS_POSTGRES_URL").or(self.postgres_url);
        if let Some(value) = variable("RUNFACTS_CLICKHOUSE_URL") {
            let wrong = |_| Error::Setup("RUNFACTS_CLICKHOUSE_URL must be a URL, or a JSON list of them".into());
            let is_list = value.trim_start().starts_with('[');
            self.clickhouse_url =
                Some(if is_list { serde_json::from_str(&value).map_err(wrong)? } else { Shards::One(value) });
        }
        Ok(self)
    }

    pub fn is_cluster(&self) -> bool {
        self.clickhouse_url.is_some() || self.postgres_url.is_some()
    }

    /// The control store of the cluster if this names one, and else that of the data folder.
    pub fn open_control(&self, data: &Path) -> Result<Arc<dyn Control>> {
        match (&self.postgres_url, &self.clickhouse_url) {
            (None, None) => open_control(data),
            (Some(url), Some(_)) => Ok(Arc::new(Database::postgres(url, &control::SCHEMA).map_err(at_start)?)),
            _ => Err(Error::Setup("a cluster needs both `clickhouse_url` and `postgres_url`".into())),
        }
    }

    /// In a cluster, with the way to the other nodes.
    pub(crate) fn open_telemetry(
        &self,
        data: &Path,
        control: &dyn Control,
    ) -> Result<(Box<dyn Telemetry>, Option<Notes>)> {
        let Some(shards) = &self.clickhouse_url else {
            migrate::refuse_if_moved(data)?;
            return Ok((Box::new(self.open_embedded(data)?), None));
        };
        let cluster = Cluster::open(control.database(), &shards.urls()).map_err(at_start)?;
        let notes = cluster.notes()?;
        Ok((Box::new(cluster), Some(notes)))
    }

    pub(crate) fn open_embedded(&self, data: &Path) -> Result<Embedded> {
        let disk_floor_bytes = self.disk_floor_mib.map(|mib| mib.saturating_mul(1 << 20));
        Embedded::open(&data.join("telemetry"), Options { disk_floor_bytes, ..Options::default() })
            .map_err(Error::setup)
    }
}

/// A database that is away stays a reason to try again.
fn at_start(error: impl Into<Error>) -> Error {
    match error.into() {
        away @ Error::Unavailable(_) => away,
        other => Error::setup(other),
    }
}

/// The control store of a data folder. Commands may use it while a server has the folder open.
pub fn open_control(data: &Path) -> Result<Arc<dyn Control>> {
    let file = data.join("control.sqlite");
    data_folder::prepare(data, &file)?;
    data_folder::keep_private(data)?;
    Ok(Arc::new(Database::file(&file, &control::SCHEMA).map_err(Error::setup)?))
}
