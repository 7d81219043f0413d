//! Sampling by risk: finds the runs that have settled, has the fold decide on each, and has the store thin them.
//!
//! Before a run is thinned it is folded as it would be afterwards. It is thinned only if that gives the summary that
//! is stored, and the evidence that it gave before.

mod coverage;
mod population;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

pub use coverage::Coverage;
use foldhash::HashMap;
use parking_lot::Mutex;
use runfacts_fold::Folded;
use runfacts_fold::sampling::{Decided, Policy, Population};
use runfacts_model::query::{Condition, Items, List, Position, Selection};
use runfacts_model::summary::Summary;
use runfacts_model::time::{DAY, HOUR, SECOND};
use runfacts_model::vocabulary::{Sampling, Status};
use runfacts_model::{Batch, Nanos, Tenant, TraceId};
use runfacts_store::control::Control;
use runfacts_store::telemetry::{Removed, Rewrite};
use serde::{Deserialize, Deserializer, de};

use crate::config::Duration;
use crate::error::surviving_bugs;
use crate::{Result, Service};

/// About a full segment's runs, so that it is written anew once.
const RUNS_AT_ONCE: usize = 20_000;
const FOLDED_TOGETHER: usize = 1024;

/// Between one batch and the next.
const SHORTEST_REST: Nanos = 10 * SECOND;

/// While a node is between batches, no other begins a pass of its own.
const KEEP_LEASE: std::time::Duration = std::time::Duration::from_secs(30);

/// `[sampling]` in the config.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "share")]
    pub rate: f64,
    /// How long a run must have sent nothing.
    #[serde(default = "a_day")]
    pub after: Duration,
}

fn share<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let share = f64::deserialize(deserializer).ok().filter(|share| (0.0..=1.0).contains(share));
    share
        .ok_or_else(|| de::Error::custom("expected the share of ordinary runs to keep whole, from 0 to 1, such as 0.1"))
}

fn a_day() -> Duration {
    Duration(DAY)
}

pub(crate) struct Sampler {
    config: Config,
    control: Arc<dyn Control>,
    pass: Mutex<Pass>,
    due: Mutex<Instant>,
}

/// One walk over every tenant's undecided runs, newest first.
#[derive(Default)]
struct Pass {
    /// The last is being walked.
    tenants: Vec<Tenant>,
    after: Option<Position>,
}

impl Sampler {
    /// `None` if every run is to be kept whole.
    pub fn new(config: Option<Config>, control: Arc<dyn Control>) -> Option<Self> {
        let config = config.filter(|config| config.rate < 1.0)?;
        Some(Self { config, control, pass: Mutex::default(), due: Mutex::new(Instant::now()) })
    }
}

impl Service {
    /// The settings in force. `None` if sampling is off.
    pub fn sampling_config(&self) -> Option<Config> {
        self.sampler.as_ref().map(|sampler| sampler.config)
    }

    /// For the worker, on each tick.
    pub(crate) fn sample_if_due(&self) {
        let Some(sampler) = self.sampler.as_ref().filter(|sampler| *sampler.due.lock() <= Instant::now()) else {
            return;
        };
        let Ok(Some(_lease)) = self.control.database().lease("sampling", KEEP_LEASE) else { return };
        let began = Instant::now();
        let outcome = surviving_bugs(|| self.sample_some());
        let has_more =
            outcome.inspect_err(|error| tracing::error!("some runs cannot be thinned, and stay whole: {error}"));
        let rest = if has_more.unwrap_or(false) { 0 } else { (sampler.config.after.0 / 4).min(HOUR) };
        let rest = std::time::Duration::from_nanos(rest.max(SHORTEST_REST) as u64);
        *sampler.due.lock() = Instant::now() + rest.max(4 * began.elapsed());
    }

