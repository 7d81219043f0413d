//! Questions over summaries, as data, so that each is written once and every store can answer it.
//!
//! A column is the path of a value in [`Summary`](crate::summary::Summary), such as `run.models.calls`.
//! Every number is read as a whole one: a flag as 0 or 1, and a fraction in units of 1/[`FRACTION`].

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Text;
use crate::histogram::Histogram;
use crate::id::{Tenant, TraceId};
use crate::time::Nanos;

pub type Column = &'static str;

pub const FRACTION: f64 = 1e6;

/// The things that a question is about: runs, or one of the lists nested in a summary.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Items {
    /// What the paths of its own columns start with.
    pub prefix: &'static str,
    /// The column that `from` and `to` filter, and that lists are sorted by.
    pub time: Column,
    /// One of its own columns that is never null.
    pub always: Column,
}

impl Items {
    pub const RUNS: Self = Self::of_run("run.", "run.start");
    pub const MODELS: Self = Self::of_run("run.models.", "run.models.calls");
    pub const TOOLS: Self = Self::of_run("run.tools.", "run.tools.calls");
    pub const STATES: Self = Self::of_run("run.states.", "run.states.duration_ms");
    pub const RETRIES: Self = Self::of_run("run.retries.", "run.retries.to");
    pub const SOURCES: Self = Self::of_run("run.sources.", "run.sources.source");
    pub const EVALUATIONS: Self = Self::of_run("run.evaluations.", "run.evaluations.time");
    pub const ACTIONS: Self = Self { prefix: "actions.", time: "actions.time", always: "actions.time" };
    pub const RECEIPTS: Self = Self { prefix: "receipts.", time: "receipts.time", always: "receipts.time" };
    /// Every summary, of a run or not. Its time is in seconds.
    pub const HOMES: Self = Self { prefix: "", time: "stored.received_s", always: "stored.received_s" };

    const LISTS: &[Self] = &[
        Self::MODELS,
        Self::TOOLS,
        Self::STATES,
        Self::RETRIES,
        Self::SOURCES,
        Self::EVALUATIONS,
        Self::ACTIONS,
        Self::RECEIPTS,
    ];

    /// The list whose items a column describes, if any.
    pub fn holding(column: Column) -> Option<Self> {
        Self::LISTS.iter().copied().find(|list| column.starts_with(list.prefix))
    }

    const fn of_run(prefix: &'static str, always: Column) -> Self {
        Self { prefix, time: "run.start", always }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Selection {
    pub tenant: Tenant,
    pub items: Items,
    pub time: Range<Nanos>,
    /// All must hold.
    pub conditions: Vec<Condition>,
}

impl Selection {
    pub fn all(tenant: Tenant, items: Items) -> Self {
        Self { tenant, items, time: Nanos::MIN..Nanos::MAX, conditions: Vec::new() }
    }

    pub fn with(mut self, condition: Condition) -> Self {
        self.conditions.push(condition);
        self
    }
}

/// A test on an item. On a column that holds several values for the item, it passes if any value does.
#[derive(Debug, Clone, PartialEq)]
pub enum Condition {
    Text(Column, Vec<Text>),
    Id(Column, Vec<TraceId>),
    /// From the one to the other, both included.
    IdBetween(Column, TraceId, TraceId),
    /// For whole numbers, and for flags as 0 and 1.
    Within(Column, Range<i64>),
    Present(Column),
    Not(Box<Condition>),
    Any(Vec<Condition>),
    All(Vec<Condition>),
    /// One and the same item of a list in the item's summary passes or, with [`Items::RUNS`], its run does.
    Has(Items, Box<Condition>),
}

impl Condition {
    pub fn flag(column: Column, on: bool) -> Self {
        Self::Within(column, i64::from(on)..i64::from(on) + 1)
    }

    pub fn among(column: Column, texts: &[&str]) -> Self {
        Self::Text(column, texts.iter().map(Text::new).collect())
    }

    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }
}

/// An item's place in a list. Lists run from the greatest to the least: newest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub time: Nanos,
    /// The summary that holds the item.
    pub id: TraceId,
    /// The item's index in its list there.
    pub index: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub struct List {
    pub selection: Selection,
    /// The last position of the page before.
    pub after: Option<Position>,
    pub limit: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Totals {
    pub selection: Selection,
    pub group_by: Vec<GroupBy>,
    pub measures: Vec<Measure>,
}

/// One part of a group's key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum GroupBy {
    /// An item with several values counts once in the group of each, and one with none in the group without a key.
    /// Two columns of one list, such as a tool and its version, are taken in pairs.
    Text(Column),
    /// The items' time, rounded down to a multiple of this. [`Group::time`] reads the key.
    Time(Nanos),
}

impl From<Column> for GroupBy {
    fn from(column: Column) -> Self {
        Self::Text(column)
    }
}

/// A column of the run, measured over the items of a list, counts once for each item.
#[derive(Debug, Clone, PartialEq)]
pub enum Measure {
    /// The number of items, as a [`Measured::Sum`].
    Count,
    /// Of whole numbers, or of flags as 0 and 1.
    Sum(Column),
    /// Of whole numbers, or of a column of [`Durations`](crate::units::Durations).
    Histogram(Column),
    /// How often each value of a text column occurs.
    Tally(Column),
    /// The least and the greatest of whole numbers or times.
    Extremes(Column),
    /// Over only those of the group's items that pass.
    Where(Condition, Box<Measure>),
}

impl Measure {
    pub fn only(self, condition: Condition) -> Self {
        Self::Where(condition, Box::new(self))
    }

