//! An erasure's stages. Each may be repeated, so a crash costs only time.
//!
//! ```text
//! Hiding: tombstones, homes, content, alerts ─▶ Hidden: evidence ─▶ the store's files, the database's ─▶ Complete
//! ```
//!
//! The ledger is searched in the background. A reader of evidence finishes that search first, and so sees none of it.

use runfacts_model::query::{Condition, List};
use runfacts_model::time::{DAY, SECOND};
use runfacts_model::{Nanos, Tenant, TraceId};
use runfacts_store::control::documents::Which;
use serde_json::json;

use super::laid::Laid;
use super::step::Step;
use super::sweep::{Plan, Sweep};
use super::tombstones::{Name, Tombstone};
use super::{Case, Erasure, Of, State, Subject};
use crate::audit::Act;
use crate::documents::At;
use crate::lifecycle::counts::{Counts, homes, is_a_run, with_id};
use crate::{Result, Service};

/// When a tenant is erased, this many of its homes of the last day get a tombstone of their own. That stops the
/// records which its own cannot tell from new ones: those without a time, and those of runs still under way.
const RECENT_HOMES: usize = 20_000;

/// The control store's tables from which an erased name could be read. The ledger's chunks need their keys, its tags
/// are keyed hashes, and the audit log has only aliases.
const TABLES_WITH_NAMES: &[&str] = &["ledger_keys", "documents", "releases"];

impl Service {
    /// With the subject's tombstones in it, which it also gives.
    fn sweep(&self, tenant: Tenant, case: &Case) -> Result<(Sweep<'_>, Vec<Tombstone>)> {
        let mut tombstones = self.tombstones(tenant)?;
        let names = case.subject.iter().flat_map(|subject| subject.names(case.erasure.requested.0));
        let new = names.filter_map(|(name, until)| tombstones.add(name, until)).collect();
        let holds = match (&case.subject, self.holds_in_force(tenant)?) {
            (Some(Subject::Restored { later_holds }), holds) => holds.without(later_holds),
            (_, holds) => holds,
        };
        Ok((Sweep { service: self, tenant, tombstones, holds }, new))
    }

    /// The same search, with no effect.
    pub(super) fn rehearse(&self, tenant: Tenant, mut case: Case) -> Result<Erasure> {
        self.catch_up_on(tenant)?;
        let (mut sweep, _) = self.sweep(tenant, &case)?;
        let Some(subject) = case.subject.clone() else { return Ok(case.erasure) };
        let erasure = &mut case.erasure;
        if matches!(subject, Subject::Tenant) {
            erasure.removed = self.count_homes(homes(tenant, sweep.holds.spare(subject.among())))?;
        } else {
            // As one step, since nothing goes that the next would not find again.
            let all = self.summaries_of(homes(tenant, sweep.holds.spare(subject.among())))?;
            let mut plan = sweep.plan(all)?;
            case.leads.append(&mut plan.leads);
            erasure.removed = sweep.step(plan)?.1;
        }
        self.note_held_homes(&sweep, &subject, erasure)?;
        let evidence = sweep.erase_evidence(&mut case, true)?;
        let removed = &mut case.erasure.removed;
        (removed.evidence_entries, removed.evidence_resealed) = (evidence.entries, evidence.resealed);
        Ok(Erasure { state: State::DryRun, ..case.erasure })
    }

