//! Alerts, objectives, silences and stop requests. `docs/alerts.md` describes them for users.
//!
//! | File | Job |
//! |---|---|
//! | `config`, `rule`, `receiver` | What the config asks for |
//! | `scope`, `metric` | A rule's runs, and their figures |
//! | `detect`, `objective`, `intake` | Which cohorts are in trouble |
//! | `hypothesis` | What moved with the trouble |
//! | `evaluate`, `alert` | An alert's life |
//! | `deliver`, `notice` | Telling receivers |
//! | `silence`, `stop`, `report` | What people do and read |
//!
//! One thread of one node evaluates and delivers. Nothing else writes an alert but retention and erasure, in `forget`.

mod alert;
mod config;
mod deliver;
mod detect;
mod evaluate;
mod forget;
mod hypothesis;
mod intake;
mod metric;
mod notice;
mod objective;
mod receiver;
mod report;
mod rule;
pub mod schema;
mod scope;
mod silence;
mod stop;

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use runfacts_model::time::MINUTE;
use runfacts_model::{Nanos, Tenant};

use self::alert::State;
pub use self::config::Config;
pub(crate) use self::deliver::Line;
pub(crate) use self::forget::Forgotten;
use self::rule::{Rule, Watch};
use self::scope::Scope;
pub use self::silence::NewSilence;
pub use self::stop::NewStop;
use crate::{Error, Result, Service};

/// How often what is owed to receivers is looked at.
const DELIVERY_TICK: Duration = Duration::from_secs(5);

/// Held by whoever changes alerts.
const LEASE: &str = "alert documents";

/// With no new records, how often the clock alone may end an alert, or start one for a run that has grown old.
const IDLE_CHECK: Nanos = 5 * MINUTE;

/// On a large store, evaluation waits so many times as long as it took.
const REST: u32 = 20;

pub(crate) struct Alerting {
    url: String,
    every: Duration,
    rules: Vec<Rule>,
    receivers: Vec<receiver::Receiver>,
    /// By receiver.
    lines: Mutex<HashMap<String, Line>>,
    tenants: Mutex<HashMap<Tenant, Attention>>,
    /// Held by whoever evaluates or delivers.
    turn: Mutex<()>,
    /// Dropping the sender ends the thread.
    thread: Mutex<Option<(mpsc::Sender<()>, JoinHandle<()>)>>,
}

#[derive(Default)]
struct Attention {
    /// When a tenant's rules are next evaluated.
    due: Nanos,
    /// How much intake had lost, and how many senders were silent, when last seen.
    losses: (u64, usize),
    revision: i64,
}

impl Alerting {
    pub fn new(config: &Config) -> Result<Self> {
        let rules = config.rules()?;
        Ok(Self {
            url: config.url(),
            every: config.every()?,
            receivers: config.receivers(&rules)?,
            rules,
            lines: Mutex::default(),
            tenants: Mutex::default(),
            turn: Mutex::default(),
            thread: Mutex::default(),
        })
    }

    /// Says that some of the tenant's summaries have changed.
    pub fn notice_change(&self, tenant: Tenant) {
        self.tenants.lock().entry(tenant).or_default().due = 0;
    }

    pub fn note_line(&self, receiver: String, line: Line) {
        self.lines.lock().insert(receiver, line);
    }

    pub fn stop(&self) {
        let thread = self.thread.lock().take().map(|(_, thread)| thread);
        _ = thread.map(JoinHandle::join);
    }
}

impl Service {
    /// A misspelt filter or tenant would otherwise be an alert that never comes.
    pub(crate) fn check_alert_config(&self) -> Result<()> {
        for rule in &self.alerting.rules {
            let section = if matches!(rule.watch, Watch::Objective(_)) { "objectives" } else { "rules" };
            let wrong = |error: Error| config::in_section(section, &rule.name)(format!("`where`: {error}"));
            Scope::new(self, Tenant::DEFAULT, rule).map_err(wrong)?;
        }
        let tenants = self.control.tenants()?;
        match self.alerting.receivers.iter().find(|receiver| tenants.iter().all(|(_, name)| *name != receiver.tenant)) {
            Some(receiver) => Err(config::in_section("receivers", &receiver.name)(
                "there is no such tenant; `runfacts key create` makes one".into(),
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn start_alerting(self: &Arc<Self>) -> Result<()> {
        let (service, every, (running, stopped)) = (self.clone(), self.alerting.every, mpsc::channel());
        let watch = move || {
            let mut next = Instant::now() + every;
            while stopped.recv_timeout(every.min(DELIVERY_TICK)) == Err(mpsc::RecvTimeoutError::Timeout) {
                // A node keeps the work for as long as it lives, since the counts that rules read begin at its start.
                let Ok(Some(_lease)) = service.control.database().lease("alerts", 2 * DELIVERY_TICK) else { continue };
                let began = Instant::now();
                let mut outcome = Ok(());
                if began >= next {
                    outcome = service.evaluate_alerts();
                    next = began + every.max(REST * began.elapsed());
                }
                if let Err(error) = service.deliver_alerts().and(outcome) {
                    tracing::error!("alerts are not up to date: {error}");
                }
            }
        };
        let thread = std::thread::Builder::new().name("alerts".into()).spawn(watch).map_err(Error::setup)?;
        *self.alerting.thread.lock() = Some((running, thread));
        Ok(())
    }

    /// Evaluates the rules of each tenant for which anything can have changed.
    pub fn evaluate_alerts(&self) -> Result<()> {
        self.for_each_tenant(|tenant, _| {
            if !self.take_attention(tenant)? {
                return Ok(());
            }
            let open = self.evaluate(tenant);
            let waits_for_age = |rule: &Rule| matches!(rule.watch, Watch::Runs { older_than: 1.., .. });
            let due = match &open {
                Ok(open) if open.is_empty() && !self.alerting.rules.iter().any(waits_for_age) => Nanos::MAX,
                Ok(open) if !open.contains(&State::Pending) => self.now() + IDLE_CHECK,
                _ => 0,
            };
            self.alerting.tenants.lock().entry(tenant).and_modify(|attention| attention.due = attention.due.min(due));
            open.map(drop)
        })
    }

    /// Sends what is owed to each receiver that is not waiting to be retried.
    pub fn deliver_alerts(&self) -> Result<()> {
        self.for_each_tenant(|tenant, name| self.deliver(tenant, name))
    }

    /// One tenant's failure does not keep the others from their turn.
    fn for_each_tenant(&self, work: impl Fn(Tenant, &str) -> Result<()>) -> Result<()> {
        let _turn = self.alerting.turn.lock();
        let Some(_lease) = self.lease(LEASE)? else { return Ok(()) };
        let tenants = self.control.tenants()?;
        Vec::from_iter(tenants.iter().map(|(tenant, name)| work(*tenant, name))).into_iter().collect()
    }

    /// Whether the tenant is due. A change from here on makes it due again.
    fn take_attention(&self, tenant: Tenant) -> Result<bool> {
        let (now, revision) = (self.now(), self.telemetry.revision(tenant)?);
        let losses = self.health.losses(tenant, now, self.settings.silence);
        let mut tenants = self.alerting.tenants.lock();
        let attention = tenants.entry(tenant).or_default();
        if (losses, revision) != (attention.losses, attention.revision) {
            *attention = Attention { due: 0, losses, revision };
        }
        let is_due = attention.due <= now;
        if is_due {
            attention.due = Nanos::MAX;
        }
        Ok(is_due)
    }
}
