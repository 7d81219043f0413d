//! Legal holds. What one covers is not expired, thinned or erased until it is released.

use std::ops::Range;

use foldhash::HashSet;
use runfacts_model::limits::HOLDS;
use runfacts_model::query::{Condition, Items, List};
use runfacts_model::time::SECOND;
use runfacts_model::{Class, Field, Nanos, Record, Tenant, Text, TraceId, privacy};
use runfacts_store::control::documents::{Kind, Which};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::counts::{Counts, homes, with_id};
use crate::access::Permission;
use crate::audit::Act;
use crate::documents::{At, Document};
use crate::evidence::Sealed;
use crate::read::Params;
use crate::{Caller, Error, Result, Service};

/// Give a task, a person, or one or both ends of a period.
#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewHold {
    pub task: Option<String>,
    /// Their id as the agents send it, or their pseudonym.
    pub person: Option<String>,
    /// RFC 3339, a date, or an age such as `7d`.
    pub from: Option<String>,
    pub to: Option<String>,
    /// The id of the matter or the ticket.
    pub reference: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Covers {
    Task(Text),
    Person(Text),
    Period { from: Option<At>, to: Option<At> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Hold {
    pub id: u64,
    /// Forgotten when it is released, so that an erasure leaves no name here.
    pub covers: Option<Covers>,
    pub reference: Option<Text>,
    pub placed: At,
    pub placed_by: Text,
    pub released: Option<At>,
    pub released_by: Option<Text>,
    /// What it covers now, apart from evidence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holding: Option<Counts>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Holds {
    /// Newest first.
    pub holds: Vec<Hold>,
}

impl Document for Hold {
    const KIND: Kind = Kind::Hold;

    fn id(&self) -> u64 {
        self.id
    }
}

/// The homes that name a person, as an actor or otherwise.
pub(crate) fn naming_person(person: &Text) -> Condition {
    Condition::Any(["run.actor", "stored.names"].map(|column| Condition::Text(column, vec![person.clone()])).into())
}

/// The runs of a task, and the homes that have records for them. A run without a task id is its own task.
pub(super) fn naming_task(task: &Text) -> Condition {
    let own = TraceId::from_name(task);
    Condition::Any(vec![
        Condition::Text("run.task_id", vec![task.clone()]),
        with_id([own]),
        Condition::Text("stored.names", vec![task.clone(), own.to_string().into()]),
    ])
}

fn between(from: Option<At>, to: Option<At>) -> Range<Nanos> {
    from.map_or(Nanos::MIN, |from| from.0)..to.map_or(Nanos::MAX, |to| to.0)
}

impl Covers {
    fn homes(&self) -> Condition {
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
pub(crate) struct InForce(Vec<(u64, Covers)>);

impl InForce {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn without(mut self, ids: &[u64]) -> Self {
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

    pub(super) fn cover_record(&self, record: Record<'_>) -> bool {
        self.0.iter().any(|(_, covers)| covers.record(record))
    }

    pub(super) fn cover_person(&self, name: &str) -> bool {
        self.0.iter().any(|(_, covers)| matches!(covers, Covers::Person(person) if person == name))
    }

    /// The first that keeps a person's name in the audit log, where it has stood since a time.
    pub(super) fn on_author(&self, name: &str, since: At) -> Option<u64> {
        let keeps = |covers: &Covers| match covers {
            Covers::Person(person) => person == name,
            Covers::Period { to, .. } => to.is_none_or(|to| since < to),
            Covers::Task(_) => false,
        };
        self.0.iter().find(|(_, covers)| keeps(covers)).map(|(id, _)| *id)
    }

    /// The first that covers any of an action's entries.
    pub(super) fn on_evidence(&self, history: &[Sealed]) -> Option<u64> {
        self.0.iter().find(|(_, covers)| history.iter().any(|entry| covers.evidence(entry))).map(|(id, _)| *id)
    }

    /// For the audit log and for alerts, which are trimmed by time alone and may speak of any task or person.
    pub(super) fn limit(&self, before: Nanos) -> Nanos {
        let first = |(_, covers): &(u64, Covers)| match covers {
            Covers::Period { from, .. } => between(*from, None).start,
            _ => Nanos::MIN,
        };
        self.0.iter().map(first).fold(before, Nanos::min)
    }
}

impl Service {
    pub fn place_hold(&self, caller: &Caller, new: NewHold) -> Result<Hold> {
        let (tenant, now) = (caller.may(Permission::Administer)?, self.now());
        let time = |name: &str, typed: &Option<String>| {
            let Some(typed) = typed else { return Ok(None) };
            let time = Params(vec![(name.into(), typed.clone())]).take_time(name, now)?;
            time.map(|time| Some(At(time))).ok_or_else(|| Error::Invalid(format!("`{name}` is empty")))
        };
        let covers = match (&new.task, &new.person, time("from", &new.from)?, time("to", &new.to)?) {
            (Some(task), None, None, None) => Covers::Task(self.named(tenant, Class::Id, "task", task)?),
            (None, Some(person), None, None) => Covers::Person(self.named(tenant, Class::Person, "person", person)?),
            (None, None, from, to) if between(from, to).is_empty() => {
                return Err(Error::Invalid("`from` must be before `to`".into()));
            }
            (None, None, from, to) if from.or(to).is_some() => Covers::Period { from, to },
            _ => {
                return Err(Error::Invalid(
                    "give one of `task`, `person`, and a period with `from`, `to` or both".into(),
                ));
            }
        };
        let reference = reference(new.reference.as_deref())?;

        // No removal is under way from here on, so nothing that it covers goes once it is placed.
        let _turn = self.removal_turn()?;
        self.telemetry.stop_stalled_removals(tenant)?;
        if self.holds_in_force(tenant)?.0.len() >= HOLDS {
            return Err(Error::Invalid(format!("a tenant may have {HOLDS} holds; release some, or hold a period")));
        }
        let hold = Hold {
            id: self.new_id::<Hold>(tenant)?,
            covers: Some(covers),
            reference,
            placed: At(now),
            placed_by: self.on_record(caller)?,
            released: None,
            released_by: None,
            holding: None,
        };
        self.audit(caller, Act::HoldPlaced, json!({"hold": hold.id, "reference": hold.reference}))?;
        self.save(tenant, &hold, true)?;
        self.write_journal()?;
        self.catch_up_on(tenant)?;
        self.with_holding(tenant, hold)
    }

    /// What an erasure had to leave because of it is erased now, with a report of its own.
    pub fn release_hold(&self, caller: &Caller, id: &str) -> Result<Hold> {
        let tenant = caller.may(Permission::Administer)?;
        let _turn = self.removal_turn()?;
        let hold: Hold = self.find(tenant, id)?;
        if hold.released.is_some() {
            return Ok(hold);
        }
        self.audit(caller, Act::HoldReleased, json!({"hold": hold.id, "reference": hold.reference}))?;
        // First, so that no crash can lose it. Until the hold is released it finds nothing new to erase.
        self.follow_up_on_release(tenant, hold.id, self.on_record(caller)?)?;
        let hold =
            Hold { covers: None, released: Some(At(self.now())), released_by: Some(self.on_record(caller)?), ..hold };
        self.save(tenant, &hold, false)?;
        self.lifecycle.schedule.lock().make_due();
        self.lifecycle.wake();
        self.write_journal().map(|()| hold)
    }

    /// Released ones too.
    pub fn holds(&self, caller: &Caller) -> Result<Holds> {
        let tenant = caller.may(Permission::Evidence)?;
        let holds = self.load_all(tenant)?.into_iter().map(|hold| self.with_holding(tenant, hold));
        Ok(Holds { holds: holds.collect::<Result<_>>()? })
    }

    fn with_holding(&self, tenant: Tenant, hold: Hold) -> Result<Hold> {
        let holding = hold.covers.as_ref().map(|covers| self.count_homes(homes(tenant, covers.homes())));
        Ok(Hold { holding: holding.transpose()?, ..hold })
    }

    pub(crate) fn holds_in_force(&self, tenant: Tenant) -> Result<InForce> {
        let holds = self.load::<Hold>(tenant, Which::Open)?.into_iter().rev();
        Ok(InForce(holds.filter_map(|hold| Some((hold.id, hold.covers?))).collect()))
    }

    pub(super) fn is_held(&self, tenant: Tenant, holds: &InForce, id: TraceId) -> Result<bool> {
        let Some(held) = holds.homes() else { return Ok(false) };
        let selection = homes(tenant, with_id([id])).with(held);
        Ok(!self.telemetry.list(&List { selection, after: None, limit: 1 })?.is_empty())
    }

    /// Those of held runs. Their evidence is held with them, even if it does not itself say what the hold names.
    pub(super) fn held_actions(&self, tenant: Tenant, holds: &InForce) -> Result<HashSet<Text>> {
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
    pub(super) fn held_among(&self, tenant: Tenant, holds: &InForce, among: &Condition) -> Result<(Counts, Vec<u64>)> {
        let count = |held: Condition| self.count_homes(homes(tenant, among.clone()).with(held));
        let all = holds.homes().map(count).transpose()?.unwrap_or_default();
        let mut ids = Vec::new();
        for (id, covers) in holds.0.iter().filter(|_| !all.is_nothing()) {
            ids.extend((!count(covers.homes())?.is_nothing()).then_some(*id));
        }
        Ok((all, ids))
    }

    /// What is stored for a name that an admin typed. A pseudonym that was pasted from an answer stays as it is.
    pub(super) fn named(&self, tenant: Tenant, class: Class, field: &str, typed: &str) -> Result<Text> {
        match typed.trim() {
            "" => Err(Error::Invalid(format!("`{field}` is empty"))),
            typed if typed.starts_with("p_") && privacy::is_stand_in(typed) => Ok(typed.into()),
            typed => Ok(self.as_stored(tenant, class, typed)),
        }
    }
}

/// It outlives any erasure, so it must be an id and not a name, an address or a sentence.
pub(super) fn reference(typed: Option<&str>) -> Result<Option<Text>> {
    let problem = || Error::Invalid("`reference` must be an id that names nobody, such as CASE-1042".into());
    typed
        .map(|typed| privacy::as_is(Class::Id, typed.trim().as_bytes()).map(Text::from).ok_or_else(problem))
        .transpose()
}
