//! How the telemetry is doing, apart from how agents are doing. The counts are since the server started.

mod doctor;
mod exposition;
mod instruments;
mod loss;
mod metrics;
mod retired;
mod senders;
mod series;

use std::collections::BTreeMap;

pub use doctor::Diagnosis;
pub use exposition::CONTENT_TYPE as METRICS_TYPE;
use foldhash::HashMap;
pub use loss::{Lost, TelemetryLoss};
use parking_lot::Mutex;
use runfacts_intake::{Report, SenderReport};
use runfacts_model::limits::GROUPS;
use runfacts_model::query::{Condition, Items, Selection, Totals};
use runfacts_model::time::DAY;
use runfacts_model::vocabulary::{Gap, Status};
use runfacts_model::{Nanos, Tenant, Text};
use runfacts_store::telemetry::Load;
pub use senders::SenderHealth;
use serde::Serialize;

use self::loss::Minutes;
use self::senders::{Senders, add_capped};
use crate::access::Permission;
use crate::{Caller, Error, Result, Service};

#[derive(Debug, Clone, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct IntakeCounts {
    pub requests: u64,
    /// Requests refused for good, such as malformed or oversized ones.
    pub refused_requests: u64,
    /// Requests that the sender was asked to retry.
    pub deferred_requests: u64,
    pub accepted: u64,
    pub rejected: u64,
    pub invalid_span_events: u64,
    pub ignored: u64,
    /// Events that senders say they lost before sending.
    pub dropped_by_senders: u64,
    /// The reason for the latest refusal or rejection.
    pub last_problem: Option<String>,
    pub dropped_keys: BTreeMap<Text, u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
pub struct HealthReport {
    #[serde(flatten)]
    pub intake: IntakeCounts,
    /// This and `load` are the whole server's, whose queue and disk all tenants share.
    pub bytes_in_flight: usize,
    #[serde(flatten)]
    pub load: Load,
    /// Why folding is stuck, or why a run could not be folded.
    pub fold_problem: Option<String>,
    /// Why the senders' runs could not be counted.
    pub read_problem: Option<String>,
    pub senders: Vec<SenderHealth>,
}

#[derive(Default)]
struct OfTenant {
    counts: IntakeCounts,
    senders: Senders,
    minutes: Minutes,
}

#[derive(Default)]
pub(crate) struct Health {
    tenants: Mutex<HashMap<Tenant, OfTenant>>,
    scrapes: metrics::Scrapes,
    pub fold_problem: Mutex<Option<String>>,
    /// Why the latest home that had to be postponed could not be folded.
    unfolded: Mutex<HashMap<Tenant, String>>,
}

impl Health {
    pub fn count(&self, tenant: Tenant, report: &Report, now: Nanos) {
        let mut all = self.tenants.lock();
        let OfTenant { counts, senders, minutes } = all.entry(tenant).or_default();
        counts.requests += 1;
        counts.accepted += report.accepted;
        counts.rejected += report.rejected;
        counts.invalid_span_events += report.invalid_span_events;
        counts.dropped_by_senders += report.dropped_by_sender;
        counts.ignored += report.ignored;
        counts.last_problem = report.problem.clone().or(counts.last_problem.take());
        report.dropped_keys.iter().for_each(|(key, times)| add_capped(&mut counts.dropped_keys, GROUPS, key, *times));

        // JSON events name no service.
        if report.senders.is_empty() && report.accepted > 0 {
            let (accepted, dropped_keys) = (report.accepted, report.dropped_keys.clone());
            senders.hear(&SenderReport { accepted, dropped_keys, ..SenderReport::default() }, now);
        }
        let lost_in_sdks: u64 = report.senders.iter().map(|sender| senders.hear(sender, now)).sum();
        let lost = Lost {
            refused_requests: 0,
            rejected: report.rejected + report.invalid_span_events,
            lost_by_senders: report.dropped_by_sender + lost_in_sdks,
        };
        minutes.add(now, lost);
    }

    pub fn note_unfolded(&self, tenant: Tenant, problem: String) {
        self.unfolded.lock().insert(tenant, problem);
    }

    pub fn count_refusal(&self, tenant: Tenant, problem: String, may_retry: bool, now: Nanos) {
        let mut all = self.tenants.lock();
        let OfTenant { counts, minutes, .. } = all.entry(tenant).or_default();
        counts.requests += 1;
        counts.last_problem = Some(problem);
        if may_retry {
            counts.deferred_requests += 1;
        } else {
            counts.refused_requests += 1;
            minutes.add(now, Lost { refused_requests: 1, ..Lost::default() });
        }
    }

