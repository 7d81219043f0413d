//! The control store's JSON documents, as types.

mod keyed;

pub use keyed::Keyed;
use runfacts_model::{Nanos, Tenant, time};
use runfacts_store::control::documents::{Kind, Which};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result, Service};

/// A time that is RFC 3339 both ways.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, schemars::JsonSchema)]
#[schemars(inline, with = "runfacts_model::units::Time")]
pub struct At(pub Nanos);

impl Serialize for At {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&time::format(self.0))
    }
}

impl<'de> Deserialize<'de> for At {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        time::parse(&String::deserialize(deserializer)?).map(Self).ok_or_else(|| de::Error::custom("expected RFC 3339"))
    }
}

pub trait Document: Serialize + DeserializeOwned {
    const KIND: Kind;

    fn id(&self) -> u64;
}

impl Service {
    pub(crate) fn new_id<T: Document>(&self, tenant: Tenant) -> Result<u64> {
        Ok(self.control.next_id(tenant, T::KIND)?)
    }

    pub(crate) fn save<T: Document>(&self, tenant: Tenant, document: &T, is_open: bool) -> Result<()> {
        let body = serde_json::to_string(document).expect("documents are plain data");
        Ok(self.control.put_document(tenant, T::KIND, document.id(), is_open, &body)?)
    }

    pub(crate) fn load<T: Document>(&self, tenant: Tenant, which: Which) -> Result<Vec<T>> {
        let damaged = |error| Error::Internal(format!("a stored {} cannot be read: {error}", T::KIND.as_str()));
        let bodies = self.control.documents(tenant, T::KIND, which)?;
        bodies.iter().map(|body| serde_json::from_str(body).map_err(damaged)).collect()
    }

    /// Newest first.
    pub(crate) fn load_all<T: Document>(&self, tenant: Tenant) -> Result<Vec<T>> {
        self.load(tenant, Which::Newest(i32::MAX as usize))
    }

    /// Loses no change that another thread or node makes meanwhile. `change` gives whether the document stays open.
    pub(crate) fn change_document<T: Document>(
        &self,
        tenant: Tenant,
        id: &str,
        change: impl Fn(&mut T) -> bool,
    ) -> Result<T> {
        loop {
            let id = self.find::<T>(tenant, id)?.id();
            let Some(old) = self.control.documents(tenant, T::KIND, Which::Id(id))?.pop() else { continue };
            let Ok(mut document) = serde_json::from_str(&old) else { continue };
            let is_open = change(&mut document);
            let new = serde_json::to_string(&document).expect("documents are plain data");
            if self.control.replace_document(tenant, T::KIND, id, &old, is_open, &new)? {
                return Ok(document);
            }
        }
    }

    /// By an id that a user typed.
    pub(crate) fn find<T: Document>(&self, tenant: Tenant, id: &str) -> Result<T> {
        let found = id.trim().parse().ok().map(|id| self.load(tenant, Which::Id(id))).transpose()?;
        found.and_then(|mut found| found.pop()).ok_or(Error::NotFound(format!("no {} has this id", T::KIND.as_str())))
    }
}
