//! Any serialisable rows to Arrow columns.
//!
//! A column takes its type from its first value, and one that never gets a value is left out, which is most of them in
//! most files. A reader takes a missing column as empty. `serde_arrow`, which reads them back, would take a tenth of
//! the server's CPU to write them.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray, StructArray,
    UInt16Array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{Field, FieldRef};
use serde::ser::{Error as _, Impossible, Serialize, SerializeSeq, SerializeStruct, Serializer};

type Error = serde::de::value::Error;
type Done = Result<(), Error>;

/// The columns of some structs.
#[derive(Default)]
pub struct Rows(Column);

impl Rows {
    pub fn push(&mut self, row: &impl Serialize) {
        row.serialize(&mut self.0).expect("rows are of the kinds of value that columns take");
    }

    /// There is at least one row.
    pub fn finish(self) -> RecordBatch {
        let all = self.0.finish().expect("there is a row");
        all.as_any().downcast_ref::<StructArray>().expect("rows are structs").into()
    }
}

#[derive(Default)]
struct Column {
    rows: usize,
    /// For each row up to the last null, whether it has a value.
    valid: Vec<bool>,
    values: Values,
}

/// Nulls are filled in when the next value comes, or at the end.
#[derive(Default)]
enum Values {
    #[default]
    Unknown,
    Ints(Vec<i64>),
    Buckets(Vec<u16>),
    Floats(Vec<f64>),
    Flags(Vec<bool>),
    /// Where each value starts.
    Texts(Vec<i32>, Vec<u8>),
    Bytes(Vec<i32>, Vec<u8>),
    List(Vec<i32>, Box<Column>),
    Struct(Vec<(&'static str, Column)>),
}

#[inline]
fn put<T: Copy>(values: &mut Vec<T>, row: usize, value: T) {
    if values.len() < row {
        values.resize(row, value);
    }
    values.push(value);
}

/// Counts one more value, and binds the column's vectors, which are made at the first.
macro_rules! next_value {
    ($column:ident, $variant:ident($($part:ident),+)) => {
        if matches!($column.values, Values::Unknown) {
            $(let $part = Default::default();)+
            $column.values = Values::$variant($($part),+);
        }
        $column.rows += 1;
        let Values::$variant($($part),+) = &mut $column.values else { return Err(Error::custom("mixed types")) };
    };
}

impl Column {
    /// Adds nulls up to `rows`.
    #[inline(always)]
    fn pad(&mut self, rows: usize) {
        if self.rows < rows {
            self.add_nulls(rows);
        }
    }

    #[inline(never)]
    fn add_nulls(&mut self, rows: usize) {
        self.valid.resize(self.rows, true);
        self.valid.resize(rows, false);
        self.rows = rows;
    }

    fn finish(self) -> Option<ArrayRef> {
        fn padded<T: Clone>(mut values: Vec<T>, length: usize, filler: T) -> Vec<T> {
            values.resize(length, filler);
            values
        }
        let (rows, nulls) =
            (self.rows, (!self.valid.is_empty()).then(|| NullBuffer::from(padded(self.valid, self.rows, true))));
        let offsets = |starts, end: usize| OffsetBuffer::new(padded(starts, rows + 1, end as i32).into());
        let field =
            |name, array: &ArrayRef| FieldRef::new(Field::new(name, array.data_type().clone(), array.null_count() > 0));
        Some(match self.values {
            Values::Unknown => return None,
            Values::Ints(ints) => Arc::new(Int64Array::new(padded(ints, rows, 0).into(), nulls)),
            Values::Buckets(buckets) => Arc::new(UInt16Array::new(padded(buckets, rows, 0).into(), nulls)),
            Values::Floats(floats) => Arc::new(Float64Array::new(padded(floats, rows, 0.0).into(), nulls)),
            Values::Flags(flags) => Arc::new(BooleanArray::new(padded(flags, rows, false).into(), nulls)),
            Values::Texts(starts, text) => Arc::new(StringArray::new(offsets(starts, text.len()), text.into(), nulls)),
            Values::Bytes(starts, bytes) => {
                Arc::new(BinaryArray::new(offsets(starts, bytes.len()), bytes.into(), nulls))
            }
            Values::List(starts, items) => {
                let items = items.finish()?;
                Arc::new(ListArray::new(field("element", &items), offsets(starts, items.len()), items, nulls))
            }
            Values::Struct(members) => {
                let finish = |(name, mut member): (&'static str, Column)| {
                    member.pad(rows);
                    member.finish().map(|array| (field(name, &array), array))
                };
                let (fields, arrays): (Vec<_>, _) = members.into_iter().filter_map(finish).unzip();
                Arc::new(StructArray::new(fields.into(), arrays, nulls))
            }
        })
    }
}

macro_rules! as_int {
    ($($method:ident $type:ty),+) => {$(
        #[inline]
        fn $method(self, value: $type) -> Done {
            self.serialize_i64(value as i64)
        }
    )+};
}

macro_rules! refuse {
    ($($method:ident($($type:ty),*) -> $ok:ty;)+) => {$(
        fn $method(self, $(_: $type),*) -> Result<$ok, Error> {
            Err(Error::custom(stringify!($method)))
        }
    )+};
}

type Never = Impossible<(), Error>;
type Name = &'static str;

impl<'c> Serializer for &'c mut Column {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Items<'c>;
    type SerializeStruct = Members<'c>;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStructVariant = Never;

    fn is_human_readable(&self) -> bool {
        false
    }

    as_int!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_u8 u8, serialize_u32 u32, serialize_u64 u64);

    #[inline]
    fn serialize_i64(self, value: i64) -> Done {
        next_value!(self, Ints(ints));
        put(ints, self.rows - 1, value);
        Ok(())
    }

    #[inline]
    fn serialize_u16(self, value: u16) -> Done {
        next_value!(self, Buckets(buckets));
        put(buckets, self.rows - 1, value);
        Ok(())
    }

    fn serialize_f64(self, value: f64) -> Done {
        next_value!(self, Floats(floats));
        put(floats, self.rows - 1, value);
        Ok(())
    }

    fn serialize_bool(self, value: bool) -> Done {
        next_value!(self, Flags(flags));
        put(flags, self.rows - 1, value);
        Ok(())
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Done {
        next_value!(self, Texts(starts, text));
        put(starts, self.rows - 1, text.len() as i32);
        text.extend_from_slice(value.as_bytes());
        Ok(())
    }

    fn serialize_bytes(self, value: &[u8]) -> Done {
        next_value!(self, Bytes(starts, bytes));
        put(starts, self.rows - 1, bytes.len() as i32);
        bytes.extend_from_slice(value);
        Ok(())
    }

    fn serialize_unit_variant(self, _: Name, _: u32, word: Name) -> Done {
        self.serialize_str(word)
    }

    /// The struct around it fills the gap.
    #[inline]
    fn serialize_none(self) -> Done {
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Done {
        value.serialize(self)
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Items<'c>, Error> {
        next_value!(self, List(starts, items));
        put(starts, self.rows - 1, items.rows as i32);
        Ok(Items(items))
    }

    #[inline]
    fn serialize_struct(self, _: Name, _: usize) -> Result<Members<'c>, Error> {
        next_value!(self, Struct(members));
        Ok(Members { members, row: self.rows - 1, next: 0 })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, name: Name, _: u32, _: Name, _: &T) -> Done {
        Err(Error::custom(name))
    }

    refuse! {
        serialize_f32(f32) -> ();
        serialize_char(char) -> ();
        serialize_unit() -> ();
        serialize_unit_struct(Name) -> ();
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(Name, usize) -> Never;
        serialize_tuple_variant(Name, u32, Name, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct_variant(Name, u32, Name, usize) -> Never;
    }
}

struct Items<'c>(&'c mut Column);

impl SerializeSeq for Items<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, item: &T) -> Done {
        let row = self.0.rows;
        item.serialize(&mut *self.0).map(|()| self.0.pad(row + 1))
    }

    fn end(self) -> Done {
        Ok(())
    }
}

/// A struct gives its fields in the same order each time, so they are found by position.
struct Members<'c> {
    members: &'c mut Vec<(Name, Column)>,
    row: usize,
    next: usize,
}

impl Members<'_> {
    #[cold]
    fn add(&mut self, name: Name) {
        self.members.push((name, Column::default()));
    }

    #[inline(always)]
    fn next(&mut self, name: Name) -> &mut Column {
        if self.next == self.members.len() {
            self.add(name);
        }
        self.next += 1;
        &mut self.members[self.next - 1].1
    }
}

impl SerializeStruct for Members<'_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Done {
        let row = self.row;
        let member = self.next(name);
        member.pad(row);
        value.serialize(member)
    }

    fn skip_field(&mut self, name: Name) -> Done {
        self.next(name);
        Ok(())
    }

    fn end(self) -> Done {
        Ok(())
    }
}
