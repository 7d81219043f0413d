//! Finds the homes that tombstones cover, with those that are theirs or must change with them.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use runfacts_model::link::Named;
use runfacts_model::query::Condition;
use runfacts_model::summary::Summary;
use runfacts_model::time::{DAY, SECOND};
use runfacts_model::vocabulary::Status;
use runfacts_model::{Batch, Field, Link, Nanos, Tenant, Text, TraceId};
use runfacts_store::control::ledger::Tag;

use super::lineage::{Lineage, names_of_run};
use super::tombstones::{Name, Tombstone, Tombstones};
use crate::lifecycle::counts::homes;
use crate::lifecycle::holds::InForce;
use crate::{Result, Service};

pub(super) const HOMES_AT_ONCE: usize = 5_000;

/// Work that was queued for a person may go on after their erasure. What begins later than this is new.
pub(super) const GRACE: Nanos = DAY;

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
        let (service, selection) = (self.service, homes(self.tenant, self.holds.spare(among.clone())));
        service
            .for_each_page(selection, HOMES_AT_ONCE, |page| service.lifecycle.go_on().and_then(|()| each(self, page)))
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
