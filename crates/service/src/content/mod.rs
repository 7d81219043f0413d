//! The content lane: the one way in which a sender's text is kept. It is off until an admin makes a grant.
//!
//! | File | Job |
//! |---|---|
//! | `grants` | Making, listing and ending grants |
//! | `scope` | Whether a grant covers a value |
//! | `capture` | From a request's harvest to stored values |
//! | `scrub`, `patterns`, `numbers`, `cipher` | What is done to each value on the way |
//! | `readers`, `read` | Who may read, and reading |
//! | `removal` | For retention and erasure |

mod capture;
mod cipher;
mod grants;
mod numbers;
mod patterns;
mod read;
mod readers;
mod removal;
mod scope;
mod scrub;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use grants::{Grant, GrantState, Grants, NewGrant, Terms};
use parking_lot::{Mutex, RwLock};
pub use read::{Captured, RunContent, ShownValue};
pub use readers::{NewReader, Reader, Readers};
use runfacts_model::{Nanos, Tenant};
use runfacts_store::content::{ContentStore, GrantRow};
use runfacts_store::control::Control;

use self::cipher::GrantKey;
use crate::{Result, Service};

pub(crate) struct Lane {
    store: ContentStore,
    /// All that intake looks at while no grant is live.
    is_on: AtomicBool,
    /// The store's grants as of the last tick. The store has the last word on each value.
    live: RwLock<Vec<Arc<Live>>>,
    /// So that an older reading of the grants cannot replace a newer one.
    refreshing: Mutex<()>,
    is_failing: AtomicBool,
}

/// A grant that has its key.
struct Live {
    tenant: Tenant,
    id: u64,
    expires: Nanos,
    terms: Terms,
    key: GrantKey,
}

impl Lane {
    pub fn open(control: &dyn Control) -> Result<Self> {
        let store = ContentStore::beside(control.database())?;
        let (is_on, is_failing, live, refreshing) = Default::default();
        Ok(Self { store, is_on, live, refreshing, is_failing })
    }
}

impl Service {
    /// Learns of the grants that other nodes made or revoked. Gives those that have expired, and are not yet ended.
    pub(crate) fn refresh_grants(&self) -> Result<Vec<GrantRow>> {
        let _refreshing = self.content.refreshing.lock();
        let now = self.now();
        let (expired, live): (Vec<_>, Vec<_>) =
            self.content.store.unended_grants()?.into_iter().partition(|row| row.expires <= now);
        let live = Vec::from_iter(live.iter().filter_map(|row| self.unlock(row).map(Arc::new)));
        self.content.is_on.store(!live.is_empty(), Ordering::Relaxed);
        *self.content.live.write() = live;
        Ok(expired)
    }

    /// Ends the grants that have expired, and finishes any removal that was cut short. Every node does this on each tick.
    pub fn tend_content(&self) -> Result<()> {
        let expired = self.refresh_grants()?;
        expired.iter().try_for_each(|row| self.expire_grant(row))?;
        Ok(self.content.store.scrub_on_one_node()?)
    }

    pub(crate) fn tend_content_or_log(&self) {
        let problem = self.tend_content().err();
        let was_failing = self.content.is_failing.swap(problem.is_some(), Ordering::Relaxed);
        if let Some(problem) = problem.filter(|_| !was_failing) {
            tracing::error!("content grants cannot be checked for expiry; this is tried again on each tick: {problem}");
        }
    }

    /// From the store, for those who read.
    fn live_grants(&self, tenant: Tenant) -> Result<Vec<Live>> {
        let (rows, now) = (self.content.store.grants(tenant)?, self.now());
        Ok(rows.iter().filter(|row| now < row.expires).filter_map(|row| self.unlock(row)).collect())
    }

    fn unlock(&self, row: &GrantRow) -> Option<Live> {
        let GrantRow { tenant, id, expires, .. } = *row;
        let key = GrantKey::unwrapped(&self.pseudonym_key, tenant, id, row.wrapped_key.as_ref()?)?;
        Some(Live { tenant, id, expires, terms: serde_json::from_str(&row.terms).ok()?, key })
    }
}
