//! What one pass leaves for the next, and for a restart.

use std::collections::BTreeMap;

use runfacts_model::time::DAY;
use runfacts_model::{Nanos, Tenant};
use runfacts_store::control::documents::{Kind, Which};
use serde::{Deserialize, Serialize};

use super::period::Period;
use super::policy::Purpose;
use super::{Applied, Schedule};
use crate::documents::{At, Document};
use crate::lifecycle::counts::Counts;
use crate::{Result, Service};

/// How far retention has come in a tenant.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// Runs that were received before this may be gone.
    pub runs_before: Option<At>,
    pub last_applied: Option<Applied>,
    /// What was removed from the control store may still be in its free pages.
    #[serde(default)]
    pub owes_scrub: bool,
    /// What the config made longer than its default, at the last pass.
    #[serde(default)]
    pub lengthened: BTreeMap<Purpose, Period>,
}

impl Document for Progress {
    const KIND: Kind = Kind::Expiry;

    fn id(&self) -> u64 {
        1
    }
}

impl Service {
    pub(super) fn progress(&self, tenant: Tenant) -> Result<Progress> {
        Ok(self.load(tenant, Which::Id(1))?.pop().unwrap_or_default())
    }

    /// What the last pass removed, if it began at or after a time.
    pub(in crate::lifecycle) fn expired_since(&self, tenant: Tenant, since: Nanos) -> Result<Counts> {
        let last = self.progress(tenant)?.last_applied.filter(|applied| applied.time.0 >= since);
        Ok(last.map(|applied| applied.removed).unwrap_or_default())
    }

    /// An action from before this may have lost records to retention.
    pub(crate) fn runs_expired_before(&self, tenant: Tenant) -> Result<Nanos> {
        Ok(self.progress(tenant)?.runs_before.map_or(Nanos::MIN, |before| before.0))
    }

    /// It writes the whole database anew, so it is done once a day at most.
    pub(in crate::lifecycle) fn scrub_after_retention(&self, tenants: &[Tenant]) -> Result<()> {
        let now = self.time_for_removal();
        let is_due = |schedule: &Schedule| schedule.owes_scrub && now >= schedule.next_scrub;
        if is_due(&self.lifecycle.schedule.lock()) {
            self.lifecycle.schedule.lock().next_scrub = now + DAY;
            self.control.database().scrub(&["ledger_chunks", "ledger_keys", "documents", "audit"])?;
            self.lifecycle.schedule.lock().owes_scrub = false;
            for &tenant in tenants {
                let progress = self.progress(tenant)?;
                if progress.owes_scrub {
                    self.save(tenant, &Progress { owes_scrub: false, ..progress }, false)?;
                }
            }
        }
        Ok(())
    }
}
