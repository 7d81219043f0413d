//! What has been erased, by keyed hashes that name nobody, and what that means for a record or an entry of evidence.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;
use runfacts_model::privacy::{self, ERASED};
use runfacts_model::record::{Flags, Restorer};
use runfacts_model::summary::Summary;
use runfacts_model::time::SECOND;
use runfacts_model::{Batch, Class, EventName, Field, Nanos, Record, Tenant, TraceId, Value};
use runfacts_store::control::documents::{Kind, Which};
use serde::{Deserialize, Serialize};

use crate::documents::Document;
use crate::{Result, Service};

#[derive(Debug, Clone, Copy)]
pub(super) enum Name<'a> {
    // What an admin asked to be erased. A hold outranks these.
    Person(&'a str),
    Task(&'a str),
    Run(TraceId),
    Tenant,
    /// A person whose name was taken from an event of this home that has no time. Its resend would look new.
    UntimedBy(&'a str, TraceId),
    // What is gone already.
    Home(TraceId),
    Action(&'a str),
    /// An idempotency key, with its system or without.
    Key(&'a str, &'a str),
    /// A task whose runs are all gone. It may go on with others.
    Vacated(&'a str),
    /// The same, if they were a person's: a run of it that names no actor is theirs too.
    Retry(&'a str),
}

/// A keyed hash of a name. It is written as a trace id is.
pub type Mark = TraceId;

/// A mark, and the time up to which whatever bears that name is erased.
pub type Tombstone = (Mark, Nanos);

/// Tombstones that were laid together.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Laid {
    pub id: u64,
    pub tombstones: Vec<Tombstone>,
    /// Homes that intake found to be an erased subject's, and that may have records from before it knew.
    pub unswept: Vec<TraceId>,
}

impl Document for Laid {
    const KIND: Kind = Kind::Tombstones;

    fn id(&self) -> u64 {
        self.id
    }
}

/// One tenant's.
#[derive(Clone)]
pub(in crate::lifecycle) struct Tombstones {
    key: [u8; 32],
    until: HashMap<Mark, Nanos>,
    /// That of the tenant itself, which every record asks for.
    of_tenant: Option<Nanos>,
    /// The id of the last document that is in here.
    seen: u64,
}

#[derive(Default)]
pub(in crate::lifecycle) struct AllTombstones {
    by_tenant: RwLock<HashMap<Tenant, Arc<RwLock<Tombstones>>>>,
    /// Shared from the look at the tombstones until the batch is queued. So whoever has had it alone knows that
    /// each batch is either in the queue or will meet the newest tombstones.
    pub(super) gate: RwLock<()>,
}

impl AllTombstones {
    /// `None` for a tenant that has never erased anything.
    pub fn of(&self, tenant: Tenant) -> Option<Arc<RwLock<Tombstones>>> {
        self.by_tenant.read().get(&tenant).cloned()
    }
}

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

fn without(json: &str, is_erased: impl Fn(&str) -> bool) -> Cow<'_, str> {
    let erased = privacy::people_in_json(json).filter(|name| is_erased(name));
    erased.fold(Cow::Borrowed(json), |json, name| json.replace(name, ERASED).into())
}

impl Tombstones {
    fn mark(&self, name: Name<'_>) -> Mark {
        let (kind, first, second): (u8, &[u8], &str) = match &name {
            Name::Person(name) => (b'p', name.as_bytes(), ""),
            Name::Task(name) => (b't', name.as_bytes(), ""),
            Name::Run(id) => (b'r', &id.0, ""),
            Name::Tenant => (b'*', &[], ""),
            Name::UntimedBy(name, id) => (b'u', &id.0, name),
            Name::Home(id) => (b'h', &id.0, ""),
            Name::Action(name) => (b'a', name.as_bytes(), ""),
            Name::Key(key, system) => (b'k', key.as_bytes(), system),
            Name::Vacated(name) => (b'v', name.as_bytes(), ""),
            Name::Retry(name) => (b'y', name.as_bytes(), ""),
        };
        let (mut hasher, mut mark) = (blake3::Hasher::new_keyed(&self.key), Mark::default());
        hasher.update(&[kind]).update(first).update(&[0]).update(second.as_bytes()).finalize_xof().fill(&mut mark.0);
        mark
    }

    /// Gives the tombstone if it is news.
    pub(super) fn add(&mut self, name: Name<'_>, until: Nanos) -> Option<Tombstone> {
        let tombstone = (self.mark(name), until);
        self.is_news(&tombstone).then(|| {
            self.extend([tombstone]);
            tombstone
        })
    }

    pub fn is_news(&self, (mark, until): &Tombstone) -> bool {
        self.until.get(mark).is_none_or(|known| known < until)
    }

    pub(super) fn extend(&mut self, tombstones: impl IntoIterator<Item = Tombstone>) {
        for (mark, until) in tombstones {
            let known = self.until.entry(mark).or_insert(until);
            *known = until.max(*known);
        }
        self.of_tenant = self.until.get(&self.mark(Name::Tenant)).copied();
    }

    pub(super) fn tombstone(&self, name: Name<'_>, until: Nanos) -> Tombstone {
        (self.mark(name), until)
    }

    /// In order.
    pub fn all(&self) -> Vec<Tombstone> {
        let mut all: Vec<Tombstone> = self.until.iter().map(|(mark, until)| (*mark, *until)).collect();
        all.sort_unstable();
        all
    }

    /// Up to when the whole tenant is erased.
    pub(super) fn tenant_until(&self) -> Option<Nanos> {
        self.of_tenant
    }

    /// Whether what bears this name, and began at this time, is erased.
    pub(super) fn covers(&self, name: Name<'_>, time: Nanos) -> bool {
        match name {
            Name::Tenant => self.of_tenant.is_some_and(|until| time <= until),
            name => self.until.get(&self.mark(name)).is_some_and(|until| time <= *until),
        }
    }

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

impl Service {
    /// Learns of the tombstones that other processes have laid.
    pub fn refresh_tombstones(&self) -> Result<()> {
        self.control.tenants()?.into_iter().try_for_each(|(tenant, _)| self.refresh_tombstones_of(tenant))
    }

    pub(super) fn refresh_tombstones_of(&self, tenant: Tenant) -> Result<()> {
        const AT_ONCE: usize = 100;
        let all = &self.lifecycle.tombstones;
        loop {
            let id = all.of(tenant).map_or(0, |known| known.read().seen);
            let laid: Vec<Laid> = self.load(tenant, Which::After { id, limit: AT_ONCE })?;
            let Some(last) = laid.last().map(|laid| laid.id) else { return Ok(()) };
            let new = || Arc::new(RwLock::new(self.no_tombstones(tenant)));
            let known = all.by_tenant.write().entry(tenant).or_insert_with(new).clone();
            let mut known = known.write();
            known.extend(laid.into_iter().flat_map(|laid| laid.tombstones));
            known.seen = known.seen.max(last);
        }
    }

    pub(super) fn no_tombstones(&self, tenant: Tenant) -> Tombstones {
        let key = blake3::derive_key("runfacts 2027-01 tombstone", &self.pseudonym_key.for_tenant(tenant).secret());
        Tombstones { key, until: HashMap::default(), of_tenant: None, seen: 0 }
    }

    /// A copy of the newest.
    pub(in crate::lifecycle) fn tombstones(&self, tenant: Tenant) -> Result<Tombstones> {
        self.refresh_tombstones_of(tenant)?;
        Ok(self
            .lifecycle
            .tombstones
            .of(tenant)
            .map_or_else(|| self.no_tombstones(tenant), |known| known.read().clone()))
    }

    /// Durable, and in force in this process, on return.
    pub(in crate::lifecycle) fn lay(
        &self,
        tenant: Tenant,
        tombstones: &[Tombstone],
        unswept: &[TraceId],
    ) -> Result<()> {
        if tombstones.is_empty() {
            return Ok(());
        }
        let body = |id, _: Option<&str>| {
            let laid = Laid { id, tombstones: tombstones.into(), unswept: unswept.into() };
            serde_json::to_string(&laid).expect("plain data")
        };
        self.control.add_document(tenant, Laid::KIND, None, !unswept.is_empty(), &body)?;
        self.refresh_tombstones_of(tenant)
    }

    /// It grows with each laying that this process knows of.
    pub(super) fn tombstones_seen(&self, tenant: Tenant) -> u64 {
        self.lifecycle.tombstones.of(tenant).map_or(0, |known| known.read().seen)
    }

    /// Whether the trace is gone for good.
    pub fn is_erased(&self, tenant: Tenant, id: TraceId) -> bool {
        self.lifecycle.tombstones.of(tenant).is_some_and(|known| known.read().covers(Name::Home(id), self.now()))
    }
}
