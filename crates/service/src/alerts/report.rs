//! Reading alerts, and which rules have been worth having.

use std::collections::BTreeMap;

use foldhash::HashMap;
use runfacts_model::query::{Condition, Items, Selection};
use runfacts_model::vocabulary::Incident;
use runfacts_model::{Tenant, TraceId};
use runfacts_store::control::documents::Which;
use serde::Serialize;
use serde_json::{Value, json};

use super::alert::{Alert, State};
use super::deliver::Line;
use super::silence::Silence;
use crate::access::Permission;
use crate::read::Params;
use crate::{Caller, Error, Result, Service};

/// The alerts that history and usefulness go back over.
const REMEMBERED: usize = 1_000;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Rules {
    pub rules: Vec<Usefulness>,
    pub receivers: BTreeMap<String, Line>,
}

/// Each alert that fired is one of `useful`, `expected` and `unlabelled`.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Usefulness {
    pub name: String,
    pub title: String,
    pub owner: Option<String>,
    pub runbook: Option<String>,
    pub fired: u64,
    /// A run that it pointed to has a label other than `expected_behaviour`.
    pub useful: u64,
    pub expected: u64,
    pub unlabelled: u64,
    /// The alerts with each label.
    pub incidents: BTreeMap<Incident, u64>,
}

impl Service {
    /// Newest first. Without `state`, those that are pending or firing.
    pub fn alerts(&self, caller: &Caller, mut params: Params) -> Result<Value> {
        let tenant = caller.may(Permission::Read)?;
        let state = |word: &String| serde_json::from_value(json!(word.to_lowercase())).ok();
        let states: Option<Vec<State>> = params.take_all("state").iter().map(state).collect();
        let states = states.ok_or(Error::BadRequest("`state` must be pending, firing or resolved".into()))?;
        let states = if states.is_empty() { vec![State::Pending, State::Firing] } else { states };
        let (rules, limit) = (params.take_all("rule"), params.take_limit()?.unwrap_or(REMEMBERED));
        if let Some((name, _)) = params.0.first() {
            return Err(Error::BadRequest(format!("`{name}` is not a parameter here. They are state, rule and limit")));
        }
        let which = if states.contains(&State::Resolved) { Which::Newest(REMEMBERED) } else { Which::Open };
        let mut alerts: Vec<Alert> = self.load(tenant, which)?;
        alerts.retain(|alert| states.contains(&alert.state) && (rules.is_empty() || rules.contains(&alert.rule)));
        let silences = self.silences_in_force(tenant)?;
        Ok(
            json!({"alerts": Value::from_iter(alerts.iter().take(limit).map(|alert| self.show_alert(alert, &silences)))}),
        )
    }

    pub fn alert(&self, caller: &Caller, id: &str) -> Result<Value> {
        let tenant = caller.may(Permission::Read)?;
        Ok(self.show_alert(&self.find(tenant, id)?, &self.silences_in_force(tenant)?))
    }

    fn show_alert(&self, alert: &Alert, silences: &[Silence]) -> Value {
        let mut shown = alert.shown(&self.alerting.url);
        shown["silenced_by"] =
            silences.iter().filter(|silence| silence.covers(alert)).map(|silence| silence.id).collect();
        shown["delivered"] = alert.memory.told.iter().map(|(receiver, told)| (receiver, json!(told.at))).collect();
        shown
    }

    pub fn alert_rules(&self, caller: &Caller) -> Result<Rules> {
        let tenant = caller.may(Permission::Read)?;
        let mut alerts: Vec<Alert> = self.load(tenant, Which::Newest(REMEMBERED))?;
        alerts.retain(|alert| alert.state != State::Pending);
        let labels =
            self.incident_labels(tenant, alerts.iter().flat_map(|alert| &alert.memory.named).copied().collect())?;
        let rules = self.alerting.rules.iter().cloned().map(|rule| {
            let mut row = Usefulness {
                name: rule.name,
                title: rule.title,
                owner: rule.owner,
                runbook: rule.runbook,
                ..Usefulness::default()
            };
            for alert in alerts.iter().filter(|alert| alert.rule == row.name) {
                let has = |label: &&Incident| {
                    alert.memory.named.iter().filter_map(|id| labels.get(id)).any(|own| own.contains(label))
                };
                let own: Vec<Incident> = Incident::ALL.iter().filter(has).copied().collect();
                row.fired += 1;
                match own[..] {
                    [] => row.unlabelled += 1,
                    [Incident::ExpectedBehaviour] => row.expected += 1,
                    _ => row.useful += 1,
                }
                own.into_iter().for_each(|label| *row.incidents.entry(label).or_default() += 1);
            }
            row
        });

        let name = self.control.tenants()?.into_iter().find(|(id, _)| *id == tenant).map(|(_, name)| name);
        let lines = self.alerting.lines.lock().clone();
        let receivers = self.alerting.receivers.iter().filter(|receiver| Some(&receiver.tenant) == name.as_ref());
        let receivers =
            receivers.map(|receiver| (receiver.name.clone(), lines.get(&receiver.name).cloned().unwrap_or_default()));
        Ok(Rules { rules: rules.collect(), receivers: receivers.collect() })
    }

    fn incident_labels(&self, tenant: Tenant, runs: Vec<TraceId>) -> Result<HashMap<TraceId, Vec<Incident>>> {
        let limit = runs.len().max(1);
        let labelled = Selection::all(tenant, Items::RUNS).with(Condition::Present("run.incidents"));
        let found = self.newest(labelled.with(Condition::Id("id", runs)), limit)?;
        Ok(found.iter().filter_map(|summary| Some((summary.id, summary.run.as_ref()?.incidents.clone()))).collect())
    }
}
