//! Silences: for a while, some alerts are not sent. They still fire, and are still listed.

use runfacts_model::time::{DAY, parse_duration};
use runfacts_model::{Class, Nanos, Tenant, Text};
use runfacts_store::control::documents::{Kind, Which};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::alert::{Alert, Cohort};
use crate::access::Permission;
use crate::audit::Act;
use crate::documents::{At, Document};
use crate::judge::check_code;
use crate::{Caller, Error, Result, Service};

/// Anything longer belongs in the config, where it is reviewed.
const LONGEST: Nanos = 30 * DAY;

#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewSilence {
    /// Stands for its rule and cohort.
    pub alert: Option<u64>,
    pub rule: Option<String>,
    pub cohort: Cohort,
    #[serde(rename = "for")]
    pub length: Option<String>,
    pub reason_code: Option<String>,
    pub by: Option<String>,
}

/// Who asked for something, and when.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Asked {
    pub at: At,
    /// The id of the caller's key; 0 in local mode.
    pub key: u32,
    /// A pseudonym.
    pub by: Option<Text>,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Silence {
    pub id: u64,
    pub rule: Option<String>,
    pub cohort: Cohort,
    pub until: At,
    pub reason_code: Option<String>,
    pub requested: Asked,
    pub lifted: Option<Asked>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Silences {
    pub silences: Vec<Silence>,
}

impl Document for Silence {
    const KIND: Kind = Kind::Silence;

    fn id(&self) -> u64 {
        self.id
    }
}

impl Silence {
    pub fn covers(&self, alert: &Alert) -> bool {
        self.rule.as_ref().is_none_or(|rule| *rule == alert.rule)
            && self.cohort.iter().all(|(name, value)| alert.cohort.get(name) == Some(value))
    }
}

impl Service {
    pub fn silence(&self, caller: &Caller, new: NewSilence) -> Result<Silence> {
        let tenant = caller.may(Permission::Respond)?;
        check_code("reason_code", new.reason_code.as_deref())?;
        let until = self.time_after(new.length.as_deref())?;
        let (rule, cohort) = match (new.alert, new.rule.is_some() || !new.cohort.is_empty()) {
            (Some(id), false) => {
                self.find::<Alert>(tenant, &id.to_string()).map(|alert| (Some(alert.rule), alert.cohort))?
            }
            (None, true) => {
                let cohort = self.cohort_to_silence(tenant, new.rule.as_deref(), new.cohort)?;
                (new.rule, cohort)
            }
            _ => return Err(Error::Invalid("give either `alert`, or one or both of `rule` and `cohort`".into())),
        };
        let silence = Silence {
            id: self.new_id::<Silence>(tenant)?,
            rule,
            cohort,
            until,
            reason_code: new.reason_code,
            requested: self.asked(tenant, caller, new.by.as_deref()),
            lifted: None,
        };
        let Silence { id, rule, reason_code, .. } = &silence;
        self.audit(
            caller,
            Act::Silenced,
            json!({"silence": id, "rule": rule, "until": until, "reason_code": reason_code}),
        )?;
        self.save(tenant, &silence, true).map(|()| silence)
    }

    pub fn lift_silence(&self, caller: &Caller, id: &str) -> Result<Silence> {
        let tenant = caller.may(Permission::Respond)?;
        let mut silence: Silence = self.find(tenant, id)?;
        self.audit(caller, Act::SilenceLifted, json!({"silence": silence.id}))?;
        silence.lifted.get_or_insert_with(|| self.asked(tenant, caller, None));
        self.save(tenant, &silence, false).map(|()| silence)
    }

    pub fn silences(&self, caller: &Caller) -> Result<Silences> {
        Ok(Silences { silences: self.silences_in_force(caller.may(Permission::Read)?)? })
    }

    pub(super) fn silences_in_force(&self, tenant: Tenant) -> Result<Vec<Silence>> {
        let mut silences: Vec<Silence> = self.load(tenant, Which::Open)?;
        for lapsed in silences.extract_if(.., |silence| silence.until.0 <= self.now()) {
            self.change_document(tenant, &lapsed.id.to_string(), |_: &mut Silence| false)?;
        }
        Ok(silences)
    }

    /// Refuses a silence that no alert could match.
    fn cohort_to_silence(&self, tenant: Tenant, rule: Option<&str>, typed: Cohort) -> Result<Cohort> {
        let all = &self.alerting.rules;
        let rules = || all.iter().filter(|known| rule.is_none_or(|rule| known.name == rule));
        if rules().next().is_none() {
            let names = Vec::from_iter(all.iter().map(|rule| rule.name.as_str())).join(", ");
            return Err(Error::Invalid(format!("`rule` must be one of {names}")));
        }
        if !rules().any(|rule| typed.keys().all(|name| rule.group_by.iter().any(|(known, _)| known == name))) {
            return Err(Error::Invalid("`cohort` may name only what the rule groups by, such as agent".into()));
        }
        Ok(typed.into_iter().map(|(name, value)| (name, self.as_stored(tenant, Class::Label, &value))).collect())
    }

    pub(super) fn asked(&self, tenant: Tenant, caller: &Caller, by: Option<&str>) -> Asked {
        Asked {
            at: At(self.now()),
            key: caller.sender().key,
            by: by.map(|by| self.as_stored(tenant, Class::Person, by)).or(caller.person()),
        }
    }

    /// An hour from now, unless `length` says otherwise.
    pub(super) fn time_after(&self, length: Option<&str>) -> Result<At> {
        let length = parse_duration(length.unwrap_or("1h")).filter(|length| (1..=LONGEST).contains(length));
        let wrong = || Error::Invalid("`for` must be a length of time up to 30d, such as 2h".into());
        length.map(|length| At(self.now() + length)).ok_or_else(wrong)
    }
}
