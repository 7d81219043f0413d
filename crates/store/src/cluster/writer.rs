//! The node's one thread that inserts records. It joins the requests that wait, so that ClickHouse gets few parts.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use runfacts_model::link::names_in;
use runfacts_model::{Batch, Link, Record, Tenant};
use tokio::sync::oneshot;

use super::Shared;
use super::changes::{self, Changes};
use super::pieces::{self, Piece};
use crate::telemetry::{Error, Result};

const GROUP_BYTES: usize = 32 << 20;

/// From the start of one insert to the start of the next, while as many senders as last time are expected.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

pub struct Request {
    pub batch: Batch,
    /// The id of the last of its tenant's documents of tombstones that it has met.
    pub tombstones: u64,
    pub done: oneshot::Sender<Result<()>>,
}

/// The last of those for each tenant.
type Laid = BTreeMap<Tenant, u64>;

impl Request {
    fn is_stale(&self, laid: &Laid) -> bool {
        let last = self.batch.iter().next().and_then(|record| laid.get(&record.head.tenant));
        last.is_some_and(|last| *last > self.tombstones)
    }
}

pub fn run(shared: &Shared, requests: &mpsc::Receiver<Request>) {
    // Those who overlapped with the last insert. A lone sender never waits.
    let (mut expected, mut last_began) = (1, Instant::now());
    while let Ok(first) = requests.recv() {
        let (mut size, mut group) = (first.batch.size(), vec![first]);
        while size < GROUP_BYTES {
            let wait =
                if group.len() < expected { LONGEST_WAIT.saturating_sub(last_began.elapsed()) } else { Duration::ZERO };
            let Ok(request) = requests.recv_timeout(wait) else { break };
            size += request.batch.size();
            group.push(request);
        }
        last_began = Instant::now();
        let outcome = store(shared, &group);
        shared.status.lock().note_insert(outcome.as_ref().err());
        if outcome.is_err() {
            // They would each wait for the same failure.
            group.extend(requests.try_iter());
        }
        expected = shared.queued.fetch_sub(group.len(), Ordering::Relaxed);
        for request in group {
            let is_stale = outcome.as_ref().map(|laid| request.is_stale(laid)).map_err(Error::clone);
            _ = request.done.send(is_stale.and_then(|is_stale| if is_stale { Err(Error::Stale) } else { Ok(()) }));
        }
    }
}

/// In the table's order, which spares ClickHouse a sort.
fn in_order<'a>(requests: impl Iterator<Item = &'a Request>) -> Vec<Record<'a>> {
    let mut records: Vec<Record<'_>> = requests.flat_map(|request| request.batch.iter()).collect();
    records.sort_by_cached_key(|record| (record.head.tenant, u128::from_be_bytes(record.head.trace.0)));
    records
}

fn changes_in(records: &[Record<'_>]) -> Changes {
    let mut changes = Changes::new();
    for records in records.chunk_by(|a, b| a.home() == b.home()) {
        let home = records[0].home();
        let change = changes.entry(home.tenant).or_default();
        change.homes.push(home.id);
        let names = records.iter().flat_map(|record| names_in(*record));
        change.links.extend(names.map(|(named, name)| (Link::new(home.tenant, named, name.as_bytes()), home.id)));
    }
    changes
}

/// Stores the requests that are not stale.
fn store(shared: &Shared, group: &[Request]) -> Result<Laid> {
    let mut records = in_order(group.iter());
    if records.is_empty() {
        return Ok(Laid::new());
    }
    let changes = changes_in(&records);
    let number = changes::announce(&shared.database, &changes)?;
    // An erasure lays its tombstones and then looks at the announcements, so one of the two sees the other.
    let laid = changes::last_tombstones(&shared.database, &changes)?;
    if group.iter().any(|request| request.is_stale(&laid)) {
        records = in_order(group.iter().filter(|request| !request.is_stale(&laid)));
    }
    let mut rows = vec![Vec::new(); shared.shards.0.len()];
    for records in records.chunk_by(|a, b| a.home() == b.home()) {
        let home = records[0].home();
        Piece::new(home, number, records).encode(&mut rows[shared.shards.number_of(home)]);
    }
    pieces::insert(shared, rows)?;
    changes::confirm(&shared.database, number, &changes)?;
    Ok(laid)
}
