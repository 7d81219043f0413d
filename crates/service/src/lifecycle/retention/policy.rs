//! How long each kind of data is kept, and who said so.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use runfacts_model::time::{DAY, HOUR, SECOND};
use runfacts_model::{Nanos, Tenant};
use runfacts_store::control::documents::{Kind, Which};
use serde::{Deserialize, Serialize};

use super::period::Period;
use crate::documents::Document;
use crate::{Error, Result, Service};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Content,
    Spans,
    /// With their events and totals, other traces' events, alerts and stop requests.
    Runs,
    Evidence,
    Audit,
}

impl Purpose {
    pub const ALL: [Self; 5] = [Self::Content, Self::Spans, Self::Runs, Self::Evidence, Self::Audit];

    fn built_in(self) -> Period {
        match self {
            Self::Content => Period::For(3 * DAY),
            Self::Spans => Period::For(30 * DAY),
            Self::Runs => Period::For(400 * DAY),
            Self::Evidence | Self::Audit => Period::Forever,
        }
    }
}

/// `[retention]` in the config.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    content: Option<Period>,
    spans: Option<Period>,
    runs: Option<Period>,
    evidence: Option<Period>,
    audit: Option<Period>,
    /// By the tenant's name.
    tenants: BTreeMap<String, BTreeMap<Purpose, Period>>,
    /// Relative to the config file.
    pub journal: Option<PathBuf>,
}

/// What a tenant's admin has set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Chosen {
    /// Rises with each change, so that a restore can tell the later.
    pub revision: u64,
    pub periods: BTreeMap<Purpose, Period>,
}

impl Document for Chosen {
    const KIND: Kind = Kind::Retention;

    fn id(&self) -> u64 {
        1
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SetBy {
    Default,
    Config,
    Admin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Kept {
    pub period: Period,
    pub set_by: SetBy,
}

/// The periods in force in one tenant.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct Policy(BTreeMap<Purpose, Kept>);

impl Config {
    pub(super) fn policy(&self, tenant: Option<&str>, chosen: &Chosen) -> Policy {
        let for_all = [self.content, self.spans, self.runs, self.evidence, self.audit];
        let kept = |(purpose, for_all): (Purpose, Option<Period>)| {
            let own = tenant.and_then(|tenant| self.tenants.get(tenant)?.get(&purpose)).copied();
            let (period, set_by) = match (chosen.periods.get(&purpose), own.or(for_all)) {
                (Some(period), _) => (*period, SetBy::Admin),
                (None, Some(period)) => (period, SetBy::Config),
                (None, None) => (purpose.built_in(), SetBy::Default),
            };
            (purpose, Kept { period, set_by })
        };
        Policy(Purpose::ALL.into_iter().zip(for_all).map(kept).collect())
    }
}

impl Policy {
    pub(super) fn period(&self, purpose: Purpose) -> Period {
        self.0[&purpose].period
    }

    /// What was received before this has expired. Content and spans do not outlive their run.
    pub(super) fn expired_before(&self, purpose: Purpose, now: Nanos) -> Option<Nanos> {
        let of_run = if purpose <= Purpose::Runs { self.period(Purpose::Runs) } else { Period::Forever };
        match self.period(purpose).min(of_run) {
            Period::For(length) => Some(now.saturating_sub(length)),
            Period::Forever => None,
        }
    }

    /// The periods that the config makes longer than they would be without it.
    pub(super) fn lengthened(&self) -> BTreeMap<Purpose, Period> {
        let longer =
            self.0.iter().filter(|(purpose, kept)| kept.set_by == SetBy::Config && kept.period > purpose.built_in());
        longer.map(|(purpose, kept)| (*purpose, kept.period)).collect()
    }

    /// Passes fall on multiples of their interval, so that tenants who share one are served together.
    pub(super) fn next_pass(&self, now: Nanos) -> Nanos {
        let every = match Purpose::ALL.map(|purpose| self.period(purpose)).into_iter().min() {
            Some(Period::For(shortest)) => (shortest / 10).clamp(SECOND, HOUR),
            _ => HOUR,
        };
        now - now.rem_euclid(every) + every
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let (evidence, runs) = (self.period(Purpose::Evidence), self.period(Purpose::Runs));
        match evidence < runs {
            true => {
                Err(format!("`evidence` ({evidence}) must be at least as long as `runs` ({runs}), which it outlives"))
            }
            false => Ok(()),
        }
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [content, spans, runs, evidence, audit] = Purpose::ALL.map(|purpose| self.period(purpose));
        write!(
            f,
            "content {content}; spans {spans}; runs, events and totals {runs}; evidence {evidence}; audit {audit}"
        )
    }
}

impl Service {
    pub(in crate::lifecycle) fn chosen_retention(&self, tenant: Tenant) -> Result<Chosen> {
        Ok(self.load(tenant, Which::Id(1))?.pop().unwrap_or_default())
    }

    pub(super) fn retention_with(&self, tenant: Tenant, chosen: &Chosen) -> Result<Policy> {
        let tenants = if self.lifecycle.config.tenants.is_empty() { Vec::new() } else { self.control.tenants()? };
        let name = tenants.into_iter().find(|(known, _)| *known == tenant).map(|(_, name)| name);
        Ok(self.lifecycle.config.policy(name.as_deref(), chosen))
    }

    pub(super) fn retention_of(&self, tenant: Tenant) -> Result<Policy> {
        self.retention_with(tenant, &self.chosen_retention(tenant)?)
    }

    /// A misspelt tenant would otherwise lose its data at the default time.
    pub(in crate::lifecycle) fn check_retention_config(&self) -> Result<()> {
        let (config, tenants) = (&self.lifecycle.config, self.control.tenants()?);
        if let Some(name) = config.tenants.keys().find(|name| tenants.iter().all(|(_, known)| known != *name)) {
            let problem = "there is no such tenant; `runfacts key create` makes one";
            return Err(Error::Setup(format!("[retention.tenants.{name}] in the config: {problem}")));
        }
        let mut names = config.tenants.keys().map(|name| Some(name.as_str())).chain([None]);
        let checked = names.try_for_each(|name| config.policy(name, &Chosen::default()).check());
        checked.map_err(|problem| Error::Setup(format!("[retention] in the config: {problem}")))?;
        tenants.iter().try_for_each(|(tenant, name)| self.check_no_period_is_forgotten(*tenant, name))
    }

    /// One start without `--config` would otherwise remove all that is older than the defaults.
    fn check_no_period_is_forgotten(&self, tenant: Tenant, name: &str) -> Result<()> {
        for (purpose, period) in self.progress(tenant)?.lengthened {
            if self.retention_of(tenant)?.0[&purpose].set_by == SetBy::Default {
                let (key, default) = (serde_json::json!(purpose), purpose.built_in());
                let key = key.as_str().unwrap_or_default();
                return Err(Error::Setup(format!(
                    "the tenant {name} kept `{key}` for {period} by its config, and this config does not say. Give that \
                     --config or, to remove what is older than the default, write {key} = \"{default}\" under [retention]"
                )));
            }
        }
        Ok(())
    }

    pub(in crate::lifecycle) fn log_retention(&self) -> Result<()> {
        let for_all = self.lifecycle.config.policy(None, &Chosen::default()).to_string();
        tracing::info!("retention, from the time of receipt: {for_all}");
        for (tenant, name) in self.control.tenants()? {
            let own = self.retention_of(tenant)?.to_string();
            if own != for_all {
                tracing::info!("retention in the tenant {name}: {own}");
            }
        }
        Ok(())
    }
}
