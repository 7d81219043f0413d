//! The node's one thread that inserts records. It joins the requests that wait, so that ClickHouse gets few parts.

use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use runfacts_model::link::names_in;
use runfacts_model::{Batch, Link, Record};
use tokio::sync::oneshot;

use super::Shared;
use super::changes::{self, Changes};
use super::pieces::{self, Piece};
use crate::telemetry::Result;

const GROUP_BYTES: usize = 32 << 20;

/// From the start of one insert to the start of the next, while as many senders as last time are expected.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

pub type Request = (Batch, oneshot::Sender<Result<()>>);

pub fn run(shared: &Shared, requests: &mpsc::Receiver<Request>) {
    // Those who overlapped with the last insert. A lone sender never waits.
    let (mut expected, mut last_began) = (1, Instant::now());
    while let Ok(first) = requests.recv() {
        let (mut size, mut group) = (first.0.size(), vec![first]);
        while size < GROUP_BYTES {
            let wait =
                if group.len() < expected { LONGEST_WAIT.saturating_sub(last_began.elapsed()) } else { Duration::ZERO };
            let Ok(request) = requests.recv_timeout(wait) else { break };
            size += request.0.size();
            group.push(request);
        }
        last_began = Instant::now();
        let outcome = store(shared, group.iter().map(|(batch, _)| batch));
        shared.status.lock().note_insert(&outcome);
        if outcome.is_err() {
            // They would each wait for the same failure.
            group.extend(requests.try_iter());
        }
        expected = shared.queued.fetch_sub(group.len(), Ordering::Relaxed);
        group.into_iter().for_each(|(_, done)| _ = done.send(outcome.clone()));
    }
}

fn store<'a>(shared: &Shared, batches: impl Iterator<Item = &'a Batch>) -> Result<()> {
    let mut records: Vec<Record<'_>> = batches.flat_map(Batch::iter).collect();
    if records.is_empty() {
        return Ok(());
    }
    // In the table's order, which spares ClickHouse a sort.
    records.sort_by_cached_key(|record| (record.head.tenant, u128::from_be_bytes(record.head.trace.0)));
    let by_home = || records.chunk_by(|a, b| a.home() == b.home());

    let mut changes = Changes::new();
    for records in by_home() {
        let home = records[0].home();
        let change = changes.entry(home.tenant).or_default();
        change.homes.push(home.id);
        let names = records.iter().flat_map(|record| names_in(*record));
        change.links.extend(names.map(|(named, name)| (Link::new(home.tenant, named, name.as_bytes()), home.id)));
    }
    let number = changes::announce(&shared.database, &changes)?;
    let mut rows = vec![Vec::new(); shared.shards.0.len()];
    for records in by_home() {
        let home = records[0].home();
        Piece::new(home, number, records).encode(&mut rows[shared.shards.number_of(home)]);
    }
    pieces::insert(shared, rows)?;
    Ok(changes::confirm(&shared.database, number, &changes)?)
}
