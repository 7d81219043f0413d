//! Tombstones as they are stored, and each process's copy of them.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;
use runfacts_model::{Tenant, TraceId};
use runfacts_store::control::documents::{Kind, Which};
use serde::{Deserialize, Serialize};

use super::tombstones::{Name, Tombstone, Tombstones};
use crate::documents::Document;
use crate::{Result, Service};

/// Tombstones that were laid together.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Laid {
    pub id: u64,
    pub tombstones: Vec<Tombstone>,
    /// Homes that intake found to be an erased subject's, and that may have records from before it knew.
    pub unswept: Vec<TraceId>,
}

impl Document for Laid {
    const KIND: Kind = Kind::Tombstones;

    fn id(&self) -> u64 {
        self.id
    }
}

#[derive(Default)]
pub(in crate::lifecycle) struct AllTombstones {
    by_tenant: RwLock<HashMap<Tenant, Arc<RwLock<Tombstones>>>>,
    /// Shared from the look at the tombstones until the batch is queued. So whoever has had it alone knows that
    /// each batch is either in the queue or will meet the newest tombstones.
    pub(super) gate: RwLock<()>,
}

impl AllTombstones {
    /// `None` for a tenant that has never erased anything.
    pub fn of(&self, tenant: Tenant) -> Option<Arc<RwLock<Tombstones>>> {
        self.by_tenant.read().get(&tenant).cloned()
    }
}

impl Service {
    /// Learns of the tombstones that other processes have laid.
    pub fn refresh_tombstones(&self) -> Result<()> {
        self.control.tenants()?.into_iter().try_for_each(|(tenant, _)| self.refresh_tombstones_of(tenant))
    }

    pub(super) fn refresh_tombstones_of(&self, tenant: Tenant) -> Result<()> {
        const AT_ONCE: usize = 100;
        let all = &self.lifecycle.tombstones;
        loop {
            let id = all.of(tenant).map_or(0, |known| known.read().seen);
            let laid: Vec<Laid> = self.load(tenant, Which::After { id, limit: AT_ONCE })?;
            let Some(last) = laid.last().map(|laid| laid.id) else { return Ok(()) };
            let new = || Arc::new(RwLock::new(self.no_tombstones(tenant)));
            let known = all.by_tenant.write().entry(tenant).or_insert_with(new).clone();
            let mut known = known.write();
            known.extend(laid.into_iter().flat_map(|laid| laid.tombstones));
            known.seen = known.seen.max(last);
        }
    }

    pub(super) fn no_tombstones(&self, tenant: Tenant) -> Tombstones {
        let key = blake3::derive_key("runfacts 2027-01 tombstone", &self.pseudonym_key.for_tenant(tenant).secret());
        Tombstones::none(key)
    }

    /// A copy of the newest.
    pub(in crate::lifecycle) fn tombstones(&self, tenant: Tenant) -> Result<Tombstones> {
        self.refresh_tombstones_of(tenant)?;
        Ok(self
            .lifecycle
            .tombstones
            .of(tenant)
            .map_or_else(|| self.no_tombstones(tenant), |known| known.read().clone()))
    }

    /// Durable, and in force in this process, on return.
    pub(in crate::lifecycle) fn lay(
        &self,
        tenant: Tenant,
        tombstones: &[Tombstone],
        unswept: &[TraceId],
    ) -> Result<()> {
        if tombstones.is_empty() {
            return Ok(());
        }
        let body = |id, _: Option<&str>| {
            let laid = Laid { id, tombstones: tombstones.into(), unswept: unswept.into() };
            serde_json::to_string(&laid).expect("plain data")
        };
        self.control.add_document(tenant, Laid::KIND, None, !unswept.is_empty(), &body)?;
        self.refresh_tombstones_of(tenant)
    }

    /// It grows with each laying that this process knows of.
    pub(super) fn tombstones_seen(&self, tenant: Tenant) -> u64 {
        self.lifecycle.tombstones.of(tenant).map_or(0, |known| known.read().seen)
    }

    /// Whether the trace is gone for good.
    pub fn is_erased(&self, tenant: Tenant, id: TraceId) -> bool {
        self.lifecycle.tombstones.of(tenant).is_some_and(|known| known.read().covers(Name::Home(id), self.now()))
    }
}
