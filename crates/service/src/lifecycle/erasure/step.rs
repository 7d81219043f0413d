//! Takes what a sweep has found out of every answer.
//!
//! A step is planned, then written down with its counts, then carried out. Carrying it out again changes nothing, and
//! what it has removed is not found again, so a crash at any point neither loses nor repeats a count.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use runfacts_model::query::Condition;
use runfacts_model::summary::Summary;
use runfacts_model::vocabulary::Kind;
use runfacts_model::{Batch, Nanos, Record, TraceId};
use serde::{Deserialize, Serialize};

use super::sweep::{HOMES_AT_ONCE, Plan, Sweep};
use super::verdict::Verdict;
use crate::evidence::Unsealed;
use crate::lifecycle::counts::{Counts, homes, with_id};
use crate::lifecycle::edit;
use crate::{Error, Result};

/// How often homes are worked out anew because they keep changing.
const TRIES: usize = 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Step {
    Homes {
        gone: Vec<TraceId>,
        edited: Vec<TraceId>,
        /// Those of the edited that lose a record or a name. Their captured content goes too.
        changed: Vec<TraceId>,
    },
    /// All that is not held.
    Tenant,
}

impl Sweep<'_> {
    /// The step that carries out a plan, and what it removes.
    pub fn step(&self, plan: Plan) -> Result<(Step, Counts)> {
        let Plan { mut gone, related: mut edited, .. } = plan;
        let mut counts = Counts::default();
        let (mut emptied, mut changed) = (HashSet::default(), Vec::new());
        for (id, records) in self.service.records_of(self.tenant, &edited)? {
            if records.iter().all(|record| self.tombstones.verdict(record, false) == Verdict::Drop) {
                emptied.insert(id);
                continue;
            }
            let (mut seen, before) = (HashSet::default(), counts);
            for record in records.iter().filter(|record| seen.insert(record.fingerprint())) {
                match self.tombstones.verdict(record, false) {
                    Verdict::Keep => {}
                    Verdict::Anonymise => counts.records_anonymised += 1,
                    Verdict::Drop if record.kind().is_span() => counts.spans += 1,
                    Verdict::Drop => counts.events += u64::from(record.kind() == Kind::Event),
                }
            }
            changed.extend((counts != before).then_some(id));
        }
        gone.extend(edited.extract_if(.., |id| emptied.contains(id)));
        if !gone.is_empty() {
            counts += self.service.count_homes(homes(self.tenant, with_id(gone.iter().copied())))?;
        }
        Ok((Step::Homes { gone, edited, changed }, counts))
    }

    pub fn carry_out(&self, step: &Step) -> Result<()> {
        let (gone, edited) = match step {
            Step::Tenant => {
                return self.service.remove_homes(&homes(self.tenant, self.holds.spare(Condition::Present("id"))));
            }
            Step::Homes { gone, edited, .. } => (gone, edited),
        };
        if !gone.is_empty() {
            self.service.remove_homes(&homes(self.tenant, with_id(gone.iter().copied())))?;
        }
        for ids in edited.chunks(HOMES_AT_ONCE) {
            let mut tries = 0..TRIES;
            while !self.edit(ids)? {
                let busy = "the runs that name what is erased keep changing; the erasure goes on in the background";
                tries.next().ok_or(Error::Unavailable(busy.into()))?;
            }
        }
        Ok(())
    }

    /// Gives the number of values.
    pub fn remove_content(&self, step: &Step) -> Result<u64> {
        let Self { service, tenant, holds, .. } = self;
        match step {
            Step::Homes { gone, changed, .. } => {
                service.remove_content_of_runs(*tenant, &[&gone[..], changed].concat())
            }
            Step::Tenant if holds.is_empty() => service.remove_content_of_tenant(*tenant),
            Step::Tenant => service.expire_content(*tenant, Nanos::MAX, holds, false),
        }
    }

    /// Gives false if some changed meanwhile.
    fn edit(&self, ids: &[TraceId]) -> Result<bool> {
        let Self { service, tenant, tombstones, .. } = self;
        service.catch_up_on(*tenant)?;
        let before = service.summaries_of(homes(*tenant, with_id(ids.iter().copied())))?;
        let old = service.records_of(*tenant, ids)?;
        // What stands for a run's spans stays for as long as the run does.
        let verdict = |record: Record<'_>| match tombstones.verdict(record, false) {
            Verdict::Drop if record.kind() == Kind::Sampling => Verdict::Anonymise,
            verdict => verdict,
        };
        let kept = |records: &Batch| tombstones.applied(records.iter().map(|record| (record, verdict(record))));
        let new: HashMap<TraceId, Batch> = old.iter().map(|(id, records)| (*id, kept(records))).collect();
        let (packets, after) = service.fold_instead(*tenant, ids, &new, |folded| {
            (folded.packets().map(Unsealed::from).collect(), folded.into_summaries())
        })?;
        let mut after: HashMap<TraceId, Summary> = after.into_iter().map(|summary| (summary.id, summary)).collect();
        let change = |before: Arc<Summary>| {
            let (id, after) = (before.id, after.remove(&before.id)?);
            Some(edit::rewrite(before, after, old.get(&id)?, new.get(&id)?))
        };
        let changes: Vec<_> = before.into_iter().filter_map(change).collect();
        let is_done = service.rewrite_all(&changes)? == changes.len();
        if is_done {
            self.seal(packets)?;
        }
        Ok(is_done)
    }

    /// Leaves out those that only lack a name. The search of the ledger seals them.
    fn seal(&self, packets: Vec<Unsealed>) -> Result<()> {
        let mut changed = Vec::new();
        for facts in packets {
            let latest = self.service.ledger.latest_packet(self.tenant, &facts.action_id)?.unwrap_or_default();
            changed.extend((self.tombstones.anonymised(&latest, facts.time) != facts.packet).then_some(facts));
        }
        self.service.seal(self.tenant, changed)
    }
}
