//! Columns of the summaries, from their stored units to those that users see.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, ListArray, MapArray, StringArray, StringBuilder, StructArray, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{cast, is_null, nullif};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Float64Type, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use runfacts_model::query::{self, Condition, Selection};
use runfacts_model::{Text, TraceId};
use runfacts_sql::Hint;
use runfacts_sql::output::UTC;

type Result<T> = std::result::Result<T, ArrowError>;

pub struct Column {
    pub name: &'static str,
    pub shape: Shape,
    pub paths: &'static [query::Column],
    pub about: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Text,
    Texts,
    Count,
    Number,
    Flag,
    Time,
    Millis,
    Usd,
    Id,
    /// From the home's id and its run's start: null if the home is not a run.
    RunId,
    /// From the task's id, and then as for [`Self::RunId`].
    TaskId,
    /// From a list of names and a list of values.
    CountByName,
    MillisByName,
    /// A struct with a member for each path.
    MillisByPart,
}

pub fn time_type() -> DataType {
    DataType::Timestamp(TimeUnit::Nanosecond, Some(UTC.into()))
}

pub fn texts_type() -> DataType {
    DataType::new_list(DataType::Utf8, true)
}

impl Column {
    pub fn field(&self) -> Field {
        let data_type = match self.shape {
            Shape::Text | Shape::Id | Shape::RunId | Shape::TaskId => DataType::Utf8,
            Shape::Texts => texts_type(),
            Shape::Count => DataType::Int64,
            Shape::Number | Shape::Millis | Shape::Usd => DataType::Float64,
            Shape::Flag => DataType::Boolean,
            Shape::Time => time_type(),
            Shape::CountByName => DataType::Map(entries_field(DataType::Int64), false),
            Shape::MillisByName => DataType::Map(entries_field(DataType::Float64), false),
            Shape::MillisByPart => DataType::Struct(self.parts()),
        };
        Field::new(self.name, data_type, true)
    }

    fn parts(&self) -> Fields {
        let name = |path: &&'static str| path.rsplit('.').next().unwrap_or(path);
        self.paths.iter().map(|path| Field::new(name(path), DataType::Float64, true)).collect()
    }

    /// Narrows the selection by a hint about this column, where the store can.
    pub fn narrow(&self, selection: &mut Selection, hint: &Hint) {
        let path = self.paths[0];
        match (self.shape, hint) {
            (Shape::Text, Hint::Among(_, texts)) => {
                selection.conditions.push(Condition::Text(path, texts.iter().map(Text::from).collect()));
            }
            (Shape::Id | Shape::RunId, Hint::Among(_, ids)) => selection.conditions.push(among_ids(path, ids)),
            (Shape::Time, Hint::During(_, time)) if path == selection.items.time => {
                selection.time = selection.time.start.max(time.start)..selection.time.end.min(time.end);
            }
            _ => {}
        }
    }

