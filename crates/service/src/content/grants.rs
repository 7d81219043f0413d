//! Making, listing and ending grants.

use runfacts_model::content::ContentField;
use runfacts_model::limits::{GRANT_DAYS, LIVE_GRANTS};
use runfacts_model::time::{self, DAY, MINUTE};
use runfacts_model::{Class, Nanos, Tenant, Text};
use runfacts_store::content::GrantRow;
use runfacts_store::control::documents::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::cipher::GrantKey;
use super::scrub::Scrubbed;
use crate::access::Permission;
use crate::audit::Act;
use crate::documents::At;
use crate::uses::for_audit;
use crate::{Caller, Error, Result, Service};

const PURPOSE_CHARACTERS: usize = 200;

/// The workflow is named by at least one of `task_type`, `agent` and `service`, and all that are given must match.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewGrant {
    pub fields: Vec<ContentField>,
    pub task_type: Option<String>,
    pub agent: Option<String>,
    pub service: Option<String>,
    /// `(none)` for senders that name none.
    pub environment: String,
    /// The share of runs, above 0 and up to 1, which is the default.
    pub sample: Option<f64>,
    /// Why the content is needed.
    pub purpose: String,
    /// A length of time such as `4h`, or an RFC 3339 time.
    pub expires: String,
}

