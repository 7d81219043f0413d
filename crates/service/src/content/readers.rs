//! Who may read captured content. No role may by itself: an admin names each key and person.

use runfacts_model::{Tenant, Text};
use runfacts_store::control::documents::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::access::Permission;
use crate::audit::Act;
use crate::documents::{At, Keyed};
use crate::{Caller, Error, Result, Service};

/// Exactly one of the three.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewReader {
    /// A key's id.
    pub key: Option<u32>,
    /// Someone who signs in, as their provider names them or by their pseudonym.
    pub person: Option<String>,
    /// The caller.
    #[serde(default)]
    pub me: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ContentReader")]
pub struct Reader {
    /// `key:3`, a pseudonym, or `local`.
    pub reader: Text,
    pub added_by: Text,
    pub added_at: At,
}

impl Keyed for Reader {
    const KIND: Kind = Kind::ContentReader;

    fn key(&self) -> String {
        self.reader.to_string()
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "ContentReaders")]
pub struct Readers {
    pub readers: Vec<Reader>,
}

impl Service {
    pub fn content_readers(&self, caller: &Caller) -> Result<Readers> {
        Ok(Readers { readers: self.all_keyed(caller.may(Permission::Evidence)?)? })
    }

    pub fn add_content_reader(&self, caller: &Caller, new: NewReader) -> Result<Readers> {
        let tenant = caller.may(Permission::Administer)?;
        let reader = self.reader_named(tenant, caller, &new)?;
        if let Some(id) = reader.strip_prefix("key:") {
            let key = self.control.keys()?.into_iter().find(|key| key.id.to_string() == id && key.tenant == tenant);
            let key =
                key.ok_or_else(|| Error::NotFound("no key has this id; `runfacts key list` shows them".into()))?;
            if key.revoked.is_some() || !Permission::Read.roles().contains(&key.role) {
                return Err(Error::Invalid("this key is revoked, or its role cannot read runs".into()));
            }
        }
        self.audit(caller, Act::PolicyChanged, json!({"policy": "content_readers", "added": reader}))?;
        self.put_keyed(tenant, &Reader { reader, added_by: self.on_record(caller)?, added_at: At(self.now()) })?;
        self.content_readers(caller)
    }

    pub fn remove_content_reader(&self, caller: &Caller, old: NewReader) -> Result<Readers> {
        let tenant = caller.may(Permission::Administer)?;
        let reader = self.reader_named(tenant, caller, &old)?;
        if self.keyed::<Reader>(tenant, &reader)?.is_none() {
            return Err(Error::NotFound("that is not a reader; `runfacts content readers` lists them".into()));
        }
        self.audit(caller, Act::PolicyChanged, json!({"policy": "content_readers", "removed": reader}))?;
        self.remove_keyed(tenant, |known: &Reader| known.reader == reader)?;
        self.content_readers(caller)
    }

    /// For a page that offers content only to those who may read it.
    pub fn may_read_content(&self, caller: &Caller) -> Result<bool> {
        Ok(self.keyed::<Reader>(caller.may(Permission::Read)?, &caller.who())?.is_some())
    }

    fn reader_named(&self, tenant: Tenant, caller: &Caller, named: &NewReader) -> Result<Text> {
        match (named.key, named.person.as_deref().map(str::trim), named.me) {
            (Some(id), None, false) => Ok(format!("key:{id}").into()),
            (None, Some(person), false) if !person.is_empty() => Ok(self.who_named(tenant, person)),
            (None, None, true) => Ok(caller.who()),
            _ => Err(Error::Invalid("give exactly one of `key`, `person` and `me`".into())),
        }
    }
}