    /// What it gives for no items.
    pub fn empty(&self) -> Measured {
        match self {
            Self::Count | Self::Sum(_) => Measured::Sum { sum: 0, values: 0 },
            Self::Histogram(_) => Measured::Histogram(Histogram::default()),
            Self::Tally(_) => Measured::Tally(BTreeMap::new()),
            Self::Extremes(_) => Measured::Extremes(None),
            Self::Where(_, measure) => measure.empty(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Measured {
    /// `values` counts those that were not null.
    Sum {
        sum: i128,
        values: u64,
    },
    Histogram(Histogram),
    Tally(BTreeMap<Text, u64>),
    Extremes(Option<(i64, i64)>),
}

impl Measured {
    /// A sum or a count; 0 for any other measure.
    pub fn sum(&self) -> i128 {
        if let Self::Sum { sum, .. } = self { *sum } else { 0 }
    }

    /// How many values a sum is of; 0 for any other measure.
    pub fn values(&self) -> u64 {
        if let Self::Sum { values, .. } = self { *values } else { 0 }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    pub key: Vec<Option<Text>>,
    pub items: u64,
    /// One for each measure.
    pub measured: Vec<Measured>,
}

impl Group {
    pub fn empty(key: Vec<Option<Text>>, measures: &[Measure]) -> Self {
        Self { key, items: 0, measured: measures.iter().map(Measure::empty).collect() }
    }

    /// Where the group's period starts, if the part `at` of its key is a [`GroupBy::Time`].
    pub fn time(&self, at: usize) -> Option<Nanos> {
        self.key.get(at)?.as_ref()?.parse().ok()
    }

    /// Adds a group of the same question.
    pub fn merge(&mut self, other: Self) {
        self.items += other.items;
        for pair in self.measured.iter_mut().zip(other.measured) {
            match pair {
                (Measured::Sum { sum, values }, Measured::Sum { sum: more, values: more_values }) => {
                    *sum += more;
                    *values += more_values;
                }
                (Measured::Histogram(histogram), Measured::Histogram(more)) => histogram.merge(&more),
                (Measured::Tally(tally), Measured::Tally(more)) => {
                    more.into_iter().for_each(|(value, count)| *tally.entry(value).or_default() += count);
                }
                (Measured::Extremes(known), Measured::Extremes(more)) => {
                    *known = known.iter().copied().chain(more).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
                }
                _ => unreachable!("groups of one question have the same measures"),
            }
        }
    }
}
