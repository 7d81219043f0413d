//! Each service that sends telemetry: when it was heard, and what its SDK says that it lost.

use std::collections::BTreeMap;

use foldhash::HashMap;
use runfacts_intake::{Counted, Queue, SdkCount, SenderReport};
use runfacts_model::limits::{GROUPS, OVERFLOW};
use runfacts_model::units::Time;
use runfacts_model::{Nanos, Text};
use serde::Serialize;

/// The senders' counters whose last value is remembered, for one tenant.
const SERIES: usize = 20_000;

/// Kinds of error, and dropped keys, that are told apart for one service.
const REASONS: usize = 20;
const KEYS: usize = 200;

/// A service is silent only after this many times the longest pause that it has come back from.
const PATIENCE: Nanos = 2;

#[derive(Debug, Clone, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct SenderHealth {
    /// `None` for what names no service.
    pub service: Option<Text>,
    /// `None` if only its stored runs tell of it.
    pub last_heard: Option<Time>,
    pub silent: bool,
    pub accepted: u64,
    /// The next seven are from its `otel.sdk.*` metrics.
    pub dropped_spans: u64,
    pub dropped_logs: u64,
    pub unexported_spans: u64,
    pub unexported_logs: u64,
    pub failed_exports: u64,
    pub unsampled_spans: u64,
    pub queue: Option<Queue>,
    /// The dropped and the unexported, by `error.type`.
    pub loss_reasons: BTreeMap<Text, u64>,
    /// Its runs that began in the last day and are over, and those of them that lack a root or a parent.
    pub runs: u64,
    pub runs_with_broken_links: u64,
    /// Left to the doctor to show.
    #[serde(skip)]
    pub dropped_keys: BTreeMap<Text, u64>,
}

struct Sender {
    health: SenderHealth,
    first_heard: Nanos,
    last_heard: Nanos,
    longest_pause: Nanos,
    times_heard: u64,
}

impl Sender {
    /// A script or an import that sent for a moment was never steady, and so cannot fall silent.
    fn is_silent(&self, now: Nanos, silence: Nanos) -> bool {
        let was_steady = self.last_heard - self.first_heard >= silence && self.times_heard > 2;
        was_steady && now - self.last_heard > silence.max(self.longest_pause.saturating_mul(PATIENCE))
    }
}

/// The last point of one of the senders' counters.
struct Seen {
    time: Nanos,
    value: u64,
    received: Nanos,
}

#[derive(Default)]
pub(super) struct Senders {
    by_service: BTreeMap<Option<Text>, Sender>,
    series: HashMap<u64, Seen>,
}

impl Senders {
    /// Gives how many spans and log records the sender has newly lost.
    pub fn hear(&mut self, report: &SenderReport, now: Nanos) -> u64 {
        let new: Vec<u64> = report.metrics.counts.iter().map(|count| self.increase(count, now)).collect();
        let has_room = self.by_service.len() < GROUPS || self.by_service.contains_key(&report.service);
        let service = if has_room { report.service.clone() } else { Some(Text::new_static(OVERFLOW)) };
        let sender = self.by_service.entry(service.clone()).or_insert_with(|| Sender {
            health: SenderHealth { service, ..SenderHealth::default() },
            first_heard: now,
            last_heard: now,
            longest_pause: 0,
            times_heard: 0,
        });
        sender.longest_pause = sender.longest_pause.max(now - sender.last_heard);
        sender.last_heard = sender.last_heard.max(now);
        sender.times_heard += 1;

        let (health, mut lost) = (&mut sender.health, 0);
        health.accepted += report.accepted;
        health.queue = report.metrics.queue.or(health.queue);
        report.dropped_keys.iter().for_each(|(key, times)| add_capped(&mut health.dropped_keys, KEYS, key, *times));
        for (count, new) in report.metrics.counts.iter().zip(new).filter(|(_, new)| *new > 0) {
            let (total, is_loss) = match count.counted {
                Counted::DroppedSpans => (&mut health.dropped_spans, true),
                Counted::DroppedLogs => (&mut health.dropped_logs, true),
                Counted::UnexportedSpans => (&mut health.unexported_spans, true),
                Counted::UnexportedLogs => (&mut health.unexported_logs, true),
                Counted::FailedExports => (&mut health.failed_exports, false),
                Counted::UnsampledSpans => (&mut health.unsampled_spans, false),
            };
            *total += new;
            if let Some(reason) = count.reason.as_ref().filter(|_| is_loss) {
                add_capped(&mut health.loss_reasons, REASONS, reason, new);
                lost += new;
            }
        }
        lost
    }

    fn increase(&mut self, count: &SdkCount, now: Nanos) -> u64 {
        if self.series.len() >= SERIES {
            self.forget_older_half();
        }
        let seen = self.series.entry(count.series).or_insert(Seen { time: Nanos::MIN, value: 0, received: now });
        if count.time < seen.time {
            return 0;
        }
        // A counter that went down belongs to a process that started again.
        let increase = count.value.checked_sub(seen.value).unwrap_or(count.value);
        *seen = Seen { time: count.time, value: count.value, received: now };
        increase
    }

    fn forget_older_half(&mut self) {
        let mut by_age: Vec<(Nanos, u64)> = self.series.iter().map(|(series, seen)| (seen.received, *series)).collect();
        by_age.sort_unstable();
        by_age[..SERIES / 2].iter().for_each(|(_, series)| _ = self.series.remove(series));
    }

    /// In order of name.
    pub fn all(&self, now: Nanos, silence: Nanos) -> Vec<SenderHealth> {
        let health = |sender: &Sender| SenderHealth {
            last_heard: Some(Time(sender.last_heard)),
            silent: sender.health.service.is_some() && sender.is_silent(now, silence),
            ..sender.health.clone()
        };
        self.by_service.values().map(health).collect()
    }

    pub fn silent(&self, now: Nanos, silence: Nanos) -> Vec<(Text, Nanos)> {
        let silent = self.by_service.values().filter(|sender| sender.is_silent(now, silence));
        silent.filter_map(|sender| Some((sender.health.service.clone()?, sender.last_heard))).collect()
    }
}

/// Past `most` names, the rest are counted together.
pub(super) fn add_capped(counts: &mut BTreeMap<Text, u64>, most: usize, name: &Text, count: u64) {
    match counts.get_mut(name) {
        Some(known) => *known += count,
        None => {
            let name = if counts.len() < most { name.clone() } else { Text::new_static(OVERFLOW) };
            *counts.entry(name).or_default() += count;
        }
    }
}
