//! Making, listing, rotating and revoking keys: by an operator on the data folder, or by a tenant's admin.

use runfacts_model::limits::{KEYS_PER_TENANT, LABEL_BYTES};
use runfacts_model::time::{DAY, parse_duration};
use runfacts_model::units::Time;
use runfacts_model::vocabulary::Role;
use runfacts_model::{Class, Nanos, Tenant, privacy};
use runfacts_store::control::{self, Control, StoredKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::keys::{KEY_PREFIX, KeyState, hash};
use super::{Caller, Permission, random};
use crate::audit::{Act, Author};
use crate::{Error, Result, Service};

/// Long enough for a deployment to reach every sender.
const DEFAULT_OVERLAP: Nanos = DAY;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub role: Role,
    /// What the key is for.
    pub name: Option<String>,
    /// Such as `90d`.
    pub expires_in: Option<String>,
    /// Through the API, it can only be the caller's own.
    pub tenant: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rotation {
    /// How long the old key still works, such as `1h`. A day by default.
    pub overlap: Option<String>,
}

/// All that is kept of a key, but for its hash.
#[derive(Debug, Serialize, JsonSchema)]
pub struct KeyFacts {
    pub id: u32,
    pub hint: String,
    pub tenant: String,
    pub role: Role,
    pub state: KeyState,
    pub name: Option<String>,
    pub created: Time,
    pub expires: Option<Time>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct KeyList {
    /// Oldest first.
    pub keys: Vec<KeyFacts>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct IssuedKey {
    /// Given once, and never stored.
    pub key: String,
    #[serde(flatten)]
    pub facts: KeyFacts,
    /// The key that was rotated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<KeyFacts>,
}

/// The keys that someone may manage.
pub struct Keychain<'a> {
    author: Author<'a>,
    /// An operator has those of every tenant.
    tenant: Option<Tenant>,
}

impl<'a> Keychain<'a> {
    pub fn of_operator(control: &'a dyn Control, now: Nanos) -> Self {
        Self { author: Author::operator(control, now), tenant: None }
    }

    pub fn list(&self) -> Result<KeyList> {
        Ok(KeyList { keys: self.stored()?.into_iter().map(|key| self.facts(key)).collect() })
    }

    pub fn create(&self, new: NewKey) -> Result<IssuedKey> {
        let lifetime = new.expires_in.as_deref().map(|text| length("expires_in", text)).transpose()?;
        if new.name.as_ref().is_some_and(|name| name.len() > LABEL_BYTES || name.contains(char::is_control)) {
            return Err(Error::Invalid(format!("a key's name is one line of at most {LABEL_BYTES} bytes")));
        }
        let tenant = match (self.tenant, new.tenant) {
            (None, Some(name)) => tenant_named(self.author.control, &name)?,
            (None, None) => return Err(Error::Invalid("name the key's tenant, with --tenant".into())),
            (Some(own), Some(name)) if !self.author.control.tenants()?.contains(&(own, name.clone())) => {
                return Err(Error::Forbidden("an admin makes keys only for their own tenant".into()));
            }
            (Some(own), _) => own,
        };
        self.issue(tenant, new.role, new.name, lifetime.map(|lifetime| self.author.now.saturating_add(lifetime)), None)
    }

    /// The new key has the role, the name and the length of life of the old.
    pub fn rotate(&self, id: &str, rotation: &Rotation) -> Result<IssuedKey> {
        let overlap = rotation.overlap.as_deref().map_or(Ok(DEFAULT_OVERLAP), |text| length("overlap", text))?;
        let (old, now) = (self.active(id)?, self.author.now);
        if old.is_rotated {
            return Err(Error::Invalid(format!("key {} was rotated already; rotate its successor", old.id)));
        }
        let ends = now.saturating_add(overlap).min(old.expires.unwrap_or(Nanos::MAX));
        let expires = old.expires.map(|expires| now.saturating_add(expires - old.created));
        let new = self.issue(old.tenant, old.role, old.name.clone(), expires, Some((old.id, ends)))?;
        self.author.control.retire_key(old.id, ends)?;
        Ok(IssuedKey { replaces: Some(self.facts(StoredKey { expires: Some(ends), ..old })), ..new })
    }

    pub fn revoke(&self, id: &str) -> Result<KeyFacts> {
        let (key, now) = (self.active(id)?, self.author.now);
        self.author.record(key.tenant, Act::KeyRevoked, json!({"key": key.id, "role": key.role}))?;
        self.author.control.revoke_key(key.id, now)?;
        Ok(self.facts(StoredKey { revoked: Some(now), ..key }))
    }

    /// The entry needs the key's id, so it comes second. If it fails, nobody ever learns the key.
    fn issue(
        &self,
        tenant: Tenant,
        role: Role,
        name: Option<String>,
        expires: Option<Nanos>,
        replaces: Option<(u32, Nanos)>,
    ) -> Result<IssuedKey> {
        let (control, created) = (self.author.control, self.author.now);
        let is_active = |key: &&StoredKey| key.tenant == tenant && KeyState::of(key, created) == KeyState::Active;
        if replaces.is_none() && self.stored()?.iter().filter(is_active).count() >= KEYS_PER_TENANT {
            return Err(Error::Invalid(format!("the tenant is at its limit of {KEYS_PER_TENANT} keys; revoke one")));
        }
        let key = format!("{KEY_PREFIX}{}", hex::encode(random::<24>()?));
        let hint = key[..KEY_PREFIX.len() + 6].to_owned();
        let id = control.add_key(control::NewKey { tenant, role, hash: hash(&key), hint, name, created, expires })?;

        let mut details = json!({"key": id, "role": role});
        if let Some(expires) = expires {
            details["expires"] = json!(Time(expires));
        }
        if let Some((old, ends)) = replaces {
            (details["replaces"], details["overlap_ends"]) = (old.into(), json!(Time(ends)));
        }
        let act = if replaces.is_some() { Act::KeyRotated } else { Act::KeyCreated };
        self.author.record(tenant, act, details).inspect_err(|_| _ = control.revoke_key(id, created))?;
        let stored = self.stored()?.into_iter().find(|key| key.id == id);
        let stored = stored.ok_or_else(|| Error::Internal("the new key was not stored".into()))?;
        Ok(IssuedKey { key, facts: self.facts(stored), replaces: None })
    }

    fn stored(&self) -> Result<Vec<StoredKey>> {
        let mut keys = self.author.control.keys()?;
        keys.retain(|key| self.tenant.is_none_or(|own| own == key.tenant));
        Ok(keys)
    }

    fn active(&self, id: &str) -> Result<StoredKey> {
        let is_it = |key: &StoredKey| id.trim().parse() == Ok(key.id) && self.is_active(key);
        let found = self.stored()?.into_iter().find(is_it);
        found.ok_or_else(|| Error::NotFound("no active key has this id; `runfacts key list` shows them".into()))
    }

    fn is_active(&self, key: &StoredKey) -> bool {
        KeyState::of(key, self.author.now) == KeyState::Active
    }

    fn facts(&self, key: StoredKey) -> KeyFacts {
        KeyFacts {
            state: KeyState::of(&key, self.author.now),
            id: key.id,
            hint: key.hint,
            tenant: key.tenant_name,
            role: key.role,
            name: key.name,
            created: Time(key.created),
            expires: key.expires.map(Time),
        }
    }
}

fn length(field: &str, text: &str) -> Result<Nanos> {
    parse_duration(text)
        .ok_or_else(|| Error::Invalid(format!("`{field}` must be a length of time, such as 24h or 90d")))
}

/// Creates the tenant if it is new.
pub(crate) fn tenant_named(control: &dyn Control, name: &str) -> Result<Tenant> {
    if privacy::as_is(Class::Id, name.as_bytes()).is_none() || name.contains(['/', '+']) {
        return Err(Error::Invalid("a tenant's name is letters, digits, `-`, `_` and `.`".into()));
    }
    Ok(control.ensure_tenant(name)?)
}

/// A setting may come before its tenant's first key, or the name may be mistyped.
pub(crate) fn tenant_in_config(control: &dyn Control, name: &str) -> Result<Tenant> {
    if control.tenants()?.iter().all(|(_, known)| known != name) {
        tracing::warn!("the config names the tenant `{name}`, which did not exist yet");
    }
    tenant_named(control, name)
}

/// Makes a key as the operator, and its tenant if that is new.
pub fn create_key(
    control: &dyn Control,
    tenant: &str,
    role: Role,
    name: Option<String>,
    now: Nanos,
    expires: Option<Nanos>,
) -> Result<String> {
    Ok(Keychain::of_operator(control, now).issue(tenant_named(control, tenant)?, role, name, expires, None)?.key)
}

impl Service {
    pub fn keys(&self, caller: &Caller) -> Result<KeyList> {
        self.with_keychain(caller, |keys| keys.list())
    }

    pub fn create_key(&self, caller: &Caller, new: NewKey) -> Result<IssuedKey> {
        self.with_keychain(caller, |keys| keys.create(new))
    }

    pub fn rotate_key(&self, caller: &Caller, id: &str, rotation: &Rotation) -> Result<IssuedKey> {
        self.with_keychain(caller, |keys| keys.rotate(id, rotation))
    }

    pub fn revoke_key(&self, caller: &Caller, id: &str) -> Result<KeyFacts> {
        self.with_keychain(caller, |keys| keys.revoke(id))
    }

    /// A change holds on this node at once, and on the others at their next tick.
    fn with_keychain<T>(&self, caller: &Caller, operation: impl FnOnce(&Keychain<'_>) -> Result<T>) -> Result<T> {
        let tenant = Some(caller.may(Permission::Administer)?);
        let answer = operation(&Keychain { author: self.author(self.on_record(caller)?), tenant })?;
        self.tend_keys().map(|()| answer)
    }
}
