//! Limits that keep one tenant's flood from the others. Each refusal is retryable.
//!
//! | File | Job |
//! |---|---|
//! | `config` | The limits that an operator sets |
//! | `allowance` | A rate |
//! | `slots` | SQL queries and exports at once |
//! | `storage` | What each tenant has stored |
//!
//! Memory and threads are shared out whether or not any limit is set. Rates are counted on each node by itself.

mod allowance;
mod config;
mod slots;
mod storage;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

pub(crate) use allowance::Allowance;
pub(crate) use config::Config;
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use runfacts_model::limits::{BURST_SECONDS, CALLS_AT_ONCE};
use runfacts_model::{Nanos, Tenant};
use runfacts_store::control::Control;
pub(crate) use slots::{Slot, Slots};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::access::tenant_in_config;
use crate::{Caller, Error, Result, Service};

pub(crate) struct Quotas {
    config: Config,
    by_tenant: RwLock<HashMap<Tenant, Arc<Quota>>>,
    measured: Mutex<storage::Measured>,
}

pub(crate) struct Quota {
    records: Option<Rate>,
    bytes: Option<Rate>,
    calls: Option<Rate>,
    storage: Option<u64>,
    stored: AtomicU64,
    pub in_flight: AtomicUsize,
    /// Work beyond these waits in the tenant's own queue, and not in the one for all threads.
    calling: Arc<Semaphore>,
    decoding: Arc<Semaphore>,
}

/// The right to a thread that may block, for as long as it is held.
pub struct Turn {
    _permit: Option<OwnedSemaphorePermit>,
}

struct Rate {
    allowance: Allowance,
    refusal: String,
}

impl Rate {
    fn new(per_second: u64, unit: &str) -> Self {
        Self {
            allowance: Allowance::new(per_second, per_second.saturating_mul(BURST_SECONDS)),
            refusal: format!("this tenant is at its limit of {per_second} {unit} a second; retry"),
        }
    }

    fn check(&self, now: Nanos) -> Result<()> {
        if self.allowance.is_left(now) { Ok(()) } else { Err(Error::Unavailable(self.refusal.clone())) }
    }
}

impl Quotas {
    pub fn new(config: &Config, control: &dyn Control) -> Result<Self> {
        let wrong =
            |problem: &dyn std::fmt::Display| Error::Setup(format!("[limits.tenants] in the config: {problem}"));
        let mut by_tenant = HashMap::default();
        for (name, own) in &config.tenants {
            if !own.tenants.is_empty() {
                return Err(wrong(&"a tenant has no tenants of its own"));
            }
            let tenant = tenant_in_config(control, name).map_err(|error| wrong(&error))?;
            by_tenant.insert(tenant, Arc::new(Quota::new(&own.over(config))));
        }
        Ok(Self { config: config.clone(), by_tenant: RwLock::new(by_tenant), measured: Mutex::default() })
    }

    pub fn of(&self, tenant: Tenant) -> Arc<Quota> {
        let known = self.by_tenant.read().get(&tenant).cloned();
        let new = || Arc::new(Quota::new(&self.config));
        known.unwrap_or_else(|| self.by_tenant.write().entry(tenant).or_insert_with(new).clone())
    }
}

impl Quota {
    fn new(config: &Config) -> Self {
        // Decoding waits for nothing but a core.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            records: config.records_per_second.map(|limit| Rate::new(limit.get(), "records")),
            bytes: config.bytes_per_second.map(|limit| Rate::new(limit.0, "bytes")),
            calls: config.calls_per_second.map(|limit| Rate::new(limit.get(), "calls")),
            storage: config.stored_records.map(u64::from),
            stored: AtomicU64::new(0),
            in_flight: AtomicUsize::new(0),
            calling: Arc::new(Semaphore::new(CALLS_AT_ONCE)),
            decoding: Arc::new(Semaphore::new((2 * cores).min(2 * CALLS_AT_ONCE))),
        }
    }

    /// Whether the tenant may send now. Nothing is spent yet.
    pub fn admit(&self, now: Nanos) -> Result<()> {
        if let Some(limit) = self.storage.filter(|limit| self.stored.load(Ordering::Relaxed) >= *limit) {
            return Err(Error::Unavailable(format!(
                "this tenant is at its limit of {limit} stored records; retry once retention or a higher limit makes room"
            )));
        }
        [&self.records, &self.bytes].into_iter().flatten().try_for_each(|rate| rate.check(now))
    }

    pub fn spend(&self, now: Nanos, bytes: usize, records: usize) {
        for (rate, amount) in [(&self.bytes, bytes), (&self.records, records)] {
            rate.iter().for_each(|rate| rate.allowance.spend(now, amount as u64));
        }
    }

    pub async fn turn_to_decode(&self) -> Turn {
        Turn { _permit: self.decoding.clone().acquire_owned().await.ok() }
    }
}

impl Service {
    /// A door takes one before each operation that blocks.
    pub async fn turn(&self, caller: &Caller) -> Result<Turn> {
        let (quota, now) = (self.quotas.of(caller.tenant_to_charge()), self.now());
        if let Some(rate) = &quota.calls {
            rate.check(now)?;
            rate.allowance.spend(now, 1);
        }
        Ok(Turn { _permit: quota.calling.clone().acquire_owned().await.ok() })
    }
}
