//! Which of a table's items a selection means.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::OffsetBuffer;
use foldhash::HashSet;
use runfacts_model::query::{Column, Condition, Items, Selection};

use super::Table;
use super::leaf::{Leaf, Values};
use crate::telemetry::Result;

/// A table seen as one kind of item: its rows, or the items of one of its lists.
pub struct View<'a> {
    pub table: &'a Table,
    pub items: Items,
    /// A column with one value for each item.
    shape: Arc<Leaf>,
}

impl<'a> View<'a> {
    pub fn new(table: &'a Table, items: Items) -> Result<Self> {
        Ok(Self { table, items, shape: table.leaf(items.always)? })
    }

    pub fn len(&self) -> usize {
        self.shape.len()
    }

    /// An item's row, and its place in that row's list.
    pub fn place(&self, item: usize) -> (usize, usize) {
        let row = self.shape.row_of(item);
        (row, self.shape.offsets.first().map_or(0, |offsets| item - offsets[row] as usize))
    }

    /// Whether the column's values come item by item, rather than row by row.
    pub fn is_own(&self, column: Column, leaf: &Leaf) -> bool {
        self.shape.offsets.is_empty() || column.starts_with(self.items.prefix) && !leaf.offsets.is_empty()
    }

    /// The lists between an item and the values of one of its own columns.
    fn lists_below<'l>(&self, leaf: &'l Leaf) -> &'l [OffsetBuffer<i32>] {
        &leaf.offsets[self.shape.offsets.len()..]
    }

    /// Finds each item's values in any column: its own, or those of its row.
    pub fn reach<'l>(&self, column: Column, leaf: &'l Leaf) -> Reach<'l> {
        match self.is_own(column, leaf) {
            true => Reach { rows: None, lists: self.lists_below(leaf) },
            false => {
                let rows = self.shape.offsets[0].len() as u32 - 1;
                Reach { rows: Some(self.spread((0..rows).collect())), lists: &leaf.offsets }
            }
        }
    }

    /// Gives each item its row's value.
    pub fn spread<T: Copy>(&self, of_rows: Vec<T>) -> Vec<T> {
        let Some(offsets) = self.shape.offsets.first() else { return of_rows };
        let mut of_items = Vec::with_capacity(self.len());
        offsets.lengths().zip(of_rows).for_each(|(count, value)| of_items.extend(std::iter::repeat_n(value, count)));
        of_items
    }

    /// One flag for each item.
    pub fn select(&self, selection: &Selection) -> Result<Vec<bool>> {
        let tenant = i64::from(selection.tenant.0);
        let mut rows: Vec<bool> = self.table.leaf("tenant")?.ints().iter().map(|owner| *owner == tenant).collect();
        if !rows.contains(&true) {
            return Ok(vec![false; self.len()]);
        }
        self.table.hidden().for_each(|row| rows[row as usize] = false);
        let mut selected = if rows.contains(&false) { self.spread(rows) } else { vec![true; self.len()] };

        let (least, greatest) = self.table.times(self.items);
        let in_time = (least < selection.time.start || greatest >= selection.time.end)
            .then(|| Condition::Within(self.items.time, selection.time.clone()));
        let exists = self.shape.has_nulls().then_some(Condition::Present(self.items.always));
        for condition in in_time.iter().chain(&exists).chain(&selection.conditions) {
            selected.iter_mut().zip(self.passing(condition)?).for_each(|(selected, passes)| *selected &= passes);
        }
        Ok(selected)
    }

    /// One flag for each item, selected or not.
    pub fn passing(&self, condition: &Condition) -> Result<Vec<bool>> {
        let column = match condition {
            Condition::Not(inner) => return Ok(self.passing(inner)?.into_iter().map(|passes| !passes).collect()),
            Condition::Any(conditions) => {
                let mut any = vec![false; self.len()];
                for inner in conditions {
                    any.iter_mut().zip(self.passing(inner)?).for_each(|(any, passes)| *any |= passes);
                }
                return Ok(any);
            }
            Condition::All(conditions) => {
                let mut all = vec![true; self.len()];
                for inner in conditions {
                    all.iter_mut().zip(self.passing(inner)?).for_each(|(all, passes)| *all &= passes);
                }
                return Ok(all);
            }
            Condition::Has(items, inner) => {
                let list = View::new(self.table, *items)?;
                return Ok(match list.shape.offsets.first() {
                    Some(offsets) => self.spread(any_of(list.passing(inner)?, offsets)),
                    None if *items == Items::RUNS => self.spread(list.passing(inner)?),
                    None => vec![false; self.len()],
                });
            }
            Condition::Text(column, _)
            | Condition::Id(column, _)
            | Condition::IdBetween(column, ..)
            | Condition::Within(column, _)
            | Condition::Present(column) => column,
        };
        let leaf = self.table.leaf(column)?;
        let of_values = test(condition, &leaf);
        Ok(match self.is_own(column, &leaf) {
            true => self.lists_below(&leaf).iter().rev().fold(of_values, any_of),
            false => self.spread(leaf.offsets.iter().rev().fold(of_values, any_of)),
        })
    }
}

/// Where a column has the values of each item.
pub struct Reach<'l> {
    /// Each item's row, if the column is not the items' own.
    rows: Option<Vec<u32>>,
    lists: &'l [OffsetBuffer<i32>],
}

impl<'l> Reach<'l> {
    pub fn is_single(&self) -> bool {
        self.lists.is_empty()
    }

    /// The lists that the values are in, if they come item by item.
    pub fn own_lists(&self) -> Option<&'l [OffsetBuffer<i32>]> {
        self.rows.is_none().then_some(self.lists)
    }

    #[inline]
    pub fn of(&self, item: usize) -> Range<usize> {
        let at = self.rows.as_ref().map_or(item, |rows| rows[item] as usize);
        self.lists.iter().fold(at..at + 1, |outer, offsets| offsets[outer.start] as usize..offsets[outer.end] as usize)
    }
}

/// For each list, whether any of its values is set.
fn any_of(values: Vec<bool>, offsets: &OffsetBuffer<i32>) -> Vec<bool> {
    offsets.windows(2).map(|ends| values[ends[0] as usize..ends[1] as usize].contains(&true)).collect()
}

/// One flag for each of the column's values.
fn test(condition: &Condition, leaf: &Leaf) -> Vec<bool> {
    let mut passing: Vec<bool> = match (condition, &leaf.values) {
        (Condition::Text(_, wanted), Values::Texts { keys, texts }) => {
            let wanted: HashSet<&str> = wanted.iter().map(|text| text.as_str()).collect();
            let passes: Vec<bool> = texts.iter().map(|text| text.is_some_and(|text| wanted.contains(text))).collect();
            keys.iter().map(|key| passes[*key as usize]).collect()
        }
        (Condition::Id(_, wanted), Values::Ids(ids)) => {
            let wanted: HashSet<_> = wanted.iter().collect();
            ids.iter().map(|id| wanted.contains(id)).collect()
        }
        (Condition::IdBetween(_, least, most), Values::Ids(ids)) => {
            ids.iter().map(|id| (least..=most).contains(&id)).collect()
        }
        (Condition::Within(_, range), Values::Ints(ints)) => ints.iter().map(|int| range.contains(int)).collect(),
        (other, _) => vec![matches!(other, Condition::Present(_)); leaf.len()],
    };
    if leaf.has_nulls() {
        passing.iter_mut().enumerate().for_each(|(at, passes)| *passes &= leaf.is_valid(at));
    }
    passing
}
