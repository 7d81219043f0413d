//! What leaves the ledger: bundles, checkpoints, consistency proofs and the listing for an audit.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use foldhash::HashMap;
use runfacts_evidence::audit::LogEntry;
use runfacts_evidence::bundle::{Format, History, Proven};
use runfacts_evidence::checkpoint::Consistency;
use runfacts_evidence::dsse::Envelope;
use runfacts_evidence::merkle::Tree;
use runfacts_evidence::{Base64, Bundle, Checkpoint, Hash, Note, Signer};
use runfacts_model::{Nanos, Tenant, Text};
use serde::{Deserialize, Serialize};

use super::chunk::{self, Body};
use super::log::Log;
use super::{Error, Ledger, Result, Unsealed, keys};

/// Actions are chosen by their latest entry, since a late record can move one to another task or time.
#[derive(Debug, Clone)]
pub enum Selection {
    Action(Text),
    /// Under any of these ids.
    Task(Vec<Text>),
    /// By the time of the action's first step.
    Period(Range<Nanos>),
}

impl Selection {
    fn includes(&self, facts: &Unsealed) -> bool {
        match self {
            Self::Action(id) => facts.action_id == *id,
            Self::Task(ids) => ids.contains(&facts.task_id),
            Self::Period(period) => period.contains(&facts.time),
        }
    }
}

/// Where the next page begins. It holds the log's size, so that all pages share one checkpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cursor {
    size: u64,
    index: u64,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.size, self.index)
    }
}

impl FromStr for Cursor {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (size, index) = text.split_once('-').unwrap_or_default();
        Ok(Self { size: size.parse()?, index: index.parse()? })
    }
}

/// A bundle in its own right.
#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct BundlePage {
    #[serde(flatten)]
    pub bundle: Bundle,
    pub next: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct LogPage {
    pub entries: Vec<LogEntry>,
    pub next: Option<String>,
}

/// An action's entries with their positions, oldest first.
type Entries = Vec<(u64, Body)>;

impl Ledger {
    /// Up to `limit` actions, each with all its entries. Only the last page has fewer.
    pub fn export(&self, tenant: Tenant, what: &Selection, cursor: Option<Cursor>, limit: usize) -> Result<BundlePage> {
        let mut log = self.log(tenant)?;
        let Cursor { size, index: mut from } = cursor.unwrap_or(Cursor { size: log.head.size, index: 0 });
        log.rewind(size)?;
        let mut chosen = Vec::new();
        while chosen.len() < limit && from < size {
            let found = self.find(tenant, &mut log, what, &mut from, limit - chosen.len())?;
            chosen.extend(histories_ending_at(&mut log, &found)?);
        }

        let (checkpoint, signer) = (log.checkpoint()?, self.signer(&log.head));
        let mut actions = Vec::new();
        for entries in chosen {
            let proven = entries.iter().map(|(index, body)| prove(&mut log, *index, body, &signer));
            actions.push(History::sign(proven.collect::<Result<_>>()?, &checkpoint, &signer));
        }
        let (checkpoint, handovers) = (checkpoint.sign(&signer), keys::handovers(&log.head)?);
        let next = (from < size).then(|| Cursor { size, index: from }.to_string());
        Ok(BundlePage { bundle: Bundle { format: Format::V1, checkpoint, handovers, actions }, next })
    }

    pub fn latest_packet(&self, tenant: Tenant, action_id: &str) -> Result<Option<String>> {
        let mut log = self.log(tenant)?;
        let found = self.find(tenant, &mut log, &Selection::Action(action_id.into()), &mut 0, usize::MAX)?;
        let Some((index, _)) = found.last() else { return Ok(None) };
        Ok(log.body(*index)?.map(|body| body.facts.packet.clone()))
    }

    pub fn checkpoint(&self, tenant: Tenant) -> Result<(Checkpoint, Note)> {
        let mut log = self.log(tenant)?;
        let checkpoint = log.checkpoint()?;
        let note = checkpoint.sign(&self.signer(&log.head));
        Ok((checkpoint, note))
    }

