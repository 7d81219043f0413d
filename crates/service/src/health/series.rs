//! The values of one set of labels, and the cap on how many sets have series of their own.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use runfacts_model::Text;
use runfacts_model::histogram::{self, Histogram};
use runfacts_model::limits::{LABEL_SETS, OVERFLOW};
use runfacts_model::query::{Group, Measure, Measured, Selection, Totals};
use serde::{Deserialize, Serialize};

use super::instruments::{CALLS, Figure, Instruments, SECONDS};
use super::is_over;
use crate::{Result, Service};

type Key = Vec<Option<Text>>;

#[derive(Serialize, Deserialize)]
pub struct LabelSet {
    pub key: Key,
    items: u64,
    /// By metric, and then by the value of its one more label, which is empty if it has none.
    pub values: BTreeMap<Text, BTreeMap<Text, Vec<f64>>>,
}

impl LabelSet {
    fn new(instruments: &Instruments, key: Key, group: &Group) -> Self {
        let figures = instruments.figures.iter().zip(&group.measured);
        let values = figures.map(|((name, figure, _), measured)| (Text::new_static(name), series(*figure, measured)));
        Self { key, items: group.items, values: values.collect() }
    }

    fn merge(&mut self, other: Self) {
        self.items += other.items;
        for (metric, series) in other.values {
            let known = self.values.entry(metric).or_default();
            for (label, more) in series {
                let sums = known.entry(label).or_insert_with(|| vec![0.0; more.len()]);
                sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
            }
        }
    }
}

/// The label sets that have series of their own, by the names of the labels. None is ever given up, or the overflow's
/// counters would jump.
#[derive(Default, Clone)]
pub struct Admitted(HashMap<Vec<&'static str>, HashSet<Key>>);

impl Admitted {
    /// The key itself if it has or gets a place, else the overflow's.
    pub fn admit(&mut self, labels: &[&'static str], key: Key) -> Key {
        let admitted = self.0.entry(labels.to_vec()).or_default();
        if admitted.len() < LABEL_SETS {
            admitted.insert(key.clone());
        }
        if admitted.contains(&key) { key } else { vec![Some(Text::new_static(OVERFLOW)); key.len()] }
    }

    /// The busiest get the places. There may be a group for every run, so only those that remain become sets.
    pub fn capped(&mut self, instruments: &Instruments, groups: Vec<Group>, mut sets: Vec<LabelSet>) -> Vec<LabelSet> {
        let labels: Vec<&str> = instruments.labels.iter().map(|(_, column)| *column).collect();
        let mut items: HashMap<&Key, u64> = groups.iter().map(|group| (&group.key, group.items)).collect();
        sets.iter().for_each(|set| *items.entry(&set.key).or_default() += set.items);
        let mut busiest = Vec::from_iter(items.into_iter().map(|(key, items)| (Reverse(items), key)));
        busiest.sort_unstable();
        busiest.into_iter().take(LABEL_SETS).for_each(|(_, key)| _ = self.admit(&labels, key.clone()));

        let mut admitted: HashMap<Key, Group> = HashMap::default();
        for mut group in groups {
            match admitted.entry(self.admit(&labels, std::mem::take(&mut group.key))) {
                Entry::Occupied(mut known) => known.get_mut().merge(group),
                Entry::Vacant(place) => _ = place.insert(group),
            }
        }
        sets.iter_mut().for_each(|set| set.key = self.admit(&labels, std::mem::take(&mut set.key)));
        sets.extend(admitted.into_iter().map(|(key, group)| LabelSet::new(instruments, key, &group)));
        merged(sets)
    }
}

/// One for each key, in their order.
fn merged(mut sets: Vec<LabelSet>) -> Vec<LabelSet> {
    sets.sort_by(|a, b| a.key.cmp(&b.key));
    let mut merged: Vec<LabelSet> = Vec::new();
    for set in sets {
        match merged.last_mut().filter(|last| last.key == set.key) {
            Some(last) => last.merge(set),
            None => merged.push(set),
        }
    }
    merged
}

impl Service {
    /// `selection` is of the instruments' items.
    pub(super) fn label_groups(&self, instruments: &Instruments, selection: Selection) -> Result<Vec<Group>> {
        Ok(self.telemetry.totals(&Totals {
            selection,
            group_by: instruments.labels.iter().map(|(_, column)| (*column).into()).collect(),
            measures: instruments.figures.iter().map(|(_, figure, _)| measure(*figure)).collect(),
        })?)
    }
}

/// A run counts once it is over, because until then its labels and its figures may change.
fn measure(figure: Figure) -> Measure {
    match figure {
        Figure::Count(column) | Figure::Dollars(column) => Measure::Sum(column).only(is_over()),
        Figure::Seconds(column) | Figure::Calls(column) => Measure::Histogram(column).only(is_over()),
        Figure::CountBy(_, column, only) | Figure::GaugeBy(_, column, only) => Measure::Tally(column).only(only()),
    }
}

fn series(figure: Figure, measured: &Measured) -> BTreeMap<Text, Vec<f64>> {
    let values = match (figure, measured) {
        (_, Measured::Tally(tally)) => {
            return tally.iter().map(|(value, count)| (value.clone(), vec![*count as f64])).collect();
        }
        (_, Measured::Histogram(histogram)) if histogram.count() == 0 => return BTreeMap::new(),
        (Figure::Seconds(_), Measured::Histogram(histogram)) => rebucketed(histogram, SECONDS, |micros| micros / 1e6),
        // Each whole number below 128 has a bucket to itself, which begins at it.
        (_, Measured::Histogram(histogram)) => rebucketed(histogram, CALLS, f64::floor),
        _ if measured.values() == 0 => return BTreeMap::new(),
        (Figure::Dollars(_), _) => vec![measured.sum() as f64 / 1e9],
        _ => vec![measured.sum() as f64],
    };
    [(Text::default(), values)].into()
}

/// The sum, and then the count in each of the coarser buckets.
fn rebucketed(histogram: &Histogram, bounds: &[f64], in_units: fn(f64) -> f64) -> Vec<f64> {
    let mut values = vec![0.0; bounds.len() + 2];
    for (bucket, count) in histogram.buckets() {
        let value = in_units(histogram::value(bucket));
        values[0] += value * count as f64;
        values[1 + bounds.partition_point(|bound| *bound < value)] += count as f64;
    }
    values
}