    /// Takes the subject out of every answer but the ledger's. The caller has the turn.
    pub(super) fn hide(&self, tenant: Tenant, case: &mut Case) -> Result<()> {
        let Some(subject) = case.subject.clone() else { return Ok(()) };
        let (mut sweep, new) = self.sweep(tenant, case)?;
        self.lay(tenant, &new, &[])?;
        self.wait_for_intake(tenant)?;
        let is_whole_tenant = matches!(subject, Subject::Tenant) && case.erasure.state == State::Hiding;
        if case.step.is_none() && is_whole_tenant {
            self.mark_recent_homes(&mut sweep)?;
            case.erasure.removed += self.count_homes(homes(tenant, sweep.holds.spare(subject.among())))?;
            case.step = Some(Step::Tenant);
            self.save(tenant, case, true)?;
        }
        self.take_step(&sweep, case)?;
        if !is_whole_tenant {
            let mut follow = |sweep: &Sweep<'_>, mut plan: Plan| {
                if plan.gone.is_empty() && plan.related.is_empty() {
                    return Ok(());
                }
                self.lay(tenant, &std::mem::take(&mut plan.tombstones), &[])?;
                self.wait_for_intake(tenant)?;
                case.leads.append(&mut plan.leads);
                let (step, counts) = sweep.step(plan)?;
                case.erasure.removed += counts;
                case.step = Some(step);
                self.save(tenant, case, true)?;
                self.take_step(sweep, case)
            };
            if matches!(subject, Subject::Restored { .. }) {
                follow(&sweep, sweep.held_but_gone()?)?;
            }
            sweep.pages(&subject.among(), |sweep, page| sweep.plan(page).and_then(|plan| follow(sweep, plan)))?;
        }
        sweep.erase_control_state(case, is_whole_tenant)?;
        self.note_held_homes(&sweep, &subject, &mut case.erasure)?;
        case.erasure.state = State::Hidden;
        self.save(tenant, case, true)?;
        self.write_journal()
    }

    fn take_step(&self, sweep: &Sweep<'_>, case: &mut Case) -> Result<()> {
        let Some(step) = &case.step else { return Ok(()) };
        sweep.carry_out(step)?;
        case.erasure.removed.content_values += sweep.remove_content(step)?;
        case.step = None;
        self.save(sweep.tenant, case, true)
    }

    fn mark_recent_homes(&self, sweep: &mut Sweep<'_>) -> Result<()> {
        let recent = Condition::Within("stored.received_s", (self.now() - DAY) / SECOND..i64::MAX);
        let selection = homes(sweep.tenant, sweep.holds.spare(recent)).with(is_a_run());
        let recent = self.telemetry.list(&List { selection, after: None, limit: RECENT_HOMES })?;
        let new = recent.iter().filter_map(|(_, summary)| sweep.tombstones.add(Name::Home(summary.id), Nanos::MAX));
        self.lay(sweep.tenant, &new.collect::<Vec<_>>(), &[])?;
        self.wait_for_intake(sweep.tenant)
    }

    fn note_held_homes(&self, sweep: &Sweep<'_>, subject: &Subject, erasure: &mut Erasure) -> Result<()> {
        let among = match (subject, sweep.holds.homes()) {
            (Subject::Any | Subject::Restored { .. }, Some(held)) => {
                let held = self.summaries_of(homes(sweep.tenant, held))?.into_iter();
                with_id(held.filter(|home| sweep.tombstones.dooms(home)).map(|home| home.id))
            }
            _ => subject.among(),
        };
        let (held, holds) = self.held_among(sweep.tenant, &sweep.holds, &among)?;
        let Counts { evidence_entries, audit_entries, .. } = erasure.held;
        erasure.held = Counts { evidence_entries, audit_entries, ..held };
        erasure.note_holds(holds);
        Ok(())
    }

    fn open_cases(&self, tenant: Tenant) -> Result<impl Iterator<Item = Case>> {
        Ok(self.load::<Case>(tenant, Which::Open)?.into_iter().rev())
    }

    /// The caller has the turn.
    pub(in crate::lifecycle) fn hide_erased(&self, tenant: Tenant) -> Result<()> {
        self.sweep_late_data(tenant)?;
        let mut unhidden = self.open_cases(tenant)?.filter(|case| case.erasure.state == State::Hiding);
        unhidden.try_for_each(|mut case| self.hide(tenant, &mut case))
    }

    /// Opens an erasure for the homes that intake has claimed, if they have any records.
    fn sweep_late_data(&self, tenant: Tenant) -> Result<()> {
        let laid: Vec<Laid> = self.load(tenant, Which::Open)?;
        if laid.is_empty() {
            return Ok(());
        }
        self.wait_for_intake(tenant)?;
        let ids: Vec<TraceId> = laid.iter().flat_map(|laid| &laid.unswept).copied().collect();
        let stored: Vec<TraceId> = self.records_of(tenant, &ids)?.into_keys().collect();
        // Logged messages may have been captured before any record of their run was stored.
        self.remove_content_of_runs(tenant, &Vec::from_iter(ids.iter().copied().filter(|id| !stored.contains(id))))?;
        if !stored.is_empty() {
            self.follow_up(
                tenant,
                Of::LateData,
                Subject::Homes(stored),
                runfacts_evidence::trail::SERVER.into(),
                None,
            )?;
        }
        laid.into_iter().try_for_each(|laid| self.save(tenant, &Laid { unswept: Vec::new(), ..laid }, false))?;
        self.write_journal()
    }

    /// Takes each open erasure as far as the removal of its bytes. After it, the ledger has nothing that is erased.
    pub(crate) fn advance_erasures(&self, tenant: Tenant) -> Result<()> {
        let has_work = self.open_cases(tenant)?.any(|case| case.subject.is_some());
        if !has_work && self.load::<Laid>(tenant, Which::Open)?.is_empty() {
            return Ok(());
        }
        let _turn = self.removal_turn(tenant)?;
        self.hide_erased(tenant)?;
        for mut case in self.open_cases(tenant)?.filter(|case| case.subject.is_some()) {
            if case.erasure.of != Of::LateData || case.erasure.removed.actions > 0 {
                let evidence = self.sweep(tenant, &case)?.0.erase_evidence(&mut case, false)?;
                let removed = &mut case.erasure.removed;
                (removed.evidence_entries, removed.evidence_resealed) = (evidence.entries, evidence.resealed);
            }
            (case.subject, case.leads) = (None, Vec::new());
            self.save(tenant, &case, true)?;
        }
        Ok(())
    }

    /// Those that wait only for their bytes to go.
    pub(in crate::lifecycle) fn hidden_erasures(&self, tenant: Tenant) -> Result<Vec<Case>> {
        Ok(self.open_cases(tenant)?.filter(|case| case.subject.is_none()).collect())
    }

    /// For erasures that were hidden before the store was purged.
    pub(in crate::lifecycle) fn complete_erasures(&self, cases: Vec<(Tenant, Case)>) -> Result<()> {
        if cases.is_empty() {
            return Ok(());
        }
        self.control.database().scrub_only(TABLES_WITH_NAMES)?;
        for (tenant, mut case) in cases {
            let erasure = &mut case.erasure;
            (erasure.state, erasure.completed) = (State::Complete, Some(At(self.now())));
            let mut says = json!(erasure);
            says.as_object_mut().map(|members| members.shift_remove("report"));
            erasure.report = Some(self.ledger.sign_erasure(tenant, &says)?);
            let Erasure { id, removed, held, holds, .. } = &*erasure;
            let details = json!({"erasure": id, "removed": removed, "held": held, "holds": holds});
            self.audit_own(tenant, Act::ErasureCompleted, details)?;
            self.save(tenant, &case, false)?;
        }
        self.write_journal()
    }
}
