//! Uses are separate: data leaves only for a purpose that its tenant's policy allows.
//!
//! | File | Job |
//! |---|---|
//! | here | The policy, and the check that every export makes |
//! | `cases` | Which runs are evaluation cases, and the little that leaves of one |
//! | `review` | The queue in which people accept or reject them |

mod cases;
mod review;

pub use cases::{Case, Reason};
pub use review::{CasePage, Decision, NewDecision, QueuedCase, ReviewPage, Verdict};
use runfacts_model::query::Condition;
use runfacts_model::{Class, Tenant, Text};
use runfacts_store::control::documents::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::access::Permission;
use crate::audit::Act;
use crate::documents::{At, Keyed};
use crate::read::filters::NONE;
use crate::{Caller, Error, Result, Service};

/// The one purpose that is allowed until an admin says otherwise.
pub const OPERATIONS: &str = "operations";
pub const EVALUATION: &str = "evaluation";
const ALWAYS_LISTED: [&str; 3] = [OPERATIONS, EVALUATION, "training"];

const TIER: &str = "run.account_tier";
const NAME_BYTES: usize = 40;

/// What the policy says of one purpose.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Use {
    pub purpose: String,
    pub allowed: bool,
    /// The account tiers that it is limited to. Null for all of them.
    pub tiers: Option<Vec<Text>>,
    /// Null for a default.
    pub set_by: Option<Text>,
    pub set_at: Option<At>,
}

impl Keyed for Use {
    const KIND: Kind = Kind::Use;

    fn key(&self) -> String {
        self.purpose.clone()
    }
}

impl Use {
    fn by_default(purpose: &str) -> Self {
        Self { purpose: purpose.into(), allowed: purpose == OPERATIONS, tiers: None, set_by: None, set_at: None }
    }

    /// For the audit log.
    pub(crate) fn details(&self) -> serde_json::Value {
        let tiers = self.tiers.as_ref().map(|tiers| Vec::from_iter(tiers.iter().map(|tier| for_audit(tier))));
        json!({"policy": "uses", "purpose": self.purpose, "allowed": self.allowed, "tiers": tiers})
    }

    fn conditions(self) -> Vec<Condition> {
        Vec::from_iter(self.tiers.map(|tiers| match tiers.iter().any(|tier| tier == NONE) {
            true => Condition::Any(vec![Condition::Text(TIER, tiers), Condition::Present(TIER).negated()]),
            false => Condition::Text(TIER, tiers),
        }))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UseChange {
    pub allowed: bool,
    /// Limits it to runs with one of these values of `account_tier`. `(none)` stands for runs that have none.
    pub tiers: Option<Vec<String>>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Uses {
    pub uses: Vec<Use>,
}

impl Service {
    /// Refuses a purpose that the policy does not allow. Otherwise gives the conditions on runs that everything which
    /// leaves for it must pass; what belongs to no run passes only if there are none. The caller audits the export.
    pub fn permit_use(&self, caller: &Caller, purpose: &str) -> Result<Vec<Condition>> {
        let (tenant, purpose) = (caller.may(Permission::Read)?, purpose_named(purpose)?);
        let rule = self.keyed(tenant, &purpose)?.unwrap_or_else(|| Use::by_default(&purpose));
        if rule.allowed {
            return Ok(rule.conditions());
        }
        let allowed =
            Vec::from_iter(self.policy(tenant)?.into_iter().filter(|rule| rule.allowed).map(|rule| rule.purpose));
        let allowed = if allowed.is_empty() { "none".into() } else { allowed.join(", ") };
        Err(Error::Forbidden(format!(
            "this tenant's policy does not allow the purpose `{purpose}` (it allows {allowed}). An admin can allow it with `runfacts uses allow {purpose}`"
        )))
    }

    pub fn uses(&self, caller: &Caller) -> Result<Uses> {
        Ok(Uses { uses: self.policy(caller.may(Permission::Read)?)? })
    }

    pub fn set_use(&self, caller: &Caller, purpose: &str, change: UseChange) -> Result<Use> {
        let (tenant, purpose) = (caller.may(Permission::Administer)?, purpose_named(purpose)?);
        if let Some(tiers) = &change.tiers
            && (!change.allowed || tiers.is_empty() || tiers.iter().any(|tier| tier.trim().is_empty()))
        {
            return Err(Error::Invalid(
                "`tiers` limits a purpose that is allowed, and names at least one tier. Leave it out for all".into(),
            ));
        }
        let stored = |tier: &String| self.label_or_none(tenant, tier);
        let rule = Use {
            purpose,
            allowed: change.allowed,
            tiers: change.tiers.map(|tiers| tiers.iter().map(stored).collect()),
            set_by: Some(self.on_record(caller)?),
            set_at: Some(At(self.now())),
        };
        self.audit(caller, Act::PolicyChanged, rule.details())?;
        self.put_keyed(tenant, &rule)?;
        self.write_journal().map(|()| rule)
    }

    /// A label as it is stored, or [`NONE`].
    pub(crate) fn label_or_none(&self, tenant: Tenant, typed: &str) -> Text {
        if typed.trim() == NONE { NONE.into() } else { self.as_stored(tenant, Class::Label, typed) }
    }

    fn policy(&self, tenant: Tenant) -> Result<Vec<Use>> {
        let mut set: Vec<Use> = self.all_keyed(tenant)?;
        let mut take = |purpose: &str| set.extract_if(.., |rule| rule.purpose == purpose).next();
        let usual = ALWAYS_LISTED.map(|purpose| take(purpose).unwrap_or_else(|| Use::by_default(purpose)));
        Ok(usual.into_iter().chain(set.into_iter().rev()).collect())
    }
}

/// The audit log keeps only names and ids, and [`NONE`] looks like neither.
pub(crate) fn for_audit(label: &str) -> &str {
    if label == NONE { "_none_" } else { label }
}

fn purpose_named(typed: &str) -> Result<String> {
    let name = typed.trim().to_ascii_lowercase();
    let is_name = name.len() <= NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    is_name.then_some(name).ok_or_else(|| {
        Error::Invalid(format!(
            "a purpose is one word of up to {NAME_BYTES} letters, digits, `-` and `_`, such as operations, evaluation or training"
        ))
    })
}

/// Whether a run is in a sample of the given share. Each `draw` picks its own runs, and always the same ones.
pub(crate) fn is_drawn(draw: &str, run: runfacts_model::TraceId, share: f64) -> bool {
    let hash = blake3::Hasher::new().update(draw.as_bytes()).update(&run.0).finalize();
    let number = u32::from_le_bytes(*hash.as_bytes().first_chunk().expect("32 bytes"));
    f64::from(number) < share * 2f64.powi(32)
}