    /// `stored` has an array for each path, or `None` where the store has no values.
    pub fn convert(&self, stored: &[Option<ArrayRef>], rows: usize) -> Result<ArrayRef> {
        let typed = |at: usize, wanted: &DataType| match &stored[at] {
            Some(array) => cast(array, wanted),
            None => Ok(new_null_array(wanted, rows)),
        };
        let list = |at: usize, items: DataType| {
            let list = typed(at, &DataType::new_list(items, true))?;
            // A list that no row of a file has is empty, and not unknown.
            let (field, offsets, values, _) = list.as_list::<i32>().clone().into_parts();
            ListArray::try_new(field, offsets, values, None)
        };
        let ids = |at: usize| Ok::<_, ArrowError>(hex(&typed(at, &DataType::Binary)?));
        let run_id = |at: usize| nullif(&ids(at)?, &is_null(&typed(at + 1, &DataType::Int64)?)?);
        let millis = |at: usize| Ok(scaled(&typed(at, &DataType::Int64)?, 1e3));
        match self.shape {
            Shape::Text | Shape::Count | Shape::Number | Shape::Flag | Shape::Time => {
                typed(0, self.field().data_type())
            }
            Shape::Texts => Ok(Arc::new(list(0, DataType::Utf8)?)),
            Shape::Millis => millis(0),
            Shape::Usd => Ok(scaled(&typed(0, &DataType::Int64)?, 1e9)),
            Shape::Id => ids(0),
            Shape::RunId => run_id(0),
            Shape::TaskId => {
                let task = typed(0, &DataType::Utf8)?;
                if task.null_count() == 0 { Ok(task) } else { zip(&is_null(&task)?, &run_id(1)?, &task) }
            }
            Shape::CountByName | Shape::MillisByName => {
                let (names, values, offsets) = sums_by_name(&list(0, DataType::Utf8)?, &list(1, DataType::Int64)?);
                let values = if self.shape == Shape::MillisByName { scaled(&values, 1e3) } else { values };
                let field = entries_field(values.data_type().clone());
                let entries =
                    StructArray::try_new(entry_fields(values.data_type().clone()), vec![names, values], None)?;
                Ok(Arc::new(MapArray::try_new(field, offsets, entries, None, false)?))
            }
            Shape::MillisByPart => {
                let parts = (0..self.paths.len()).map(millis).collect::<Result<_>>()?;
                Ok(Arc::new(StructArray::try_new(self.parts(), parts, None)?))
            }
        }
    }
}

pub fn among_ids(path: query::Column, ids: &[String]) -> Condition {
    Condition::Id(path, ids.iter().filter_map(|id| TraceId::from_hex(id.as_bytes())).collect())
}

/// Ids of up to 16 bytes, as hex digits.
pub fn hex_digits<B: AsRef<[u8]>>(ids: impl ExactSizeIterator<Item = Option<B>>) -> ArrayRef {
    let (mut texts, mut digits) = (StringBuilder::with_capacity(ids.len(), 32 * ids.len()), [0; 32]);
    for id in ids {
        texts.append_option(id.and_then(|id| {
            let digits = digits.get_mut(..2 * id.as_ref().len())?;
            hex::encode_to_slice(id, digits).ok()?;
            str::from_utf8(digits).ok()
        }));
    }
    Arc::new(texts.finish())
}

fn hex(ids: &ArrayRef) -> ArrayRef {
    hex_digits(ids.as_binary::<i32>().iter())
}

fn scaled(ints: &ArrayRef, units_in_one: f64) -> ArrayRef {
    Arc::new(ints.as_primitive::<Int64Type>().unary::<_, Float64Type>(|int| int as f64 / units_in_one))
}

fn entry_fields(values: DataType) -> Fields {
    vec![Field::new("key", DataType::Utf8, false), Field::new("value", values, true)].into()
}

fn entries_field(values: DataType) -> FieldRef {
    Arc::new(Field::new("entries", DataType::Struct(entry_fields(values)), false))
}

/// A name may repeat in a row, as a tool does for each of its versions.
fn sums_by_name(names: &ListArray, values: &ListArray) -> (ArrayRef, ArrayRef, OffsetBuffer<i32>) {
    let (texts, ints) = (names.values().as_string::<i32>(), values.values().as_primitive::<Int64Type>());
    let (mut keys, mut sums, mut lengths) = (Vec::new(), Vec::new(), Vec::with_capacity(names.len()));
    let items =
        |list: &ListArray, row: usize| list.value_offsets()[row] as usize..list.value_offsets()[row + 1] as usize;
    for row in 0..names.len() {
        let mut by_name = BTreeMap::<&str, i64>::new();
        for (name, value) in items(names, row).zip(items(values, row)) {
            *by_name.entry(texts.value(name)).or_default() += ints.value(value);
        }
        lengths.push(by_name.len());
        keys.extend(by_name.keys().copied());
        sums.extend(by_name.into_values());
    }
    (Arc::new(StringArray::from(keys)), Arc::new(Int64Array::from(sums)), OffsetBuffer::from_lengths(lengths))
}
