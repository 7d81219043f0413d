//! The measures by which cohorts are compared, and the verdict that follows from them.

use runfacts_model::vocabulary::Status;
use serde::Serialize;

use super::cohort::{self, Amount, Strata, Stratum};
use super::estimate::{self, Difference, Precision, Share};
use crate::read::Params;
use crate::{Error, Result};

#[derive(Clone, Copy)]
enum Formula {
    /// The one of which more is better.
    Success,
    Rate(fn(&Stratum) -> Share),
    Quantile(Amount, f64),
    Mean(Amount),
    CostPerSuccess,
}

use Formula::{CostPerSuccess, Mean, Quantile, Rate, Success};

/// Each with whether it is in the gate by default.
const MEASURES: &[(&str, Formula, bool)] = &[
    ("task_success", Success, true),
    ("failed", Rate(|stratum| stratum.ended_as(Status::Failed.as_str())), true),
    ("timed_out", Rate(|stratum| stratum.ended_as(Status::TimedOut.as_str())), true),
    ("with_findings", Rate(|stratum| stratum.share(stratum.with_findings)), true),
    ("with_tool_errors", Rate(|stratum| stratum.share(stratum.with_tool_errors)), true),
    ("duration_p50_ms", Quantile(Amount::Duration, 0.5), true),
    ("duration_p95_ms", Quantile(Amount::Duration, 0.95), true),
    ("duration_p99_ms", Quantile(Amount::Duration, 0.99), false),
    ("cost_per_success_usd", CostPerSuccess, true),
    ("cost_p50_usd", Quantile(Amount::Cost, 0.5), false),
    ("cost_p95_usd", Quantile(Amount::Cost, 0.95), false),
    ("input_tokens", Mean(Amount::InputTokens), false),
    ("output_tokens", Mean(Amount::OutputTokens), false),
    ("model_calls", Mean(Amount::ModelCalls), false),
    ("tool_calls", Mean(Amount::ToolCalls), false),
];

/// A median, and the percentiles of its tail.
const TAILS: [(&str, &str, &[&str]); 2] = [
    ("duration", "duration_p50_ms", &["duration_p95_ms", "duration_p99_ms"]),
    ("cost", "cost_p50_usd", &["cost_p95_usd"]),
];

/// The share of the candidate's runs that must have a stratum in the baseline, for it to pass.
const LEAST_COMPARABLE: f64 = 0.5;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Settings {
    pub confidence: f64,
    /// A change of less than this share of the baseline is no regression, however certain it is.
    pub tolerance: f64,
    /// A rate must be known this closely, to pass.
    pub margin: f64,
    /// The measures that were named for the gate. None means the default ones.
    #[serde(skip)]
    named: Vec<String>,
}

impl Settings {
    pub fn take(params: &mut Params) -> Result<Self> {
        let mut share = |name: &str, default: f64, least: f64, most: f64| {
            let read = |text: &str| match text.strip_suffix('%') {
                Some(percent) => percent.trim().parse::<f64>().ok().map(|percent| percent / 100.0),
                None => text.parse().ok(),
            };
            let expected = format!("from {least} to {most}, such as {default} or {}%", default * 100.0);
            let taken = params.take(name, &expected, |text| read(text).filter(|share| (least..=most).contains(share)));
            taken.map(|share| share.unwrap_or(default))
        };
        let settings = Self {
            confidence: share("confidence", 0.95, 0.5, 0.9999)?,
            tolerance: share("tolerance", 0.1, 0.0, 1.0)?,
            margin: share("margin", 0.1, 0.001, 1.0)?,
            named: params.take_all("gate"),
        };
        let names: Vec<&str> = MEASURES.iter().map(|(name, ..)| *name).collect();
        match settings.named.iter().all(|name| names.contains(&name.as_str())) {
            true => Ok(settings),
            false => Err(Error::BadRequest(format!("`gate` takes {}", names.join(", ")))),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Worse,
    Better,
    Unclear,
    TooFewRuns,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "ComparedMeasure")]
pub struct Row {
    pub name: &'static str,
    #[serde(flatten)]
    pub difference: Difference,
    pub change: Change,
    pub gated: bool,
    /// It is gated, and worse by more than the tolerance.
    pub regression: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "GateVerdict")]
