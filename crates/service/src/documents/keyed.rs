//! Control documents that are found by a name, of which a tenant has at most one for each name.

use runfacts_model::Tenant;
use runfacts_store::control::documents::{Kind, Which};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Document;
use crate::{Result, Service};

pub trait Keyed: Serialize + DeserializeOwned {
    const KIND: Kind;

    fn key(&self) -> String;
}

#[derive(Serialize, Deserialize)]
struct Numbered<T> {
    id: u64,
    value: T,
}

impl<T: Keyed> Document for Numbered<T> {
    const KIND: Kind = T::KIND;

    fn id(&self) -> u64 {
        self.id
    }
}

fn body(id: u64, value: &impl Serialize) -> String {
    serde_json::to_string(&Numbered { id, value }).expect("documents are plain data")
}

impl Service {
    /// False, and no change, if one has its key already.
    pub(crate) fn add_keyed<T: Keyed>(&self, tenant: Tenant, value: &T) -> Result<bool> {
        Ok(self.control.add_document(tenant, T::KIND, Some(&value.key()), false, &|id, _| body(id, value))?.is_some())
    }

    /// Adds it, or replaces the one with its key.
    pub(crate) fn put_keyed<T: Keyed>(&self, tenant: Tenant, value: &T) -> Result<()> {
        let key = value.key();
        // Another writer may add or remove it between the two steps.
        while !self.add_keyed(tenant, value)? {
            if let Some(old) = self.control.documents(tenant, T::KIND, Which::Key(&key))?.pop()
                && let Some(Numbered { id, .. }) = self.load::<Numbered<T>>(tenant, Which::Key(&key))?.pop()
                && self.control.replace_document(tenant, T::KIND, id, &old, false, &body(id, value))?
            {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn keyed<T: Keyed>(&self, tenant: Tenant, key: &str) -> Result<Option<T>> {
        Ok(self.load::<Numbered<T>>(tenant, Which::Key(key))?.pop().map(|found| found.value))
    }

    /// Newest first.
    pub(crate) fn all_keyed<T: Keyed>(&self, tenant: Tenant) -> Result<Vec<T>> {
        Ok(self.load::<Numbered<T>>(tenant, Which::Newest(usize::MAX))?.into_iter().map(|found| found.value).collect())
    }

    /// Removes those that pass.
    pub(crate) fn remove_keyed<T: Keyed>(&self, tenant: Tenant, passes: impl Fn(&T) -> bool) -> Result<()> {
        let all = self.load::<Numbered<T>>(tenant, Which::Newest(usize::MAX))?;
        let mut going = all.iter().filter(|found| passes(&found.value));
        Ok(going.try_for_each(|found| self.control.remove_document(tenant, T::KIND, found.id))?)
    }
}
