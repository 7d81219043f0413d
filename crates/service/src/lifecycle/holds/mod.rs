//! Legal holds. What one covers is not expired, thinned or erased until it is released.

mod covers;

pub(crate) use covers::InForce;
use covers::{Covers, between};
use runfacts_model::limits::HOLDS;
use runfacts_model::{Class, Tenant, Text};
use runfacts_store::control::documents::Kind;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::counts::{Counts, homes};
use super::subjects::reference;
use crate::access::Permission;
use crate::audit::Act;
use crate::documents::{At, Document};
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
        let _turn = self.removal_turn(tenant)?;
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
        let _turn = self.removal_turn(tenant)?;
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
}
