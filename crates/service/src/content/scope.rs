//! Whether a grant covers a value.
//!
//! The span that holds content seldom names its workflow, so the run's stored records are asked. Nothing waits for
//! records that have yet to come: to hold a value until then would be to capture it.

use foldhash::{HashMap, HashSet};
use runfacts_intake::content::Place;
use runfacts_model::link::Named;
use runfacts_model::{EventName, Field, Home, Link, Record, SpanId, Tenant, Text, TraceId};

use super::Terms;
use crate::read::filters::NONE;
use crate::uses::is_drawn;
use crate::{Result, Service};

/// Traces that claim one `run_id`, and `run_id`s of one trace, that are looked at. More than one is a sender's mistake.
const ALIASES: usize = 8;

/// From worst to best, so that several combine by `min`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Covers {
    No,
    Undecided,
    Yes,
}

/// What a run's stored records say so far.
#[derive(Default)]
pub struct Known {
    /// The trace, where the home is only that of a `run_id` which the trace claims.
    run: TraceId,
    run_ids: HashSet<Text>,
    task_types: HashSet<Text>,
    environments: HashSet<Text>,
    admitted_agents: HashSet<Text>,
    /// Each span's parent and agent.
    spans: HashMap<SpanId, (SpanId, Option<Text>)>,
    fingerprints: HashSet<u128>,
}

impl Known {
    fn learn(&mut self, records: &[Record<'_>]) {
        for record in records {
            let text = |field| record.text(field).map(Text::from);
            self.run_ids.extend(text(Field::RunId));
            self.task_types.extend(text(Field::TaskType));
            self.environments.extend(text(Field::Environment));
            self.admitted_agents.extend(text(Field::Agent).filter(|_| record.event() == Some(EventName::Admitted)));
            if record.kind().is_span() {
                self.spans.insert(record.head.span, (record.head.parent, text(Field::Agent)));
            }
            self.fingerprints.insert(record.fingerprint());
        }
    }

    /// A span or event that was refused, or dropped because its run was erased, leaves no content either.
    pub fn has_record_of(&self, place: &Place) -> bool {
        place.record.is_none_or(|fingerprint| self.fingerprints.contains(&fingerprint))
    }

    /// Whether the place is the agent's own work, or work beneath it.
    fn is_under(&self, agent: &Text, place: &Place) -> Covers {
        if place.fact(Field::Agent) == Some(agent.as_str()) || self.admitted_agents.contains(agent) {
            return Covers::Yes;
        }
        let mut span = place.span;
        // Parents may form a circle.
        for _ in 0..=self.spans.len() {
            match self.spans.get(&span) {
                Some((_, Some(named))) if named == agent => return Covers::Yes,
                Some((SpanId::NONE, _)) => return Covers::No,
                Some((parent, _)) => span = *parent,
                None => break,
            }
        }
        if self.admitted_agents.is_empty() { Covers::Undecided } else { Covers::No }
    }
}

impl Terms {
    /// False where the value's own span or resource rules the grant out, which needs no look-up.
    pub(super) fn might_cover(&self, place: &Place) -> bool {
        let agrees = |field, wanted: &Text| place.fact(field).is_none_or(|named| named == wanted);
        self.service.as_deref().is_none_or(|service| place.fact(Field::Service) == Some(service))
            && self.task_type.as_ref().is_none_or(|task_type| agrees(Field::TaskType, task_type))
            && agrees(Field::Environment, &self.environment)
    }

    pub(super) fn covers(&self, place: &Place, known: &Known) -> Covers {
        if !self.might_cover(place) || self.is_contradicted(known) || !is_drawn("content", known.run, self.sample) {
            return Covers::No;
        }
        let is_named = |field, named: &HashSet<Text>| match place.fact(field).is_some() || !named.is_empty() {
            true => Covers::Yes,
            false => Covers::Undecided,
        };
        let parts = [
            self.task_type.as_ref().map(|_| is_named(Field::TaskType, &known.task_types)),
            (self.environment != NONE).then(|| is_named(Field::Environment, &known.environments)),
            self.agent.as_ref().map(|agent| known.is_under(agent, place)),
        ];
        parts.into_iter().flatten().min().unwrap_or(Covers::Yes)
    }

    /// Whether any record of the run names another task type or environment.
    pub(super) fn is_contradicted(&self, known: &Known) -> bool {
        let differs = |wanted: &Text, named: &HashSet<Text>| named.iter().any(|name| name != wanted);
        self.task_type.as_ref().is_some_and(|task_type| differs(task_type, &known.task_types))
            || differs(&self.environment, &known.environments)
    }
}

impl Service {
    /// For each of the homes, with the other home of its run if that has two.
    pub(super) fn known_of(&self, tenant: Tenant, ids: HashSet<TraceId>) -> Result<HashMap<TraceId, Known>> {
        let homes = |ids: &mut dyn Iterator<Item = TraceId>| Vec::from_iter(ids.map(|id| Home { tenant, id }));
        let mut all: HashMap<_, _> = ids.iter().map(|id| (*id, Known { run: *id, ..Known::default() })).collect();
        for (home, records) in self.telemetry.records(&homes(&mut ids.into_iter()))?.by_home() {
            all.entry(home.id).or_default().learn(&records);
        }
        for (id, known) in &mut all {
            for name in Vec::from_iter(known.run_ids.iter().take(ALIASES).cloned()) {
                let of_name = TraceId::from_name(&name);
                let others: HashSet<TraceId> = match of_name == *id {
                    false => HashSet::from_iter([of_name]),
                    true => {
                        let link = Link::new(tenant, Named::Run, name.as_bytes());
                        self.telemetry.linked(tenant, &[link], ALIASES)?.into_iter().map(|(_, id)| id).collect()
                    }
                };
                let others = self.telemetry.records(&homes(&mut others.into_iter().filter(|other| other != id)))?;
                // A link is a short hash, and may lead to a stranger.
                let claims = |records: &[Record<'_>]| {
                    records.iter().any(|record| record.text(Field::RunId) == Some(name.as_str()))
                };
                for (other, records) in others.by_home().filter(|(_, records)| claims(records)) {
                    known.run = if of_name == *id { other.id } else { *id };
                    known.learn(&records);
                }
            }
        }
        Ok(all)
    }
}
