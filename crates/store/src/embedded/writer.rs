//! The one thread that writes the log: it takes all that is waiting, syncs once, and acknowledges it all.

use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use runfacts_model::Batch;
use tokio::sync::oneshot;

use super::log::Log;
use super::room::Room;
use super::{Frozen, Shared};
use crate::telemetry::{Error, Result};

/// A sync's share of the time stops falling well before this, and a frame's length must fit a `u32`.
const GROUP_BYTES: usize = 8 << 20;

/// A sync waits for as many senders as overlapped with the one before, so that it serves them all, but only until this
/// long after that one began. A lone sender never waits.
const SYNC_EVERY: Duration = Duration::from_millis(8);

/// How long senders wait for room in the buffer. Exporters give up after ten seconds.
const PATIENCE: Duration = Duration::from_secs(5);

type Done = oneshot::Sender<Result<()>>;

pub enum Request {
    Append(Batch, Done),
    /// Freezes the buffer, unless it and the pending summaries are empty.
    Freeze(Done),
    Stop,
}

pub fn run(shared: &Shared, mut log: Log, requests: &mpsc::Receiver<Request>) {
    let (mut next, mut disk) = (requests.recv().ok(), Room::default());
    let (mut senders, mut due) = (0, Instant::now());
    while let Some(request) = next.take() {
        match request {
            Request::Stop => return,
            Request::Freeze(done) => _ = done.send(freeze(shared, &mut log, Duration::ZERO)),
            Request::Append(batch, done) => {
                let (mut size, mut group) = (batch.size(), vec![(batch, done)]);
                let room = disk.check(shared).and_then(|()| make_room(shared, &mut log));
                // Without room, all who wait are refused at once.
                while next.is_none() && (size < GROUP_BYTES || room.is_err()) {
                    let patience = if group.len() < senders {
                        due.saturating_duration_since(Instant::now())
                    } else {
                        Duration::ZERO
                    };
                    match requests.recv_timeout(patience) {
                        Ok(Request::Append(batch, done)) => {
                            size += batch.size();
                            group.push((batch, done));
                        }
                        Ok(other) => next = Some(other),
                        Err(_) => break,
                    }
                }
                due = Instant::now() + SYNC_EVERY;
                disk.take(size);
                senders = commit(shared, &mut log, group, room);
            }
        }
        next = next.or_else(|| requests.recv().ok());
    }
}

/// Gives how many senders there are: those of the group, and those who came meanwhile.
fn commit(shared: &Shared, log: &mut Log, group: Vec<(Batch, Done)>, room: Result<()>) -> usize {
    let result = room.and_then(|()| log.append(group.iter().map(|(batch, _)| batch)));
    let (batches, waiting): (Vec<Batch>, Vec<Done>) = group.into_iter().unzip();
    if result.is_ok() {
        let state = &mut *shared.state.write();
        batches.into_iter().for_each(|batch| state.active.add(batch, &mut state.changed));
        state.backlog.changed_since.get_or_insert_with(Instant::now);
    }
    let senders = shared.queued.fetch_sub(waiting.len(), Ordering::Relaxed);
    waiting.into_iter().for_each(|done| _ = done.send(result.clone()));
    senders
}

fn make_room(shared: &Shared, log: &mut Log) -> Result<()> {
    let is_full = shared.state.read().active.size() >= shared.options.buffer_bytes;
    if is_full { freeze(shared, log, PATIENCE) } else { Ok(()) }
}

/// The buffer and the log file change together, so that a frozen buffer is exactly the files before `next_log`.
fn freeze(shared: &Shared, log: &mut Log, patience: Duration) -> Result<()> {
    let (is_frozen, changed) = &shared.is_frozen;
    let mut frozen = is_frozen.lock();
    changed.wait_while_for(&mut frozen, |frozen| *frozen, patience);
    if *frozen {
        return Err(Error::Behind);
    }
    drop(frozen);
    let state = shared.state.read();
    if state.active.size() == 0 && state.pending.size() == 0 {
        return Ok(());
    }
    drop(state);

    let next_log = log.rotate()?;
    let mut state = shared.state.write();
    let next = state.active.successor();
    let buffer = std::mem::replace(&mut state.active, next);
    state.frozen = Some(Arc::new(Frozen { buffer, next_log }));
    // Still under the lock, so that the flush cannot clear the flag before it is set.
    shared.set_frozen(true);
    Ok(())
}
