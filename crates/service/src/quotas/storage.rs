//! What each tenant has stored, in spans and events. Tenants share compressed files, so any figure in bytes would rise
//! and fall with what the others send.

use std::sync::atomic::Ordering;

use runfacts_model::query::{Items, Measure, Selection, Totals};
use runfacts_model::time::{MINUTE, SECOND};
use runfacts_model::{Nanos, Tenant};

use crate::{Result, Service};

const EVERY: Nanos = 5 * SECOND;

/// What is erased leaves the count before it leaves the disk.
const WHEN_IDLE_EVERY: Nanos = MINUTE;

#[derive(Default)]
pub(super) struct Measured {
    at: Nanos,
    looked: Nanos,
    bytes: u64,
}

impl Service {
    /// Every node does this for itself. It does nothing unless a limit on storage is set.
    pub fn measure_storage_if_due(&self) -> Result<()> {
        let (config, now) = (&self.quotas.config, self.now());
        let mut last = self.quotas.measured.lock();
        if now.abs_diff(last.looked) < EVERY as u64
            || config.tenants.values().chain([config]).all(|limits| limits.stored_records.is_none())
        {
            return Ok(());
        }
        last.looked = now;
        let bytes = self.telemetry.load().stored_bytes;
        if bytes == last.bytes && now.abs_diff(last.at) < WHEN_IDLE_EVERY as u64 {
            return Ok(());
        }
        for (tenant, _) in self.control.tenants()? {
            let quota = self.quotas.of(tenant);
            if quota.storage.is_some() {
                quota.stored.store(self.stored_records(tenant)? as u64, Ordering::Relaxed);
            }
        }
        (last.at, last.bytes) = (now, bytes);
        Ok(())
    }

    fn stored_records(&self, tenant: Tenant) -> Result<i128> {
        let measures = vec![Measure::Sum("stored.spans"), Measure::Sum("stored.events")];
        let totals = Totals { selection: Selection::all(tenant, Items::HOMES), group_by: Vec::new(), measures };
        Ok(self.telemetry.totals(&totals)?.iter().flat_map(|group| &group.measured).map(|sum| sum.sum()).sum())
    }
}