/// What was granted. It never changes.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "GrantTerms")]
pub struct Terms {
    pub fields: Vec<ContentField>,
    pub task_type: Option<Text>,
    pub agent: Option<Text>,
    pub service: Option<Text>,
    pub environment: Text,
    pub sample: f64,
    pub purpose: String,
    pub granted_by: Text,
    pub granted_at: At,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GrantState {
    Live,
    Expired,
    Revoked,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Grant {
    pub id: u64,
    pub state: GrantState,
    #[serde(flatten)]
    pub terms: Terms,
    pub expires_at: At,
    pub key_destroyed_at: Option<At>,
    pub revoked_by: Option<String>,
    /// Values stored in its life.
    pub captured: u64,
    pub captured_bytes: u64,
    /// Values that it covered, and that could not be scrubbed or were past a limit.
    pub dropped: u64,
    /// Values that came before anything had named their run's workflow or environment, and so were not captured.
    pub undecided: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Grants {
    pub grants: Vec<Grant>,
}

impl Service {
    pub fn grant_capture(&self, caller: &Caller, new: NewGrant) -> Result<Grant> {
        let (tenant, now) = (caller.may(Permission::Administer)?, self.now());
        let expires = expiry(&new.expires, now)?;
        let terms = self.terms(tenant, new, self.on_record(caller)?, now)?;
        let too_many =
            || Error::Invalid(format!("this tenant is at the limit of {LIVE_GRANTS} live grants; revoke one first"));
        if self.live_grants(tenant)?.len() >= LIVE_GRANTS {
            return Err(too_many());
        }
        let id = self.control.next_id(tenant, Kind::Grant)?;
        let details = json!({
            "grant": id, "fields": terms.fields, "task_type": terms.task_type, "agent": terms.agent,
            "service": terms.service, "environment": for_audit(&terms.environment), "sample": terms.sample.to_string(),
            "purpose": terms.purpose, "expires_at": At(expires),
        });
        self.audit(caller, Act::GrantCreated, details)?;
        let row = GrantRow {
            tenant,
            id,
            expires,
            terms: serde_json::to_string(&terms).expect("terms are plain data"),
            wrapped_key: Some(GrantKey::random()?.wrapped(&self.pseudonym_key, tenant, id)?),
            ..GrantRow::default()
        };
        if !self.content.store.add_grant(&row)? {
            return Err(too_many());
        }
        self.tend_content()?;
        shown(row, now)
    }

    /// Newest first. Anyone who reads runs may know that their content is being captured.
    pub fn grants(&self, caller: &Caller) -> Result<Grants> {
        let rows = self.content.store.grants(caller.may(Permission::Read)?)?;
        Ok(Grants { grants: rows.into_iter().map(|row| shown(row, self.now())).collect::<Result<_>>()? })
    }

    /// When this returns, the key and the values are gone from the files.
    pub fn revoke_grant(&self, caller: &Caller, id: &str) -> Result<Grant> {
        let tenant = caller.may(Permission::Administer)?;
        let find = || {
            let found = self.grants(caller)?.grants.into_iter().find(|grant| id.trim().parse() == Ok(grant.id));
            found.ok_or_else(|| Error::NotFound("no grant has this id; `runfacts content grants` lists them".into()))
        };
        let grant = find()?;
        if grant.state == GrantState::Live {
            self.audit(caller, Act::GrantRevoked, json!({"grant": grant.id}))?;
            self.content.store.end_grant(tenant, grant.id, self.now(), Some(self.on_record(caller)?.as_str()))?;
        }
        self.tend_content()?;
        self.content.store.scrub()?;
        find()
    }

    /// The key goes first: a failure to audit must not keep it.
    pub(super) fn expire_grant(&self, row: &GrantRow) -> Result<()> {
        match self.content.store.end_grant(row.tenant, row.id, self.now(), None)? {
            Some(values) => self.audit_own(row.tenant, Act::GrantExpired, json!({"grant": row.id, "values": values})),
            None => Ok(()),
        }
    }

    fn terms(&self, tenant: Tenant, new: NewGrant, granted_by: Text, now: Nanos) -> Result<Terms> {
        let invalid = |problem: String| Err(Error::Invalid(problem));
        let NewGrant { mut fields, task_type, agent, service, environment, sample, purpose, .. } = new;
        fields.sort();
        fields.dedup();
        if fields.is_empty() {
            return invalid(format!("`fields` must name at least one of {}", ContentField::WORDS.join(", ")));
        }
        let names = [task_type, agent, service];
        if names.iter().all(Option::is_none) || names.iter().flatten().any(|name| name.trim().is_empty()) {
            return invalid(
                "name the workflow by `task_type`, `agent` or `service`, and leave none of them empty".into(),
            );
        }
        if environment.trim().is_empty() {
            return invalid("`environment` is required. Give `(none)` for senders that name none".into());
        }
        let sample = sample.unwrap_or(1.0);
        if !(sample > 0.0 && sample <= 1.0) {
            return invalid("`sample` is a share above 0 and up to 1, such as 0.1".into());
        }
        let purpose = Some(purpose.trim()).filter(|text| (1..=PURPOSE_CHARACTERS).contains(&text.chars().count()));
        let Some(purpose) =
            purpose.filter(|text| !text.contains(char::is_control)).and_then(|text| Scrubbed::new(text.as_bytes()))
        else {
            return invalid(format!("`purpose` must say why, in one line of up to {PURPOSE_CHARACTERS} characters"));
        };
        let [task_type, agent, service] =
            names.map(|name| name.map(|name| self.as_stored(tenant, Class::Label, &name)));
        let (environment, purpose) = (self.label_or_none(tenant, &environment), purpose.text().into());
        Ok(Terms { fields, task_type, agent, service, environment, sample, purpose, granted_by, granted_at: At(now) })
    }
}

fn expiry(typed: &str, now: Nanos) -> Result<Nanos> {
    let expires = time::parse_duration(typed).map(|length| now.saturating_add(length)).or_else(|| time::parse(typed));
    expires.filter(|expires| (now + MINUTE..=now + GRANT_DAYS * DAY).contains(expires)).ok_or_else(|| {
        Error::Invalid(format!(
            "`expires` must be a length of time such as 4h, or an RFC 3339 time, from a minute to the limit of {GRANT_DAYS} days away"
        ))
    })
}

fn shown(row: GrantRow, now: Nanos) -> Result<Grant> {
    let damaged = |error| Error::Internal(format!("a stored grant cannot be read: {error}"));
    let state = match row.ended_by {
        Some(_) => GrantState::Revoked,
        None if row.ended.is_some() || row.expires <= now => GrantState::Expired,
        None => GrantState::Live,
    };
    Ok(Grant {
        id: row.id,
        state,
        terms: serde_json::from_str(&row.terms).map_err(damaged)?,
        expires_at: At(row.expires),
        key_destroyed_at: row.ended.map(At),
        revoked_by: row.ended_by,
        captured: row.captured,
        captured_bytes: row.bytes,
        dropped: row.missed.dropped,
        undecided: row.missed.undecided,
    })
}
