//! What cannot be edited names a person by an alias: the audit log, signed reports, and the records of who set what.
//! One document ties the alias to the pseudonym, and an erasure removes it.

use runfacts_evidence::trail;
use runfacts_model::{Tenant, Text, privacy};
use runfacts_store::control::audit::AuditQuery;
use runfacts_store::control::documents::Kind;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Act;
use crate::documents::{At, Keyed};
use crate::{Caller, Error, Result, Service};

#[derive(Serialize, Deserialize)]
pub(crate) struct Alias {
    pub person: Text,
    pub since: At,
    pub(super) name: Text,
    pub(super) salt: String,
}

impl Keyed for Alias {
    const KIND: Kind = Kind::Alias;

    fn key(&self) -> String {
        self.person.to_string()
    }
}

impl Service {
    /// What [`Caller::who`] gives, with an alias for a person.
    pub(crate) fn on_record(&self, caller: &Caller) -> Result<Text> {
        caller.person().map_or(Ok(caller.who()), |person| self.alias_of(caller.tenant_to_charge(), &person))
    }

    /// Makes one if the person has none.
    pub(super) fn alias_of(&self, tenant: Tenant, person: &str) -> Result<Text> {
        loop {
            if let Some(alias) = self.keyed::<Alias>(tenant, person)? {
                return Ok(alias.name);
            }
            let mut salt = [0; 16];
            getrandom::fill(&mut salt).map_err(|error| Error::Internal(error.to_string()))?;
            let salt = hex::encode(salt);
            let name = trail::alias(person, &salt).into();
            self.add_keyed(tenant, &Alias { person: person.into(), since: At(self.now()), name, salt })?;
        }
    }

    /// JSON with an alias for each pseudonym.
    pub(super) fn with_aliases(&self, tenant: Tenant, json: &str) -> Result<String> {
        let mut people = privacy::people_in_json(json);
        people.try_fold(json.to_owned(), |json, person| Ok(json.replace(person, &self.alias_of(tenant, person)?)))
    }

    pub(crate) fn audit_entries_by(&self, tenant: Tenant, alias: &Alias) -> Result<u64> {
        let query = AuditQuery { by: Some(alias.name.to_string()), ..AuditQuery::oldest(i32::MAX as usize) };
        Ok(self.control.audit_rows(tenant, &query)?.len() as u64)
    }

    /// The entries stay, under a name that can no longer be tied to anyone.
    pub(crate) fn erase_alias(&self, tenant: Tenant, alias: &Alias) -> Result<()> {
        self.audit_own(tenant, Act::AuditAnonymised, json!({"alias": alias.name}))?;
        self.remove_keyed(tenant, |known: &Alias| known.name == alias.name)
    }
}
