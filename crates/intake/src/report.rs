//! What intake tells the sender, and what it counts.

use foldhash::HashMap;
use runfacts_model::privacy::{self, TenantKey};
use runfacts_model::vocabulary::Kind;
use runfacts_model::{Batch, Class, Field, Text, limits};
use serde::{Deserialize, Serialize};

use crate::SdkMetrics;

/// Why a whole request is refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the request is not valid {0}")]
    Malformed(String),
    #[error("the request is over the limit of {} MiB, counted after decompression", limits::REQUEST_BYTES >> 20)]
    TooLarge,
    #[error("the request is over the limit of {} spans and events; send smaller batches", limits::RECORDS_PER_REQUEST)]
    TooManyRecords,
    #[error("an attribute value is nested deeper than the limit of {} levels", limits::NESTING)]
    TooDeep,
    /// `position` counts from 1.
    #[error("event {position}: {problem}")]
    InvalidEvent { position: usize, problem: String },
}

/// What became of a request that was not refused whole.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Spans, log records or JSON events that were kept.
    pub accepted: u64,
    /// Spans or log records that were refused.
    pub rejected: u64,
    /// Events that were refused although their span was kept.
    pub invalid_span_events: u64,
    /// Log records and span events that say nothing the registry has a place for.
    pub ignored: u64,
    /// Events that the sender says it lost before sending these.
    pub dropped_by_sender: u64,
    /// Why the first refusal happened.
    pub problem: Option<String>,
    /// Keys that the allowlist does not know, filtered as labels, with how often each was dropped.
    pub dropped_keys: Vec<(Text, u64)>,
    /// One for each service that an OTLP request names.
    pub senders: Vec<SenderReport>,
}

/// One service's part of a request.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SenderReport {
    pub service: Option<Text>,
    pub accepted: u64,
    pub dropped_keys: Vec<(Text, u64)>,
    pub metrics: SdkMetrics,
}

impl Report {
    pub(crate) fn count_sender_drops(&mut self, batch: &Batch) {
        let events = batch.iter().filter(|record| record.kind() == Kind::Event);
        self.dropped_by_sender = events.filter_map(|event| event.int(Field::Dropped)).sum::<i64>() as u64;
    }

    pub fn reject(&mut self, count: u64, problem: impl FnOnce() -> String) {
        self.rejected += count;
        self.problem.get_or_insert_with(problem);
    }
}

/// Counts unknown keys as they are met, and filters each name once at the end.
#[derive(Default)]
pub(crate) struct DroppedKeys<'a>(HashMap<&'a [u8], u64>);

impl<'a> DroppedKeys<'a> {
    pub fn count(&mut self, key: &'a [u8]) {
        let key = if self.0.len() < limits::GROUPS || self.0.contains_key(key) { key } else { b"" };
        *self.0.entry(key).or_default() += 1;
    }

    pub fn filtered(&self, key: &TenantKey) -> Vec<(Text, u64)> {
        let name = |raw: &[u8]| match raw {
            b"" => Text::new_static(limits::OVERFLOW),
            // A key has no spaces; what has them is text that was used as a key.
            _ if raw.contains(&b' ') => key.stand_in(Class::Label, raw).as_str().into(),
            _ => privacy::filtered(Class::Label, raw, key),
        };
        self.0.iter().map(|(raw, count)| (name(raw), *count)).collect()
    }
}
