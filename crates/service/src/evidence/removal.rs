//! Removing entries' bodies. Their leaves stay, so every proof and checkpoint still holds.
//!
//! An action's entries go together, in the same transaction that appends an entry which lists them. So an audit can
//! tell a removal from damage, and nothing leaves the log without the log saying so.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use runfacts_evidence::erasure::Report;
use runfacts_evidence::statement::Removal as Listed;
use runfacts_model::{Nanos, Tenant, Text};
use runfacts_store::control::ledger::Tag;

use super::chunk::{self, Body};
use super::log::Log;
use super::seal::{self, Due};
use super::{Error, Ledger, Result, Unsealed, keys};

/// Actions in one transaction.
const ACTIONS_AT_ONCE: usize = 512;

/// What becomes of an action's entries.
pub enum Fate {
    Keep,
    Remove,
    /// They go, and this packet begins its history anew.
    Reseal(String),
}

pub struct Removal<'r> {
    /// As the log will say.
    pub cause: &'r str,
    /// Only the chunks that bear one of these tags are searched. `None` for the whole log.
    pub leads: Option<&'r [Tag]>,
    /// The search ends at the first entry that was sealed later.
    pub sealed_before: Nanos,
    /// Whether an entry's action is worth judging.
    pub is_suspect: &'r dyn Fn(&Body) -> bool,
    /// Asked between chunks. The search ends if it gives false.
    pub go_on: &'r dyn Fn() -> bool,
    pub dry_run: bool,
    pub now: Nanos,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Removed {
    pub entries: u64,
    pub resealed: u64,
}

/// The positions of an action's entries, and what follows them.
type Judged = (Vec<u64>, Option<Unsealed>);

impl Ledger {
    /// Searches the log from its start. `judge` gets each suspect action's entries once, oldest first.
    pub(crate) fn remove(
        &self,
        tenant: Tenant,
        removal: &Removal<'_>,
        judge: &mut dyn FnMut(&[Body]) -> Fate,
    ) -> Result<Removed> {
        let Some(head) = self.store.log_head(tenant)? else { return Ok(Removed::default()) };
        let (size, mut next, mut removed) = (head.size, 0, Removed::default());
        let (mut suspects, mut spared) = (HashSet::<Text>::default(), HashSet::<Text>::default());
        let tagged = removal.leads.map(|leads| Log::new(self, tenant, head.clone()).tagged(leads.iter().copied()));
        let tagged = tagged.transpose()?;
        while next < size && (removal.go_on)() {
            let number = match &tagged {
                Some(tagged) => {
                    let following = tagged.get(tagged.partition_point(|index| *index < next));
                    following.map(|index| index / chunk::ENTRIES)
                }
                // A chunk whose bodies are all gone has no times, and is skipped.
                None => self.store.next_chunk_during(tenant, next / chunk::ENTRIES, Nanos::MIN..Nanos::MAX)?,
            };
            let first = number.map_or(size, |number| number * chunk::ENTRIES);
            let mut log = Log::new(self, tenant, head.clone());
            let end = size.min(first + chunk::ENTRIES);
            next = end;
            for index in first..end {
                match log.body(index)?.filter(|body| !body.is_removal()) {
                    Some(body) if body.sealed >= removal.sealed_before => next = size,
                    Some(body) if !spared.contains(&body.facts.action_id) && (removal.is_suspect)(body) => {
                        suspects.insert(body.facts.action_id.clone());
                    }
                    _ => {}
                }
            }
            if suspects.len() >= ACTIONS_AT_ONCE || next == size && !suspects.is_empty() {
                let judged = self.remove_some(tenant, &suspects, removal, judge)?;
                removed.entries += judged.values().map(|(indexes, _)| indexes.len() as u64).sum::<u64>();
                removed.resealed += judged.values().filter(|(_, again)| again.is_some()).count() as u64;
                spared.extend(suspects.drain().filter(|action| removal.dry_run || !judged.contains_key(action)));
            }
        }
        Ok(removed)
    }

    fn remove_some(
        &self,
        tenant: Tenant,
        actions: &HashSet<Text>,
        removal: &Removal<'_>,
        judge: &mut dyn FnMut(&[Body]) -> Fate,
    ) -> Result<BTreeMap<Text, Judged>> {
        let _turn = self.sequencer.lock();
        let mut kept = HashSet::<Text>::default();
        loop {
            let mut log = self.log(tenant)?;
            let mut histories: HashMap<Text, (Vec<u64>, Vec<Body>)> = HashMap::default();
            for index in log.of_actions(actions.iter().map(|action| action.as_str()))? {
                let is_wanted =
                    |body: &&Body| actions.contains(&body.facts.action_id) && !kept.contains(&body.facts.action_id);
                if let Some(body) = log.body(index)?.filter(is_wanted) {
                    let (indexes, bodies) = histories.entry(body.facts.action_id.clone()).or_default();
                    indexes.push(index);
                    bodies.push(body.clone());
                }
            }
            let mut judged = BTreeMap::new();
            for (action, (indexes, mut bodies)) in histories {
                let again = match judge(&bodies) {
                    Fate::Keep => {
                        kept.insert(action);
                        continue;
                    }
                    Fate::Remove => None,
                    Fate::Reseal(packet) => bodies.pop().map(|latest| Unsealed { packet, ..latest.facts }),
                };
                judged.insert(action, (indexes, again));
            }
            if judged.is_empty() || removal.dry_run {
                return Ok(judged);
            }

            let mut entries: Vec<u64> = judged.values().flat_map(|(indexes, _)| indexes).copied().collect();
            entries.sort_unstable();
            let again: Vec<&Unsealed> = judged.values().filter_map(|(_, again)| again.as_ref()).collect();
            let listed = Listed { cause: removal.cause.into(), entries, resealed: again.len() as u64 };
            let packet = serde_json::to_string(&listed).map_err(Error::internal)?;
            let record =
                Unsealed { action_id: Text::default(), task_id: removal.cause.into(), time: removal.now, packet };
            let due: Vec<Due<'_>> =
                [&record].into_iter().chain(again).map(|facts| Due { facts, previous: None }).collect();
            if self.store.append_to_log(tenant, &seal::extend(&mut log, &due, &listed.entries, removal.now)?)? {
                return Ok(judged);
            }
        }
    }

    /// What the log says was removed for one cause.
    pub(crate) fn removed_for(&self, tenant: Tenant, cause: &str) -> Result<Removed> {
        let Some(head) = self.store.log_head(tenant)? else { return Ok(Removed::default()) };
        let (mut log, mut removed) = (Log::new(self, tenant, head), Removed::default());
        for index in log.tagged([self.tags.task(cause)])? {
            if let Some(body) = log.body(index)?.filter(|body| body.is_removal() && body.facts.task_id == cause) {
                let listed: Listed = serde_json::from_str(&body.facts.packet).map_err(|_| Error::Damaged(index))?;
                removed.entries += listed.entries.len() as u64;
                removed.resealed += listed.resealed;
            }
        }
        Ok(removed)
    }

    pub fn sign_erasure(&self, tenant: Tenant, says: &serde_json::Value) -> Result<Report> {
        let head = self.log(tenant)?.head;
        Ok(Report::sign(says, &self.signer(&head), keys::handovers(&head)?))
    }
}
