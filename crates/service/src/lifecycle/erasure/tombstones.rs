//! What has been erased, by keyed hashes that name nobody.

use foldhash::HashMap;
use runfacts_model::{Nanos, TraceId};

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

/// One tenant's.
#[derive(Clone)]
pub(in crate::lifecycle) struct Tombstones {
    key: [u8; 32],
    until: HashMap<Mark, Nanos>,
    /// That of the tenant itself, which every record asks for.
    of_tenant: Option<Nanos>,
    /// The id of the last document that is in here.
    pub(super) seen: u64,
}

impl Tombstones {
    pub(super) fn none(key: [u8; 32]) -> Self {
        Self { key, until: HashMap::default(), of_tenant: None, seen: 0 }
    }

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
}
