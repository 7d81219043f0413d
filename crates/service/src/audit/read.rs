//! Listing a tenant's audit log, and verifying it.

use std::collections::BTreeMap;

use runfacts_evidence::trail::{ALIAS, Chain, Entry, Head, SERVER};
use runfacts_evidence::{Check, Failure, Hash, Note};
use runfacts_model::limits::PAGE;
use runfacts_model::{Class, Nanos, Tenant, Text, privacy, time};
use runfacts_store::control::audit::{AuditQuery, AuditRow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Alias, OPERATOR};
use crate::access::Permission;
use crate::read::Params;
use crate::{Caller, Result, Service};

const DEFAULT_LIMIT: usize = 50;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditPage {
    pub entries: Vec<Entry>,
    pub next: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditVerdict {
    pub intact: bool,
    pub problem: Option<String>,
    /// Those that passed.
    pub entries: u64,
    /// Those that came before the first one that is still kept.
    pub dropped: u64,
    /// Signed with the evidence key, and only if the log is intact.
    pub head: Option<Note>,
}

/// With the pseudonyms of those who are not erased. Details that are not JSON become null, and then fail their hash.
fn entry(mut row: AuditRow, aliases: &[Alias]) -> Entry {
    let mut salts = BTreeMap::new();
    for Alias { person, name, salt, .. } in aliases {
        let is_author = row.by == *name;
        if is_author {
            row.by = person.to_string();
        }
        if is_author || row.details.contains(name.as_str()) {
            row.details = row.details.replace(&format!("\"{name}\""), &format!("\"{person}\""));
            salts.insert(person.to_string(), salt.clone());
        }
    }
    Entry {
        number: row.number,
        time: time::format(row.time),
        act: row.act,
        by: row.by,
        details: serde_json::from_str(&row.details).unwrap_or_default(),
        salts,
        previous: Hash(row.previous),
        hash: Hash(row.hash),
    }
}

impl Service {
    /// Newest first, unless `order` is `oldest`.
    pub fn audit_log(&self, caller: &Caller, mut params: Params) -> Result<AuditPage> {
        let (tenant, now) = (caller.may(Permission::Evidence)?, self.now());
        let limit = params.take_limit()?.unwrap_or(DEFAULT_LIMIT);
        let by = params.take("by", "a name", |by| Some(self.who_named(tenant, by)))?;
        let alias = by.as_ref().map(|by| self.keyed::<Alias>(tenant, by)).transpose()?.flatten();
        let order = |text: &str| ["newest", "oldest"].contains(&text).then_some(text == "oldest");
        let query = AuditQuery {
            oldest_first: params.take("order", "newest or oldest", order)?.unwrap_or(false),
            past: params.take("cursor", "the `next` of an earlier page", |text| text.parse().ok())?,
            time: params.take_time("from", now)?.unwrap_or(Nanos::MIN)
                ..params.take_time("to", now)?.unwrap_or(Nanos::MAX),
            act: params.take("act", "an act", |act| Some(act.to_ascii_lowercase()))?,
            by: alias.map(|alias| alias.name).or(by).map(String::from),
            limit: limit + 1,
        };
        params.refuse_others()?;
        let mut rows = self.control.audit_rows(tenant, &query)?;
        let next = (rows.len() > limit).then(|| rows[limit - 1].number.to_string());
        rows.truncate(limit);
        let aliases = self.all_keyed(tenant)?;
        Ok(AuditPage { entries: rows.into_iter().map(|row| entry(row, &aliases)).collect(), next })
    }

    /// What [`Caller::who`] gives for someone whom a user named: by that name, or by a person's raw id.
    pub(crate) fn who_named(&self, tenant: Tenant, typed: &str) -> Text {
        let is_stored = [SERVER, OPERATOR, "local"].contains(&typed)
            || ["key:", ALIAS].iter().any(|kind| typed.starts_with(kind))
            || privacy::is_stand_in(typed);
        let person = if typed.contains('@') { typed.to_ascii_lowercase() } else { typed.into() };
        if is_stored { typed.into() } else { self.as_stored(tenant, Class::Person, &person) }
    }

    /// Checks every hash and seal, and that the log passes through `since`, a head that was saved earlier.
    pub fn verify_audit(&self, caller: &Caller, mut params: Params) -> Result<AuditVerdict> {
        let tenant = caller.may(Permission::Evidence)?;
        let since = params.take("since", "the third line of a saved head, NUMBER:HASH", Head::parse)?;
        params.refuse_others()?;
        let (mut chain, mut entries) = (Chain::through(since), 0);
        let mut query = AuditQuery::oldest(PAGE);
        let outcome = loop {
            let rows = self.control.audit_rows(tenant, &query)?;
            let Some(last) = rows.last() else { break chain.finish() };
            query.past = Some(last.number as i64);
            // After the rows, since an alias is made before its first entry.
            let aliases = self.all_keyed(tenant)?;
            let check = |row: AuditRow| {
                let sealed = self.check_seal(tenant, &row);
                chain.push(&entry(row, &aliases)).and(sealed).map(|()| entries += 1)
            };
            if let Err(failure) = rows.into_iter().try_for_each(check) {
                break Err(failure);
            }
        };
        let (head, problem) = match outcome {
            Ok(head) => (Some(head.sign(&self.ledger.signer_of(tenant)?)), None),
            Err(failure) => (None, Some(failure.message)),
        };
        Ok(AuditVerdict { intact: problem.is_none(), problem, entries, dropped: chain.dropped(), head })
    }

    fn check_seal(&self, tenant: Tenant, row: &AuditRow) -> Result<(), Failure> {
        match row.seal.map_or(row.by == OPERATOR, |seal| seal == self.seal_key.seal(tenant, &row.hash)) {
            true => Ok(()),
            false => Err(Check::Signature.failed(format!("entry {} is not what this server wrote", row.number))),
        }
    }
}
