//! For retention and erasure. Each gives the number of values, whose bytes have left the files when it returns.

use runfacts_model::{Nanos, Tenant, TraceId};

use crate::{Result, Service};

impl Service {
    pub fn remove_content_of_runs(&self, tenant: Tenant, runs: &[TraceId]) -> Result<u64> {
        let removed = self.content.store.remove_values(tenant, runs, Nanos::MAX)?;
        self.content.store.scrub()?;
        Ok(removed)
    }

    /// With its grants and their keys.
    pub fn remove_content_of_tenant(&self, tenant: Tenant) -> Result<u64> {
        let removed = self.content.store.remove_tenant(tenant)?;
        self.tend_content()?;
        self.content.store.scrub()?;
        Ok(removed)
    }

    /// A held run keeps its values, though only until their grant ends.
    pub fn remove_content_before(
        &self,
        tenant: Tenant,
        received_before: Nanos,
        is_held: &dyn Fn(TraceId) -> bool,
        dry_run: bool,
    ) -> Result<u64> {
        let old = self.content.store.runs_before(tenant, received_before)?;
        let (runs, counts): (Vec<TraceId>, Vec<u64>) = old.into_iter().filter(|(run, _)| !is_held(*run)).unzip();
        if dry_run || runs.is_empty() {
            return Ok(counts.iter().sum());
        }
        let removed = self.content.store.remove_values(tenant, &runs, received_before)?;
        self.content.store.scrub()?;
        Ok(removed)
    }
}
