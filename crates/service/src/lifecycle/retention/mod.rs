//! Retention: what an admin sees and changes, and the pass that removes what has expired.

mod policy;
mod schedule;
mod spans;

use std::collections::BTreeMap;

pub(super) use policy::Chosen;
pub use policy::Config;
use policy::{Period, Policy, Purpose};
use runfacts_model::query::Condition;
use runfacts_model::time::{DAY, SECOND};
use runfacts_model::{Nanos, Tenant};
use runfacts_store::control::documents::{Kind, Which};
pub(super) use schedule::Schedule;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::counts::{Counts, homes, is_a_run};
use super::holds::InForce;
use crate::access::Permission;
use crate::audit::Act;
use crate::documents::{At, Document};
use crate::evidence::{Fate, Removal, Sealed};
use crate::{Caller, Error, Result, Service};

/// Each is a length of time such as `30d`, or `forever`, or `default` for that of the config. One left out stays.
#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionChange {
    pub content: Option<String>,
    pub spans: Option<String>,
    pub runs: Option<String>,
    pub evidence: Option<String>,
    pub audit: Option<String>,
    /// Only say what it would remove.
    pub dry_run: bool,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Retention {
    pub periods: Policy,
    pub dry_run: bool,
    /// What is past these periods now, and goes in the next pass.
    pub expired: Counts,
    /// What is past them too, and stays because of a hold.
    pub held: Counts,
    pub holds: Vec<u64>,
    /// The last pass that removed anything.
    pub last_applied: Option<Applied>,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Applied {
    pub time: At,
    pub removed: Counts,
    pub held: Counts,
}

/// How far retention has come in a tenant.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Progress {
    /// Runs that were received before this may be gone.
    runs_before: Option<At>,
    last_applied: Option<Applied>,
    /// What was removed from the control store may still be in its free pages.
    #[serde(default)]
    owes_scrub: bool,
    /// What the config made longer than its default, at the last pass.
    #[serde(default)]
    lengthened: BTreeMap<Purpose, Period>,
}

impl Document for Progress {
    const KIND: Kind = Kind::Expiry;

    fn id(&self) -> u64 {
        1
    }
}

/// The homes, or the spans, that were received before a time.
fn received_before(column: &'static str, before: Nanos) -> Condition {
    Condition::Within(column, i64::MIN..before.div_euclid(SECOND))
}

#[derive(Default)]
struct Outcome {
    removed: Counts,
    held: Counts,
    holds: Vec<u64>,
}

/// One tenant's, while it is under way.
struct Pass {
    tenant: Tenant,
    time: Nanos,
    policy: Policy,
    holds: InForce,
    outcome: Outcome,
}

impl Service {
    pub fn retention(&self, caller: &Caller) -> Result<Retention> {
        let tenant = caller.may(Permission::Evidence)?;
        self.describe_retention(tenant, self.retention_of(tenant)?, false)
    }

    pub fn change_retention(&self, caller: &Caller, change: RetentionChange) -> Result<Retention> {
        let tenant = caller.may(Permission::Administer)?;
        let RetentionChange { content, spans, runs, evidence, audit, dry_run } = change;
        let turn = self.removal_turn()?;
        let earlier = self.chosen_retention(tenant)?;
        let mut chosen = Chosen { revision: earlier.revision + 1, ..earlier.clone() };
        for (purpose, typed) in Purpose::ALL.into_iter().zip([content, spans, runs, evidence, audit]) {
            let wrong =
                |problem| Error::Invalid(format!("`{}`: {problem}", json!(purpose).as_str().unwrap_or_default()));
            match typed.as_deref().map(str::trim) {
                None => None,
                Some("default") => chosen.periods.remove(&purpose),
                Some(typed) => chosen.periods.insert(purpose, typed.parse().map_err(wrong)?),
            };
        }
        let policy = self.retention_with(tenant, &chosen)?;
        policy.check().map_err(Error::Invalid)?;
        let answer = self.describe_retention(tenant, policy, dry_run)?;
        if !dry_run && chosen.periods != earlier.periods {
            self.telemetry.stop_stalled_removals(tenant)?;
            self.audit(caller, Act::RetentionChanged, json!({"from": earlier.periods, "to": chosen.periods}))?;
            self.save(tenant, &chosen, false)?;
            self.lifecycle.schedule.lock().make_due();
            self.lifecycle.wake();
            self.write_journal()?;
        }
        drop(turn);
        Ok(answer)
    }

