//! The periods of a time series.

use runfacts_model::Nanos;
use runfacts_model::query::{Measure, Measured, Selection};
use runfacts_model::time::{self, MINUTE};

use super::Params;
use crate::{Error, Result, Service};

/// In one series. More would not be read, and each costs memory in every group.
const PERIODS: i64 = 1_000;

/// Takes `every`.
pub fn take_length(params: &mut Params) -> Result<Option<Nanos>> {
    let length = |text: &str| time::parse_duration(text).filter(|length| *length >= MINUTE);
    params.take("every", "a period of a minute or more, such as 5m, 1h or 1d", length)
}

pub fn count((first, last): (Nanos, Nanos), length: Nanos) -> i64 {
    last.div_euclid(length) - first.div_euclid(length) + 1
}

pub fn check(ends: (Nanos, Nanos), length: Nanos) -> Result<()> {
    if count(ends, length) > PERIODS {
        let problem =
            format!("a series has at most {PERIODS} periods. Give a longer `every`, or narrow `from` and `to`");
        return Err(Error::BadRequest(problem));
    }
    Ok(())
}

impl Service {
    /// The times of the selection's first and last items.
    pub(crate) fn first_and_last(&self, selection: &Selection) -> Result<Option<(Nanos, Nanos)>> {
        match self.total(selection.clone(), vec![Measure::Extremes(selection.items.time)])?.measured[0] {
            Measured::Extremes(ends) => Ok(ends),
            _ => Ok(None),
        }
    }
}
