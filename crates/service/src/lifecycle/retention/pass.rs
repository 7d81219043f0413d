//! One pass, which removes what has expired.

use runfacts_model::query::Condition;
use runfacts_model::time::SECOND;
use runfacts_model::{Nanos, Tenant};
use serde_json::json;

use super::policy::{Policy, Purpose};
use super::progress::Progress;
use super::{Applied, spans};
use crate::audit::Act;
use crate::documents::At;
use crate::evidence::{Fate, Removal, Sealed};
use crate::lifecycle::counts::{Counts, homes, is_a_run};
use crate::lifecycle::holds::InForce;
use crate::{Result, Service};

#[derive(Default)]
pub(super) struct Outcome {
    pub removed: Counts,
    pub held: Counts,
    pub holds: Vec<u64>,
}

/// One tenant's, while it is under way.
pub(super) struct Pass {
    pub tenant: Tenant,
    time: Nanos,
    policy: Policy,
    holds: InForce,
    pub outcome: Outcome,
}

impl Service {
    pub(in crate::lifecycle) fn apply_retention_if_due(&self, tenants: &[Tenant]) -> Result<()> {
        let now = self.time_for_removal();
        let (mut passes, mut outcomes) = (Vec::new(), Vec::new());
        for &tenant in tenants.iter().filter(|tenant| self.lifecycle.schedule.lock().begin_if_due(**tenant, now)) {
            outcomes.push(self.begin_pass(tenant).map(|pass| passes.push(pass)));
        }
        outcomes.push(self.expire_spans(&mut passes));
        outcomes.extend(passes.into_iter().map(|pass| self.end_pass(pass)));
        outcomes.into_iter().collect()
    }

    /// Removes all that has expired but spans.
    fn begin_pass(&self, tenant: Tenant) -> Result<Pass> {
        let _turn = self.removal_turn(tenant)?;
        let (policy, holds, now) = (self.retention_of(tenant)?, self.holds_in_force(tenant)?, self.time_for_removal());
        // A late record may save a home. If none is due, the folding is left to the worker, which has the memory for it.
        let due = Condition::Any(vec![expiring_whole(&policy, now), spans::expiring(&policy, now)]);
        if self.lifecycle.thread.lock().is_none() || !self.count_homes(homes(tenant, due))?.is_nothing() {
            self.catch_up_on(tenant)?;
        }
        self.lifecycle.schedule.lock().bring_forward(tenant, policy.next_pass(now));
        let mut progress = self.progress(tenant)?;
        if progress.lengthened != policy.lengthened() {
            progress.lengthened = policy.lengthened();
            self.save(tenant, &progress, false)?;
        }
        let whole = homes(tenant, holds.spare(expiring_whole(&policy, now)));
        let gone = self.count_homes(whole.clone())?;
        if gone.events + gone.runs > 0 {
            progress.runs_before = progress.runs_before.max(policy.expired_before(Purpose::Runs, now).map(At));
            self.save(tenant, &progress, false)?;
        }
        if !gone.is_nothing() {
            self.remove_homes(&whole)?;
        }
        let mut outcome = self.expire_control_state(tenant, &policy, &holds, false)?;
        let Counts { evidence_entries, alerts, audit_entries, .. } = outcome.removed;
        let of_reviews =
            policy.expired_before(Purpose::Runs, now).map(|before| self.expire_reviews(tenant, holds.limit(before)));
        if of_reviews.transpose()? == Some(true) || evidence_entries + alerts + audit_entries > 0 {
            progress.owes_scrub = true;
            self.save(tenant, &progress, false)?;
        }
        self.lifecycle.schedule.lock().owes_scrub |= progress.owes_scrub;
        outcome.removed += gone;
        Ok(Pass { tenant, time: now, policy, holds, outcome })
    }

    fn end_pass(&self, Pass { tenant, time, policy, holds, mut outcome }: Pass) -> Result<()> {
        // The entry would itself expire, and its removal be noted, without end.
        if (Counts { audit_entries: 0, ..outcome.removed }).is_nothing() {
            return Ok(());
        }
        self.note_held(tenant, &policy, &holds, &mut outcome)?;
        let Outcome { removed, held, holds } = outcome;
        self.audit_own(tenant, Act::RetentionApplied, json!({"removed": removed, "held": held, "holds": holds}))?;
        let last_applied = Some(Applied { time: At(time), removed, held });
        self.save(tenant, &Progress { last_applied, ..self.progress(tenant)? }, false)
    }

