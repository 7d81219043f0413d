//! Between summaries as nested Arrow arrays, and the flat columns that ClickHouse has.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, RecordBatch, StructArray, make_array, new_null_array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Fields};
use runfacts_model::query::Items;

use super::{Layout, Stored};
use crate::telemetry::{Error, Result};

/// Every column of the layout, by name.
pub fn flatten<'a>(layout: &'a Layout, nested: &RecordBatch) -> Result<Vec<(&'a str, ArrayRef)>> {
    let all: ArrayRef = Arc::new(StructArray::from(nested.clone()));
    check(layout, "", all.data_type())?;
    Ok(layout.columns.iter().map(|column| (column.name.as_str(), flat(&all, column))).collect())
}

/// A field that was added to the summary and not to the schema would be lost without a word.
fn check(layout: &Layout, path: &str, data_type: &DataType) -> Result<()> {
    match data_type {
        DataType::List(item) => check(layout, path, item.data_type()),
        DataType::Struct(fields) => {
            fields.iter().try_for_each(|field| check(layout, &format!("{path}.{}", field.name()), field.data_type()))
        }
        _ if layout.columns.iter().any(|column| column.path == path[1..]) => Ok(()),
        _ => Err(Error::Failed(format!("the table `summaries` has no column for `{}`", &path[1..]))),
    }
}

fn flat(all: &ArrayRef, column: &Stored) -> ArrayRef {
    let (mut path, mut array) = (column.path.split('.'), Some(all.clone()));
    let (mut lists, mut nulls, mut length) = (Vec::new(), None, all.len());
    while let Some(outer) = array.clone() {
        if let Some(list) = outer.as_list_opt::<i32>() {
            lists.push(list.offsets().clone());
            (array, nulls, length) = (Some(list.values().clone()), None, list.values().len());
            continue;
        }
        nulls = NullBuffer::union(nulls.as_ref(), outer.nulls());
        let Some(fields) = outer.as_struct_opt() else { break };
        array = path.next().and_then(|name| fields.column_by_name(name)).cloned();
    }
    // What never has a value is missing from the arrays.
    while lists.len() < column.depth {
        lists.push(OffsetBuffer::new_zeroed(std::mem::take(&mut length)));
    }
    let values = match array {
        Some(array) if array.nulls() == nulls.as_ref() => array,
        Some(array) => make_array(array.to_data().into_builder().nulls(nulls).build().expect("only the nulls differ")),
        None => new_null_array(&column.kind.data_type(), length),
    };
    lists.into_iter().rev().fold(values, list)
}

fn list(values: ArrayRef, offsets: OffsetBuffer<i32>) -> ArrayRef {
    Arc::new(ListArray::new(Arc::new(Field::new_list_field(values.data_type().clone(), true)), offsets, values, None))
}

/// `flat` has the layout's columns, in its order.
pub fn nest(layout: &Layout, flat: &RecordBatch) -> Option<RecordBatch> {
    let columns = layout.columns.iter().zip(flat.columns());
    let members = columns.map(|(column, array)| Some((column.path.as_str(), column.kind.restore(array)?)));
    let runs = flat.column_by_name(&Items::RUNS.always.replace('.', "__"))?.nulls();
    Some(structure(members.collect::<Option<_>>()?, None, runs)?.into())
}

/// Each member has the rest of its path. `runs` says which summaries have a run.
fn structure(
    members: Vec<(&str, ArrayRef)>,
    nulls: Option<&NullBuffer>,
    runs: Option<&NullBuffer>,
) -> Option<StructArray> {
    let mut by_name = BTreeMap::<&str, Vec<(&str, ArrayRef)>>::new();
    for (path, array) in members {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        by_name.entry(name).or_default().push((rest, array));
    }
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for (name, below) in by_name {
        let lists: Option<Vec<&ListArray>> = below.iter().map(|(_, array)| array.as_list_opt()).collect();
        let array: ArrayRef = match lists {
            _ if below[0].0.is_empty() => below[0].1.clone(),
            Some(lists) => {
                let items = below.iter().zip(&lists).map(|((rest, _), list)| (*rest, list.values().clone()));
                list(Arc::new(structure(items.collect(), None, None)?), lists[0].offsets().clone())
            }
            None => Arc::new(structure(below.clone(), runs.filter(|_| name == "run"), None)?),
        };
        fields.push(Field::new(name, array.data_type().clone(), true));
        arrays.push(array);
    }
    StructArray::try_new(Fields::from(fields), arrays, nulls.cloned()).ok()
}