    /// The current checkpoint, with the proof that it continues the one of size `from`.
    pub fn consistency(&self, tenant: Tenant, from: u64) -> Result<Consistency> {
        let mut log = self.log(tenant)?;
        let checkpoint = log.checkpoint()?.sign(&self.signer(&log.head));
        let size = log.head.size;
        log.rewind(from)?;
        let proof = log.consistency_proof(from, size)?;
        Ok(Consistency { from, checkpoint, proof, handovers: keys::handovers(&log.head)? })
    }

    /// The log as it is stored. What is damaged is left out and not refused, so that an audit can say where it is.
    pub fn entries(&self, tenant: Tenant, from: u64, limit: usize) -> Result<LogPage> {
        let mut log = self.log(tenant)?;
        let (name, end) = (log.head.name.clone(), log.head.size.min(from.saturating_add(limit as u64)));
        let mut entries = Vec::new();
        for index in from..end {
            let Some(leaf) = unless_damaged(log.leaf(index))? else { continue };
            let payload = unless_damaged(log.body(index))?.flatten().map(|body| Base64(body.statement(&name, index)));
            entries.push(LogEntry { index, leaf, payload });
        }
        Ok(LogPage { entries, next: (end < log.head.size).then(|| end.to_string()) })
    }

    /// The next `limit` entries that the selection includes, with their actions. Moves `from` past those it has seen.
    fn find(&self, tenant: Tenant, log: &mut Log<'_>, what: &Selection, from: &mut u64, limit: usize) -> Result<Found> {
        let (size, mut found) = (log.head.size, Vec::new());
        while *from < size {
            let (candidates, end) = match what {
                Selection::Action(id) => (log.of_actions([id.as_str()])?, size),
                Selection::Task(ids) => (log.tagged(ids.iter().map(|id| log.tags.task(id)))?, size),
                Selection::Period(period) => {
                    let chunk = self.store.next_chunk_during(tenant, *from / chunk::ENTRIES, period.clone())?;
                    let first = chunk.map_or(size, |number| number * chunk::ENTRIES);
                    let end = size.min(first + chunk::ENTRIES);
                    ((first..end).collect(), end)
                }
            };
            for index in candidates.into_iter().filter(|index| *index >= *from) {
                let Some(body) = log.body(index)?.filter(|body| !body.is_removal() && what.includes(&body.facts))
                else {
                    continue;
                };
                if found.len() == limit {
                    *from = index;
                    return Ok(found);
                }
                found.push((index, body.facts.action_id.clone()));
            }
            *from = end;
        }
        Ok(found)
    }
}

/// Entries, by position, and their actions.
type Found = Vec<(u64, Text)>;

/// The histories of the actions whose latest entry is among `found`. The others belong to a later page, or to none.
fn histories_ending_at(log: &mut Log<'_>, found: &Found) -> Result<Vec<Entries>> {
    let mut histories: HashMap<&Text, Entries> = found.iter().map(|(_, action)| (action, Vec::new())).collect();
    for index in log.of_actions(histories.keys().map(|action| action.as_str()))? {
        if let Some(body) = log.body(index)?
            && let Some(history) = histories.get_mut(&body.facts.action_id)
        {
            history.push((index, body.clone()));
        }
    }
    let ending_at = |(index, action): &(u64, Text)| {
        let history = histories.get_mut(action)?;
        (history.last()?.0 == *index).then(|| std::mem::take(history))
    };
    Ok(found.iter().filter_map(ending_at).collect())
}

/// Refuses to sign a body that is not what was sealed.
fn prove(log: &mut Log<'_>, index: u64, body: &Body, signer: &Signer) -> Result<Proven> {
    let statement = body.statement(&log.head.name, index);
    if Hash::of_leaf(&statement) != log.leaf(index)? {
        return Err(Error::Damaged(index));
    }
    Ok(Proven { index, envelope: Envelope::sign(statement, signer), proof: log.inclusion_proof(index, log.head.size)? })
}

fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Damaged(_)) => Ok(None),
        other => other.map(Some),
    }
}
