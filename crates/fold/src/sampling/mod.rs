//! Sampling by risk: whether a settled run keeps all its spans, and what stands for them if it does not.
//!
//! The decision is made once and stored as one more record of the run, so every later fold gives the same word.

mod decide;
mod expiry;
mod frozen;
mod removed_calls;

pub use decide::{Population, VERSIONS};
pub(crate) use expiry::Closed;
pub use expiry::{Expiry, Outline};
pub(crate) use frozen::Frozen;
use runfacts_model::record::Restorer;
use runfacts_model::summary::Summary;
use runfacts_model::vocabulary::{Kind, Sampling};
use runfacts_model::{Batch, Field, Head, Home, Nanos, Record, SpanId, Value};
use serde::{Deserialize, Serialize};

use crate::{Folded, Settings};

/// What a record of the kind [`Kind::Sampling`] holds, as JSON in its `attributes`. It is part of the storage format.
#[derive(Serialize, Deserialize)]
struct Stored {
    /// With the rate. `None` for a run whose spans expired undecided.
    sampling: Option<Sampling>,
    rate: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    frozen: Option<Frozen>,
}

/// A run's decision, as the fold reads it back.
pub(crate) struct Sampled<'a> {
    pub sampling: Option<Sampling>,
    pub rate: Option<f64>,
    pub frozen: Option<Frozen>,
    /// When the first span arrived that repeats a removed one. It is stored, and so must expire in its turn.
    pub resent: Option<Nanos>,
    /// That of a thinned run covers the time of its spans, and has the fields by which they described the run.
    pub record: Record<'a>,
}

impl<'a> Sampled<'a> {
    /// Takes the decision out of `notes`, and out of `spans` the resends of those that it stands for.
    pub fn take(notes: &mut Vec<Record<'a>>, spans: &mut Vec<Record<'a>>) -> Option<Box<Self>> {
        let record = notes.remove(notes.iter().position(|note| note.kind() == Kind::Sampling)?);
        // Folding on without it would quietly lose totals. The worker keeps the last summary of a fold that fails.
        let stored = serde_json::from_str(record.text(Field::Attributes).unwrap_or_default());
        let Stored { sampling, rate, frozen } = stored.expect("a sampling record is readable");
        let resent = frozen.as_ref().and_then(|frozen| {
            spans.extract_if(.., |span| frozen.is_repeated_by(*span, record)).map(|span| span.head.received).min()
        });
        Some(Box::new(Self { sampling, rate, frozen, resent, record }))
    }
}

/// A decision, ready for the store.
pub struct Decided {
    pub sampling: Sampling,
    /// The one record to add.
    pub record: Batch,
    /// The spans to remove, in order.
    pub removed: Vec<SpanId>,
}

impl Decided {
    /// For a run that keeps all its spans.
    pub fn kept(home: Home, start: Nanos, sampling: Sampling, rate: f64) -> Self {
        let mut head = Head::new(Kind::Sampling, home.id, SpanId::NONE, start, start);
        head.tenant = home.tenant;
        let stored = Stored { sampling: Some(sampling), rate: Some(rate), frozen: None };
        Self { sampling, record: stored.into_record(head, Vec::new()), removed: Vec::new() }
    }
}

impl Stored {
    /// Every text in the record comes from records that were filtered.
    fn into_record(self, head: Head, facts: Vec<(Field, Value<'_>)>) -> Batch {
        let (json, mut restorer) = (serde_json::to_string(&self).expect("plain data"), Restorer::default());
        restorer.push_unsorted(head, facts.into_iter().chain([(Field::Attributes, Value::Text(&json))]));
        restorer.build()
    }
}

/// What the operator asked for, and when.
#[derive(Debug, Clone, Copy)]
pub struct Policy {
    /// The share of ordinary runs that keep all their spans.
    pub rate: f64,
    /// A run is settled if nothing new of it has arrived since.
    pub settled_by: Nanos,
}

impl Folded<'_> {
    /// `None` for a run that is not settled, or is decided already. It is compared with the population as it is
    /// `stored`, under the prices of that time.
    pub fn decide(
        &self,
        stored: &Summary,
        policy: Policy,
        population: &Population,
        settings: &Settings,
    ) -> Option<Decided> {
        let (id, as_stored) = (stored.id, stored.run.as_deref()?);
        let at = self.position(id)?;
        let (trace, run) = (&self.traces[at], self.runs[at].as_ref()?);
        if trace.sampled.is_some() || trace.last_received > policy.settled_by || run.deadline.is_some() {
            return None;
        }
        let actions: Vec<_> = run.actions.iter().map(|action| &self.actions[*action]).collect();
        let kept = |sampling| Decided::kept(trace.home, run.summary.start.0, sampling, policy.rate);
        let reason = decide::risk(trace, &run.summary, &actions);
        if let Some(sampling) = reason.or_else(|| population.keeps(id, as_stored, policy.rate)) {
            return Some(kept(sampling));
        }
        Some(match Frozen::of(trace, settings) {
            Ok(frozen) => {
                let sampling = Sampling::Thinned;
                let stored = Stored { sampling: Some(sampling), rate: Some(policy.rate), frozen: Some(frozen) };
                let record = stored.into_record(frozen::head(trace), frozen::facts(trace));
                Decided { sampling, record, removed: frozen::removed(trace) }
            }
            Err(sampling) => kept(sampling),
        })
    }
}
