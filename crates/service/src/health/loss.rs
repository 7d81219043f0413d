//! Telemetry that was lost on its way in, minute by minute, for the alert that watches it.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use runfacts_model::time::{DAY, MINUTE};
use runfacts_model::{Nanos, Text};

/// A request that was asked to retry is not lost, and neither is what a sampler left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Lost {
    /// Requests refused for good, each with an unknown number of records.
    pub refused_requests: u64,
    /// Spans, log records and events that intake refused.
    pub rejected: u64,
    /// Those that senders say they dropped or failed to export.
    pub lost_by_senders: u64,
}

impl Lost {
    pub fn total(self) -> u64 {
        self.refused_requests + self.rejected + self.lost_by_senders
    }
}

impl AddAssign for Lost {
    fn add_assign(&mut self, more: Self) {
        self.refused_requests += more.refused_requests;
        self.rejected += more.rejected;
        self.lost_by_senders += more.lost_by_senders;
    }
}

/// Every sign that telemetry is missing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TelemetryLoss {
    /// In the time that was asked about.
    pub lost: Lost,
    /// The services that are silent now, each with when it was last heard.
    pub silent: Vec<(Text, Nanos)>,
}

/// What was lost in each minute of the last day.
#[derive(Default)]
pub(super) struct Minutes {
    lost: BTreeMap<Nanos, Lost>,
    pub lost_in_all: u64,
}

impl Minutes {
    pub fn add(&mut self, now: Nanos, lost: Lost) {
        if lost.total() > 0 {
            self.lost_in_all += lost.total();
            *self.lost.entry(now / MINUTE).or_default() += lost;
            self.lost = self.lost.split_off(&((now - DAY) / MINUTE));
        }
    }

    /// From the start of the minute that `time` is in.
    pub fn since(&self, time: Nanos) -> Lost {
        let mut lost = Lost::default();
        self.lost.range(time / MINUTE..).for_each(|(_, minute)| lost += *minute);
        lost
    }
}
