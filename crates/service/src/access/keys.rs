//! From a key to its caller.

use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashMap;
use parking_lot::RwLock;
use runfacts_model::limits::{UNKNOWN_KEYS_AT_ONCE, UNKNOWN_KEYS_PER_SECOND};
use runfacts_model::vocabulary::Role;
use runfacts_model::{Nanos, Tenant};
use runfacts_store::control::{Control, StoredKey};
use serde::Serialize;

use super::Caller;
use crate::quotas::Allowance;
use crate::{Error, Result, Service};

pub(super) const KEY_PREFIX: &str = "rfk_";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyState {
    Active,
    Expired,
    Revoked,
}

impl KeyState {
    pub(super) fn of(key: &StoredKey, now: Nanos) -> Self {
        match (key.revoked, key.expires) {
            (Some(_), _) => Self::Revoked,
            (_, Some(expires)) if expires <= now => Self::Expired,
            _ => Self::Active,
        }
    }
}

/// Every key ever made, by hash. Another process may add or revoke one at any time.
pub(crate) struct Keys {
    by_hash: RwLock<HashMap<[u8; 32], StoredKey>>,
    /// Held from reading the store to showing what it said, so that an older reading never replaces a newer.
    reading: parking_lot::Mutex<()>,
    failures: Allowance,
    /// Whether they have changed since the journal was told.
    is_news: AtomicBool,
}

impl Keys {
    pub fn load(control: &dyn Control) -> Result<Self> {
        let failures = Allowance::new(UNKNOWN_KEYS_PER_SECOND, UNKNOWN_KEYS_AT_ONCE);
        let keys = Self { by_hash: RwLock::default(), reading: Default::default(), failures, is_news: false.into() };
        keys.refresh(control).map(|()| keys)
    }

    pub fn refresh(&self, control: &dyn Control) -> Result<()> {
        let _alone = self.reading.lock();
        let keys: HashMap<_, _> = control.keys()?.into_iter().map(|key| (key.hash, key)).collect();
        if *self.by_hash.read() != keys {
            *self.by_hash.write() = keys;
            self.is_news.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// `None` if the key is not known here.
    pub(super) fn caller(&self, hash: &[u8; 32], now: Nanos) -> Option<Result<Caller>> {
        let refused = |why: &str| Err(Error::Unauthenticated(why.into()));
        self.by_hash.read().get(hash).map(|key| match KeyState::of(key, now) {
            KeyState::Active => Ok(Caller { tenant: key.tenant, role: key.role, key: key.id, person: None }),
            KeyState::Expired => refused("this key has expired"),
            KeyState::Revoked => refused("this key was revoked"),
        })
    }

    /// Asks the store, for a key that may have been made since the last refresh.
    pub(super) fn look_up(&self, control: &dyn Control, hash: &[u8; 32], now: Nanos) -> Result<Option<Caller>> {
        tokio::task::block_in_place(|| if control.has_key(hash)? { self.refresh(control) } else { Ok(()) })?;
        self.caller(hash, now).transpose()
    }
}

impl Service {
    /// Learns what any process did to the keys, and tells the journal. Every node does this on each tick.
    pub(crate) fn tend_keys(&self) -> Result<()> {
        self.keys.refresh(&*self.control)?;
        if self.keys.is_news.swap(false, Ordering::Relaxed) {
            _ = self.write_journal().inspect_err(|error| tracing::error!("{error}"));
        }
        Ok(())
    }

    /// True until the first key is made or an identity provider is configured. Revoking that key does not undo it.
    pub fn is_local(&self) -> bool {
        !self.has_identity_provider() && self.keys.by_hash.read().is_empty()
    }

    /// A known key is answered from memory, so no number of failures can lock it out.
    pub fn authenticate(&self, key: Option<&str>) -> Result<Caller> {
        let (now, keys) = (self.now(), &self.keys);
        if let Some(key) = key {
            let hash = hash(key);
            if let Some(known) = keys.caller(&hash, now) {
                return known;
            }
            if !self.is_local() && !keys.failures.is_left(now) {
                return Err(Error::Throttled("this key is not known, and too many such were tried; wait".into()));
            }
            if key.starts_with(KEY_PREFIX)
                && let Some(caller) = keys.look_up(&*self.control, &hash, now)?
            {
                return Ok(caller);
            }
        }
        if self.is_local() {
            return Ok(Caller { tenant: Tenant::DEFAULT, role: Role::Admin, key: 0, person: None });
        }
        if key.is_some() {
            keys.failures.spend(now, 1);
        }
        let none = "send a key, as `Authorization: Bearer KEY`; `runfacts key create` makes one";
        Err(Error::Unauthenticated(key.map_or(none, |_| "this key is not known").into()))
    }
}

/// A key is 192 random bits, so a fast hash is as safe as a slow one.
pub(super) fn hash(key: &str) -> [u8; 32] {
    blake3::derive_key("runfacts 2027-01 API key", key.as_bytes())
}
