//! An erasure while it is under way, and its subject.

use runfacts_model::query::Condition;
use runfacts_model::{Nanos, Text, TraceId};
use runfacts_store::control::documents::Kind;
use runfacts_store::control::ledger::Tag;
use serde::{Deserialize, Serialize};

use super::step::Step;
use super::sweep::GRACE;
use super::tombstones::Name;
use super::{Erasure, State};
use crate::documents::Document;
use crate::lifecycle::counts::with_id;
use crate::lifecycle::subjects::{naming_person, naming_task};

/// An erasure, with what only the work on it needs. That is forgotten before the control store is scrubbed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::lifecycle) struct Case {
    pub erasure: Erasure,
    /// `None` once nothing is left to find.
    pub(super) subject: Option<Subject>,
    pub(super) step: Option<Step>,
    /// The ledger's tags for the homes that have gone.
    pub(super) leads: Vec<Tag>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Subject {
    Person(Text),
    Run(Text),
    Task(Text),
    Tenant,
    Homes(Vec<TraceId>),
    /// Whatever any tombstone covers.
    Any,
    /// The same, in data from a backup. These holds came after it was erased, and must not bring it back.
    Restored {
        later_holds: Vec<u64>,
    },
}

impl Document for Case {
    const KIND: Kind = Kind::Erasure;

    fn id(&self) -> u64 {
        self.erasure.id
    }
}

impl Case {
    /// As the journal keeps it: an unfinished one can be finished from its tombstones alone.
    pub fn without_names(self) -> Self {
        match self.erasure.state {
            State::Complete => self,
            _ => Self {
                erasure: Erasure { state: State::Hiding, ..self.erasure },
                subject: Some(Subject::Any),
                step: None,
                leads: Vec::new(),
            },
        }
    }

    pub fn is_open(&self) -> bool {
        self.erasure.state != State::Complete
    }
}

impl Subject {
    /// The homes among which its own are.
    pub fn among(&self) -> Condition {
        match self {
            Self::Person(person) => naming_person(person),
            Self::Task(task) => naming_task(task),
            Self::Run(name) => Condition::Any(vec![
                with_id([TraceId::from_name(name)]),
                Condition::Text("run.run_id", vec![name.clone()]),
            ]),
            Self::Homes(ids) => with_id(ids.iter().copied()),
            Self::Tenant | Self::Any | Self::Restored { .. } => Condition::Present("id"),
        }
    }

    /// What it lays tombstones on, and for how long.
    pub fn names(&self, requested: Nanos) -> Vec<(Name<'_>, Nanos)> {
        match self {
            Self::Person(person) => vec![(Name::Person(person), requested.saturating_add(GRACE))],
            Self::Run(name) => vec![(Name::Run(TraceId::from_name(name)), Nanos::MAX)],
            Self::Task(task) => {
                let own = TraceId::from_hex(task.as_bytes()).map(Name::Run);
                own.into_iter().chain([Name::Task(task)]).map(|name| (name, Nanos::MAX)).collect()
            }
            Self::Tenant => vec![(Name::Tenant, requested)],
            Self::Homes(_) | Self::Any | Self::Restored { .. } => Vec::new(),
        }
    }
}
