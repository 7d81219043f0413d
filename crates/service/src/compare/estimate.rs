//! Differences between two stratified samples, with intervals. `docs/compare.md` gives the method.
//!
//! Both sides are weighted to one mix of strata, and a stratum that either side lacks is left out. Wherever two
//! estimates of a variance are at hand the larger is taken, since a small sample of a rare or skewed quantity
//! understates its own.

use std::collections::BTreeMap;

use runfacts_model::histogram::{self, Histogram};
use serde::Serialize;

/// How far a histogram's bucket may be from a value in it, as a share of the value.
const RESOLUTION: f64 = 1.0 / 128.0;

/// With a smaller denominator than this on either side, a mean is too far from normal to have an interval.
const FEWEST_FOR_A_MEAN: f64 = 10.0;

#[derive(Debug, Clone, Copy)]
pub struct Precision {
    /// Standard errors on each side of an estimate.
    z: f64,
    /// Attempts at one task are alike, so they count as one observation.
    runs_per_task: [f64; 2],
}

impl Precision {
    /// For so many `intervals` that all hold together with this confidence.
    pub fn new(confidence: f64, intervals: usize, runs_per_task: [f64; 2]) -> Self {
        let miss = (1.0 - confidence) / intervals.max(1) as f64;
        Self { z: boundary(0.0, 40.0, |z| libm::erfc(z / std::f64::consts::SQRT_2) > miss), runs_per_task }
    }

    pub fn of_tasks(self) -> Self {
        Self { runs_per_task: [1.0; 2], ..self }
    }
}

/// An end of the interval that the samples cannot bound is infinite, and null in JSON.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Difference {
    pub baseline: f64,
    pub candidate: f64,
    pub difference: f64,
    #[schemars(with = "Option<f64>")]
    pub low: f64,
    #[schemars(with = "Option<f64>")]
    pub high: f64,
}

impl Difference {
    /// From each side's estimate and its own limits, by squaring and adding.
    fn of_limits([(baseline, low_0, high_0), (candidate, low_1, high_1)]: [(f64, f64, f64); 2]) -> Self {
        let difference = candidate - baseline;
        let low = difference - (candidate - low_1).hypot(high_0 - baseline);
        let high = difference + (high_1 - candidate).hypot(baseline - low_0);
        Self { baseline, candidate, difference, low, high }
    }

    pub fn divided_by(self, unit: f64) -> Self {
        let [baseline, candidate, difference, low, high] =
            [self.baseline, self.candidate, self.difference, self.low, self.high].map(|value| value / unit);
        Self { baseline, candidate, difference, low, high }
    }

    pub fn excludes_zero(&self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }
}

/// Where a test stops holding, between a value for which it holds and one for which it does not.
fn boundary(mut inside: f64, mut outside: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..48 {
        let middle = inside.midpoint(outside);
        *(if holds(middle) { &mut inside } else { &mut outside }) = middle;
    }
    outside
}

