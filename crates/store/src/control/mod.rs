//! Control state: the small, transactional part of what is stored, on SQLite or PostgreSQL.
//!
//! Every call blocks, and a change is durable when its call returns.

mod access;
pub mod audit;
pub mod documents;
pub mod ledger;
pub mod releases;
#[cfg(test)]
mod tests;
pub mod texts;

use runfacts_model::vocabulary::Role;
use runfacts_model::{Nanos, Tenant};

use crate::database::{Database, Schema};
pub use crate::database::{Error, Result};

pub const SCHEMA: Schema = Schema {
    name: "control",
    migrations: &[
        include_str!("schema/access.sql"),
        include_str!("schema/audit.sql"),
        include_str!("schema/ledger.sql"),
        include_str!("schema/documents.sql"),
        include_str!("schema/releases.sql"),
    ],
};

/// A key to store. Only its hash is kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewKey {
    pub tenant: Tenant,
    pub role: Role,
    pub hash: [u8; 32],
    /// A few characters of the key, by which a person can tell it from others.
    pub hint: String,
    pub name: Option<String>,
    pub created: Nanos,
    pub expires: Option<Nanos>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredKey {
    pub id: u32,
    pub tenant: Tenant,
    pub tenant_name: String,
    pub role: Role,
    pub hash: [u8; 32],
    pub hint: String,
    pub name: Option<String>,
    pub created: Nanos,
    pub expires: Option<Nanos>,
    pub revoked: Option<Nanos>,
    /// It has a successor, and `expires` is the end of their overlap.
    pub is_rotated: bool,
}

/// Tenants, their keys, and the fingerprints of the installation's secrets. Several processes may share one store.
pub trait Control:
    audit::AuditStore + documents::DocumentStore + ledger::LedgerStore + releases::ReleaseStore + Send + Sync
{
    fn database(&self) -> &Database;

    /// Stores the fingerprint the first time `name` is seen. False if another is stored.
    fn pin_fingerprint(&self, name: &str, fingerprint: &str) -> Result<bool>;

    /// The tenant of that name, which is created if it is new. `default` is always [`Tenant::DEFAULT`].
    fn ensure_tenant(&self, name: &str) -> Result<Tenant>;

    /// Every tenant, oldest first.
    fn tenants(&self) -> Result<Vec<(Tenant, String)>>;

    /// Returns the key's id. Ids start at 1 and are never reused.
    fn add_key(&self, key: NewKey) -> Result<u32>;

    /// The keys of all tenants, oldest first, revoked ones too.
    fn keys(&self) -> Result<Vec<StoredKey>>;

    fn has_key(&self, hash: &[u8; 32]) -> Result<bool>;

    /// Marks a key as rotated, and makes it expire at `ends`.
    fn retire_key(&self, id: u32, ends: Nanos) -> Result<()>;

    /// False if there is no such key, or it was revoked already.
    fn revoke_key(&self, id: u32, now: Nanos) -> Result<bool>;
}
