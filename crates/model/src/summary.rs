//! The one row that the fold writes for each home.

use serde::{Deserialize, Serialize};

use crate::Text;
use crate::action::{Action, UnmatchedReceipt};
use crate::id::{Home, Tenant, TraceId};
use crate::link::Link;
use crate::run::Run;
use crate::time::Nanos;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub tenant: Tenant,
    pub id: TraceId,
    /// The links that the home offers.
    pub links: Vec<Link>,
    /// When the clock alone will next change this row.
    pub deadline: Option<Nanos>,
    /// When the worker put it, in milliseconds since the epoch. It rises from one put to the next.
    pub changed: i64,
    /// `None` for a trace with no agent, model, tool or event in it, and for events outside any run.
    pub run: Option<Box<Run>>,
    /// Each action stands in one row: that of the run that first started it, else of the first that mentions it.
    pub actions: Vec<Action>,
    pub receipts: Vec<UnmatchedReceipt>,
    pub stored: Stored,
}

/// What retention, holds and erasure need to know of a home without reading its records.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stored {
    /// When the last record arrived of it, or of the run or the actions that it shares records with. In whole seconds,
    /// which take a few bits a row.
    pub received_s: i64,
    /// When the first did.
    pub first_received_s: i64,
    /// When its last span arrived. `None` if it has none that could expire.
    pub spans_received_s: Option<i64>,
    pub spans: i64,
    pub events: i64,
    /// The people and tasks that it names, and the runs that it has records of or for, with their people and tasks.
    /// Its own run's are left out, so most rows have none.
    pub names: Vec<Text>,
    /// When those other runs began.
    pub starts: Vec<Nanos>,
}

impl Summary {
    pub fn home(&self) -> Home {
        Home { tenant: self.tenant, id: self.id }
    }

    /// The times by which lists and totals find the row and what is nested in it.
    pub fn times(&self) -> impl Iterator<Item = Nanos> {
        let actions = self.actions.iter().map(|action| action.time);
        let receipts = self.receipts.iter().map(|receipt| receipt.time);
        self.run.iter().map(|run| run.start).chain(actions).chain(receipts).map(|time| time.0)
    }
}
