//! Quantities that are whole numbers in storage and friendly in JSON.
//!
//! Whole numbers add up the same in any order, and compress far better than floats.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize, Serializer};

use crate::histogram::{self, Histogram};
use crate::time::{self, MICROSECOND, Nanos};

/// Nanoseconds since the epoch; RFC 3339 in JSON.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(transparent)]
pub struct Time(pub Nanos);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() {
            true => serializer.serialize_str(&time::format(self.0)),
            false => serializer.serialize_i64(self.0),
        }
    }
}

macro_rules! fixed_point {
    ($(#[$doc:meta])* $name:ident, $scale:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub i64);

        impl $name {
            pub fn from_f64(value: f64) -> Self {
                Self((value * $scale).round() as i64)
            }

            pub fn to_f64(self) -> f64 {
                self.0 as f64 / $scale
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match serializer.is_human_readable() {
                    true => serializer.serialize_f64(self.to_f64()),
                    false => serializer.serialize_i64(self.0),
                }
            }
        }

        impl Add for $name {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(values: I) -> Self {
                values.fold(Self(0), Add::add)
            }
        }
    };
}

fixed_point! {
    /// Microseconds; milliseconds in JSON.
    Millis, 1e3
}

fixed_point! {
    /// Billionths of a US dollar; dollars in JSON.
    Usd, 1e9
}

impl Millis {
    pub fn from_nanos(duration: Nanos) -> Self {
        Self(duration / MICROSECOND)
    }
}

impl Usd {
    /// A sum in which unknown parts are left out, and which is unknown if all of them are.
    pub fn add_known(sum: &mut Option<Self>, part: Option<Self>) {
        if let Some(part) = part {
            *sum.get_or_insert_default() += part;
        }
    }
}

/// Durations as [`histogram`] buckets of microseconds; their percentiles in JSON.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<u16>")]
pub struct Durations(pub smallvec::SmallVec<[u16; 8]>);

impl From<Vec<u16>> for Durations {
    fn from(buckets: Vec<u16>) -> Self {
        Self(buckets.into())
    }
}

impl Durations {
    pub fn push(&mut self, duration: Nanos) {
        self.0.push(histogram::bucket((duration / MICROSECOND) as f64));
    }
}

impl Serialize for Durations {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return self.0[..].serialize(serializer);
        }
        let mut histogram = Histogram::default();
        self.0.iter().for_each(|bucket| histogram.add(*bucket, 1));
        Percentiles::of(&histogram, 1e3).serialize(serializer)
    }
}

/// Each is within 1% of the true value, and null if there are no values.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Percentiles {
    pub p50: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
    pub max: Option<f64>,
}

impl Percentiles {
    /// `scale` is the number of stored units in one shown unit.
    pub fn of(histogram: &Histogram, scale: f64) -> Self {
        let at = |q| histogram.quantile(q).map(|value| value.round() / scale);
        Self { p50: at(0.5), p95: at(0.95), p99: at(0.99), max: at(1.0) }
    }
}
