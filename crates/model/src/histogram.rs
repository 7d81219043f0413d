//! Distributions to within 1%, which merge exactly.
//!
//! A value's bucket is the exponent and the first six mantissa bits of its `f32`. A bucket is then at most 1/64 of
//! its value wide, and its middle is within 0.8% of everything in it. Summaries store each call's duration as a
//! bucket, which takes a quarter of the space and needs no logarithm to count.

pub const DROPPED_BITS: u32 = 17;

/// The bucket of a value; 0 for zero and below.
#[inline]
pub fn bucket(value: f64) -> u16 {
    ((value as f32).clamp(0.0, f32::MAX).abs().to_bits() >> DROPPED_BITS) as u16
}

/// The middle of a bucket.
pub fn value(bucket: u16) -> f64 {
    if bucket == 0 { 0.0 } else { f32::from_bits(u32::from(bucket) << DROPPED_BITS | 1 << (DROPPED_BITS - 1)).into() }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Histogram {
    /// Kept apart, so that one zero does not stretch `counts` over every small bucket.
    zeros: u64,
    first: u16,
    counts: Vec<u64>,
}

impl Histogram {
    #[inline]
    pub fn add(&mut self, bucket: u16, count: u64) {
        match self.counts.get_mut(usize::from(bucket.wrapping_sub(self.first))) {
            Some(slot) => *slot += count,
            None => self.add_outside(bucket, count),
        }
    }

    #[cold]
    fn add_outside(&mut self, bucket: u16, count: u64) {
        if bucket == 0 {
            self.zeros += count;
            return;
        }
        if self.counts.is_empty() {
            self.first = bucket;
        } else if bucket < self.first {
            self.counts.splice(..0, std::iter::repeat_n(0, usize::from(self.first - bucket)));
            self.first = bucket;
        }
        let at = usize::from(bucket - self.first);
        self.counts.resize(self.counts.len().max(at + 1), 0);
        self.counts[at] += count;
    }

    /// The buckets that are not empty, smallest first, with their counts.
    pub fn buckets(&self) -> impl DoubleEndedIterator<Item = (u16, u64)> {
        let counted = self.counts.iter().enumerate().map(|(at, count)| (self.first + at as u16, *count));
        [(0, self.zeros)].into_iter().chain(counted).filter(|(_, count)| *count > 0)
    }

    pub fn merge(&mut self, other: &Self) {
        other.buckets().for_each(|(bucket, count)| self.add(bucket, count));
    }

    pub fn count(&self) -> u64 {
        self.zeros + self.counts.iter().sum::<u64>()
    }

    /// The smallest value that at least the share `q` of the values do not exceed.
    pub fn quantile(&self, q: f64) -> Option<f64> {
        let rank = ((q * self.count() as f64).ceil() as u64).max(1);
        let mut seen = 0;
        let reaches = |(_, count): &(u16, u64)| {
            seen += count;
            seen >= rank
        };
        self.buckets().find(reaches).map(|(bucket, _)| value(bucket))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_within_one_percent_and_merge() {
        let values: Vec<f64> = (0..10_000).map(|n| f64::from(n).powf(2.5)).collect();
        let (mut odd, mut even) = (Histogram::default(), Histogram::default());
        for (n, value) in values.iter().enumerate().rev() {
            if n % 2 == 1 { &mut odd } else { &mut even }.add(bucket(*value), 1);
        }
        odd.merge(&even);
        assert_eq!(odd.quantile(0.0), Some(0.0));
        for (q, exact) in [(0.5, values[4_999]), (0.95, values[9_499]), (1.0, values[9_999])] {
            assert!((odd.quantile(q).unwrap() / exact - 1.0).abs() < 0.01, "{q}");
        }
        assert_eq!(Histogram::default().quantile(0.5), None);
    }
}
