//! Finds the homes that tombstones cover, and takes them out of every answer.
//!
//! A step is planned, then written down with its counts, then carried out. Carrying it out again changes nothing, and
//! what it has removed is not found again, so a crash at any point neither loses nor repeats a count.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use runfacts_model::link::Named;
use runfacts_model::query::{Condition, List};
use runfacts_model::summary::Summary;
use runfacts_model::time::{DAY, SECOND};
use runfacts_model::vocabulary::{Kind, Status};
use runfacts_model::{Batch, Field, Link, Nanos, Record, Tenant, Text, TraceId};
use runfacts_store::control::ledger::Tag;
use serde::{Deserialize, Serialize};

use super::lineage::{Lineage, names_of_run};
use super::tombstones::{Name, Tombstone, Tombstones, Verdict};
use crate::evidence::Unsealed;
use crate::lifecycle::counts::{Counts, homes, with_id};
use crate::lifecycle::edit;
use crate::lifecycle::holds::InForce;
use crate::{Error, Result, Service};

pub(super) const HOMES_AT_ONCE: usize = 5_000;

/// Work that was queued for a person may go on after their erasure. What begins later than this is new.
pub(super) const GRACE: Nanos = DAY;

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

#[derive(Default)]
pub(super) struct Plan {
    pub tombstones: Vec<Tombstone>,
    pub gone: Vec<TraceId>,
    /// They stay, and have records or figures that come from what goes.
    pub related: Vec<TraceId>,
    /// Where the ledger has the evidence of what goes.
    pub leads: Vec<Tag>,
}

/// What one sweep works with.
pub(super) struct Sweep<'s> {
    pub service: &'s Service,
    pub tenant: Tenant,
    /// Those in force, and those that the sweep has planned.
    pub tombstones: Tombstones,
    pub holds: InForce,
}

