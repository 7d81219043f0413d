//! How data leaves: retention, holds and erasure; and backups, through which it must not come back.
//! `docs/lifecycle.md` describes it for users.
//!
//! | Module | Job |
//! |---|---|
//! | `retention` | How long each kind of data is kept, and its expiry |
//! | `clock` | The time that it goes by when the clock has jumped |
//! | `holds` | What may not be removed |
//! | `erasure` | Removal on request, its tombstones and its report |
//! | `subjects`, `counts` | Which homes are meant, and how much they hold |
//! | `edit` | Giving homes other records |
//! | `journal` | All three in one small file, for a restore to learn from |
//! | `rights` | The journal's part on keys and purposes |
//! | [`backup`] | Copying a live data folder, and restoring the copy |
//!
//! Every decision is made here. A store only hides what it is told to, and purges it.

pub mod backup;
mod clock;
mod counts;
mod edit;
mod erasure;
mod holds;
mod journal;
mod retention;
mod rights;
mod subjects;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub use counts::Counts;
pub use erasure::{Erasure, Erasures, NewErasure};
pub use holds::{Hold, Holds, NewHold};
use parking_lot::{Mutex, MutexGuard};
pub use retention::{Config, Retention, RetentionChange};
use runfacts_model::Tenant;
use runfacts_store::database::Lease;
use runfacts_store::telemetry::Turns;
pub(crate) use subjects::naming_person;

use crate::error::surviving_bugs;
use crate::{Error, Result, Service};

/// How soon work is noticed that another process began.
const LOOK_EVERY: Duration = Duration::from_secs(30);

/// How soon unfinished work is taken up again, as when a reader still had a replaced file open.
const AGAIN_AFTER: Duration = Duration::from_secs(1);

/// The sole right to remove anything of a tenant's, or to promise that it stays. The tenants of a data folder share its
/// files, and so one turn. In a cluster each has its own.
pub(crate) type Turn<'s> = (Lease, Option<MutexGuard<'s, ()>>);

fn turn_of(tenant: Tenant) -> String {
    format!("lifecycle {}", tenant.0)
}

pub(crate) struct Lifecycle {
    config: Config,
    clock: clock::Watch,
    tombstones: erasure::AllTombstones,
    journal: journal::Journal,
    schedule: Mutex<retention::Schedule>,
    /// A data folder's [`Turn`].
    turn: Mutex<()>,
    /// Whether the store may have bytes to purge. A crash may have left some.
    owes_purge: AtomicBool,
    stopping: AtomicBool,
    thread: Mutex<Option<(mpsc::SyncSender<()>, JoinHandle<()>)>>,
}

impl Lifecycle {
    /// The journal is in `data`, unless the config puts it elsewhere.
    pub fn new(config: Config, data: Option<&Path>) -> Self {
        Self {
            journal: journal::Journal::at(config.journal.clone().or(data.map(|data| data.join(journal::NAME)))),
            config,
            clock: Default::default(),
            tombstones: Default::default(),
            schedule: Mutex::default(),
            turn: Mutex::default(),
            owes_purge: AtomicBool::new(true),
            stopping: AtomicBool::new(false),
            thread: Mutex::default(),
        }
    }

    fn wake(&self) {
        self.thread.lock().iter().for_each(|(wake, _)| _ = wake.try_send(()));
    }

    /// Between two steps of long work. It is all taken up again at the next start.
    fn go_on(&self) -> Result<()> {
        match self.stopping.load(Ordering::Relaxed) {
            true => Err(Error::Unavailable("the server is stopping, and will go on with this when it starts".into())),
            false => Ok(()),
        }
    }

    /// The same, and in the background a rest, so that folding has most of the time.
    fn rest(&self, worked: Duration) -> Result<()> {
        let until = Instant::now() + 2 * worked;
        while Instant::now() < until && self.thread.lock().is_some() {
            std::thread::sleep(worked.min(AGAIN_AFTER / 10));
        }
        self.go_on()
    }

    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        let thread = self.thread.lock().take().map(|(_, thread)| thread);
        _ = thread.map(JoinHandle::join);
    }
}

