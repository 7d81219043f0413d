//! Runs, success, cost per success and durations, period by period.

use std::collections::BTreeMap;

use runfacts_model::query::{Group, GroupBy, Items, Measure, Measured, Totals};
use runfacts_model::time::{DAY, HOUR, MINUTE};
use runfacts_model::units::{Millis, Percentiles, Time, Usd};
use runfacts_model::{Nanos, Text};
use serde::Serialize;

use crate::read::{Params, periods};
use crate::{Caller, Result, Service};

/// The first of these that gives no more than [`PERIODS_BY_DEFAULT`] is chosen.
const LENGTHS: &[Nanos] =
    &[MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY];
const PERIODS_BY_DEFAULT: i64 = 100;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Trend {
    /// The length of each period.
    pub every_ms: Millis,
    /// When the first and the last of the runs started.
    pub first: Option<Time>,
    pub last: Option<Time>,
    pub overall: Figures,
    /// Oldest first, with the empty ones. None if there are no runs.
    pub periods: Vec<Period>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Period {
    pub start: Time,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Figures {
    pub runs: u64,
    pub status: BTreeMap<Text, u64>,
    /// The runs that have each finding.
    pub findings: BTreeMap<Text, u64>,
    pub tasks: u64,
    pub succeeded_tasks: u64,
    /// The share of tasks that succeeded.
    pub success: Option<f64>,
    pub cost_usd: Option<Usd>,
    pub cost_per_success_usd: Option<Usd>,
    /// Model calls that the costs leave out.
    pub unpriced_calls: u64,
    pub duration_ms: Percentiles,
}

impl Figures {
    pub(super) fn measures() -> Vec<Measure> {
        vec![
            Measure::Tally("run.status"),
            Measure::Tally("run.findings"),
            Measure::Sum("run.task_succeeded"),
            Measure::Sum("run.cost_usd"),
            Measure::Sum("run.unpriced_calls"),
            Measure::Histogram("run.duration_ms"),
        ]
    }

    pub(super) fn of(group: &Group) -> Self {
        let [Measured::Tally(status), Measured::Tally(findings), tasks, cost, unpriced, Measured::Histogram(durations)] =
            &group.measured[..]
        else {
            unreachable!("the group has the measures above")
        };
        let succeeded = tasks.sum();
        let dollars = |amount: i128| Usd(amount.try_into().unwrap_or(i64::MAX));
        let priced = (cost.values() > 0).then(|| cost.sum());
        Self {
            runs: group.items,
            status: status.clone(),
            findings: findings.clone(),
            tasks: tasks.values(),
            succeeded_tasks: succeeded as u64,
            success: (tasks.values() > 0).then(|| succeeded as f64 / tasks.values() as f64),
            cost_usd: priced.map(dollars),
            cost_per_success_usd: priced.and_then(|cost| cost.checked_div(succeeded)).map(dollars),
            unpriced_calls: unpriced.sum() as u64,
            duration_ms: Percentiles::of(durations, 1e3),
        }
    }
}

impl Service {
    /// Takes `every` and the filters of runs.
    pub fn trend(&self, caller: &Caller, mut params: Params) -> Result<Trend> {
        let every = periods::take_length(&mut params)?;
        let selection = self.selection(caller, Items::RUNS, params)?;
        let Some((first, last)) = self.first_and_last(&selection)? else {
            let every_ms = Millis::from_nanos(every.unwrap_or(HOUR));
            return Ok(Trend { every_ms, first: None, last: None, overall: Figures::default(), periods: Vec::new() });
        };
        // A range that was asked for is shown whole, though not into the future.
        let (start, end) = match (selection.time.start, selection.time.end) {
            (Nanos::MIN, _) => (first, last),
            (from, to) => (from, last.max(self.now().min(to - 1))),
        };
        let fits = |length: &Nanos| periods::count((start, end), *length) <= PERIODS_BY_DEFAULT;
        let every = every.or_else(|| LENGTHS.iter().copied().find(fits)).unwrap_or(LENGTHS[LENGTHS.len() - 1]);
        periods::check((start, end), every)?;

        let totals = Totals { selection, group_by: vec![GroupBy::Time(every)], measures: Figures::measures() };
        let (mut overall, mut figures) = (Group::empty(Vec::new(), &totals.measures), BTreeMap::new());
        for group in self.telemetry.totals(&totals)? {
            figures.insert(group.time(0), Figures::of(&group));
            overall.merge(group);
        }
        let period = |number: i64| {
            let start = number.saturating_mul(every);
            Period { start: Time(start), figures: figures.remove(&Some(start)).unwrap_or_default() }
        };
        Ok(Trend {
            every_ms: Millis::from_nanos(every),
            first: Some(Time(first)),
            last: Some(Time(last)),
            overall: Figures::of(&overall),
            periods: (start.div_euclid(every)..=end.div_euclid(every)).map(period).collect(),
        })
    }
}
