//! What people add afterwards. Each is one more event, so nothing is edited and an earlier word stays findable.

use runfacts_model::units::Time;
use runfacts_model::vocabulary::{Effect, Incident, Kind, Receipt, Reporter};
use runfacts_model::{Batch, EventName, Sender, Tenant};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::access::Permission;
use crate::audit::Act;
use crate::{Caller, Error, Result, Service};

/// In one entry of the audit log.
const RUNS_NAMED: usize = 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Label {
    pub incident: Option<Incident>,
    pub root_cause: Option<String>,
    /// The action that it is about, if not the whole run.
    pub action_id: Option<String>,
    /// Kept as a pseudonym, beside the id of the caller's key.
    pub by: Option<String>,
}

/// What a person found when they asked the provider.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settlement {
    pub receipt: Receipt,
    pub transaction_id: Option<String>,
    /// That of an unmatched receipt with this `transaction_id`, which then belongs to the action.
    pub idempotency_key: Option<String>,
    pub reason_code: Option<String>,
    pub by: Option<String>,
}

impl Service {
    pub fn label(&self, caller: &Caller, run: &str, label: &Label) -> Result<()> {
        let tenant = caller.may(Permission::Respond)?;
        check_code("root_cause", label.root_cause.as_deref())?;
        if label.incident.is_none() && label.root_cause.is_none() {
            return Err(Error::Invalid("give `incident`, `root_cause` or both".into()));
        }
        let (id, actions): (_, Vec<_>) = self.run(caller, run, |run| {
            (run.row.id, run.actions.into_iter().map(|action| action.row.action.action_id).collect())
        })?;
        if label.action_id.as_ref().is_some_and(|action| !actions.iter().any(|known| known == action)) {
            return Err(Error::Invalid("`action_id` is not an action of this run".into()));
        }
        let Label { incident, root_cause, action_id, .. } = label;
        let details = json!({"run": id, "action_id": action_id, "incident": incident, "root_cause": root_cause});
        self.audit(caller, Act::Labelled, details)?;
        self.enter(tenant, caller, EventName::Label, json!({"trace_id": id}), label)
    }

    pub fn settle(&self, caller: &Caller, action: &str, settlement: &Settlement) -> Result<()> {
        let tenant = caller.may(Permission::Respond)?;
        check_code("reason_code", settlement.reason_code.as_deref())?;
        let action = self.action(caller, action, |action| action.row.action)?;
        if action.effect == Effect::None {
            return Err(Error::Invalid("this action never started, so there is no effect to settle".into()));
        }
        let Settlement { receipt, reason_code, .. } = settlement;
        let details = json!({"action_id": action.action_id, "receipt": receipt, "reason_code": reason_code});
        self.audit(caller, Act::Settled, details)?;
        self.enter(tenant, caller, EventName::Receipt, json!({"action_id": action.action_id}), settlement)
    }

    /// An admin's key may also send labels as events. They get one entry for the request.
    pub(crate) fn audit_labels(&self, caller: &Caller, batch: &Batch) -> Result<()> {
        let labels =
            batch.iter().filter(|record| record.kind() == Kind::Event && record.event() == Some(EventName::Label));
        let homes = Vec::from_iter(labels.map(|label| label.home().id));
        match homes.len() {
            0 => Ok(()),
            count => {
                self.audit(caller, Act::Labelled, json!({"labels": count, "runs": homes[..count.min(RUNS_NAMED)]}))
            }
        }
    }

    /// Goes through intake like any other event, and so through the same filter.
    fn enter(
        &self,
        tenant: Tenant,
        caller: &Caller,
        name: EventName,
        mut event: serde_json::Value,
        fields: &impl Serialize,
    ) -> Result<()> {
        let own = json!({"event_name": name, "origin": "human", "time": Time(self.now())});
        for part in [own, json!(fields)] {
            part.as_object().into_iter().flatten().for_each(|(field, value)| event[field] = value.clone());
        }
        self.enter_events(tenant, caller, &event)
    }

    /// One event or a list, on a person's word.
    pub(crate) fn enter_events(&self, tenant: Tenant, caller: &Caller, events: &serde_json::Value) -> Result<()> {
        let builder = self.builder(tenant, Sender { speaks_as: Reporter::Human, ..caller.sender() });
        let (mut batch, _) = self.intake.events(events.to_string().as_bytes(), builder)?;
        let seen = self.before_screening(tenant)?;
        let screened = self.screen(tenant, &mut batch)?;
        let (mut passed, mut acknowledgement) = self.enqueue(batch, seen);
        drop(screened);
        while let Some(awaited) = acknowledgement {
            acknowledgement = self.after_storing(tenant, &mut passed, awaited.blocking_recv().ok())?;
        }
        Ok(())
    }
}

/// Codes are all that people may write, so that no free text gets in this way.
pub(crate) fn check_code(field: &str, code: Option<&str>) -> Result<()> {
    let is_code = |code: &str| {
        code.len() <= 64
            && code.starts_with(|c: char| c.is_ascii_uppercase())
            && code.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
    };
    match code.is_none_or(is_code) {
        true => Ok(()),
        false => Err(Error::Invalid(format!(
            "`{field}` must be an UPPER_SNAKE code of at most 64 characters, such as STALE_INDEX"
        ))),
    }
}
