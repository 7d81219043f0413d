//! Erasure of a person, a run, a task or a tenant.
//!
//! | File | Job |
//! |---|---|
//! | `case`, `work` | An erasure's subject, and its stages from the request to the signed report |
//! | `tombstones`, `laid` | What is erased, as keyed hashes, and where those are kept |
//! | `verdict` | What they mean for a record and for a home |
//! | `screen` | Keeping it out at intake |
//! | `sweep`, `lineage` | Finding it among the homes, also in runs that name no actor |
//! | `step`, `evidence`, `control` | Taking it out of the homes, of the ledger, and of the other control state |

mod case;
mod control;
mod evidence;
mod laid;
mod lineage;
mod screen;
mod step;
mod sweep;
mod tombstones;
mod verdict;
mod work;

use runfacts_evidence::erasure::Report;
use runfacts_model::{Class, Tenant, Text};
use runfacts_store::control::documents::Which;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(super) use self::case::Case;
use self::case::Subject;
pub(super) use self::laid::AllTombstones;
pub(super) use self::tombstones::Tombstone;
use super::counts::Counts;
use super::subjects::reference;
use crate::access::Permission;
use crate::audit::Act;
use crate::documents::At;
use crate::read::Params;
use crate::{Caller, Error, Result, Service};

/// Give one of `person`, `run`, `task` and `tenant`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewErasure {
    /// Their id as the agents send it, or their pseudonym.
    pub person: Option<String>,
    pub run: Option<String>,
    pub task: Option<String>,
    /// The name of the caller's own tenant.
    pub tenant: Option<String>,
    /// The id of the request or the ticket. It is all that ties the report to its subject.
    pub reference: Option<String>,
    /// Only say what it would remove.
    pub dry_run: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Of {
    Person,
    Run,
    Task,
    Tenant,
    /// What had arrived of a run before a late record showed it to be an erased subject's.
    LateData,
    /// What earlier erasures had to leave because of a hold.
    ReleasedHold,
    /// What a backup had of earlier erasures' subjects.
    Restore,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    DryRun,
    Hiding,
    /// No answer has it, and its bytes are being removed.
    Hidden,
    Complete,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Erasure {
    /// 0 in a dry run.
    pub id: u64,
    pub of: Of,
    pub reference: Option<Text>,
    pub state: State,
    pub requested: At,
    pub requested_by: Text,
    pub completed: Option<At>,
    /// So far.
    pub removed: Counts,
    /// What stays until these holds are released.
    pub held: Counts,
    pub holds: Vec<u64>,
    /// All of the above, signed, once it is complete.
    pub report: Option<Report>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Erasures {
    pub erasures: Vec<Erasure>,
    pub next: Option<String>,
}

impl Erasure {
    fn note_holds(&mut self, holds: impl IntoIterator<Item = u64>) {
        self.holds.extend(holds);
        self.holds.sort_unstable();
        self.holds.dedup();
    }
}

/// How the ledger names an erasure.
fn cause(id: u64) -> String {
    format!("erasure {id}")
}

impl Service {
    /// On return no answer has what was erased. Its bytes go in the background, and then the report is signed.
    pub fn erase(&self, caller: &Caller, new: NewErasure) -> Result<Erasure> {
        let tenant = caller.may(Permission::Administer)?;
        let (of, subject) = match (&new.person, &new.run, &new.task, &new.tenant) {
            (Some(name), None, None, None) => {
                (Of::Person, Subject::Person(self.named(tenant, Class::Person, "person", name)?))
            }
            (None, Some(name), None, None) => (Of::Run, Subject::Run(self.named(tenant, Class::Id, "run", name)?)),
            (None, None, Some(name), None) => (Of::Task, Subject::Task(self.named(tenant, Class::Id, "task", name)?)),
            (None, None, None, Some(name)) if name.trim() == self.identity(caller)?.tenant => {
                (Of::Tenant, Subject::Tenant)
            }
            (None, None, None, Some(_)) => {
                return Err(Error::Invalid("`tenant` must be the name of this key's own tenant".into()));
            }
            _ => return Err(Error::Invalid("give one of `person`, `run`, `task` and `tenant`".into())),
        };
        if matches!(&subject, Subject::Person(person) if *person == caller.who()) {
            return Err(Error::Forbidden("you would erase your own name from the audit log; ask another admin".into()));
        }
        let mut case = self.new_case(of, subject, self.on_record(caller)?);
        case.erasure.reference = reference(new.reference.as_deref())?;
        if new.dry_run {
            return self.rehearse(tenant, case);
        }

        let _turn = self.removal_turn(tenant)?;
        case.erasure.id = self.new_id::<Case>(tenant)?;
        let Erasure { id, reference, .. } = &case.erasure;
        self.audit(caller, Act::ErasureRequested, json!({"erasure": id, "of": of, "reference": reference}))?;
        self.save(tenant, &case, true)?;
        let hidden = self.hide(tenant, &mut case);
        self.lifecycle.wake();
        hidden.map(|()| case.erasure)
    }

    pub fn erasure(&self, caller: &Caller, id: &str) -> Result<Erasure> {
        Ok(self.find::<Case>(caller.may(Permission::Evidence)?, id)?.erasure)
    }

    /// Newest first.
    pub fn erasures(&self, caller: &Caller, mut params: Params) -> Result<Erasures> {
        let tenant = caller.may(Permission::Evidence)?;
        let id = params.take("cursor", "the `next` of an earlier page", |text| text.parse::<u32>().ok())?;
        let limit = params.take_limit()?.unwrap_or(50);
        params.refuse_others()?;
        let cases = self.load::<Case>(tenant, Which::Before { id: id.unwrap_or(u32::MAX).into(), limit: limit + 1 })?;
        let next = cases.get(limit).map(|first_left| (first_left.erasure.id + 1).to_string());
        Ok(Erasures { erasures: cases.into_iter().take(limit).map(|case| case.erasure).collect(), next })
    }

    fn new_case(&self, of: Of, subject: Subject, requested_by: Text) -> Case {
        let erasure = Erasure {
            id: 0,
            of,
            reference: None,
            state: State::Hiding,
            requested: At(self.now()),
            requested_by,
            completed: None,
            removed: Counts::default(),
            held: Counts::default(),
            holds: Vec::new(),
            report: None,
        };
        Case { erasure, subject: Some(subject), step: None, leads: Vec::new() }
    }

    /// Opens an erasure that follows from earlier ones. The background carries it out.
    fn follow_up(&self, tenant: Tenant, of: Of, subject: Subject, by: Text, reference: Option<Text>) -> Result<()> {
        let mut case = self.new_case(of, subject, by);
        (case.erasure.id, case.erasure.reference) = (self.new_id::<Case>(tenant)?, reference);
        self.audit_own(tenant, Act::ErasureRequested, json!({"erasure": case.erasure.id, "of": of}))?;
        self.save(tenant, &case, true)
    }

    pub(super) fn follow_up_on_release(&self, tenant: Tenant, hold: u64, by: Text) -> Result<()> {
        if self.tombstones(tenant)?.all().is_empty() {
            return Ok(());
        }
        self.follow_up(tenant, Of::ReleasedHold, Subject::Any, by, Some(format!("hold-{hold}").into()))
    }

    pub(super) fn follow_up_on_restore(&self, tenant: Tenant, later_holds: Vec<u64>) -> Result<()> {
        let open = self.load::<Case>(tenant, Which::Open)?;
        if open.iter().any(|case| case.erasure.of == Of::Restore && case.erasure.state == State::Hiding) {
            return Ok(());
        }
        self.follow_up(
            tenant,
            Of::Restore,
            Subject::Restored { later_holds },
            runfacts_evidence::trail::SERVER.into(),
            None,
        )
    }
}
