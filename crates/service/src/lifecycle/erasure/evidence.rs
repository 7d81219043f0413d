//! What tombstones mean for the ledger. Evidence outlives its run, so each entry is judged by what it says itself.

use runfacts_model::summary::Summary;
use runfacts_model::{Nanos, TraceId};
use runfacts_store::control::documents::Which;
use runfacts_store::control::ledger::Tag;

use super::lineage::names_of_run;
use super::sweep::Sweep;
use super::tombstones::{Name, Tombstones};
use super::{Case, Subject, cause};
use crate::Result;
use crate::evidence::{Fate, Removal, Removed, Sealed};

impl Tombstones {
    /// Whether the entry is of an erased run, and not merely names an erased person.
    fn owns(&self, Sealed { facts, sealed, .. }: &Sealed) -> bool {
        let whose = facts.whose();
        let named = whose.named_run().map(Name::Run);
        let of_runs = whose.runs().iter().flat_map(|id| [Name::Home(*id), Name::Run(*id)]).chain(named);
        let mut names = of_runs
            .chain(whose.principal().map(Name::Person))
            .chain([Name::Action(&facts.action_id), Name::Task(&facts.task_id)])
            .chain(whose.principal().is_none().then_some(Name::Retry(&facts.task_id)));
        names.any(|name| self.covers(name, facts.time.min(*sealed)))
            || self.covers(Name::Tenant, facts.time.saturating_add(1).min(*sealed))
    }

    fn without_names(&self, Sealed { facts, sealed, .. }: &Sealed) -> Option<String> {
        let packet = self.anonymised(&facts.packet, facts.time.min(*sealed));
        (packet != facts.packet).then(|| packet.into())
    }

    fn concerns(&self, entry: &Sealed) -> bool {
        self.without_names(entry).is_some() || self.owns(entry)
    }
}

impl Sweep<'_> {
    /// The tombstones of what these erasures asked for, and no others.
    fn asked_by<'c>(&self, cases: impl IntoIterator<Item = &'c Case>) -> Tombstones {
        let mut asked = self.service.no_tombstones(self.tenant);
        for case in cases {
            let names = case.subject.iter().flat_map(|subject| subject.names(case.erasure.requested.0));
            names.for_each(|(name, until)| _ = asked.add(name, until));
        }
        asked
    }

    /// The tags that a home's evidence bears, and that of its task's expired runs.
    pub fn leads_of(&self, summary: &Summary) -> Vec<Tag> {
        let tags = &self.service.ledger.tags;
        let task = summary.run.as_ref().and_then(|run| run.task_id.as_deref()).map(|task| tags.task(task));
        let actions = summary.actions.iter().map(|action| tags.action(&action.action_id));
        names_of_run(summary).map(|id| tags.run(id)).chain(task).chain(actions).collect()
    }

    /// `None` for a subject that has no name to look up, and so may be anywhere in the ledger.
    fn leads_of_case(&self, case: &Case) -> Option<Vec<Tag>> {
        let tags = &self.service.ledger.tags;
        let own = match case.subject.as_ref()? {
            Subject::Person(person) => vec![tags.person(person)],
            Subject::Run(name) => vec![tags.run(TraceId::from_name(name))],
            Subject::Task(task) => vec![tags.task(task), tags.run(TraceId::from_name(task))],
            Subject::Homes(ids) => ids.iter().map(|id| tags.run(*id)).collect(),
            Subject::Tenant | Subject::Any | Subject::Restored { .. } => return None,
        };
        Some([&own[..], &case.leads].concat())
    }

    /// Notes in the erasure what is held. An action that is someone else's gets a new entry, without the name.
    pub fn erase_evidence(&self, case: &mut Case, dry_run: bool) -> Result<Removed> {
        let (service, tombstones) = (self.service, &self.tombstones);
        // A report counts neither what another erasure is about to take, nor what one had to leave.
        let open = service.load::<Case>(self.tenant, Which::Open)?;
        let (own, others) = (self.asked_by([&*case]), self.asked_by(&open));
        let leads = self.leads_of_case(case);
        let is_general = matches!(case.subject, Some(Subject::Any | Subject::Restored { .. }));
        let (erasure, held) = (&mut case.erasure, service.held_actions(self.tenant, &self.holds)?);
        erasure.held.evidence_entries = 0;
        let cause = cause(erasure.id);
        let mut judge = |history: &[Sealed]| {
            let is_for = |tombstones: &Tombstones| history.iter().any(|entry| tombstones.concerns(entry));
            let Some(latest) = history.last().filter(|_| is_for(tombstones) && (is_for(&own) || !is_for(&others)))
            else {
                return Fate::Keep;
            };
            let (action, hold) = (&latest.facts.action_id, self.holds.on_evidence(history));
            if tombstones.covers(Name::Action(action), Nanos::MIN) {
                // Only a backup has these under a hold: their run was gone before it.
                Fate::Remove
            } else if hold.is_some() || held.contains(action) {
                if is_general || is_for(&own) {
                    erasure.held.evidence_entries += history.len() as u64;
                    erasure.note_holds(hold);
                }
                Fate::Keep
            } else if tombstones.owns(latest) {
                Fate::Remove
            } else {
                Fate::Reseal(tombstones.without_names(latest).unwrap_or_else(|| latest.facts.packet.clone()))
            }
        };
        let removal = Removal {
            cause: &cause,
            leads: leads.as_deref(),
            sealed_before: Nanos::MAX,
            is_suspect: &|entry| tombstones.concerns(entry),
            go_on: &|| service.lifecycle.go_on().is_ok(),
            dry_run,
            now: service.now(),
        };
        let removed = service.ledger.remove(self.tenant, &removal, &mut judge)?;
        service.lifecycle.go_on()?;
        // The log itself has the count, whatever crashes there were.
        Ok(if dry_run { removed } else { service.ledger.removed_for(self.tenant, &cause)? })
    }
}