/// The strata that both sides have, each with its Mantel-Haenszel weight. The weights add up to 1.
fn weighted<T>(strata: &[[T; 2]], size: impl Fn(&T) -> f64) -> Option<Vec<(f64, &[T; 2])>> {
    let sized = strata.iter().map(|pair| (size(&pair[0]), size(&pair[1]), pair));
    let shared: Vec<_> = sized.filter(|(a, b, _)| a * b > 0.0).map(|(a, b, pair)| (a * b / (a + b), pair)).collect();
    let total: f64 = shared.iter().map(|(weight, _)| weight).sum();
    (total > 0.0).then(|| shared.into_iter().map(|(weight, pair)| (weight / total, pair)).collect())
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Share {
    pub part: f64,
    pub whole: f64,
}

impl Share {
    fn value(self) -> f64 {
        (self.part / self.whole).min(1.0)
    }
}

pub fn rate(strata: &[[Share; 2]], precision: Precision) -> Option<Difference> {
    let strata = weighted(strata, |share| share.whole)?;
    Some(Difference::of_limits([0, 1].map(|side| {
        let rate = strata.iter().map(|(weight, pair)| weight * pair[side].value()).sum::<f64>().min(1.0);
        let size = effective_size(&strata, side) / precision.runs_per_task[side];
        (rate, lower_limit(rate, size, precision.z), 1.0 - lower_limit(1.0 - rate, size, precision.z))
    })))
}

/// The size of a plain sample that would be as precise as one side's weighted rate.
fn effective_size(strata: &[(f64, &[Share; 2])], side: usize) -> f64 {
    let at_rates = |rate: &dyn Fn(&[Share; 2]) -> f64| {
        let (mut mean, mut variance) = (0.0, 0.0);
        for (weight, pair) in strata {
            mean += weight * rate(pair);
            variance += weight * weight * rate(pair) * (1.0 - rate(pair)) / pair[side].whole;
        }
        if variance > 0.0 { mean * (1.0 - mean) / variance } else { f64::INFINITY }
    };
    let pooled = |[a, b]: &[Share; 2]| Share { part: a.part + b.part, whole: a.whole + b.whole }.value();
    at_rates(&|_| 0.5).min(at_rates(&|pair| pair[side].value())).min(at_rates(&pooled))
}

/// The likelihood-ratio limit with a correction for continuity, which stays close to the exact one for rare events.
fn lower_limit(rate: f64, size: f64, z: f64) -> f64 {
    let seen = rate - 0.5 / size;
    if seen <= 0.0 {
        return 0.0;
    }
    let divergence = |truth: f64| seen * (seen / truth).ln() + (1.0 - seen) * ((1.0 - seen) / (1.0 - truth)).ln();
    boundary(seen, 0.0, |truth| 2.0 * size * divergence(truth) < z * z)
}

/// Each side's limits are the values at which the share of its sample below them is no longer compatible with `q`,
/// so nothing is assumed of the distribution's shape.
pub fn quantile(strata: &[[&Histogram; 2]], q: f64, precision: Precision) -> Option<Difference> {
    let strata = weighted(strata, |histogram| histogram.count() as f64)?;
    Some(Difference::of_limits([0, 1].map(|side| {
        let mut shares: BTreeMap<u16, f64> = BTreeMap::new();
        for (weight, pair) in &strata {
            let each = weight / pair[side].count() as f64;
            pair[side].buckets().for_each(|(bucket, count)| *shares.entry(bucket).or_default() += each * count as f64);
        }
        let accumulate = |sum: &mut f64, (bucket, share)| {
            *sum += share;
            Some((bucket, sum.min(1.0)))
        };
        let up_to: Vec<(u16, f64)> = shares.into_iter().scan(0.0, accumulate).collect();
        let first = |reaches: &dyn Fn(f64) -> bool| {
            up_to.get(up_to.partition_point(|(_, share)| !reaches(*share))).map(|(bucket, _)| *bucket)
        };
        // Summed shares fall a rounding error short.
        let estimate = first(&|share| share >= q - 1e-9).unwrap_or_default();

        let split = |histogram: &Histogram| Share {
            part: histogram.buckets().filter(|(bucket, _)| *bucket > estimate).map(|(_, count)| count as f64).sum(),
            whole: histogram.count() as f64,
        };
        let above: Vec<[Share; 2]> = strata.iter().map(|(_, pair)| pair.map(split)).collect();
        let above: Vec<_> = strata.iter().map(|(weight, _)| *weight).zip(&above).collect();
        let size = effective_size(&above, side) / precision.runs_per_task[side];
        let may_reach = |share: f64| 1.0 - lower_limit(1.0 - share, size, precision.z) >= q;
        let low = first(&may_reach).filter(|_| !may_reach(0.0)).map_or(0.0, histogram::value);
        let high = first(&|share| lower_limit(share, size, precision.z) >= q).map_or(f64::INFINITY, histogram::value);
        (histogram::value(estimate), low * (1.0 - RESOLUTION), high * (1.0 + RESOLUTION))
    })))
}

/// The sums behind a total over a count of some of the runs, such as all cost over the runs that succeeded.
#[derive(Debug, Clone, Copy, Default)]
pub struct Moments {
    runs: f64,
    sum: f64,
    squares: f64,
    counted: f64,
    sum_of_counted: f64,
}

impl Moments {
    /// Of a mean over all the runs. Those that the histogram lacks count as zero.
    pub fn new(runs: f64, sum: f64, histogram: &Histogram) -> Self {
        let values = || histogram.buckets().map(|(bucket, count)| (histogram::value(bucket), count as f64));
        let present = (histogram.count() as f64).max(1.0);
        let middle = values().map(|(value, count)| value * count).sum::<f64>() / present;
        // Taken about the buckets' own mean, or their error would swamp a small variance.
        let spread: f64 =
            values().map(|(value, count)| count * ((value - middle).powi(2) + (value * RESOLUTION).powi(2))).sum();
        Self { runs, sum, squares: spread + sum * sum / present, counted: runs, sum_of_counted: sum }
    }

    pub fn per(self, counted: f64, sum_of_counted: f64) -> Self {
        Self { counted, sum_of_counted, ..self }
    }

    fn pooled([a, b]: &[Self; 2]) -> Self {
        Self {
            runs: a.runs + b.runs,
            sum: a.sum + b.sum,
            squares: a.squares + b.squares,
            counted: a.counted + b.counted,
            sum_of_counted: a.sum_of_counted + b.sum_of_counted,
        }
    }

    /// Of a run's value, less `ratio` if the run is counted.
    fn variance(&self, ratio: f64) -> f64 {
        let sum = self.sum - ratio * self.counted;
        let squares = self.squares - 2.0 * ratio * self.sum_of_counted + ratio * ratio * self.counted;
        (squares - sum * sum / self.runs).max(0.0) / (self.runs - 1.0).max(1.0)
    }
}

pub fn ratio(strata: &[[Moments; 2]], precision: Precision) -> Option<Difference> {
    let strata = weighted(strata, |moments| moments.runs)?;
    let limits = [0, 1].map(|side| {
        let mean = |part: fn(&Moments) -> f64| -> f64 {
            strata.iter().map(|(weight, pair)| weight * part(&pair[side]) / pair[side].runs).sum()
        };
        let denominator = mean(|moments| moments.counted);
        let ratio = mean(|moments| moments.sum) / denominator;
        let variance = |(weight, pair): &(f64, &[Moments; 2])| {
            weight * weight * pair[side].variance(ratio).max(Moments::pooled(pair).variance(ratio)) / pair[side].runs
        };
        let error = (strata.iter().map(variance).sum::<f64>() * precision.runs_per_task[side]).sqrt() / denominator;
        let counted: f64 = strata.iter().map(|(_, pair)| pair[side].counted).sum();
        let reach = if counted < FEWEST_FOR_A_MEAN { f64::INFINITY } else { precision.z * error };
        (ratio, ratio - reach, ratio + reach)
    });
    limits.iter().all(|(ratio, ..)| ratio.is_finite()).then(|| Difference::of_limits(limits))
}
