//! One column of summaries, decoded into the plainest form that loops can use.

use std::sync::LazyLock;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, UInt16Type};
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;
use foldhash::HashMap;
use runfacts_model::TraceId;
use runfacts_model::query::{Column, FRACTION};

/// Columns of errors and of rarer tokens are often all zeros, and then share these.
static ZEROS: LazyLock<ScalarBuffer<i64>> = LazyLock::new(|| vec![0; 1 << 14].into());

pub struct Leaf {
    /// For each list on the way down to the values, where each of its parents' items begin.
    pub offsets: Vec<OffsetBuffer<i32>>,
    pub values: Values,
    nulls: Option<NullBuffer>,
    length: usize,
}

pub enum Values {
    /// Whole numbers, flags and scaled fractions. A null is 0, so sums need not look.
    Ints(ScalarBuffer<i64>),
    /// Histogram buckets.
    Buckets(ScalarBuffer<u16>),
    /// Positions in `texts`, whose first entry stands for null.
    Texts {
        keys: Vec<u32>,
        texts: StringArray,
    },
    Ids(Vec<TraceId>),
    /// Of a column that the file was written without, or of a type that no question reads.
    None,
}

impl Leaf {
    pub fn of(arrays: &RecordBatch, column: Column) -> Self {
        let mut path = column.split('.');
        let mut array: Option<ArrayRef> = path.next().and_then(|name| arrays.column_by_name(name)).cloned();
        let (mut offsets, mut nulls, mut length) = (Vec::new(), None, arrays.num_rows());
        while let Some(outer) = array.take() {
            if let Some(list) = outer.as_list_opt::<i32>() {
                offsets.push(list.offsets().clone());
                (array, nulls, length) = (Some(list.values().clone()), None, list.values().len());
                continue;
            }
            nulls = NullBuffer::union(nulls.as_ref(), outer.nulls()).filter(|nulls| nulls.null_count() > 0);
            match outer.as_struct_opt() {
                Some(fields) => array = path.next().and_then(|name| fields.column_by_name(name)).cloned(),
                None => return Self { offsets, values: Values::of(&outer, nulls.as_ref()), nulls, length },
            }
        }
        Self { offsets, values: Values::None, nulls: Some(NullBuffer::new_null(length)), length }
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn has_nulls(&self) -> bool {
        self.nulls.is_some()
    }

    #[inline]
    pub fn is_valid(&self, at: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(at))
    }

    /// Empty unless the column is of that type.
    pub fn ints(&self) -> &[i64] {
        if let Values::Ints(ints) = &self.values { ints } else { &[] }
    }

    /// Empty unless the column is of that type.
    pub fn ids(&self) -> &[TraceId] {
        if let Values::Ids(ids) = &self.values { ids } else { &[] }
    }

    /// The summary row that a value belongs to.
    pub fn row_of(&self, at: usize) -> usize {
        self.offsets.iter().rev().fold(at, |at, offsets| offsets.partition_point(|start| *start as usize <= at) - 1)
    }

    /// For the cache, without the room that the reader left to grow in.
    pub fn compacted(mut self) -> Self {
        self.offsets.iter_mut().for_each(OffsetBuffer::shrink_to_fit);
        match &mut self.values {
            Values::Ints(ints) if ints.len() <= ZEROS.len() && ints.iter().all(|int| *int == 0) => {
                *ints = ZEROS.slice(0, ints.len());
            }
            Values::Ints(ints) => ints.shrink_to_fit(),
            Values::Buckets(buckets) => buckets.shrink_to_fit(),
            _ => {}
        }
        self
    }

    /// Bytes in memory.
    pub fn size(&self) -> usize {
        let values = match &self.values {
            Values::Ints(ints) if ints.as_ptr() == ZEROS.as_ptr() => 0,
            Values::Ints(ints) => ints.inner().capacity(),
            Values::Buckets(buckets) => buckets.inner().capacity(),
            Values::Texts { keys, texts } => size_of_val(&keys[..]) + texts.get_buffer_memory_size(),
            Values::Ids(ids) => size_of_val(&ids[..]),
            Values::None => 0,
        };
        values + self.offsets.iter().map(|offsets| offsets.inner().inner().capacity()).sum::<usize>() + self.length / 8
    }
}

impl Values {
    fn of(array: &ArrayRef, nulls: Option<&NullBuffer>) -> Self {
        let is_valid = |at: usize| nulls.is_none_or(|nulls| nulls.is_valid(at));
        let ints = |get: &dyn Fn(usize) -> i64| {
            Self::Ints((0..array.len()).map(|at| if is_valid(at) { get(at) } else { 0 }).collect())
        };
        match array.data_type() {
            DataType::Int64 if nulls.is_none() => Self::Ints(array.as_primitive::<Int64Type>().values().clone()),
            DataType::Int64 => {
                let values = array.as_primitive::<Int64Type>().values();
                ints(&|at| values[at])
            }
            DataType::Float64 => {
                let values = array.as_primitive::<Float64Type>().values();
                ints(&|at| (values[at] * FRACTION).round() as i64)
            }
            DataType::Boolean => {
                let values = array.as_boolean().values();
                ints(&|at| values.value(at).into())
            }
            DataType::UInt16 => Self::Buckets(array.as_primitive::<UInt16Type>().values().clone()),
            DataType::Binary => Self::Ids(
                array
                    .as_binary::<i32>()
                    .iter()
                    .map(|id| id.and_then(TraceId::from_bytes).unwrap_or_default())
                    .collect(),
            ),
            DataType::Utf8 => {
                let (strings, mut texts, mut key_of) = (array.as_string::<i32>(), vec![""], HashMap::default());
                let mut key = |text| {
                    *key_of.entry(text).or_insert_with(|| {
                        texts.push(text);
                        texts.len() as u32 - 1
                    })
                };
                let keys = (0..array.len()).map(|at| if is_valid(at) { key(strings.value(at)) } else { 0 }).collect();
                Self::Texts { keys, texts: StringArray::from(texts) }
            }
            _ => Self::None,
        }
    }
}
