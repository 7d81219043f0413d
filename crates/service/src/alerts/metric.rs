//! The figures that rules watch: what each reads from the summaries, and how sure a reading is.

use runfacts_model::histogram::{self, Histogram};
use runfacts_model::query::{FRACTION, Group, Measure, Measured};
use runfacts_model::vocabulary::Outcome;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    #[serde(alias = "accepted_completion")]
    Success,
    TokensPerSuccess,
    CostPerAccepted,
    P95Duration,
    ToolErrors,
    Score,
}

/// A metric and, for a score, its evaluator and that evaluator's version.
#[derive(Debug, Clone)]
pub struct Watched {
    pub metric: Metric,
    pub evaluator: Option<(String, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reading {
    pub value: f64,
    /// Of the value, as an estimate.
    pub variance: f64,
    /// The tasks, runs or scores that it rests on.
    pub sample: u64,
}

impl Reading {
    /// With Agresti and Coull's variance, which stays above zero when all or none have it.
    pub fn share(part: f64, whole: f64, sample: u64) -> Self {
        let (value, size) = (part / whole, sample as f64 + 4.0);
        let adjusted = (value * sample as f64 + 2.0) / size;
        Self { value, variance: adjusted * (1.0 - adjusted) / size, sample }
    }

    /// How many standard errors lie between two readings.
    pub fn distance(self, other: Self) -> f64 {
        (self.value - other.value).abs() / (self.variance + other.variance).sqrt().max(f64::MIN_POSITIVE)
    }
}

impl Metric {
    pub const OF_RUNS: [Self; 5] =
        [Self::Success, Self::ToolErrors, Self::P95Duration, Self::TokensPerSuccess, Self::CostPerAccepted];

    pub fn is_share(self) -> bool {
        matches!(self, Self::Success | Self::ToolErrors)
    }

    /// What a rule takes for `worse_by` unless it says.
    pub fn notable_change(self) -> f64 {
        if self.is_share() || self == Self::Score { 0.1 } else { 0.5 }
    }

    /// Below zero if it got better. In points for a share, and otherwise as a share of `before`.
    pub fn worsening(self, before: Reading, after: Reading) -> f64 {
        let scale = if self.is_share() { 1.0 } else { before.value.abs().max(f64::MIN_POSITIVE) };
        let rise = (after.value - before.value) / scale;
        if matches!(self, Self::Success | Self::Score) { -rise } else { rise }
    }

    pub fn measures(self) -> Vec<Measure> {
        use Measure::{Histogram, Sum, Tally};
        let succeeded = Sum("run.task_succeeded");
        match self {
            Self::Success => vec![succeeded],
            Self::ToolErrors => vec![Sum("run.tool_errors"), Sum("run.tool_executions")],
            Self::P95Duration => vec![Histogram("run.duration_ms")],
            Self::TokensPerSuccess => {
                vec![succeeded, Sum("run.input_tokens"), Sum("run.output_tokens"), Histogram("run.input_tokens")]
            }
            Self::CostPerAccepted => {
                vec![succeeded, Tally("run.task_outcome"), Sum("run.cost_usd"), Histogram("run.cost_usd")]
            }
            Self::Score => vec![Sum("run.evaluations.score"), Measure::Extremes("run.evaluations.score")],
        }
    }

    /// From a group with this metric's [`measures`](Self::measures). `None` if its denominator is zero.
    pub fn read(self, group: &Group) -> Option<Reading> {
        use Measured::{Histogram, Sum, Tally};
        let reading = match (self, &group.measured[..]) {
            (Self::Success, [Sum { sum, values }]) => Reading::share(*sum as f64, *values as f64, *values),
            // One run's errors come together, so runs are the sample.
            (Self::ToolErrors, [Sum { sum: errors, .. }, Sum { sum: calls, .. }]) => {
                Reading::share(*errors as f64, *calls as f64, group.items.min(*calls as u64))
            }
            (Self::P95Duration, [Histogram(micros)]) => {
                let error = (0.95 * 0.05 / micros.count() as f64).sqrt();
                let at = |q: f64| micros.quantile(q.min(1.0)).map(|micros| micros / 1e3);
                let spread = (at(0.95 + 2.0 * error)? - at(0.95 - 2.0 * error)?) / 4.0;
                Reading { value: at(0.95)?, variance: spread * spread, sample: micros.count() }
            }
            (
                Self::TokensPerSuccess,
                [Sum { sum: won, values: tasks }, Sum { sum: input, .. }, Sum { sum: output, .. }, Histogram(each)],
            ) => per_task((input + output) as f64, each, *won as f64, *tasks),
            (
                Self::CostPerAccepted,
                [Sum { values: tasks, .. }, Tally(outcomes), Sum { sum, values: 1.. }, Histogram(each)],
            ) => per_task(*sum as f64 / 1e9, each, *outcomes.get(Outcome::Accepted.as_str())? as f64, *tasks),
            // With the greatest variance that scores of this mean and range can have (Bhatia and Davis).
            (Self::Score, [Sum { sum, values }, Measured::Extremes(Some((least, greatest)))]) => {
                let [mean, least, greatest] =
                    [*sum as f64 / *values as f64, *least as f64, *greatest as f64].map(|score| score / FRACTION);
                Reading { value: mean, variance: (greatest - mean) * (mean - least) / *values as f64, sample: *values }
            }
            _ => return None,
        };
        reading.value.is_finite().then_some(reading)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::TokensPerSuccess => "tokens per success",
            Self::CostPerAccepted => "cost per accepted outcome",
            Self::P95Duration => "p95 duration",
            Self::ToolErrors => "tool errors",
            Self::Score => "mean score",
        }
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Self::Success | Self::ToolErrors => format!("{:.1}%", 100.0 * value),
            Self::TokensPerSuccess => format!("{value:.0}"),
            Self::CostPerAccepted => format!("${value:.4}"),
            Self::P95Duration if value < 1e3 => format!("{value:.0} ms"),
            Self::P95Duration => format!("{:.1} s", value / 1e3),
            Self::Score => format!("{value:.2}"),
        }
    }
}

/// What all attempts spent, over the tasks that were `won`. Both vary by chance, and the variances add.
fn per_task(spent: f64, of_each_run: &Histogram, won: f64, tasks: u64) -> Reading {
    let (value, (mean, variance)) = (spent / won, moments(of_each_run));
    let of_spending = if mean > 0.0 { variance / (mean * mean) / of_each_run.count() as f64 } else { 0.0 };
    let of_winning = (1.0 - won / tasks as f64) / won;
    Reading { value, variance: value * value * (of_spending + of_winning), sample: tasks }
}

/// The mean and the variance.
fn moments(values: &Histogram) -> (f64, f64) {
    let mean_of = |of: &dyn Fn(f64) -> f64| {
        let weighted = values.buckets().map(|(bucket, count)| of(histogram::value(bucket)) * count as f64);
        weighted.sum::<f64>() / values.count() as f64
    };
    let mean = mean_of(&|value| value);
    (mean, mean_of(&|value| (value - mean).powi(2)))
}