impl Sweep<'_> {
    /// Calls `each` with every page of the homes that pass and are not held.
    pub fn pages(
        &mut self,
        among: &Condition,
        mut each: impl FnMut(&mut Self, Vec<Arc<Summary>>) -> Result<()>,
    ) -> Result<()> {
        let selection = homes(self.tenant, self.holds.spare(among.clone()));
        let mut list = List { selection, after: None, limit: HOMES_AT_ONCE };
        loop {
            self.service.lifecycle.go_on()?;
            let page = self.service.telemetry.list(&list)?;
            list.after = page.last().filter(|_| page.len() == HOMES_AT_ONCE).map(|(position, _)| *position);
            each(self, page.into_iter().map(|(_, summary)| summary).collect())?;
            if list.after.is_none() {
                return Ok(());
            }
        }
    }

    pub fn plan(&mut self, candidates: Vec<Arc<Summary>>) -> Result<Plan> {
        let (mut found, mut others): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|summary| self.tombstones.dooms(summary));
        others.retain(|summary| self.tombstones.touches(summary));
        let mut related: HashMap<TraceId, Arc<Summary>> = others.into_iter().map(|home| (home.id, home)).collect();
        let mut gone: HashMap<TraceId, Arc<Summary>> = HashMap::default();
        // A retry or a child job often leaves out whom it works for, and is theirs all the same.
        let mut theirs = Lineage::default();
        while !found.is_empty() {
            let mut tasks = Vec::new();
            for summary in &found {
                if self.tombstones.is_a_persons(summary) || theirs.claims(summary) {
                    tasks.extend(theirs.add(summary));
                }
                gone.insert(summary.id, summary.clone());
            }
            if !tasks.is_empty() {
                let named =
                    homes(self.tenant, Condition::Text("run.task_id", tasks)).with(Condition::Present("run.actor"));
                for summary in self.service.summaries_of(named)? {
                    theirs.note_actor(&summary, self.tombstones.is_a_persons(&summary));
                }
            }
            let relatives = self.service.summaries_of(homes(self.tenant, self.holds.spare(relatives(&found))))?;
            found.clear();
            for summary in relatives.into_iter().filter(|summary| !gone.contains_key(&summary.id)) {
                match self.tombstones.dooms(&summary) || theirs.claims(&summary) {
                    true => found.push(summary),
                    false => _ = related.insert(summary.id, summary),
                }
            }
        }
        related.retain(|id, _| !gone.contains_key(id));
        let mut tombstones = self.mark(&gone, &related, &theirs)?;
        let related: Vec<TraceId> = related.into_keys().collect();
        tombstones.extend(self.mark_untimed(&related)?);
        let leads = gone.values().flat_map(|summary| self.leads_of(summary)).collect();
        Ok(Plan { tombstones, gone: gone.into_keys().collect(), related, leads })
    }

    fn mark_untimed(&mut self, staying: &[TraceId]) -> Result<Vec<Tombstone>> {
        let records = self.service.records_of(self.tenant, staying)?;
        let new = self.tombstones.against_resends(records.values().flat_map(Batch::iter));
        self.tombstones.extend(new.iter().copied());
        Ok(new)
    }

    /// What a backup has under a hold, and was gone before that hold could keep it.
    pub fn held_but_gone(&self) -> Result<Plan> {
        let held = self.holds.homes().map(|held| self.service.summaries_of(homes(self.tenant, held)));
        let held = held.transpose()?.unwrap_or_default();
        let is_gone = |id| self.tombstones.covers(Name::Home(id), Nanos::MIN);
        let serves_the_gone = |home: &&Arc<Summary>| {
            home.run.is_none()
                && home.stored.names.iter().filter_map(|name| TraceId::from_hex(name.as_bytes())).any(is_gone)
        };
        let is_itself_gone =
            |home: &&Arc<Summary>| self.tombstones.covers(Name::Home(home.id), home.stored.received_s * SECOND);
        let mut gone: Vec<TraceId> = held.iter().filter(is_itself_gone).map(|home| home.id).collect();
        let serving: Vec<TraceId> = held.iter().filter(serves_the_gone).map(|home| home.id).collect();
        for (id, records) in self.service.records_of(self.tenant, &serving)? {
            gone.extend(records.iter().all(|record| self.tombstones.is_gone(record)).then_some(id));
        }
        Ok(Plan { gone, ..Plan::default() })
    }

    /// Marks the homes that go, and those of their names that no run which stays has too.
    fn mark(
        &mut self,
        gone: &HashMap<TraceId, Arc<Summary>>,
        related: &HashMap<TraceId, Arc<Summary>>,
        theirs: &Lineage,
    ) -> Result<Vec<Tombstone>> {
        let all: Vec<_> = gone.values().cloned().collect();
        let held = self.holds.homes().filter(|_| !all.is_empty());
        let held = held.map(|held| self.service.summaries_of(homes(self.tenant, held).with(relatives(&all))));
        let held = held.transpose()?.unwrap_or_default();
        let staying = related.values().chain(&held).filter(|summary| summary.run.is_some());
        let shared: HashSet<Link> = staying.flat_map(|summary| &summary.links).copied().collect();
        let is_own = |named, name: &&str| !shared.contains(&Link::new(self.tenant, named, name.as_bytes()));

        // An application may use the other names again, so only the ids are gone for good.
        let (now, mut new) = (self.service.now(), Vec::new());
        let soon = now.saturating_add(GRACE);
        for summary in &all {
            // A task's outcomes are filed together, and a later one is for a later run.
            let is_of_task = |task: &Text| TraceId::derive(&[Field::TaskId.name(), task.as_str()]) == summary.id;
            let until = match &summary.run {
                Some(_) => Nanos::MAX,
                None if summary.stored.names.iter().any(is_of_task) => now,
                None => soon,
            };
            let mut names = vec![(Name::Home(summary.id), until)];
            let (task, run) =
                summary.run.as_ref().map_or((None, None), |run| (run.task_id.as_deref(), run.run_id.as_deref()));
            if let Some(task) = task.filter(|task| is_own(Named::Task, task)) {
                names.push((Name::Vacated(task), now));
                names.extend(theirs.has_task(task).then_some((Name::Retry(task), soon)));
            }
            names.extend(
                run.filter(|run| is_own(Named::Run, run)).map(|run| (Name::Home(TraceId::from_name(run)), soon)),
            );
            for action in summary.actions.iter().filter(|action| is_own(Named::Action, &action.action_id.as_str())) {
                names.push((Name::Action(&action.action_id), Nanos::MAX));
                for key in action.idempotency_keys.iter().filter(|key| is_own(Named::Attempt, &key.as_str())) {
                    let systems = action.system.as_deref().into_iter().chain([""]);
                    names.extend(systems.map(|system| (Name::Key(key, system), soon)));
                }
            }
            new.extend(names.into_iter().filter_map(|(name, until)| self.tombstones.add(name, until)));
        }
        Ok(new)
    }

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

/// The homes that have records for these, share a task or a paused conversation with them, or were started by them.
fn relatives(of: &[Arc<Summary>]) -> Condition {
    let runs = || of.iter().filter_map(|summary| summary.run.as_deref());
    let tasks: Vec<Text> = runs().filter_map(|run| run.task_id.clone()).collect();
    let names = of.iter().map(|summary| Text::from(summary.id.to_string())).chain(tasks.iter().cloned());
    let conversations = runs().filter_map(|run| run.conversation_id.clone()).collect();
    let continued = Condition::among("run.status", &[Status::Continued.as_str()]);
    Condition::Any(vec![
        Condition::Text("stored.names", names.collect()),
        Condition::Text("run.task_id", tasks),
        Condition::Id("run.parent_id", of.iter().flat_map(|summary| names_of_run(summary)).collect()),
        Condition::All(vec![Condition::Text("run.conversation_id", conversations), continued]),
    ])
}
