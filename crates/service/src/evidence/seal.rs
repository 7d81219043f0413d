//! The sequencer. It keeps nothing between calls: what is new is judged by the stored log alone.

use foldhash::HashMap;
use runfacts_evidence::Hash;
use runfacts_evidence::merkle::Tree;
use runfacts_evidence::statement::Salt;
use runfacts_model::{Nanos, Tenant};
use runfacts_store::control::ledger::{Append, Chunk, Tag};
use serde_json::Value;

use super::chunk::{self, Body, Encoder};
use super::log::Log;
use super::{Ledger, Result, Unsealed, fill_random};

/// A packet that differs from its action's latest entry.
pub(super) struct Due<'p> {
    pub facts: &'p Unsealed,
    pub previous: Option<u64>,
}

impl Ledger {
    /// Appends, in one transaction, each packet that differs from its action's latest entry. They are durable on
    /// return, and a repeated call adds nothing. Of several packets for one action, the last counts.
    pub fn seal(&self, tenant: Tenant, packets: Vec<Unsealed>, now: Nanos) -> Result<()> {
        self.seal_unless_poorer(tenant, packets, now, Nanos::MIN)
    }

    /// An action from before `expired_before` may have lost records to retention. A packet of it that lacks a step of
    /// its latest entry says less and not more, and is not sealed.
    pub fn seal_unless_poorer(
        &self,
        tenant: Tenant,
        packets: Vec<Unsealed>,
        now: Nanos,
        expired_before: Nanos,
    ) -> Result<()> {
        if packets.is_empty() {
            return Ok(());
        }
        let _turn = self.sequencer.lock();
        loop {
            let mut log = self.log(tenant)?;
            let due = due(&mut log, &packets, expired_before)?;
            if due.is_empty() || self.store.append_to_log(tenant, &extend(&mut log, &due, &[], now)?)? {
                return Ok(());
            }
        }
    }
}

fn due<'p>(log: &mut Log<'_>, packets: &'p [Unsealed], expired_before: Nanos) -> Result<Vec<Due<'p>>> {
    let last_of_each: HashMap<&str, &Unsealed> = packets.iter().map(|facts| (&*facts.action_id, facts)).collect();
    let mut unmatched = HashMap::<Tag, Vec<&Unsealed>>::default();
    for facts in last_of_each.into_values() {
        unmatched.entry(log.tags.action(&facts.action_id)).or_default().push(facts);
    }

    let mut due = Vec::new();
    let entries = log.filed_under(unmatched.keys().copied())?;
    for (tag, index) in entries.into_iter().rev() {
        let Some(waiting) = unmatched.get_mut(&tag).filter(|waiting| !waiting.is_empty()) else { continue };
        let Some(Body { facts: latest, .. }) = log.body(index)? else { continue };
        let facts = waiting.extract_if(.., |facts| facts.action_id == latest.action_id);
        let is_news = |facts: &&Unsealed| {
            facts.packet != latest.packet && (latest.time >= expired_before || has_the_steps_of(facts, latest))
        };
        due.extend(facts.filter(is_news).map(|facts| Due { facts, previous: Some(index) }));
    }
    due.extend(unmatched.into_values().flatten().map(|facts| Due { facts, previous: None }));
    // Neighbours in time compress best, and a period then spans few chunks.
    due.sort_unstable_by_key(|due| (due.facts.time, &due.facts.action_id));
    Ok(due)
}

fn has_the_steps_of(new: &Unsealed, old: &Unsealed) -> bool {
    let steps = |facts: &Unsealed| {
        let packet: Value = serde_json::from_str(&facts.packet).unwrap_or_default();
        let steps = packet["steps"].as_array().into_iter().flatten();
        Vec::from_iter(steps.map(|step| (step["event_name"].clone(), step["time"].clone())))
    };
    let new = steps(new);
    steps(old).iter().all(|step| new.contains(step))
}

fn chunk_of(number: u64, leaves: Vec<Hash>, bodies: &[Option<Body>], encoder: &mut Encoder) -> Result<Chunk> {
    let times = || bodies.iter().flatten().filter(|body| !body.is_removal()).map(|body| body.facts.time);
    let (earliest, latest) = (times().fold(Nanos::MAX, Nanos::min), times().fold(Nanos::MIN, Nanos::max));
    Ok(Chunk { number, earliest, latest, leaves, bodies: encoder.encode(bodies)? })
}

/// Also takes out the bodies of the entries `removed`, which are in order. `due` is not empty.
pub(super) fn extend(log: &mut Log<'_>, due: &[Due<'_>], removed: &[u64], now: Nanos) -> Result<Append> {
    let (size, tags) = (log.head.size, log.tags);
    let mut append = Append { positions: size..size + due.len() as u64, ..Append::default() };
    let mut tree = log.frontier(size)?;
    let mut encoder = Encoder::new()?;
    let mut salts = vec![Salt::default(); due.len()];
    fill_random(salts.as_flattened_mut())?;

    let mut what_stays = |number: u64| {
        let (mut leaves, mut bodies) = (Vec::new(), Vec::new());
        for index in number * chunk::ENTRIES..size.min((number + 1) * chunk::ENTRIES) {
            leaves.push(log.leaf(index)?);
            let mut body = log.body(index)?.cloned();
            let gone = body.take_if(|_| removed.binary_search(&index).is_ok());
            append.untagged.extend(gone.iter().flat_map(|body| tags.of(&body.facts, index)).map(|tag| (tag, index)));
            bodies.push(body);
        }
        Result::<_>::Ok((leaves, bodies))
    };
    let (last, mut numbers) =
        (size / chunk::ENTRIES, Vec::from_iter(removed.iter().map(|index| index / chunk::ENTRIES)));
    numbers.dedup();
    for number in numbers.into_iter().filter(|number| *number != last) {
        let (leaves, bodies) = what_stays(number)?;
        append.chunks.push(chunk_of(number, leaves, &bodies, &mut encoder)?);
    }
    // The last chunk is written again, with the new entries after its own.
    let (mut leaves, mut bodies) = what_stays(last)?;
    for ((index, Due { facts, previous }), salt) in append.positions.clone().zip(due).zip(salts) {
        let body = Body { facts: Unsealed::clone(facts), sealed: now, previous: *previous, salt };
        let leaf = Hash::of_leaf(&body.statement(&log.head.name, index));
        tree.push(leaf, |node, hash| append.nodes.extend((node.level >= chunk::LEVEL).then_some((node, hash))));
        append.tags.extend(tags.of(facts, index).into_iter().map(|tag| (tag, index)));
        leaves.push(leaf);
        bodies.push(Some(body));
        if bodies.len() as u64 == chunk::ENTRIES || index + 1 == append.positions.end {
            append.chunks.push(chunk_of(index / chunk::ENTRIES, std::mem::take(&mut leaves), &bodies, &mut encoder)?);
            bodies.clear();
        }
    }
    // In the index's order, neighbouring inserts touch the same page.
    append.tags.sort_unstable();
    Ok(append)
}