    pub(super) fn note_held(
        &self,
        tenant: Tenant,
        policy: &Policy,
        holds: &InForce,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let now = self.time_for_removal();
        let (whole, by) = self.held_among(tenant, holds, &expiring_whole(policy, now))?;
        let (in_part, also_by) = self.held_among(tenant, holds, &expiring_in_part(policy, now))?;
        outcome.held += whole;
        outcome.held.spans += in_part.spans;
        outcome.holds.extend(by.into_iter().chain(also_by));
        outcome.holds.sort_unstable();
        outcome.holds.dedup();
        Ok(())
    }

    /// Content, evidence, alerts and the audit log.
    pub(super) fn expire_control_state(
        &self,
        tenant: Tenant,
        policy: &Policy,
        holds: &InForce,
        dry_run: bool,
    ) -> Result<Outcome> {
        let (mut outcome, now) = (Outcome::default(), self.time_for_removal());
        if let Some(before) = policy.expired_before(Purpose::Content, now) {
            outcome.removed.content_values = self.expire_content(tenant, before, holds, dry_run)?;
        }
        if let Some(before) = policy.expired_before(Purpose::Runs, now) {
            outcome.removed.alerts = self.expire_alerts(tenant, holds.limit(before), dry_run)?;
        }
        if let Some(before) = policy.expired_before(Purpose::Audit, now).map(|before| holds.limit(before)) {
            outcome.removed.audit_entries =
                if dry_run { self.audit_older_than(tenant, before)? } else { self.trim_audit(tenant, before)? };
        }
        // The config may have lengthened `runs` since an admin chose `evidence`.
        let before = policy.expired_before(Purpose::Evidence, now).min(policy.expired_before(Purpose::Runs, now));
        if let Some(before) = before {
            let held = self.held_actions(tenant, holds)?;
            let mut judge = |history: &[Sealed]| match holds.on_evidence(history) {
                _ if history.iter().any(|entry| entry.sealed >= before) => Fate::Keep,
                None if !history.iter().any(|entry| held.contains(&entry.facts.action_id)) => Fate::Remove,
                hold => {
                    outcome.held.evidence_entries += history.len() as u64;
                    outcome.holds.extend(hold);
                    Fate::Keep
                }
            };
            let (is_suspect, go_on) = (&|_: &Sealed| true, &|| self.lifecycle.go_on().is_ok());
            let removal =
                Removal { cause: "retention", leads: None, sealed_before: before, is_suspect, go_on, dry_run, now };
            let removed = self.ledger.remove(tenant, &removal, &mut judge)?.entries;
            outcome.removed.evidence_entries = removed;
        }
        Ok(outcome)
    }

    pub(in crate::lifecycle) fn expire_content(
        &self,
        tenant: Tenant,
        before: Nanos,
        holds: &InForce,
        dry_run: bool,
    ) -> Result<u64> {
        // What cannot be shown to be free stays.
        self.remove_content_before(tenant, before, &|run| self.is_held(tenant, holds, run).unwrap_or(true), dry_run)
    }
}

/// The homes that go altogether: all past the period of runs, and traces that are only spans and no run.
pub(super) fn expiring_whole(policy: &Policy, now: Nanos) -> Condition {
    let old = policy.expired_before(Purpose::Runs, now).map(|before| received_before("stored.received_s", before));
    let only_spans = Condition::All(vec![
        spans::expiring(policy, now),
        is_a_run().negated(),
        Condition::Within("stored.events", 0..1),
    ]);
    Condition::Any(old.into_iter().chain([only_spans]).collect())
}

/// The homes that lose only their spans.
pub(super) fn expiring_in_part(policy: &Policy, now: Nanos) -> Condition {
    Condition::All(vec![spans::expiring(policy, now), expiring_whole(policy, now).negated()])
}

/// The homes, or the spans, that were received before a time.
pub(super) fn received_before(column: &'static str, before: Nanos) -> Condition {
    Condition::Within(column, i64::MIN..before.div_euclid(SECOND))
}
