//! The audit log: for each tenant, a hash chain of who did what, in the control store.
//!
//! An operation writes its entry before its effect, and fails if it cannot. So an entry may tell of an act that then
//! failed, and no act lacks its entry.
//!
//! The server seals each entry with a keyed hash, so the chain cannot be computed anew without the signing secret.
//! A command on the data folder may not have that secret: its entries are covered by the server's next seal.
//!
//! | File | Job |
//! |---|---|
//! | `act` | What is recorded |
//! | `aliases` | How people are named, so that they can be erased |
//! | `read` | Listing and verifying |
//! | `policy` | Changes to the config, noticed at start |

mod act;
mod aliases;
mod policy;
mod read;

pub use act::Act;
pub(crate) use aliases::Alias;
pub(crate) use policy::Policy;
pub use read::{AuditPage, AuditVerdict};
use runfacts_evidence::Hash;
use runfacts_evidence::trail::{ALIAS, Entry, Head, SERVER};
use runfacts_model::{Class, Nanos, Tenant, Text, privacy, time};
use runfacts_store::control::Control;
use runfacts_store::control::audit::{AuditQuery, AuditRow};
use serde_json::{Value, json};

use crate::{Caller, Result, Service};

/// Whoever ran a command on the data folder.
const OPERATOR: &str = "operator";

/// Makes the seals.
pub(crate) struct SealKey([u8; 32]);

impl SealKey {
    pub fn new(signing_secret: &[u8; 32]) -> Self {
        Self(blake3::derive_key("runfacts 2027-01 audit seal", signing_secret))
    }

    fn seal(&self, tenant: Tenant, hash: &[u8; 32]) -> [u8; 32] {
        *blake3::Hasher::new_keyed(&self.0).update(&tenant.0.to_le_bytes()).update(hash).finalize().as_bytes()
    }
}

/// Someone who acts on the control store, and whose entries bear their name.
pub struct Author<'a> {
    pub(crate) control: &'a dyn Control,
    pub(crate) now: Nanos,
    name: Text,
    key: Option<&'a SealKey>,
}

impl<'a> Author<'a> {
    pub fn operator(control: &'a dyn Control, now: Nanos) -> Self {
        Self { control, now, name: OPERATOR.into(), key: None }
    }

    /// `details` are kept as they are.
    pub(crate) fn record(&self, tenant: Tenant, act: Act, details: Value) -> Result<()> {
        let next = |last: Option<AuditRow>| {
            let head = last.map_or(Head::EMPTY, |last| Head { number: last.number, hash: Hash(last.hash) });
            let entry = Entry::after(head, time::format(self.now), act.as_str(), &self.name, details.clone());
            AuditRow {
                number: entry.number,
                time: self.now,
                act: entry.act,
                by: entry.by,
                details: entry.details.to_string(),
                previous: entry.previous.0,
                hash: entry.hash.0,
                seal: self.key.map(|key| key.seal(tenant, &entry.hash.0)),
            }
        };
        Ok(self.control.append_audit(tenant, &next)?)
    }
}

/// For a command that works with no server. It must put nobody's id and no free text in `details`.
pub fn record_offline(control: &dyn Control, tenant: Tenant, now: Nanos, act: Act, details: Value) -> Result<()> {
    Author::operator(control, now).record(tenant, act, details)
}

impl Service {
    /// Writes an entry in the caller's tenant, durably. Of `details`, nulls are left out, and a text that is not an id,
    /// a name or a time is replaced by its digest. A person's id may look like any id, so give their pseudonym.
    pub(crate) fn audit(&self, caller: &Caller, act: Act, details: Value) -> Result<()> {
        let tenant = caller.tenant_to_charge();
        let details = serde_json::from_str(&self.with_aliases(tenant, &details.to_string())?).expect("still JSON");
        self.author(self.on_record(caller)?).record(tenant, act, self.without_text(tenant, details))
    }

    /// The same for what the server does by itself.
    pub(crate) fn audit_own(&self, tenant: Tenant, act: Act, details: Value) -> Result<()> {
        self.author(SERVER.into()).record(tenant, act, self.without_text(tenant, details))
    }

    pub(crate) fn author(&self, name: Text) -> Author<'_> {
        Author { control: &*self.control, now: self.now(), name, key: Some(&self.seal_key) }
    }

    fn without_text(&self, tenant: Tenant, details: Value) -> Value {
        match details {
            Value::String(text) if time::parse(&text).is_some() && !text.contains('[') => text.into(),
            Value::String(text) if text.strip_prefix(ALIAS).is_some_and(|rest| hex::decode(rest).is_ok()) => {
                text.into()
            }
            Value::String(text) if privacy::as_is(Class::Id, text.as_bytes()).is_some() => text.into(),
            Value::String(text) => self.as_stored(tenant, Class::Label, &text).as_str().into(),
            Value::Array(items) => items.into_iter().map(|item| self.without_text(tenant, item)).collect(),
            Value::Object(members) => {
                let present = members.into_iter().filter(|(_, value)| !value.is_null());
                present.map(|(name, value)| (name, self.without_text(tenant, value))).collect()
            }
            other => other,
        }
    }

    /// How many entries [`trim_audit`](Self::trim_audit) would drop.
    pub fn audit_older_than(&self, tenant: Tenant, before: Nanos) -> Result<u64> {
        Ok(self.oldest_entries(tenant, before)?.count() as u64)
    }

    /// Drops the entries from before a time, and gives how many. A new entry says so, and the chain still verifies.
    pub fn trim_audit(&self, tenant: Tenant, before: Nanos) -> Result<u64> {
        let old = self.oldest_entries(tenant, before)?;
        if !old.is_empty() {
            let (through, before) = (old.end - 1, time::format(before));
            self.audit_own(tenant, Act::AuditTrimmed, json!({"through": through, "before": before}))?;
            self.control.drop_audit(tenant, through)?;
        }
        Ok(old.count() as u64)
    }

    /// The numbers up to the first entry that is not from before the time. Clocks differ, so a later one may be older.
    fn oldest_entries(&self, tenant: Tenant, before: Nanos) -> Result<std::ops::Range<u64>> {
        let number = |query| Result::<_>::Ok(self.control.audit_rows(tenant, &query)?.pop().map(|row| row.number));
        // Read first, so that an entry which is written meanwhile is not taken for an old one.
        let end = number(AuditQuery::newest(1))?.map_or(0, |last| last + 1);
        let kept = number(AuditQuery { time: before..Nanos::MAX, ..AuditQuery::oldest(1) })?;
        Ok(number(AuditQuery::oldest(1))?.unwrap_or(end)..kept.unwrap_or(end).min(end))
    }
}
