//! What the holds in force cover, among homes, records and evidence.

use std::ops::Range;

use foldhash::HashSet;
use runfacts_model::query::{Condition, Items, List};
use runfacts_model::time::SECOND;
use runfacts_model::{Field, Nanos, Record, Tenant, Text, TraceId, privacy};
use runfacts_store::control::documents::Which;
use serde::{Deserialize, Serialize};

use super::Hold;
use crate::documents::At;
use crate::evidence::Sealed;
use crate::lifecycle::counts::{Counts, homes, with_id};
use crate::lifecycle::subjects::{naming_person, naming_task};
use crate::{Result, Service};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Covers {
    Task(Text),
    Person(Text),
    Period { from: Option<At>, to: Option<At> },
}

pub(super) fn between(from: Option<At>, to: Option<At>) -> Range<Nanos> {
    from.map_or(Nanos::MIN, |from| from.0)..to.map_or(Nanos::MAX, |to| to.0)
}

impl Covers {
    pub(super) fn homes(&self) -> Condition {
        match self {
            Self::Task(task) => naming_task(task),
            Self::Person(person) => naming_person(person),
            Self::Period { from, to } => {
                let period = between(*from, *to);
                let was_arriving = Condition::All(vec![
                    Condition::Within("stored.received_s", period.start.div_euclid(SECOND)..i64::MAX),
                    Condition::Within("stored.first_received_s", i64::MIN..(period.end - 1).div_euclid(SECOND) + 1),
                ]);
                let during = |column| Condition::Within(column, period.clone());
                let has = |items: Items| Condition::Has(items, Box::new(during(items.time)));
                let happened =
                    [during("run.start"), during("stored.starts"), has(Items::ACTIONS), has(Items::RECEIPTS)];
                Condition::Any(happened.into_iter().chain([was_arriving]).collect())
            }
        }
    }

    fn record(&self, record: Record<'_>) -> bool {
        match self {
            Self::Task(task) => {
                record.text(Field::TaskId) == Some(task) || record.head.trace == TraceId::from_name(task)
            }
            Self::Person(person) => privacy::people_in(record).any(|name| name == person),
            Self::Period { from, to } => {
                [record.head.start, record.head.received].iter().any(|time| between(*from, *to).contains(time))
            }
        }
    }

    fn evidence(&self, entry: &Sealed) -> bool {
        match self {
            Self::Task(task) => {
                entry.facts.task_id == *task || entry.facts.packet.contains(&TraceId::from_name(task).to_string())
            }
            Self::Person(person) => entry.facts.packet.contains(person.as_str()),
            Self::Period { from, to } => {
                [entry.facts.time, entry.sealed].iter().any(|time| between(*from, *to).contains(time))
            }
        }
    }
}

/// A tenant's holds that are in force, with their ids.
pub(crate) struct InForce(pub(super) Vec<(u64, Covers)>);

impl InForce {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn without(mut self, ids: &[u64]) -> Self {
        self.0.retain(|(id, _)| !ids.contains(id));
        self
    }

    /// The summaries that any of them covers. `None` if there are no holds.
    pub fn homes(&self) -> Option<Condition> {
        (!self.is_empty()).then(|| Condition::Any(self.0.iter().map(|(_, covers)| covers.homes()).collect()))
    }

    /// Narrows a condition to what is not held.
    pub fn spare(&self, condition: Condition) -> Condition {
        Condition::All([condition].into_iter().chain(self.homes().map(Condition::negated)).collect())
    }

    pub(crate) fn cover_record(&self, record: Record<'_>) -> bool {
        self.0.iter().any(|(_, covers)| covers.record(record))
    }

    pub(crate) fn cover_person(&self, name: &str) -> bool {
        self.0.iter().any(|(_, covers)| matches!(covers, Covers::Person(person) if person == name))
    }

    /// The first that keeps a person's name in the audit log, where it has stood since a time.
    pub(crate) fn on_author(&self, name: &str, since: At) -> Option<u64> {
        let keeps = |covers: &Covers| match covers {
            Covers::Person(person) => person == name,
            Covers::Period { to, .. } => to.is_none_or(|to| since < to),
            Covers::Task(_) => false,
        };
        self.0.iter().find(|(_, covers)| keeps(covers)).map(|(id, _)| *id)
    }

    /// The first that covers any of an action's entries.
    pub(crate) fn on_evidence(&self, history: &[Sealed]) -> Option<u64> {
        self.0.iter().find(|(_, covers)| history.iter().any(|entry| covers.evidence(entry))).map(|(id, _)| *id)
    }

    /// For the audit log and for alerts, which are trimmed by time alone and may speak of any task or person.
    pub(crate) fn limit(&self, before: Nanos) -> Nanos {
        let first = |(_, covers): &(u64, Covers)| match covers {
            Covers::Period { from, .. } => between(*from, None).start,
            _ => Nanos::MIN,
        };
        self.0.iter().map(first).fold(before, Nanos::min)
    }
}

impl Service {
    pub(crate) fn holds_in_force(&self, tenant: Tenant) -> Result<InForce> {
        let holds = self.load::<Hold>(tenant, Which::Open)?.into_iter().rev();
        Ok(InForce(holds.filter_map(|hold| Some((hold.id, hold.covers?))).collect()))
    }

    pub(crate) fn is_held(&self, tenant: Tenant, holds: &InForce, id: TraceId) -> Result<bool> {
        let Some(held) = holds.homes() else { return Ok(false) };
        let selection = homes(tenant, with_id([id])).with(held);
        Ok(!self.telemetry.list(&List { selection, after: None, limit: 1 })?.is_empty())
    }

    /// Those of held runs. Their evidence is held with them, even if it does not itself say what the hold names.
    pub(crate) fn held_actions(&self, tenant: Tenant, holds: &InForce) -> Result<HashSet<Text>> {
        let mut ids = HashSet::default();
        if let Some(held) = holds.homes() {
            let with_actions =
                Condition::Has(Items::ACTIONS, Box::new(Condition::Within(Items::ACTIONS.time, between(None, None))));
            self.for_each_summary(homes(tenant, held).with(with_actions), |summary| {
                ids.extend(summary.actions.iter().map(|action| action.action_id.clone()));
            })?;
        }
        Ok(ids)
    }

    /// How much of some homes is held, and by which holds.
    pub(crate) fn held_among(&self, tenant: Tenant, holds: &InForce, among: &Condition) -> Result<(Counts, Vec<u64>)> {
        let count = |held: Condition| self.count_homes(homes(tenant, among.clone()).with(held));
        let all = holds.homes().map(count).transpose()?.unwrap_or_default();
        let mut ids = Vec::new();
        for (id, covers) in holds.0.iter().filter(|_| !all.is_nothing()) {
            ids.extend((!count(covers.homes())?.is_nothing()).then_some(*id));
        }
        Ok((all, ids))
    }
}
