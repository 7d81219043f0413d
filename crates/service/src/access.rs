//! Who is calling, and what their role lets them do.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;
use runfacts_model::vocabulary::{Reporter, Role};
use runfacts_model::{Class, Nanos, Sender, Tenant, privacy};
use runfacts_store::control::{Control, NewKey, StoredKey};

use crate::{Error, Result, Service};

const KEY_PREFIX: &str = "rfk_";

/// Only [`Service::authenticate`] makes one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Caller {
    tenant: Tenant,
    role: Role,
    /// 0 in local mode.
    key: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    /// An authority may send only its own kinds of event, which `ingest` checks.
    Send,
    Read,
    /// Label runs, settle effects, silence alerts and request stops.
    Respond,
    Evidence,
    Administer,
}

impl Permission {
    pub fn roles(self) -> &'static [Role] {
        match self {
            Self::Send => &[Role::Ingest, Role::Authority, Role::Admin],
            Self::Read => &[Role::Viewer, Role::Responder, Role::Auditor, Role::Admin],
            Self::Respond => &[Role::Responder, Role::Admin],
            Self::Evidence => &[Role::Auditor, Role::Admin],
            Self::Administer => &[Role::Admin],
        }
    }
}

impl Caller {
    /// For the server's own questions about a tenant.
    pub(crate) fn reader(tenant: Tenant) -> Self {
        Self { tenant, role: Role::Viewer, key: 0 }
    }

    /// The only way to the caller's tenant, so that no operation can forget its check.
    pub fn may(&self, permission: Permission) -> Result<Tenant> {
        if permission.roles().contains(&self.role) {
            return Ok(self.tenant);
        }
        let roles: Vec<&str> = permission.roles().iter().map(|role| role.as_str()).collect();
        Err(Error::Forbidden(format!(
            "this needs a key with the role {}, and this key's is {}",
            roles.join(" or "),
            self.role
        )))
    }

    /// Whether no key was needed, because none has ever been made.
    pub fn is_local(&self) -> bool {
        self.key == 0
    }

    pub(crate) fn sender(&self) -> Sender {
        Sender {
            key: self.key,
            speaks_as: if self.role == Role::Authority { Reporter::Authority } else { Reporter::Agent },
        }
    }
}

/// Every key ever made, by hash. Another process may add or revoke one at any time.
pub(crate) struct Keys {
    control: Arc<dyn Control>,
    by_hash: RwLock<HashMap<[u8; 32], StoredKey>>,
}

impl Keys {
    pub fn load(control: Arc<dyn Control>) -> Result<Self> {
        let keys = Self { control, by_hash: RwLock::default() };
        keys.refresh().map(|()| keys)
    }

    pub fn refresh(&self) -> Result<()> {
        *self.by_hash.write() = self.control.keys()?.into_iter().map(|key| (key.hash, key)).collect();
        Ok(())
    }
}

impl Service {
    /// True until the first key is made. Revoking it does not bring local mode back.
    pub fn is_local(&self) -> bool {
        self.keys.by_hash.read().is_empty()
    }

    pub fn authenticate(&self, key: Option<&str>) -> Result<Caller> {
        let hash = key.map(hash);
        let find = || {
            hash.and_then(|hash| {
                self.keys.by_hash.read().get(&hash).map(|key| (key.id, key.tenant, key.role, key.expires, key.revoked))
            })
        };
        if key.is_some_and(|key| key.starts_with(KEY_PREFIX)) && find().is_none() {
            self.keys.refresh()?;
        }
        let refused = |why: &str| Err(Error::Unauthenticated(why.into()));
        match find() {
            Some((.., Some(_))) => refused("this key was revoked"),
            Some((.., Some(expires), _)) if expires <= self.now() => refused("this key has expired"),
            Some((key, tenant, role, ..)) => Ok(Caller { tenant, role, key }),
            None if self.is_local() => Ok(Caller { tenant: Tenant::DEFAULT, role: Role::Admin, key: 0 }),
            None if key.is_some() => refused("this key is not known"),
            None => refused("send a key, as `Authorization: Bearer KEY`; `runfacts key create` makes one"),
        }
    }
}

/// A key is 192 random bits, so a fast hash is as safe as a slow one.
fn hash(key: &str) -> [u8; 32] {
    blake3::derive_key("runfacts 2027-01 API key", key.as_bytes())
}

/// Makes a key, and its tenant if that is new. The key itself is given once and never stored.
pub fn create_key(
    control: &dyn Control,
    tenant: &str,
    role: Role,
    name: Option<String>,
    now: Nanos,
    expires: Option<Nanos>,
) -> Result<String> {
    if privacy::as_is(Class::Id, tenant.as_bytes()).is_none() || tenant.contains(['/', '+']) {
        return Err(Error::Invalid("a tenant's name is letters, digits, `-`, `_` and `.`".into()));
    }
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(|error| Error::Internal(error.to_string()))?;
    let key = format!("{KEY_PREFIX}{}", hex::encode(random));
    let hint = key[..KEY_PREFIX.len() + 6].to_owned();
    control.add_key(NewKey {
        tenant: control.ensure_tenant(tenant)?,
        role,
        hash: hash(&key),
        hint,
        name,
        created: now,
        expires,
    })?;
    Ok(key)
}
