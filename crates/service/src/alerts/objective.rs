//! Objectives: how fast each spends its error budget.

use std::collections::BTreeMap;

use runfacts_model::query::{Group, Measured};
use runfacts_model::time::{DAY, HOUR, MINUTE};
use runfacts_model::{Nanos, histogram};
use serde::Serialize;

use super::alert::{Alert, Cohort};
use super::detect::Breach;
use super::metric::{Metric, Reading};
use super::rule::{Objective, Watch};
use super::scope::{Scope, length};
use crate::access::Permission;
use crate::{Caller, Result, Service};

/// What a budget is for.
const PERIOD: Nanos = 30 * DAY;

/// A long window, a short one that shows it is still so, and the burn rate that both must reach. They spend 2%, 5% and
/// 10% of the period's budget.
const ALARMS: [(Nanos, Nanos, f64); 3] =
    [(HOUR, 5 * MINUTE, 14.4), (6 * HOUR, 30 * MINUTE, 6.0), (3 * DAY, 6 * HOUR, 1.0)];

/// Standard errors by which the long window must miss the target, or a quiet agent's one bad run would raise an alert.
const CLEAR_MISS: f64 = 2.0;

#[derive(Clone, Copy)]
struct Burn {
    /// 1 spends the budget in exactly the period.
    rate: f64,
    reading: Reading,
    is_clear_miss: bool,
}

impl Objective {
    fn burn(&self, group: &Group) -> Option<Burn> {
        let reading = self.metric.read(group)?;
        let of_share = |bad: f64, allowed: f64| (bad / allowed, (1.0 - allowed) / allowed / reading.sample as f64);
        let (rate, variance) = match (self.metric, &group.measured[..]) {
            (Metric::Success, _) => of_share(1.0 - reading.value, 1.0 - self.target),
            (Metric::ToolErrors, _) => of_share(reading.value, self.target),
            (Metric::P95Duration, [Measured::Histogram(micros)]) => {
                let slow = micros.buckets().filter(|(bucket, _)| *bucket > histogram::bucket(self.target * 1e3));
                of_share(slow.map(|(_, count)| count).sum::<u64>() as f64 / micros.count() as f64, 0.05)
            }
            _ => (reading.value / self.target, reading.variance / self.target.powi(2)),
        };
        // Counts are whole: half an item less keeps a single bad one among few from being clear.
        let half_an_item = if self.is_counted() { variance / 2.0 } else { 0.0 };
        Some(Burn { rate, reading, is_clear_miss: rate - half_an_item - 1.0 >= CLEAR_MISS * variance.sqrt() })
    }

    fn is_counted(&self) -> bool {
        self.metric.is_share() || self.metric == Metric::P95Duration
    }
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Objectives {
    pub objectives: Vec<Standing>,
}

/// An objective in one cohort, over the last 30 days.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Standing {
    pub name: String,
    pub cohort: Cohort,
    pub metric: Metric,
    pub target: f64,
    pub value: Option<f64>,
    pub sample: u64,
    /// A share, below zero once it is overspent.
    pub budget_left: Option<f64>,
    /// By window.
    pub burn_rates: BTreeMap<String, f64>,
}

impl Scope<'_> {
    fn burns(&self, objective: &Objective, window: Nanos) -> Result<BTreeMap<Cohort, Burn>> {
        let groups = self.by_cohort(self.ended(self.last(window)), objective.metric.measures())?;
        Ok(groups.into_iter().filter_map(|(cohort, group)| Some((cohort, objective.burn(&group)?))).collect())
    }

    pub(super) fn burning(&self, objective: &Objective, open: &[Alert]) -> Result<Vec<Breach>> {
        let (metric, mut breaches) = (objective.metric, Vec::<Breach>::new());
        let is_open = |cohort: &Cohort| open.iter().any(|alert| alert.cohort == *cohort);
        for (long, short, limit) in ALARMS {
            let mut burning = self.burns(objective, long)?;
            burning.retain(|cohort, burn| {
                let is_sure = burn.reading.sample >= objective.min_sample && burn.is_clear_miss;
                burn.rate >= limit
                    && (is_sure || is_open(cohort))
                    && breaches.iter().all(|known| known.cohort != *cohort)
            });
            let lately = if burning.is_empty() { BTreeMap::new() } else { self.burns(objective, short)? };
            for (cohort, Burn { rate, reading, .. }) in burning {
                let rate_lately = lately.get(&cohort).map(|burn| burn.rate);
                // A lull does not resolve an alert, and neither does a rate just under the limit.
                let goes_on = match is_open(&cohort) {
                    true => rate_lately.is_none_or(|rate| rate >= limit * 0.75),
                    false => rate_lately.is_some_and(|rate| rate >= limit),
                };
                if goes_on {
                    let summary = format!(
                        "{} is {} in the last {} (n={}), against a target of {}: a burn rate of {rate:.1}",
                        metric.name(),
                        metric.show(reading.value),
                        length(long),
                        reading.sample,
                        metric.show(objective.target),
                    );
                    let compared = Some(self.now_and_before(&cohort, long));
                    breaches.push(Breach::certain(cohort, summary, compared));
                }
            }
        }
        Ok(breaches)
    }
}

impl Service {
    pub fn objectives(&self, caller: &Caller) -> Result<Objectives> {
        let (tenant, mut objectives) = (caller.may(Permission::Read)?, Vec::new());
        for rule in &self.alerting.rules {
            let Watch::Objective(objective) = &rule.watch else { continue };
            let scope = Scope::new(self, tenant, rule)?;
            let windows = ALARMS.iter().map(|(long, ..)| Ok((length(*long), scope.burns(objective, *long)?)));
            let windows: Vec<_> = windows.collect::<Result<_>>()?;
            let standing = |cohort: Cohort, burn: Option<Burn>| Standing {
                name: rule.name.clone(),
                metric: objective.metric,
                target: objective.target,
                value: burn.map(|burn| burn.reading.value),
                sample: burn.map_or(0, |burn| burn.reading.sample),
                budget_left: burn.map(|burn| 1.0 - burn.rate),
                burn_rates: windows
                    .iter()
                    .filter_map(|(name, burns)| Some((name.clone(), burns.get(&cohort)?.rate)))
                    .collect(),
                cohort,
            };
            let whole = scope.burns(objective, PERIOD)?;
            objectives.extend(whole.is_empty().then(|| standing(Cohort::new(), None)));
            objectives.extend(whole.into_iter().map(|(cohort, burn)| standing(cohort, Some(burn))));
        }
        Ok(Objectives { objectives })
    }
}
