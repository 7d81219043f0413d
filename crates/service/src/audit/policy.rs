//! Changes to the config, noticed at start. The log names the sections that changed and not their values, since some
//! hold secrets.

use std::collections::{BTreeMap, BTreeSet};

use runfacts_model::Tenant;
use runfacts_store::control::documents::{Kind, Which};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Act;
use crate::documents::Document;
use crate::{Result, Service};

/// These say where one node is, and not what it does.
const PLACES: &[&str] =
    &["data", "url", "listen", "grpc_listen", "tls", "clickhouse_url", "postgres_url", "pseudonym_key", "signing_key"];

/// The hash of each top-level key's value. Comments, spacing and the order of keys do not change it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Policy(BTreeMap<String, blake3::Hash>);

impl Policy {
    pub fn of(config: &str) -> Self {
        let sections = config.parse::<toml::Table>().unwrap_or_default().into_iter();
        let hash = |value: toml::Value| {
            let mut value = json!(value);
            value.sort_all_objects();
            blake3::hash(value.to_string().as_bytes())
        };
        Self(
            sections
                .filter(|(name, _)| !PLACES.contains(&name.as_str()))
                .map(|(name, value)| (name, hash(value)))
                .collect(),
        )
    }

    /// Empty if the config has no such section.
    pub fn of_section(&self, name: &str) -> &[u8] {
        self.0.get(name).map_or(&[], |hash| hash.as_bytes())
    }
}

/// The policy that the logs last told of. The hashes are keyed, so that no secret can be guessed from them.
#[derive(Default, Serialize, Deserialize)]
struct Recorded(BTreeMap<String, String>);

impl Document for Recorded {
    const KIND: Kind = Kind::Policy;

    fn id(&self) -> u64 {
        1
    }
}

impl Service {
    pub(crate) fn audit_policy(&self, policy: &Policy) -> Result<()> {
        let keyed = |hash: &blake3::Hash| hex::encode(&self.seal_key.seal(Tenant::DEFAULT, hash.as_bytes())[..16]);
        let now = Recorded(policy.0.iter().map(|(name, hash)| (name.clone(), keyed(hash))).collect());
        let before: Recorded = self.load(Tenant::DEFAULT, Which::Id(1))?.pop().unwrap_or_default();
        let names = now.0.keys().chain(before.0.keys());
        let changed: BTreeSet<&String> = names.filter(|name| now.0.get(*name) != before.0.get(*name)).collect();
        if changed.is_empty() {
            return Ok(());
        }
        for (tenant, _) in self.control.tenants()? {
            self.audit_own(tenant, Act::PolicyChanged, json!({"sections": changed}))?;
        }
        self.save(Tenant::DEFAULT, &now, false)
    }
}
