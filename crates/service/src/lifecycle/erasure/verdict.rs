//! What tombstones mean for a record and for a home.

use std::borrow::Cow;

use runfacts_model::privacy::{self, ERASED};
use runfacts_model::record::{Flags, Restorer};
use runfacts_model::summary::Summary;
use runfacts_model::time::SECOND;
use runfacts_model::{Batch, Class, EventName, Field, Nanos, Record, TraceId, Value};

use super::tombstones::{Name, Tombstone, Tombstones};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Keep,
    /// It is a fact about someone else's run, and stays without the person's name.
    Anonymise,
    Drop,
}

/// A sender's clock may be ahead, and nothing began after it was received.
pub(super) fn began(record: Record<'_>) -> Nanos {
    record.head.start.min(record.head.received)
}

impl Tombstones {
    /// Whether the record is of a home or an action that is gone.
    pub(super) fn is_gone(&self, record: Record<'_>) -> bool {
        let (time, action) = (record.head.start, record.text(Field::ActionId));
        let is_a_receipt = || action.is_none() && record.event() == Some(EventName::Receipt);
        let key = record.text(Field::IdempotencyKey).filter(|_| is_a_receipt());
        self.covers(Name::Home(record.head.trace), time)
            || action.is_some_and(|action| self.covers(Name::Action(action), time))
            || key.is_some_and(|key| self.covers(Name::Key(key, record.text(Field::System).unwrap_or_default()), time))
    }

    /// Whether the record names a run or a task that was asked to be erased.
    pub(super) fn names_erased_work(&self, record: Record<'_>) -> bool {
        let (time, run) = (record.head.start, record.text(Field::RunId).map(TraceId::from_name));
        run.into_iter().chain([record.head.trace]).any(|run| self.covers(Name::Run(run), time))
            || record.text(Field::TaskId).is_some_and(|task| self.covers(Name::Task(task), time))
    }

    /// Whether the record was for runs that are gone, by way of their task. A run that arrives later is another.
    fn is_left_over(&self, record: Record<'_>) -> bool {
        let time = if record.head.is(Flags::RUNLESS) { began(record) } else { record.head.received };
        record.text(Field::TaskId).is_some_and(|task| self.covers(Name::Vacated(task), time))
    }

    fn is_erased_in(&self, record: Record<'_>, person: &str) -> bool {
        self.covers(Name::Person(person), began(record))
            || record.head.is(Flags::UNTIMED) && self.covers(Name::UntimedBy(person, record.head.trace), Nanos::MIN)
    }

    /// Those that keep the names which are taken from these records out of their resends too.
    pub(super) fn against_resends<'r>(&self, records: impl Iterator<Item = Record<'r>>) -> Vec<Tombstone> {
        let mut new = Vec::new();
        for record in records.filter(|record| record.head.is(Flags::UNTIMED) && !self.is_gone(*record)) {
            let erased = privacy::people_in(record).filter(|name| self.covers(Name::Person(name), began(record)));
            new.extend(erased.map(|name| self.tombstone(Name::UntimedBy(name, record.head.trace), Nanos::MAX)));
        }
        new.retain(|tombstone| self.is_news(tombstone));
        new
    }

    /// For a record of a home that is held, or not.
    pub(super) fn verdict(&self, record: Record<'_>, is_held: bool) -> Verdict {
        let time = record.head.start;
        // An event without a time has that of its receipt, which says nothing of when it happened.
        let is_of_tenant = self.covers(Name::Tenant, time.saturating_add(1)) && !record.head.is(Flags::UNTIMED);
        if self.is_gone(record)
            || !is_held && (is_of_tenant || self.names_erased_work(record) || self.is_left_over(record))
        {
            Verdict::Drop
        } else if !is_held && privacy::people_in(record).any(|name| self.is_erased_in(record, name)) {
            Verdict::Anonymise
        } else {
            Verdict::Keep
        }
    }

    /// The records that stay, as they stay.
    pub(super) fn applied<'r>(&self, records: impl Iterator<Item = (Record<'r>, Verdict)>) -> Batch {
        let mut restorer = Restorer::default();
        for (record, verdict) in records.filter(|(_, verdict)| *verdict != Verdict::Drop) {
            let goes = |name: &str| verdict == Verdict::Anonymise && self.is_erased_in(record, name);
            let attributes = record.text(Field::Attributes).map(|json| without(json, goes));
            let entries = record.entries().map(|(field, value)| match (field.class(), value, &attributes) {
                (Class::Attributes, _, Some(json)) => (field, Value::Text(json)),
                (Class::Person, Value::Text(name), _) if goes(name) => (field, Value::Text(ERASED)),
                _ => (field, value),
            });
            restorer.push_unsorted(*record.head, entries);
        }
        restorer.build()
    }

    /// JSON without the names of erased people.
    pub(super) fn anonymised<'j>(&self, json: &'j str, time: Nanos) -> Cow<'j, str> {
        without(json, |name| self.covers(Name::Person(name), time))
    }

    /// Whether the home is an erased person's: a run on their behalf, or a plain trace that names them.
    pub(super) fn is_a_persons(&self, summary: &Summary) -> bool {
        let (stored, received) = (&summary.stored, summary.stored.received_s * SECOND);
        match &summary.run {
            Some(run) => {
                run.actor.as_ref().is_some_and(|actor| self.covers(Name::Person(actor), run.start.0.min(received)))
            }
            None => {
                let is_erased = |name: &str| self.covers(Name::Person(name), received);
                stored.events == 0 && stored.starts.is_empty() && stored.names.iter().any(|name| is_erased(name))
            }
        }
    }

    /// Whether the whole home is to go, unless it is held.
    pub(super) fn dooms(&self, summary: &Summary) -> bool {
        let (run, received) = (summary.run.as_deref(), summary.stored.received_s * SECOND);
        let time = run.map_or(received, |run| run.start.0.min(received));
        let named = run.and_then(|run| run.run_id.as_deref()).map(TraceId::from_name);
        self.covers(Name::Home(summary.id), time)
            || self.covers(Name::Tenant, received + SECOND)
            || run.is_some_and(|run| self.covers(Name::Tenant, run.start.0.saturating_add(1)))
            || named.into_iter().chain([summary.id]).any(|id| self.covers(Name::Run(id), time))
            || run.and_then(|run| run.task_id.as_deref()).is_some_and(|task| self.covers(Name::Task(task), time))
            || self.is_a_persons(summary)
    }

    /// Whether some of the home's records may have to go or change.
    pub(super) fn touches(&self, summary: &Summary) -> bool {
        let is_erased = |name: &str| {
            let of_run = TraceId::from_hex(name.as_bytes()).into_iter().flat_map(|id| [Name::Home(id), Name::Run(id)]);
            of_run
                .chain([Name::Person(name), Name::Task(name), Name::Vacated(name)])
                .any(|name| self.covers(name, Nanos::MIN))
        };
        let actor = summary.run.as_ref().and_then(|run| run.actor.as_ref());
        summary.stored.names.iter().chain(actor).any(|name| is_erased(name))
    }
}

fn without(json: &str, is_erased: impl Fn(&str) -> bool) -> Cow<'_, str> {
    let erased = privacy::people_in_json(json).filter(|name| is_erased(name));
    erased.fold(Cow::Borrowed(json), |json, name| json.replace(name, ERASED).into())
}
