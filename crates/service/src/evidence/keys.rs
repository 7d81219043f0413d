//! The name and the signing key of each log.
//!
//! A log's key is derived from the installation's secret and a random seed that is stored with the log, so it takes
//! both to sign. Rotation overwrites the seed: a copy of the secret and the database from before it cannot sign as the
//! new key, and the server can no longer sign as the old.

use runfacts_evidence::{Note, PublicKey, Signer, rotation};
use runfacts_model::{Nanos, Tenant, time};
use runfacts_store::control::ledger::LogHead;
use serde::Serialize;

use super::log::Log;
use super::{Error, Ledger, Result, fill_random};

#[derive(Debug, Serialize, schemars::JsonSchema)]
#[schemars(rename = "EvidenceKeys")]
pub struct Keys {
    pub key: PublicKey,
    /// Oldest first.
    pub retired: Vec<PublicKey>,
    pub handovers: Vec<Note>,
}

impl Ledger {
    pub fn keys(&self, tenant: Tenant) -> Result<Keys> {
        let head = self.log(tenant)?.head;
        let handovers = handovers(&head)?;
        let retired = handovers.iter().filter_map(rotation::read_handover).map(|[old, _]| old).collect();
        Ok(Keys { key: self.signer(&head).public().clone(), retired, handovers })
    }

    pub fn rotate_key(&self, tenant: Tenant, now: Nanos) -> Result<Keys> {
        loop {
            let old = self.log(tenant)?.head;
            let mut new = old.clone();
            fill_random(&mut new.key_seed)?;
            let mut handovers = handovers(&old)?;
            handovers.push(rotation::hand_over(&self.signer(&old), &self.signer(&new), &time::format(now)));
            let handovers = serde_json::to_string(&handovers).map_err(Error::internal)?;
            if self.store.replace_log_key(tenant, old.key_seed, new.key_seed, &handovers)? {
                return self.keys(tenant);
            }
        }
    }

    /// The tenant's log as it stands, which is begun if need be. Its name is random, so that no two logs share one.
    pub(super) fn log(&self, tenant: Tenant) -> Result<Log<'_>> {
        loop {
            if let Some(head) = self.store.log_head(tenant)? {
                return Ok(Log::new(self, tenant, head));
            }
            let (mut id, mut key_seed) = ([0; 12], [0; 32]);
            fill_random(&mut id)?;
            fill_random(&mut key_seed)?;
            self.store.create_log(tenant, &format!("runfacts/{}", hex::encode(id)), key_seed)?;
        }
    }

    pub(crate) fn signer_of(&self, tenant: Tenant) -> Result<Signer> {
        Ok(self.signer(&self.log(tenant)?.head))
    }

    pub(super) fn signer(&self, head: &LogHead) -> Signer {
        Signer::new(&head.name, blake3::keyed_hash(&self.secret, &head.key_seed).as_bytes())
    }
}

pub(super) fn handovers(head: &LogHead) -> Result<Vec<Note>> {
    serde_json::from_str(&head.handovers).map_err(Error::internal)
}
