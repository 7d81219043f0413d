//! Records in memory, found by home, until they are written to a segment.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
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
    /// Gives the position of the key's value before this one.
    fn push(&mut self, key: K, value: V) -> Option<u32> {
        let position = self.entries.len() as u32;
        let previous = self.last.insert(key, position);
        self.entries.push((value, previous.unwrap_or(NONE)));
        previous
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
    fields: FieldSet,
    size: usize,
    since: Option<Instant>,
}

impl Buffer {
    pub fn add(&mut self, batch: Batch, changed: &mut HomeSet) {
        let first_of_batch = self.places.entries.len() as u32;
        for (row, record) in batch.iter().enumerate() {
            let home = record.home();
            self.fields = self.fields | record.fields();
            let previous = self.places.push(home, (self.batches.len() as u32, row as u32));
            if previous.is_none_or(|previous| previous < first_of_batch) {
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

    /// For reading all the records, a home at a time: it adds a home's to a list, in order of arrival.
    pub fn reader<'a>(&'a self) -> impl FnMut(Home, &mut Vec<Record<'a>>) {
        let mut is_warm = vec![false; self.batches.len()];
        move |home, records| {
            records.extend(self.places.get(&home).map(|(at, row)| {
                let batch = &self.batches[at as usize];
                if !std::mem::replace(&mut is_warm[at as usize], true) {
                    batch.warm();
                }
                batch.get(row as usize)
            }));
            records.reverse();
        }
    }

    /// Adds this buffer's records of each home that `records` asks for.
    pub fn add_to(&self, records: &mut Records) {
        // For each batch, its position in `records` and how many of its records are wanted.
        let mut shared: HashMap<u32, (u32, usize)> = HashMap::default();
        let mut found = Vec::new();
        for (home, places) in &mut records.homes {
            found.extend(self.places.get(home).map(|(batch, row)| {
                let (position, wanted) = shared.entry(batch).or_insert_with(|| {
                    records.batches.push(self.batches[batch as usize].clone());
                    (records.batches.len() as u32 - 1, 0)
                });
                *wanted += 1;
                (*position, row)
            }));
            places.extend(found.drain(..).rev());
        }
        let used = shared.values().map(|(position, wanted)| (&records.batches[*position as usize], wanted));
        used.filter(|(batch, wanted)| 4 * **wanted >= batch.len()).for_each(|(batch, _)| batch.warm());
    }
}
