//! Whose a run is that names no actor: its parent's, or else that of the actor who last had its task.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use runfacts_model::summary::Summary;
use runfacts_model::{Nanos, Text, TraceId};

/// What is known so far of the work of those who are erased.
#[derive(Default)]
pub(super) struct Lineage {
    runs: HashSet<TraceId>,
    /// For each of their tasks, when its runs with an actor began, and whether that actor is erased.
    tasks: HashMap<Text, BTreeMap<Nanos, bool>>,
    runs_of_others: HashSet<TraceId>,
}

impl Lineage {
    /// Notes a run of theirs. Gives its task if that is new, whose actors must then be noted.
    pub fn add(&mut self, summary: &Summary) -> Option<Text> {
        self.runs.extend(names_of_run(summary));
        let task = summary.run.as_ref()?.task_id.clone().filter(|task| !self.has_task(task))?;
        self.tasks.insert(task.clone(), BTreeMap::new());
        Some(task)
    }

    pub fn note_actor(&mut self, summary: &Summary, is_erased: bool) {
        let Some(run) = &summary.run else { return };
        if let Some(turns) = run.task_id.as_ref().and_then(|task| self.tasks.get_mut(task)) {
            *turns.entry(run.start.0).or_insert(true) &= is_erased;
        }
        if !is_erased {
            self.runs_of_others.extend(names_of_run(summary));
        }
    }

    pub fn has_task(&self, task: &str) -> bool {
        self.tasks.contains_key(task)
    }

    pub fn claims(&self, summary: &Summary) -> bool {
        let Some(run) = summary.run.as_ref().filter(|run| run.actor.is_none()) else { return false };
        match run.parent_id {
            Some(parent) if self.runs.contains(&parent) => true,
            Some(parent) if self.runs_of_others.contains(&parent) => false,
            _ => run.task_id.as_ref().and_then(|task| self.tasks.get(task)).is_some_and(|turns| {
                let nearest = turns.range(..=run.start.0).next_back().or(turns.first_key_value());
                nearest.is_none_or(|(_, is_erased)| *is_erased)
            }),
        }
    }
}

/// The ids by which another run may name this one as its parent.
pub(super) fn names_of_run(summary: &Summary) -> impl Iterator<Item = TraceId> {
    summary.run.iter().filter_map(|run| run.run_id.as_deref()).map(TraceId::from_name).chain([summary.id])
}
