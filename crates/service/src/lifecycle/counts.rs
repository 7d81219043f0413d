//! How much was removed, would be, or is held.

use std::ops::AddAssign;

use runfacts_model::query::{Condition, Items, Measure, Selection, Totals};
use runfacts_model::{Tenant, TraceId};
use serde::{Deserialize, Serialize};

use crate::{Result, Service};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Counts {
    pub runs: u64,
    /// Traces that are not runs, and events outside any run, such as receipts, by what they name.
    pub other_traces: u64,
    pub actions: u64,
    pub spans: u64,
    pub events: u64,
    /// Records that stay, without the person's name.
    pub records_anonymised: u64,
    /// Entries of the ledger. Their leaves stay.
    pub evidence_entries: u64,
    /// Actions whose evidence was sealed again, without the person's name or the erased run.
    pub evidence_resealed: u64,
    pub content_values: u64,
    /// Alerts, silences and stop requests, removed or changed.
    pub alerts: u64,
    pub audit_entries: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.runs += more.runs;
        self.other_traces += more.other_traces;
        self.actions += more.actions;
        self.spans += more.spans;
        self.events += more.events;
        self.records_anonymised += more.records_anonymised;
        self.evidence_entries += more.evidence_entries;
        self.evidence_resealed += more.evidence_resealed;
        self.content_values += more.content_values;
        self.alerts += more.alerts;
        self.audit_entries += more.audit_entries;
    }
}

impl Counts {
    pub fn is_nothing(&self) -> bool {
        *self == Self::default()
    }
}

pub(super) fn homes(tenant: Tenant, condition: Condition) -> Selection {
    Selection::all(tenant, Items::HOMES).with(condition)
}

pub(super) fn with_id(ids: impl IntoIterator<Item = TraceId>) -> Condition {
    Condition::Id("id", ids.into_iter().collect())
}

pub(super) fn is_a_run() -> Condition {
    Condition::Present("run.start")
}

impl Service {
    /// What some homes hold.
    pub(super) fn count_homes(&self, selection: Selection) -> Result<Counts> {
        let sums = ["actions.attempt_count", "stored.spans", "stored.events"].map(Measure::Sum);
        let measures = [Measure::Count.only(is_a_run())].into_iter().chain(sums).collect();
        let all = self.telemetry.totals(&Totals { selection, group_by: Vec::new(), measures })?.pop();
        Ok(all.map_or_else(Counts::default, |all| Counts {
            runs: all.measured[0].sum() as u64,
            other_traces: all.items - all.measured[0].sum() as u64,
            actions: all.measured[1].values(),
            spans: all.measured[2].sum() as u64,
            events: all.measured[3].sum() as u64,
            ..Counts::default()
        }))
    }
}
