//! The fold worker's thread, and who has the turn: one at a time folds, or changes what is stored.

mod turn;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use runfacts_model::{Link, Tenant};
use runfacts_store::database::Lease;
use runfacts_store::telemetry::{Rewrite, Turns};

use crate::{Error, Result, Service};

/// Lists and totals follow within two of these.
const TICK: Duration = Duration::from_millis(700);

/// How soon the worker notices that it should stop.
const GLANCE: Duration = Duration::from_millis(100);

/// Under a flood, the next buffer may be full by the time that one is written.
const FREEZE_TRIES: usize = 20;

#[derive(Default)]
pub(crate) struct Worker {
    /// Held from taking the changes to settling them.
    turn: Mutex<()>,
    stopping: AtomicBool,
    threads: Mutex<Vec<JoinHandle<()>>>,
    /// Links that too many homes offer, and whether those homes have been folded again since.
    too_wide: Mutex<HashMap<(Tenant, Link), bool>>,
}

impl Service {
    pub fn start_worker(self: &Arc<Self>) -> Result<()> {
        self.start_publishers()?;
        self.start_alerting()?;
        self.start_lifecycle()?;
        if self.peers.is_some() {
            self.start_thread("peers", Self::follow_peers)?;
        }
        self.start_thread("fold", Self::work)
    }

    fn start_thread(self: &Arc<Self>, name: &str, work: fn(&Self)) -> Result<()> {
        let (service, thread) = (self.clone(), std::thread::Builder::new().name(name.into()));
        self.worker.threads.lock().push(thread.spawn(move || work(&service)).map_err(Error::setup)?);
        Ok(())
    }

    /// Apart from the fold, whose turn may be long: a key that another node revoked must not work meanwhile.
    fn follow_peers(&self) {
        while !self.worker.stopping.load(Ordering::Relaxed) {
            // The store's monitor reports a database that is away.
            _ = self.tend_keys();
            _ = self.refresh_grants();
            _ = self.exchange_notes();
            std::thread::park_timeout(TICK);
        }
    }

    fn work(&self) {
        let mut next_tick = Instant::now() + TICK;
        while !self.worker.stopping.load(Ordering::Relaxed) {
            let is_needed = self.telemetry.wait_for_changes(GLANCE);
            let began = Instant::now();
            if !is_needed && began < next_tick {
                continue;
            }
            let keys = if self.peers.is_some() { Ok(()) } else { self.tend_keys() };
            if keys.and_then(|()| self.take(Turns::Free)).is_err() {
                std::thread::sleep(TICK);
            }
            // While a huge run keeps growing, refolding it takes at most half the time.
            next_tick = began + TICK.max(2 * began.elapsed());
            self.tend_content_or_log();
            self.sample_if_due();
            // If it fails, the last measurement stands.
            _ = self.measure_storage_if_due();
        }
    }

    /// Stops the worker, and writes out what is buffered so that the next start has nothing to replay.
    pub fn close(&self) -> Result<()> {
        self.lifecycle.stop();
        self.worker.stopping.store(true, Ordering::Relaxed);
        for thread in self.worker.threads.lock().drain(..) {
            thread.thread().unpark();
            _ = thread.join();
        }
        let folded = self.take(Turns::Free);
        self.alerting.stop();
        self.publishers.stop();
        if self.peers.is_some() {
            // A node holds nothing that could be lost, and the others take over by themselves.
            _ = self.exchange_notes();
            _ = self.control.database().resign();
            return Ok(());
        }
        folded?;
        self.telemetry.prepare_to_close()?;
        self.catch_up()
    }

    /// Folds and seals everything that was acknowledged before the call.
    pub fn catch_up(&self) -> Result<()> {
        self.take(Turns::All)
    }

    /// The same for one tenant, at least.
    pub(crate) fn catch_up_on(&self, tenant: Tenant) -> Result<()> {
        self.take(Turns::Of(tenant))
    }

    /// The sole right among the nodes to some periodic work, or `None` if another has it. Outside a cluster it is always
    /// given. Should it pass to another node, this thread's writes to the control store fail.
    pub(crate) fn lease(&self, work: &str) -> Result<Option<Lease>> {
        Ok(self.control.database().lease(work, Duration::ZERO)?)
    }

    fn take(&self, turns: Turns) -> Result<()> {
        let _turn = self.worker.turn.lock();
        let result = self.fold_turns(turns);
        let problem = result.as_ref().err().map(|error| format!("runs cannot be folded: {error}"));
        let earlier = std::mem::replace(&mut *self.health.fold_problem.lock(), problem.clone());
        match problem {
            Some(problem) if earlier.as_ref() != Some(&problem) => tracing::error!("{problem}"),
            None if earlier.is_some() => tracing::info!("runs are being folded again"),
            _ => {}
        }
        result
    }

    /// Gives how many of the changes were made.
    pub(crate) fn rewrite(&self, changes: &[Rewrite]) -> Result<usize> {
        let rewrite = |turns, changes| self.with_all_written(turns, || Ok(self.telemetry.rewrite(changes)?));
        if self.peers.is_none() {
            return rewrite(Turns::All, changes);
        }
        // One tenant's failure must not keep the changes of the next from being made.
        let of_tenants = changes.chunk_by(|a, b| a.before.tenant == b.before.tenant);
        Vec::from_iter(of_tenants.map(|changes| rewrite(Turns::Of(changes[0].before.tenant), changes)))
            .into_iter()
            .sum()
    }

    /// Does something to the store while nothing is folded.
    pub(crate) fn with_turn<T>(&self, change: impl FnOnce() -> runfacts_store::telemetry::Result<T>) -> Result<T> {
        let _turn = self.worker.turn.lock();
        Ok(change()?)
    }

    /// The same, once every batch that was queued is folded and written out, since only segments can be changed.
    pub(crate) fn with_all_written<T>(&self, turns: Turns, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let turn = self.worker.turn.lock();
        // A buffer may be frozen already, and is then written out first.
        let mut frozen = self.telemetry.prepare_to_close();
        for _ in 0..FREEZE_TRIES {
            if frozen.is_ok() {
                break;
            }
            self.fold_turns(turns)?;
            frozen = self.telemetry.prepare_to_close();
        }
        frozen?;
        self.fold_turns(turns)?;
        // In a cluster the store takes the tenant's lease, and the other tenants are folded meanwhile.
        let _turn = self.peers.is_none().then_some(turn);
        change()
    }

    /// One share that fails does not keep the others from their turn.
    fn fold_turns(&self, turns: Turns) -> Result<()> {
        let mut outcome = Ok(());
        self.telemetry
            .take_turns(turns, self.now(), &mut || self.fold_turn().map_err(|error| outcome = Err(error)).is_ok())?;
        outcome
    }
}
