//! Records: spans and events after filtering.
//!
//! A [`Batch`] holds many records in three flat vectors, so that it costs no allocation per record and goes to the log
//! as it is. Text enters a batch only through [`BatchBuilder`], which applies each field's class rule, or through
//! [`Restorer`] from a store that a builder filled.

mod builder;
mod bytes;
mod field_set;
mod head;
mod raw;
mod restore;

use std::borrow::Cow;
use std::hash::Hash;
use std::ops::Range;
use std::str::FromStr;

pub use builder::{BatchBuilder, Entry, Invalid};
pub use field_set::FieldSet;
pub use head::{Flags, Head};
pub use raw::Raw;
pub use restore::{Labels, Restorer};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128_with_seed};

use crate::event::EventName;
use crate::field::{Class, Field};
use crate::id::Home;
use crate::time::Nanos;
use crate::vocabulary::Kind;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Batch {
    heads: Vec<Head>,
    /// Lists of values, each in the registry's order. A value is a number's bits, or a start and a length in `text`.
    values: Vec<u64>,
    text: String,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Record<'_> {
        Record { batch: self, head: &self.heads[index] }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> + Clone {
        self.heads.iter().map(|head| Record { batch: self, head })
    }

    /// Removes the records that fail `keep`, with their text.
    pub fn retain(&mut self, mut keep: impl FnMut(Record<'_>) -> bool) {
        *self = self.iter().filter(|record| keep(*record)).collect();
    }

    /// Bytes in memory, which is nearly the same as in the log.
    pub fn size(&self) -> usize {
        size_of_val(&self.heads[..]) + size_of_val(&self.values[..]) + self.text.len()
    }

    #[inline]
    fn push_text(&mut self, text: &str) -> u64 {
        let bits = (self.text.len() as u64) << 32 | text.len() as u64;
        self.text.push_str(text);
        bits
    }

    #[inline]
    fn text_range(bits: u64) -> Range<usize> {
        let start = (bits >> 32) as usize;
        start..start + bits as u32 as usize
    }

    #[inline(always)]
    fn value(&self, field: Field, bits: u64) -> Value<'_> {
        match field.class() {
            Class::Count | Class::Integer | Class::Time => Value::Int(bits as i64),
            Class::Number => Value::Float(f64::from_bits(bits)),
            Class::Flag => Value::Bool(bits != 0),
            _ => Value::Text(&self.text[Self::text_range(bits)]),
        }
    }

    #[inline]
    fn entries(&self, fields: FieldSet, first: u32) -> impl Iterator<Item = (Field, Value<'_>)> {
        fields.iter().zip(&self.values[first as usize..]).map(|(field, bits)| (field, self.value(field, *bits)))
    }
}

/// A filtered value.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Value<'a> {
    Text(&'a str),
    Int(i64),
    Float(f64),
    Bool(bool),
}

/// One span or event of a batch.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    batch: &'a Batch,
    pub head: &'a Head,
}

impl<'a> Record<'a> {
    /// Brings scattered records into the processor's cache. No read here waits for another of the same loop, so many
    /// are under way at once, where using the records one by one would wait for each in turn.
    pub fn warm(records: impl Iterator<Item = Self> + Clone) {
        let values = |record: Self| {
            let count = (record.fields() & !FieldSet::LABELS).len();
            &record.batch.values[record.head.first as usize..][..count]
        };
        let of_head = |Self { head, .. }| u64::from(head.trace.0[0]) ^ head.received as u64 ^ u64::from(head.first);
        let of_values = |record: Self| {
            let value = |at: u32| record.batch.values.get(at as usize).copied().unwrap_or(0);
            value(record.head.first) ^ value(record.head.labels) ^ values(record).last().unwrap_or(&0)
        };
        // A number that is taken for a place in the text does no harm.
        let of_text = |record: Self| {
            let place = values(record).iter().map(|bits| bits >> 32).max().unwrap_or(0);
            u64::from(*record.batch.text.as_bytes().get(place as usize).unwrap_or(&0))
        };
        std::hint::black_box(records.clone().map(of_head).fold(0, u64::wrapping_add));
        std::hint::black_box(records.clone().map(of_values).fold(0, u64::wrapping_add));
        std::hint::black_box(records.map(of_text).fold(0, u64::wrapping_add));
    }

    #[inline]
    pub fn home(self) -> Home {
        Home { tenant: self.head.tenant, id: self.head.trace }
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.head.kind()
    }

    /// The fields that are present.
    #[inline]
    pub fn fields(self) -> FieldSet {
        self.head.fields
    }