    /// All that was lost since the start, and how many senders are silent: what changes if an alert may be due.
    pub fn losses(&self, tenant: Tenant, now: Nanos, silence: Nanos) -> (u64, usize) {
        self.read(tenant, |of| (of.minutes.lost_in_all, of.senders.silent(now, silence).len()))
    }

    fn read<T: Default>(&self, tenant: Tenant, take: impl FnOnce(&OfTenant) -> T) -> T {
        self.tenants.lock().get(&tenant).map(take).unwrap_or_default()
    }
}

/// A run that is still going has often sent children before their parents.
fn is_over() -> Condition {
    Condition::among("run.status", &[Status::Running.as_str()]).negated()
}

fn has_broken_links() -> Condition {
    Condition::among("run.gaps", &[Gap::MissingRoot, Gap::MissingParent].map(Gap::as_str))
}

impl Service {
    pub fn health(&self, caller: &Caller) -> Result<HealthReport> {
        let (tenant, now) = (caller.may(Permission::Read)?, self.now());
        let (intake, mut senders) =
            self.health.read(tenant, |of| (of.counts.clone(), of.senders.all(now, self.settings.silence)));
        // The rest is needed most when the store cannot be read.
        let read_problem = self.count_runs(tenant, now, &mut senders).err().map(|error| error.to_string());
        Ok(HealthReport {
            intake,
            bytes_in_flight: self.in_flight.bytes(),
            load: self.telemetry.load(),
            fold_problem: self.health.fold_problem.lock().clone().or(self.health.unfolded.lock().get(&tenant).cloned()),
            read_problem,
            senders,
        })
    }

    /// `senders` are in order of name, and stay so.
    fn count_runs(&self, tenant: Tenant, now: Nanos, senders: &mut Vec<SenderHealth>) -> Result<()> {
        let over = Selection { time: now - DAY..Nanos::MAX, ..Selection::all(tenant, Items::RUNS) }.with(is_over());
        for (selection, is_broken) in [(over.clone(), false), (over.with(has_broken_links()), true)] {
            let totals = Totals { selection, group_by: vec!["run.service".into()], measures: Vec::new() };
            for group in self.telemetry.totals(&totals)? {
                let service = &group.key[0];
                let at = match senders.binary_search_by(|sender| sender.service.cmp(service)) {
                    Ok(at) => at,
                    Err(_) if senders.len() > GROUPS => continue,
                    Err(at) => {
                        senders.insert(at, SenderHealth { service: service.clone(), ..SenderHealth::default() });
                        at
                    }
                };
                *if is_broken { &mut senders[at].runs_with_broken_links } else { &mut senders[at].runs } = group.items;
            }
        }
        Ok(())
    }

    /// What was lost from the minute of `since` on, a day back at most. It reads no store, and so is cheap to ask often.
    pub fn telemetry_loss(&self, tenant: Tenant, since: Nanos) -> TelemetryLoss {
        let now = self.now();
        self.health.read(tenant, |of| TelemetryLoss {
            lost: of.minutes.since(since),
            silent: of.senders.silent(now, self.settings.silence),
        })
    }

    /// By service, as their SDKs' metrics say.
    pub(crate) fn unsampled_spans(&self, tenant: Tenant) -> HashMap<Option<Text>, u64> {
        let senders = self.health.read(tenant, |of| of.senders.all(self.now(), self.settings.silence));
        senders.into_iter().map(|sender| (sender.service, sender.unsampled_spans)).collect()
    }

    /// Needs no key, and so names no host, path or error of a store.
    pub fn readiness(&self) -> Result<()> {
        let cause = match self.telemetry.problem() {
            Some(problem) => {
                let database = ["ClickHouse", "PostgreSQL"].into_iter().find(|name| problem.starts_with(name));
                format!("{} is unavailable", database.unwrap_or("a database"))
            }
            None if self.telemetry.append_problem().is_some() => {
                return Err(Error::Unavailable("records cannot be stored; the server's log says why".into()));
            }
            // A node takes telemetry whether it can fold or not, and the trouble may be one tenant's.
            None if self.peers.is_some() || self.health.fold_problem.lock().is_none() => return Ok(()),
            None => "runs cannot be folded, or written to the disk".into(),
        };
        Err(Error::Unavailable(format!("{cause}; the server's log and `runfacts health` say why")))
    }
}