    /// Decides on one batch of settled runs, durably. Gives whether the pass has more.
    pub fn sample_some(&self) -> Result<bool> {
        let Some(sampler) = &self.sampler else { return Ok(false) };
        let policy = Policy {
            rate: sampler.config.rate,
            settled_by: self.time_for_removal().saturating_sub(sampler.config.after.0),
        };
        let mut pass = sampler.pass.lock();
        if pass.tenants.is_empty() {
            pass.tenants = sampler.control.tenants()?.into_iter().map(|(tenant, _)| tenant).collect();
        }
        while let Some(&tenant) = pass.tenants.last() {
            // So that no hold is placed between the look at the holds and the removal.
            let Some(_turn) = self.try_removal_turn(tenant)? else { return Ok(true) };
            pass.tenants.pop();
            let (selection, after) = (undecided(tenant, policy), pass.after.take());
            let selection = selection.with(self.holds_in_force(tenant)?.spare(has_not_expired()));
            let runs = self.telemetry.list(&List { selection, after, limit: RUNS_AT_ONCE })?;
            if runs.is_empty() {
                continue;
            }
            // The pass moves on first, so that runs which cannot be read hold up no others.
            let has_more = runs.len() == RUNS_AT_ONCE;
            if has_more {
                pass.tenants.push(tenant);
                pass.after = runs.last().map(|(position, _)| *position);
            }
            let changes = self.decide(tenant, &runs, policy)?;
            let made = if changes.is_empty() { 0 } else { self.rewrite(&changes)? };
            if made > 0 && made < changes.len() {
                pass.tenants.extend((!has_more).then_some(tenant));
                pass.after = after;
            }
            break;
        }
        Ok(!pass.tenants.is_empty())
    }

    fn decide(&self, tenant: Tenant, runs: &[(Position, Arc<Summary>)], policy: Policy) -> Result<Vec<Rewrite>> {
        let mut by_day = BTreeMap::<Nanos, Vec<&Arc<Summary>>>::new();
        runs.iter()
            .for_each(|(position, run)| by_day.entry(position.time.div_euclid(DAY) * DAY).or_default().push(run));
        let mut changes = Vec::new();
        for (day, runs) in by_day {
            let population = self.population(tenant, day)?;
            for runs in runs.chunks(FOLDED_TOGETHER) {
                changes.extend(self.decide_and_check(tenant, runs, policy, &population)?);
            }
        }
        Ok(changes)
    }

    fn decide_and_check(
        &self,
        tenant: Tenant,
        runs: &[&Arc<Summary>],
        policy: Policy,
        population: &Population,
    ) -> Result<Vec<Rewrite>> {
        let packets = |folded: &Folded<'_>| folded.packets().map(|packet| packet.json).collect::<Vec<_>>();
        let ids: Vec<TraceId> = runs.iter().map(|run| run.id).collect();
        let (decisions, evidence) = self.fold(tenant, &ids, &[], |folded| {
            let decide =
                |run: &&Arc<Summary>| Some((Arc::clone(run), folded.decide(run, policy, population, &self.settings)?));
            (runs.iter().filter_map(decide).collect::<Vec<_>>(), packets(&folded))
        })?;

        let mut afterwards = HashMap::default();
        if decisions.iter().any(|(_, decided)| decided.sampling == Sampling::Thinned) {
            let added: HashMap<TraceId, &Batch> =
                decisions.iter().map(|(run, decided)| (run.id, &decided.record)).collect();
            self.fold_with(tenant, &ids, &[], &added, |folded| {
                if packets(&folded) == evidence {
                    afterwards.extend(folded.into_summaries().into_iter().map(|summary| (summary.id, summary)));
                }
            })?;
        }
        let change = |(before, mut decided): (Arc<Summary>, Decided)| {
            // What is stored of it changes, and nothing else may.
            let is_exact = |thinned: &Summary| {
                *thinned == Summary { stored: thinned.stored.clone(), ..with_sampling(&before, Sampling::Thinned) }
            };
            let thinned = afterwards.remove(&before.id).map(|after| Summary { changed: before.changed, ..after });
            let thinned = thinned.filter(is_exact);
            if decided.sampling == Sampling::Thinned && thinned.is_none() {
                let start = before.times().next().unwrap_or_default();
                decided = Decided::kept(before.home(), start, Sampling::Inexact, policy.rate);
            }
            let after = Arc::new(thinned.unwrap_or_else(|| with_sampling(&before, decided.sampling)));
            Rewrite { before, after, added: decided.record, removed: Removed::Spans(decided.removed) }
        };
        Ok(decisions.into_iter().map(change).collect())
    }
}

fn undecided(tenant: Tenant, policy: Policy) -> Selection {
    Selection { time: Nanos::MIN..policy.settled_by, ..Selection::all(tenant, Items::RUNS) }
        .with(Condition::Present("run.sampling").negated())
        .with(Condition::among("run.status", &[Status::Running.as_str()]).negated())
}

pub(super) fn has_not_expired() -> Condition {
    Condition::Any(vec![Condition::Present("stored.spans_received_s"), Condition::Within("run.span_count", 0..1)])
}

fn with_sampling(summary: &Summary, sampling: Sampling) -> Summary {
    let mut summary = summary.clone();
    summary.run.iter_mut().for_each(|run| run.sampling = Some(sampling));
    summary
}
