//! Records in memory, found by home, until they are written to a segment.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashMapExt, HashSet};
use runfacts_model::link::names_in;
use runfacts_model::record::FieldSet;
use runfacts_model::{Batch, Home, Link, Record};

use crate::telemetry::Records;

/// About what a home's summary takes in memory. It counts toward the buffer, since runs of one span are common.
pub const HOME_BYTES: usize = 1200;

const NONE: u32 = u32::MAX;

/// Homes in the order that they were first added, which keeps runs of one time together.
#[derive(Default)]
pub struct HomeSet {
    order: Vec<Home>,
    members: HashSet<Home>,
}

impl HomeSet {
    pub fn insert(&mut self, home: Home) {
        if self.members.insert(home) {
            self.order.push(home);
        }
    }

    pub fn homes(&self) -> &[Home] {
        &self.order
    }
}

/// For each key, a list of values, with no allocation for any one key.
struct Chains<K, V> {
    last: HashMap<K, u32>,
    /// Each value, and the position of the one before it.
    entries: Vec<(V, u32)>,
}

impl<K, V> Default for Chains<K, V> {
    fn default() -> Self {
        Self { last: HashMap::default(), entries: Vec::new() }
    }
}

impl<K: Eq + std::hash::Hash, V: Copy> Chains<K, V> {
    fn with_same_room(&self) -> Self {
        let last = HashMap::with_capacity(self.last.len());
        Self { last, entries: Vec::with_capacity(self.entries.len() + self.entries.len() / 8) }
    }

    /// Gives the position of the key's value before this one.
    fn push(&mut self, key: K, value: V) -> Option<u32> {
        let position = self.entries.len() as u32;
        let previous = self.last.insert(key, position);
        self.entries.push((value, previous.unwrap_or(NONE)));
        previous
    }

    /// Visits the values of many keys, each with its key's position. The lists are walked side by side, so that the
    /// waits for memory overlap.
    fn each(&self, keys: impl Iterator<Item = K>, mut visit: impl FnMut(usize, V)) {
        let mut open: Vec<_> = keys.enumerate().filter_map(|(at, key)| Some((at, *self.last.get(&key)?))).collect();
        while !open.is_empty() {
            open.retain_mut(|(key, at)| {
                let (value, previous) = self.entries[*at as usize];
                visit(*key, value);
                *at = previous;
                previous != NONE
            });
        }
    }

    /// Latest first.
    fn get(&self, key: &K) -> impl Iterator<Item = V> + use<'_, K, V> {
        let entry = |at: u32| self.entries.get(at as usize);
        std::iter::successors(self.last.get(key).and_then(|at| entry(*at)), move |(_, previous)| entry(*previous))
            .map(|(value, _)| *value)
    }
}

/// Which homes offer which links.
#[derive(Default)]
pub struct Offers {
    homes: Chains<Link, Home>,
    known: HashSet<(Link, Home)>,
}

impl Offers {
    pub fn add(&mut self, link: Link, home: Home) {
        if self.known.insert((link, home)) {
            self.homes.push(link, home);
        }
    }

    pub fn homes(&self, link: Link) -> impl Iterator<Item = Home> {
        self.homes.get(&link)
    }
}

#[derive(Default)]
pub struct Buffer {
    batches: Vec<Arc<Batch>>,
    /// Each record as a position in `batches` and one in that batch.
    places: Chains<Home, (u32, u32)>,
    pub links: Offers,
    /// How many records it had when the changed homes were last taken. A home with a later one is among them again.
    handed_out: u32,
    fields: FieldSet,
    size: usize,
    since: Option<Instant>,
}

impl Buffer {
    pub fn add(&mut self, batch: Batch, changed: &mut HomeSet) {
        for (row, record) in batch.iter().enumerate() {
            let home = record.home();
            self.fields = self.fields | record.fields();
            let previous = self.places.push(home, (self.batches.len() as u32, row as u32));
            if previous.is_none_or(|previous| previous < self.handed_out) {
                changed.insert(home);
            }
            self.size += if previous.is_none() { HOME_BYTES } else { 0 };
            names_in(record)
                .for_each(|(named, name)| self.links.add(Link::new(home.tenant, named, name.as_bytes()), home));
        }
        self.size += batch.size() + size_of::<Batch>();
        self.since.get_or_insert_with(Instant::now);
        self.batches.push(Arc::new(batch));
    }

    /// To be called whenever the changed homes are taken.
    pub fn note_hand_out(&mut self) {
        self.handed_out = self.places.entries.len() as u32;
    }

    /// An empty one with room for as much, which spares a busy server its growing.
    pub fn successor(&self) -> Self {
        Self { places: self.places.with_same_room(), ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn age(&self) -> Duration {
        self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn contains(&self, home: Home) -> bool {
        self.places.last.contains_key(&home)
    }

    pub fn homes(&self) -> impl Iterator<Item = Home> {
        self.places.last.keys().copied()
    }

    /// All that any record has.
    pub fn fields(&self) -> FieldSet {
        self.fields
    }

    /// Puts a home's records in an empty list, in order of arrival.
    pub fn read<'a>(&'a self, home: Home, records: &mut Vec<Record<'a>>) {
        records.extend(self.places.get(&home).map(|(batch, row)| self.batches[batch as usize].get(row as usize)));
        records.reverse();
    }

    /// Adds this buffer's records of each home that `records` asks for.
    pub fn add_to(&self, records: &mut Records) {
        let mut found = Vec::with_capacity(16 * records.homes.len());
        self.places.each(records.homes.iter().map(|(home, _)| *home), |home, place| found.push((home, place)));
        Record::warm(found.iter().map(|(_, (batch, row))| self.batches[*batch as usize].get(*row as usize)));

        let mut counts = vec![0; records.homes.len()];
        found.iter().for_each(|(home, _)| counts[*home] += 1);
        records.homes.iter_mut().zip(counts).for_each(|((_, places), count)| places.reserve(count));
        let mut position_of = HashMap::with_capacity(self.batches.len().min(found.len()));
        for (home, (batch, row)) in found {
            let position = position_of.entry(batch).or_insert_with(|| {
                records.batches.push(self.batches[batch as usize].clone());
                records.batches.len() as u32 - 1
            });
            records.homes[home].1.push((*position, row));
        }
    }
}
