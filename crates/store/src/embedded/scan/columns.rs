//! Whole columns of a selection, for SQL and exports. They are read past the cache, which is for what is asked often.

use std::sync::Arc;

use arrow::compute::{is_null, nullif, take};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, StructArray, UInt32Array};
use arrow_schema::Field;
use runfacts_model::query::{Column, Items, Selection};

use super::Table;
use super::select::View;
use crate::telemetry::{Columns, Part, Result};

pub fn parts(mut tables: Vec<Table>, selection: &Selection, columns: &[Column]) -> Vec<Part<'static>> {
    tables.retain(|table| table.overlaps(selection));
    tables.sort_by_key(|table| table.times(Items::RUNS));
    let asked = Arc::new((selection.clone(), columns.to_vec()));
    let part = |table: Table| -> Part<'static> {
        let asked = asked.clone();
        Box::new(move || read(&table, &asked.0, &asked.1))
    };
    tables.into_iter().map(part).collect()
}

fn read(table: &Table, selection: &Selection, columns: &[Column]) -> Result<Columns> {
    let view = View::new(table, selection.items)?;
    let selected = view.select(selection)?;
    let items = UInt32Array::from_iter_values((0..).zip(&selected).filter(|(_, is)| **is).map(|(item, _)| item));
    if items.is_empty() {
        return Ok(Columns { rows: 0, arrays: vec![None; columns.len()] });
    }
    let summaries: ArrayRef = Arc::new(StructArray::from(table.arrays(columns)?));
    let row_of_item = view.spread((0..summaries.len() as u32).collect());
    let rows = UInt32Array::from_iter_values(items.values().iter().map(|item| row_of_item[*item as usize]));
    let column = |column: &Column| {
        let array = descend(&summaries, &column.split('.').collect::<Vec<_>>())?;
        let (array, wanted) = match Items::holding(column) == Some(selection.items) {
            true => (array.as_list::<i32>().values().clone(), &items),
            false => (array, &rows),
        };
        let is_all = wanted.len() == array.len() && wanted.values().iter().zip(0..).all(|(at, own)| *at == own);
        Some(if is_all { array } else { take(&array, wanted, None).expect("the positions are the array's own") })
    };
    Ok(Columns { rows: items.len(), arrays: columns.iter().map(column).collect() })
}

/// The values at a path, inside the lists that lie on the way. They are null wherever a struct above them is.
fn descend(array: &ArrayRef, path: &[&str]) -> Option<ArrayRef> {
    let Some((name, below)) = path.split_first() else { return Some(array.clone()) };
    if let Some(list) = array.as_list_opt::<i32>() {
        let values = descend(list.values(), path)?;
        let field = Arc::new(Field::new_list_field(values.data_type().clone(), true));
        return Some(Arc::new(ListArray::new(field, list.offsets().clone(), values, list.nulls().cloned())));
    }
    let member = descend(array.as_struct_opt()?.column_by_name(name)?, below)?;
    Some(if array.null_count() == 0 { member } else { nullif(&member, &is_null(array).ok()?).ok()? })
}