pub enum Verdict {
    Regression,
    NoRegression,
    TooFewRuns,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Judgement {
    pub verdict: Verdict,
    /// The measures that regressed, or those that there are too few runs for.
    pub because: Vec<&'static str>,
    /// What has a worse tail behind a median that is no worse.
    pub worse_tails: Vec<&'static str>,
    /// One that either cohort has no value of is left out.
    pub measures: Vec<Row>,
}

impl Amount {
    /// Stored units in one shown unit.
    fn unit(self) -> f64 {
        match self {
            Self::Duration => 1e3,
            Self::Cost => 1e9,
            _ => 1.0,
        }
    }
}

impl Formula {
    fn estimate(self, strata: &Strata, precision: Precision) -> Option<Difference> {
        fn each<'s, T>(strata: &'s Strata, part: impl Fn(&'s Stratum) -> T) -> Vec<[T; 2]> {
            strata.values().map(|pair| pair.each_ref().map(&part)).collect()
        }
        match self {
            Success => estimate::rate(&each(strata, |stratum| stratum.succeeded_tasks), precision.of_tasks()),
            Rate(share) => estimate::rate(&each(strata, share), precision),
            Quantile(amount, q) => estimate::quantile(&each(strata, |stratum| stratum.histogram(amount)), q, precision)
                .map(|difference| difference.divided_by(amount.unit())),
            Mean(amount) => estimate::ratio(&each(strata, |stratum| stratum.moments(amount)), precision),
            CostPerSuccess => {
                let priced = |stratum: &Stratum| stratum.histogram(Amount::Cost).count() as f64;
                let moments = |stratum: &Stratum| {
                    stratum.moments(Amount::Cost).per(stratum.succeeded_tasks.part, stratum.cost_of_successes)
                };
                estimate::ratio(&each(strata, moments), precision)
                    .filter(|_| !cohort::total(cohort::shared(strata), priced).contains(&0.0))
                    .map(|difference| difference.divided_by(Amount::Cost.unit()))
            }
        }
    }

    fn row(self, name: &'static str, difference: Difference, gated: bool, settings: &Settings) -> Row {
        // Success is judged as the share of tasks that did not succeed.
        let (before, harm, least, most) = match self {
            Success => (1.0 - difference.baseline, -difference.difference, -difference.high, -difference.low),
            _ => (difference.baseline, difference.difference, difference.low, difference.high),
        };
        let is_vague = match self {
            Success | Rate(_) => most - harm > settings.margin,
            _ => !(most - least).is_finite(),
        };
        let is_intolerable = least > 0.0 && harm > settings.tolerance * before;
        let change = match () {
            _ if is_intolerable || least > 0.0 && !is_vague => Change::Worse,
            _ if most < 0.0 => Change::Better,
            _ if is_vague => Change::TooFewRuns,
            _ => Change::Unclear,
        };
        Row { name, difference, change, gated, regression: gated && is_intolerable }
    }
}

pub fn judge(strata: &Strata, settings: &Settings) -> Judgement {
    let precision = Precision::new(settings.confidence, MEASURES.len(), cohort::runs_per_task(strata));
    let (mut measures, mut unresolved) = (Vec::new(), Vec::new());
    for (name, formula, by_default) in MEASURES.iter().copied() {
        let is_named = settings.named.iter().any(|named| named == name);
        let gated = is_named || by_default && settings.named.is_empty();
        let row = formula.estimate(strata, precision).map(|difference| formula.row(name, difference, gated, settings));
        // An agent whose models have no price can still pass, unless its cost was asked for.
        let is_needed = is_named || gated && (row.is_some() || !matches!(formula, CostPerSuccess));
        if is_needed && row.as_ref().is_none_or(|row| row.change == Change::TooFewRuns) {
            unresolved.push(name);
        }
        measures.extend(row);
    }
    let runs = |stratum: &Stratum| stratum.runs;
    if cohort::total(cohort::shared(strata), runs)[1] < LEAST_COMPARABLE * cohort::total(strata.values(), runs)[1] {
        unresolved.push("comparable_runs");
    }

    let is_worse = |name: &&str| measures.iter().any(|row| row.name == *name && row.change == Change::Worse);
    let hidden = TAILS.iter().filter(|(_, median, tail)| !is_worse(median) && tail.iter().any(is_worse));
    let worse_tails = hidden.map(|(name, ..)| *name).collect();
    let regressions: Vec<_> = measures.iter().filter(|row| row.regression).map(|row| row.name).collect();
    let (verdict, because) = match (regressions.is_empty(), unresolved.is_empty()) {
        (false, _) => (Verdict::Regression, regressions),
        (true, false) => (Verdict::TooFewRuns, unresolved),
        (true, true) => (Verdict::NoRegression, Vec::new()),
    };
    Judgement { verdict, because, worse_tails, measures }
}
