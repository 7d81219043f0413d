//! What a restore must not give back: keys that have ended, and purposes that are no longer allowed.

use runfacts_model::{Nanos, Tenant};
use runfacts_store::control::documents::Kind;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::audit::Act;
use crate::documents::At;
use crate::uses::Use;
use crate::{Result, Service};

/// A tenant's, as the journal has them.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rights {
    ended_keys: Vec<EndedKey>,
    uses: Vec<Use>,
}

#[derive(Serialize, Deserialize)]
struct EndedKey {
    id: u32,
    /// After a restore, a new key may get the id of one that the backup never had.
    created: Nanos,
    revoked: Option<Nanos>,
    overlap_ends: Option<Nanos>,
}

impl Service {
    pub(super) fn rights(&self, tenant: Tenant) -> Result<Rights> {
        let keys = self.control.keys()?.into_iter();
        let ended = keys.filter(|key| key.tenant == tenant && (key.revoked.is_some() || key.is_rotated));
        let ended = ended.map(|key| EndedKey {
            id: key.id,
            created: key.created,
            revoked: key.revoked,
            overlap_ends: key.expires.filter(|_| key.is_rotated),
        });
        Ok(Rights { ended_keys: ended.collect(), uses: self.all_keyed(tenant)? })
    }

    /// Takes over whatever is later than the control store's.
    pub(super) fn adopt_rights(&self, tenant: Tenant, later: &Rights) -> Result<()> {
        for key in self.control.keys()?.into_iter().filter(|key| key.tenant == tenant) {
            let is_it = |ended: &&EndedKey| (ended.id, ended.created) == (key.id, key.created);
            let Some(ended) = later.ended_keys.iter().find(is_it) else { continue };
            if let Some(ends) = ended.overlap_ends.filter(|_| !key.is_rotated) {
                self.audit_own(tenant, Act::KeyRotated, json!({"replaces": key.id, "overlap_ends": At(ends)}))?;
                self.control.retire_key(key.id, ends)?;
            }
            if let Some(revoked) = ended.revoked.filter(|_| key.revoked.is_none()) {
                self.audit_own(tenant, Act::KeyRevoked, json!({"key": key.id, "role": key.role}))?;
                self.control.revoke_key(key.id, revoked)?;
            }
        }
        for rule in &later.uses {
            if self.keyed::<Use>(tenant, &rule.purpose)?.is_none_or(|known| known.set_at < rule.set_at) {
                self.audit_own(tenant, Act::PolicyChanged, rule.details())?;
                self.put_keyed(tenant, rule)?;
            }
        }
        self.keys.refresh(&*self.control)
    }

    /// Nothing tells a restore which sessions have ended or which readers of content were removed, so all of them go.
    pub(super) fn forget_sessions_and_readers(&self, tenant: Tenant) -> Result<()> {
        let forget = |kind| self.control.remove_documents_before(tenant, kind, i64::MAX as u64).map(drop);
        Ok([Kind::Session, Kind::ContentReader].into_iter().try_for_each(forget)?)
    }
}
