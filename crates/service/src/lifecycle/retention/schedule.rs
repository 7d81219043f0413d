//! When retention is next due, by the service's clock.

use std::time::Duration;

use foldhash::HashMap;
use runfacts_model::time::HOUR;
use runfacts_model::{Nanos, Tenant};

#[derive(Default)]
pub(in crate::lifecycle) struct Schedule {
    /// For each tenant, so that one's short period costs the others nothing. One that is missing is due.
    next_pass: HashMap<Tenant, Nanos>,
    pub(super) owes_scrub: bool,
    pub(super) next_scrub: Nanos,
}

impl Schedule {
    pub fn make_due(&mut self) {
        self.next_pass.clear();
    }

    /// A pass that is due after it was tried has failed, and is not tried again at once.
    pub fn wait(&self, now: Nanos) -> Duration {
        let first = self.next_pass.values().min().and_then(|next| u64::try_from(next - now).ok());
        first.map_or(Duration::MAX, Duration::from_nanos)
    }

    /// A change that is made from here on makes it due again.
    pub(super) fn begin_if_due(&mut self, tenant: Tenant, now: Nanos) -> bool {
        let is_due = self.next_pass.get(&tenant).is_none_or(|next| *next <= now);
        if is_due {
            self.next_pass.insert(tenant, now + HOUR);
        }
        is_due
    }

    pub(super) fn bring_forward(&mut self, tenant: Tenant, to: Nanos) {
        self.next_pass.entry(tenant).and_modify(|next| *next = to.min(*next));
    }
}