impl Service {
    fn removal_turn(&self, tenant: Tenant) -> Result<Turn<'_>> {
        let turn = self.peers.is_none().then(|| self.lifecycle.turn.lock());
        Ok((self.control.database().wait_for_lease(&turn_of(tenant))?, turn))
    }

    /// For thinning, which removes too. `None` while something else does.
    pub(crate) fn try_removal_turn(&self, tenant: Tenant) -> Result<Option<Turn<'_>>> {
        let turn = match self.peers.is_none().then(|| self.lifecycle.turn.try_lock()) {
            Some(None) => return Ok(None),
            turn => turn.flatten(),
        };
        Ok(self.lease(&turn_of(tenant))?.map(|lease| (lease, turn)))
    }

    /// Before anything is served: learns from the journal, and hides what a crash left of an erasure.
    pub(crate) fn open_lifecycle(&self) -> Result<()> {
        self.check_retention_config()?;
        self.refresh_tombstones()?;
        self.learn_from_own_journal()?;
        for (tenant, _) in self.control.tenants()? {
            // If another node has the turn, it does this.
            if let Some(_turn) = self.try_removal_turn(tenant)? {
                match self.hide_erased(tenant) {
                    // It may wait for an insert that this node left when it died. The background goes on with it.
                    Err(Error::Unavailable(problem)) if self.peers.is_some() => tracing::warn!("{problem}"),
                    hidden => hidden?,
                }
            }
        }
        // A full disk must not keep the server from starting, and so from making room.
        _ = self.bring_journal_up_to_date().inspect_err(|error| tracing::error!("{error}"));
        Ok(())
    }

    pub(crate) fn start_lifecycle(self: &Arc<Self>) -> Result<()> {
        self.log_retention()?;
        self.watch_clock()?;
        let (service, (wake, woken)) = (self.clone(), mpsc::sync_channel(1));
        let tend = move || {
            let (mut wait, mut problem) = (AGAIN_AFTER, None);
            while woken.recv_timeout(wait) != Err(mpsc::RecvTimeoutError::Disconnected) {
                _ = service.watch_clock();
                let outcome = surviving_bugs(|| service.tend_lifecycle());
                wait = match outcome {
                    Ok(false) => AGAIN_AFTER,
                    _ => service
                        .lifecycle
                        .schedule
                        .lock()
                        .wait(service.time_for_removal())
                        .clamp(AGAIN_AFTER, LOOK_EVERY),
                };
                let earlier = std::mem::replace(&mut problem, outcome.err());
                if let Some(error) =
                    problem.as_ref().filter(|_| problem != earlier && service.lifecycle.go_on().is_ok())
                {
                    tracing::error!("retention or an erasure is behind, and will be tried again: {error}");
                }
            }
        };
        let thread = std::thread::Builder::new().name("lifecycle".into()).spawn(tend).map_err(Error::setup)?;
        *self.lifecycle.thread.lock() = Some((wake, thread));
        Ok(())
    }

    /// Does what is due of erasure and retention, in bounded steps. Gives whether nothing is left to do.
    pub fn tend_lifecycle(&self) -> Result<bool> {
        let Some(_lease) = self.lease("retention and erasure")? else { return Ok(false) };
        let tenants: Vec<Tenant> = self.control.tenants()?.into_iter().map(|(tenant, _)| tenant).collect();
        // One failure must not keep the rest from making room.
        let mut outcomes: Vec<Result<()>> = tenants.iter().map(|tenant| self.advance_erasures(*tenant)).collect();
        let mut hidden = Vec::new();
        for tenant in &tenants {
            hidden.extend(self.hidden_erasures(*tenant)?.into_iter().map(|erasure| (*tenant, erasure)));
        }
        outcomes.push(self.apply_retention_if_due(&tenants));
        let is_done = self.purge(!hidden.is_empty())?;
        if is_done {
            outcomes.push(self.complete_erasures(hidden));
        }
        outcomes.push(self.scrub_after_retention(&tenants));
        outcomes.into_iter().collect::<Result<()>>().map(|()| is_done)
    }

    /// Gives whether no file holds anything that was removed. Another process may have removed it, if `in_any_case`.
    fn purge(&self, in_any_case: bool) -> Result<bool> {
        /// A reader that keeps a replaced file open is waited for in the next round.
        const STEPS_IN_A_ROUND: usize = 16;
        if self.peers.is_some() {
            // A node that owed it may have died. ClickHouse does the work, and folding goes on meanwhile.
            return Ok(self.telemetry.purge()?);
        }
        if !self.lifecycle.owes_purge.swap(false, Ordering::Relaxed) && !in_any_case {
            return Ok(true);
        }
        let steps = || {
            for _ in 0..STEPS_IN_A_ROUND {
                let began = Instant::now();
                // The buffer is written out only if that is what stands in the way.
                if self.with_turn(|| self.telemetry.purge())?
                    || self.with_all_written(Turns::All, || Ok(self.telemetry.purge()?))?
                {
                    return Ok(true);
                }
                self.lifecycle.rest(began.elapsed())?;
            }
            Ok(false)
        };
        let outcome = steps();
        self.lifecycle.owes_purge.fetch_or(outcome != Ok(true), Ordering::Relaxed);
        outcome
    }
}