    /// Its labels, and then its other fields.
    pub fn entries(self) -> impl Iterator<Item = (Field, Value<'a>)> + 'a {
        self.labels().chain(self.others())
    }

    /// The fields of [`FieldSet::LABELS`], in the registry's order.
    #[inline]
    pub fn labels(self) -> impl Iterator<Item = (Field, Value<'a>)> + 'a {
        self.batch.entries(self.fields() & FieldSet::LABELS, self.head.labels)
    }

    /// Equal only for records that have the same labels, though not for all such records.
    #[inline]
    pub fn labels_address(self) -> usize {
        match (self.fields() & FieldSet::LABELS).is_empty() {
            true => 0,
            false => self.batch.values[self.head.labels as usize..].as_ptr() as usize,
        }
    }

    /// The fields that are not labels, in the registry's order.
    #[inline]
    pub fn others(self) -> impl Iterator<Item = (Field, Value<'a>)> + 'a {
        self.batch.entries(self.fields() & !FieldSet::LABELS, self.head.first)
    }

    #[inline(always)]
    fn bits(self, field: Field) -> Option<u64> {
        let (list, first) = match FieldSet::LABELS.contains(field) {
            true => (FieldSet::LABELS, self.head.labels),
            false => (!FieldSet::LABELS, self.head.first),
        };
        self.has(field).then(|| self.batch.values[first as usize + (self.head.fields & list).rank(field)])
    }

    #[inline(always)]
    pub fn has(self, field: Field) -> bool {
        self.head.fields.contains(field)
    }

    #[inline(always)]
    pub fn get(self, field: Field) -> Option<Value<'a>> {
        self.bits(field).map(|bits| self.batch.value(field, bits))
    }

    #[inline(always)]
    pub fn text(self, field: Field) -> Option<&'a str> {
        if let Value::Text(text) = self.get(field)? { Some(text) } else { None }
    }

    /// The value of a count, an integer or a time.
    #[inline(always)]
    pub fn int(self, field: Field) -> Option<i64> {
        if let Value::Int(int) = self.get(field)? { Some(int) } else { None }
    }

    #[inline(always)]
    pub fn number(self, field: Field) -> Option<f64> {
        if let Value::Float(number) = self.get(field)? { Some(number) } else { None }
    }

    pub fn flag(self, field: Field) -> Option<bool> {
        self.bits(field).map(|bits| bits != 0)
    }

    /// The value of an enumerated field, as its enum.
    #[inline]
    pub fn word<W: FromStr>(self, field: Field) -> Option<W> {
        self.text(field)?.parse().ok()
    }

    pub fn event(self) -> Option<EventName> {
        self.word(Field::EventName)
    }

    #[inline]
    pub fn duration(self) -> Nanos {
        self.head.end - self.head.start
    }

    /// The model that answered or, failing that, the one asked for.
    pub fn model(self) -> Option<&'a str> {
        self.text(Field::ResolvedModel).or_else(|| self.text(Field::RequestedModel))
    }

    /// A span's name. That of a known operation is rebuilt from the operation and its target.
    pub fn name(self) -> Cow<'a, str> {
        let text = |field| self.text(field);
        if let Some(name) = text(Field::Name) {
            return name.into();
        }
        let (verb, target) = match self.kind() {
            Kind::Model | Kind::Embedding => (None, text(Field::RequestedModel).or(text(Field::ResolvedModel))),
            Kind::Tool => (None, text(Field::Tool)),
            Kind::Agent | Kind::Workflow | Kind::Plan => (None, text(Field::Agent)),
            Kind::Handoff => (None, text(Field::ToAgent)),
            Kind::Retrieval => (None, text(Field::Source)),
            Kind::Guardrail => (None, text(Field::Guardrail)),
            _ if self.has(Field::RpcMethod) => (text(Field::RpcMethod), None),
            _ if self.has(Field::DbSystem) => (text(Field::DbSystem), text(Field::DbOperation)),
            _ => (text(Field::HttpMethod), text(Field::HttpRoute)),
        };
        let verb = verb.or(text(Field::Operation)).unwrap_or(self.kind().as_str());
        target.map_or(verb.into(), |target| format!("{verb} {target}").into())
    }

    /// A hash of the fields that pass `counts`.
    pub fn hash_of(self, counts: impl Fn(Field) -> bool) -> u128 {
        hash(self.entries().filter(|(field, _)| counts(*field)))
    }

    pub fn labels_hash(self) -> u128 {
        hash(self.labels())
    }

    /// A hash of everything but the time of receipt: equal for a record and its resend.
    pub fn fingerprint(self) -> u128 {
        let Head { trace, span, parent, start, end, sender, flags, .. } = *self.head;
        let mut hasher = Xxh3Default::new();
        (trace, span, parent, start, end, sender, flags, self.kind(), self.hash_of(|_| true)).hash(&mut hasher);
        hasher.digest128()
    }
}

fn hash<'a>(entries: impl Iterator<Item = (Field, Value<'a>)>) -> u128 {
    let hash = |(field, value): (Field, Value<'_>)| {
        let bytes = match value {
            Value::Text(text) => text.as_bytes(),
            Value::Int(int) => &int.to_le_bytes(),
            Value::Float(float) => &float.to_le_bytes(),
            Value::Bool(flag) => &[u8::from(flag)],
        };
        xxh3_128_with_seed(bytes, field as u64)
    };
    entries.map(hash).fold(0, u128::wrapping_add)
}

impl std::fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {} ", self.kind(), self.head.trace, self.head.span)?;
        f.debug_map().entries(self.entries().map(|(field, value)| (field.name(), value))).finish()
    }
}
