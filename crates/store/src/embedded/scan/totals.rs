//! Totals by group. Each table is totalled by itself, in parallel, and the groups are merged.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use rayon::prelude::*;
use runfacts_model::query::{Group, Totals};

use super::Table;
use super::grouping::{Grouping, Key};
use super::measure::Members;
use super::select::View;
use crate::telemetry::Result;

pub fn totals(mut tables: Vec<Table>, totals: &Totals) -> Result<Vec<Group>> {
    tables.retain(|table| table.overlaps(&totals.selection));
    let add = |mut groups: HashMap<Key, Group>, more: Vec<Group>| {
        for group in more {
            match groups.entry(group.key.clone()) {
                Entry::Occupied(mut known) => known.get_mut().merge(group),
                Entry::Vacant(place) => _ = place.insert(group),
            }
        }
        groups
    };
    let groups = tables
        .par_iter()
        .try_fold(HashMap::default, |groups, table| of_table(table, totals).map(|more| add(groups, more)))
        .try_reduce(HashMap::default, |groups, more| Ok(add(groups, more.into_values().collect())))?;
    Ok(groups.into_values().collect())
}

fn of_table(table: &Table, totals: &Totals) -> Result<Vec<Group>> {
    let view = View::new(table, totals.selection.items)?;
    let selected = view.select(&totals.selection)?;
    if !selected.contains(&true) {
        return Ok(Vec::new());
    }
    let grouping = Grouping::of(&view, selected, &totals.group_by)?;
    let mut members = Members::new(&view, grouping.item_of.as_deref(), grouping.group_of, grouping.keys.len());
    let empty = |(key, items): (Key, &u64)| Group { key, items: *items, measured: Vec::new() };
    let mut groups: Vec<Group> = grouping.keys.into_iter().zip(&members.counts).map(empty).collect();
    for measure in &totals.measures {
        groups.iter_mut().zip(members.measure(measure)?).for_each(|(group, measured)| group.measured.push(measured));
    }
    Ok(groups.split_off(1))
}