    fn describe_retention(&self, tenant: Tenant, periods: Policy, dry_run: bool) -> Result<Retention> {
        self.catch_up_on(tenant)?;
        let (now, holds) = (self.time_for_removal(), self.holds_in_force(tenant)?);
        let mut outcome = self.expire_control_state(tenant, &periods, &holds, true)?;
        let (whole, in_part) = (expiring_whole(&periods, now), expiring_in_part(&periods, now));
        outcome.removed += self.count_homes(homes(tenant, holds.spare(whole)))?;
        outcome.removed.spans += self.count_homes(homes(tenant, holds.spare(in_part)))?.spans;
        self.note_held(tenant, &periods, &holds, &mut outcome)?;
        let (Outcome { removed: expired, held, holds }, Progress { last_applied, .. }) =
            (outcome, self.progress(tenant)?);
        Ok(Retention { periods, dry_run, expired, held, holds, last_applied })
    }

    fn note_held(&self, tenant: Tenant, policy: &Policy, holds: &InForce, outcome: &mut Outcome) -> Result<()> {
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

    fn progress(&self, tenant: Tenant) -> Result<Progress> {
        Ok(self.load(tenant, Which::Id(1))?.pop().unwrap_or_default())
    }

    /// What the last pass removed, if it began at or after a time.
    pub(super) fn expired_since(&self, tenant: Tenant, since: Nanos) -> Result<Counts> {
        let last = self.progress(tenant)?.last_applied.filter(|applied| applied.time.0 >= since);
        Ok(last.map(|applied| applied.removed).unwrap_or_default())
    }

    /// An action from before this may have lost records to retention.
    pub(crate) fn runs_expired_before(&self, tenant: Tenant) -> Result<Nanos> {
        Ok(self.progress(tenant)?.runs_before.map_or(Nanos::MIN, |before| before.0))
    }

    pub(super) fn apply_retention_if_due(&self, tenants: &[Tenant]) -> Result<()> {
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
        let _turn = self.removal_turn()?;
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

    /// Content, evidence, alerts and the audit log.
    fn expire_control_state(&self, tenant: Tenant, policy: &Policy, holds: &InForce, dry_run: bool) -> Result<Outcome> {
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

    pub(super) fn expire_content(&self, tenant: Tenant, before: Nanos, holds: &InForce, dry_run: bool) -> Result<u64> {
        // What cannot be shown to be free stays.
        self.remove_content_before(tenant, before, &|run| self.is_held(tenant, holds, run).unwrap_or(true), dry_run)
    }

    /// It writes the whole database anew, so it is done once a day at most.
    pub(super) fn scrub_after_retention(&self, tenants: &[Tenant]) -> Result<()> {
        let now = self.time_for_removal();
        let is_due = |schedule: &Schedule| schedule.owes_scrub && now >= schedule.next_scrub;
        if is_due(&self.lifecycle.schedule.lock()) {
            self.lifecycle.schedule.lock().next_scrub = now + DAY;
            self.control.database().scrub(&["ledger_chunks", "ledger_keys", "documents", "audit"])?;
            self.lifecycle.schedule.lock().owes_scrub = false;
            for &tenant in tenants {
                let progress = self.progress(tenant)?;
                if progress.owes_scrub {
                    self.save(tenant, &Progress { owes_scrub: false, ..progress }, false)?;
                }
            }
        }
        Ok(())
    }
}

/// The homes that lose only their spans.
fn expiring_in_part(policy: &Policy, now: Nanos) -> Condition {
    Condition::All(vec![spans::expiring(policy, now), expiring_whole(policy, now).negated()])
}

/// The homes that go altogether: all past the period of runs, and traces that are only spans and no run.
fn expiring_whole(policy: &Policy, now: Nanos) -> Condition {
    let old = policy.expired_before(Purpose::Runs, now).map(|before| received_before("stored.received_s", before));
    let only_spans = Condition::All(vec![
        spans::expiring(policy, now),
        is_a_run().negated(),
        Condition::Within("stored.events", 0..1),
    ]);
    Condition::Any(old.into_iter().chain([only_spans]).collect())
}
