//! One node at a time folds a tenant.
//!
//! The lease is on a whole tenant because links tie together homes that hash anywhere, and which ones is known only
//! after folding. Two nodes folding at once could each miss the other's home, or seal packets out of order. It lasts
//! for one turn, so any node takes the next, and tenants spread over the nodes.

use std::thread::ThreadId;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use runfacts_model::summary::Summary;
use runfacts_model::{Home, Nanos, Tenant, TraceId};

use super::Shared;
use super::changes::{self, Taken};
use super::pieces::{self, Piece};
use super::summaries::{self, Place};
use crate::database::Lease;
use crate::telemetry::{Error, Result, Turns};

/// The turn under way on this node.
pub struct Turn {
    thread: ThreadId,
    tenant: Tenant,
    taken: Taken,
    version: u64,
    /// Of the homes whose records it has read.
    places: HashMap<TraceId, Place>,
    /// They are stored with the settling, since a home that is due must stay so until its evidence is sealed.
    deadlines: HashMap<TraceId, Option<Nanos>>,
}

/// Above all that was written under earlier leases. Each write under this one counts up from it.
pub fn first_version(lease: &Lease) -> u64 {
    lease.epoch() << 20
}

pub fn take(shared: &Shared, turns: Turns, now: Nanos, fold: &mut dyn FnMut() -> bool) -> Result<()> {
    let database = &shared.database;
    for due in changes::due(database, now)? {
        let name = changes::lease_name(due.tenant);
        let lease = match turns {
            Turns::Free if due.has_rested => database.lease(&name, Duration::ZERO)?,
            Turns::All => Some(database.wait_for_lease(&name)?),
            Turns::Of(tenant) if tenant == due.tenant => Some(database.wait_for_lease(&name)?),
            _ => None,
        };
        let Some(lease) = lease else { continue };
        let mut version = first_version(&lease);
        loop {
            let taken = changes::take(database, due.tenant, now)?;
            if taken.keys.is_empty() && taken.expired.is_empty() {
                break;
            }
            let leaves_some = taken.leaves_some(due.last_key);
            let (thread, deadlines) =
                (std::thread::current().id(), taken.expired.iter().map(|id| (*id, None)).collect());
            *shared.turn.lock() =
                Some(Turn { thread, tenant: due.tenant, taken, version, places: HashMap::default(), deadlines });
            let is_folded = fold();
            version = shared.turn.lock().take().map_or(version, |turn| turn.version);
            if !(is_folded && leaves_some) {
                break;
            }
        }
    }
    Ok(())
}

fn with_turn<T>(shared: &Shared, work: impl FnOnce(&mut Turn) -> T) -> Result<T> {
    let mut turn = shared.turn.lock();
    let turn = turn.as_mut().filter(|turn| turn.thread == std::thread::current().id());
    turn.map(work).ok_or_else(|| Error::Failed("summaries are written only in a turn".into()))
}

pub fn homes(shared: &Shared) -> Vec<Home> {
    let homes = with_turn(shared, |Turn { tenant, taken, .. }| {
        let mut seen = HashSet::default();
        let ids = taken.changed.iter().chain(&taken.expired).filter(|id| seen.insert(**id));
        ids.map(|id| Home { tenant: *tenant, id: *id }).collect()
    });
    homes.unwrap_or_default()
}

/// Spares `put` a second look at the same rows.
pub fn note_read(shared: &Shared, pieces: &[Piece]) {
    _ = with_turn(shared, |turn| {
        for pieces in pieces.chunk_by(|a, b| a.home == b.home).filter(|pieces| pieces[0].home.tenant == turn.tenant) {
            turn.places.insert(pieces[0].home.id, Place::of(pieces, turn.taken.folded_below));
        }
    });
}

pub fn put(shared: &Shared, summaries: &[Summary]) -> Result<()> {
    let (tenant, unread) = with_turn(shared, |turn| {
        let ids = summaries.iter().map(|summary| summary.id);
        (turn.tenant, Vec::from_iter(ids.filter(|id| !turn.places.contains_key(id))))
    })?;
    if !unread.is_empty() {
        note_read(shared, &pieces::without_records(shared, tenant, &unread)?);
    }
    let (rows, version) = with_turn(shared, |turn| {
        turn.version += 1;
        turn.deadlines.extend(summaries.iter().map(|summary| (summary.id, summary.deadline)));
        let rows = summaries.iter().filter_map(|summary| Some((summary, turn.places.remove(&summary.id)?)));
        (Vec::from_iter(rows), turn.version)
    })?;
    shared.database.check_leases()?;
    summaries::insert(shared, tenant, rows, version)
}

pub fn settle(shared: &Shared) -> Result<()> {
    let (tenant, keys, deadlines) =
        with_turn(shared, |turn| (turn.tenant, turn.taken.keys.clone(), Vec::from_iter(turn.deadlines.drain())))?;
    Ok(changes::settle(&shared.database, tenant, &keys, &deadlines)?)
}
