//! Finding records by their home, and homes by their links, in the buffers and the segments.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use runfacts_model::{Home, Link, Tenant, TraceId};

use super::link_index::LinkIndex;
use super::state::{Listed, Shared, State};
use crate::telemetry::{Records, Result};

/// Homes that are only in memory are folded this many at a time: so few that they stay in the processor's own cache.
const NEW_AT_ONCE: usize = 48;

/// And those that must be read back, enough to share the pages that are decoded for them.
const STORED_AT_ONCE: usize = 512;

/// The stored homes by segment, and then the new ones in the order given.
pub fn portions(shared: &Shared, tenant: Tenant, ids: &[TraceId]) -> Vec<Vec<TraceId>> {
    let links: Vec<Link> = ids.iter().map(|id| Link::of_home(Home { tenant, id: *id })).collect();
    let mut segment_of = vec![None; ids.len()];
    shared.index.read().find(&links, |at, segment| _ = segment_of[at].get_or_insert(segment));
    let (mut stored, new): (Vec<_>, Vec<_>) =
        segment_of.into_iter().zip(ids).partition(|(segment, _)| segment.is_some());
    stored.sort_by_key(|(segment, _)| *segment);
    let portions = stored.chunks(STORED_AT_ONCE).chain(new.chunks(NEW_AT_ONCE));
    portions.map(|portion| portion.iter().map(|(_, id)| **id).collect()).collect()
}

/// The segments that may offer each link, with the positions of those links.
fn offering(shared: &Shared, state: &State, links: &[Link]) -> Vec<(Listed, Vec<usize>)> {
    let mut found = BTreeMap::<u64, Vec<usize>>::new();
    shared.index.read().find(links, |at, segment| found.entry(segment).or_default().push(at));
    if found.is_empty() {
        return Vec::new();
    }
    let listed = |(id, listed): (&u64, &Listed)| {
        found.get(&LinkIndex::short_id(*id)).map(|positions| (listed.clone(), positions.clone()))
    };
    state.segments.iter().filter_map(listed).collect()
}

/// The segments that may hold some of the homes, each with those homes and their positions.
pub fn holding(shared: &Shared, state: &State, homes: &[Home]) -> Vec<(Listed, HashMap<Home, usize>)> {
    let links: Vec<Link> = homes.iter().map(|home| Link::of_home(*home)).collect();
    let with_homes =
        |(listed, positions): (_, Vec<usize>)| (listed, positions.into_iter().map(|at| (homes[at], at)).collect());
    offering(shared, state, &links).into_iter().map(with_homes).collect()
}

pub fn records(shared: &Shared, homes: &[Home]) -> Result<Records> {
    let mut records = Records { batches: Vec::new(), homes: homes.iter().map(|home| (*home, Vec::new())).collect() };
    let candidates = {
        let state = shared.state.read();
        state.buffers().for_each(|buffer| buffer.add_to(&mut records));
        holding(shared, &state, homes)
    };
    for (listed, position) in candidates {
        let mut rows = listed.segment.rows_of(&position)?;
        rows.retain(|row| !listed.removed.contains(*row));
        let batch = listed.segment.records(&rows)?;
        for (row, record) in batch.iter().enumerate() {
            records.homes[position[&record.home()]].1.push((records.batches.len() as u32, row as u32));
        }
        records.batches.push(Arc::new(batch));
    }
    Ok(records)
}

pub fn linked(shared: &Shared, tenant: Tenant, links: &[Link], enough: usize) -> Result<Vec<(Link, TraceId)>> {
    let (mut found, mut counts) = (Vec::new(), HashMap::<Link, usize>::default());
    let candidates = {
        let state = shared.state.read();
        for offers in state.buffers().map(|buffer| &buffer.links).chain([&state.pending.links]) {
            for link in links {
                let homes = offers.homes(*link).filter(|home| home.tenant == tenant);
                found.extend(homes.take(enough + 1).map(|home| (*link, home.id)));
            }
        }
        offering(shared, &state, links)
    };
    for (listed, positions) in candidates {
        let is_open = |link: &Link| counts.get(link).is_none_or(|count| *count <= enough);
        let wanted: HashSet<Link> = positions.into_iter().map(|at| links[at]).filter(is_open).collect();
        if !wanted.is_empty() {
            listed.segment.each_offer(&wanted, |link, row, home| {
                if home.tenant == tenant && !listed.hidden.contains(row) {
                    *counts.entry(link).or_default() += 1;
                    found.push((link, home.id));
                }
            })?;
        }
    }
    Ok(found)
}
