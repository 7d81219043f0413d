//! A record's labels, with the parts of its head that have few values, as one JSON object. Few distinct ones occur, so
//! the column is a small dictionary.
//!
//! A column for each label would double the time to write a segment and to open a run.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Int32Array, StringArray};
use foldhash::HashMap;
use runfacts_model::record::{Flags, Labels, Restorer};
use runfacts_model::vocabulary::{Kind, SpanKind};
use runfacts_model::{Class, Field, Head, Record, Tenant, Value};
use serde::{Deserialize, Serialize};

pub const COLUMN: &str = "labels";

/// What sort of record it is, and whose.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sort {
    pub tenant: Tenant,
    pub sender: u32,
    pub kind: Kind,
    pub span_kind: SpanKind,
    pub flags: u8,
}

#[derive(Serialize, Deserialize)]
struct Object<F> {
    head: Sort,
    fields: F,
}

/// The distinct objects of one file.
#[derive(Default)]
pub struct LabelSets {
    objects: Vec<String>,
    /// Positions in `objects`, by a hash of the labels and by their address in a batch.
    by_hash: HashMap<(u128, Sort), u32>,
    by_address: HashMap<(usize, [u32; 3]), u32>,
}

impl LabelSets {
    /// `positions` are those that [`position`](Self::position) gave.
    pub fn column(&self, positions: &[u32]) -> ArrayRef {
        let (mut used, mut key_of) = (Vec::new(), vec![None; self.objects.len()]);
        let key = |at: &u32| {
            *key_of[*at as usize].get_or_insert_with(|| {
                used.push(self.objects[*at as usize].as_str());
                used.len() as i32 - 1
            })
        };
        let keys = Int32Array::from_iter_values(positions.iter().map(key));
        Arc::new(DictionaryArray::new(keys, Arc::new(StringArray::from(used))))
    }

    #[inline]
    pub fn position(&mut self, record: Record<'_>) -> u32 {
        let Head { tenant, sender, flags: Flags(flags), .. } = *record.head;
        let head = Sort { tenant, sender, kind: record.kind(), span_kind: record.head.span_kind(), flags };
        let parts = [tenant.0, sender, u32::from_le_bytes([head.kind as u8, head.span_kind as u8, flags, 0])];

        *self.by_address.entry((record.labels_address(), parts)).or_insert_with(|| {
            *self.by_hash.entry((record.labels_hash(), head)).or_insert_with(|| {
                let fields: BTreeMap<_, _> = record.labels().map(|(field, value)| (field.name(), value)).collect();
                self.objects.push(serde_json::to_string(&Object { head, fields }).expect("plain data"));
                self.objects.len() as u32 - 1
            })
        })
    }
}

/// `None` if the object is not one that was written here.
pub fn restore(object: &str, restorer: &mut Restorer) -> Option<(Sort, Labels)> {
    let Object::<HashMap<&str, serde_json::Value>> { head, fields } = serde_json::from_str(object).ok()?;
    let mut labels = BTreeMap::new();
    for (name, json) in &fields {
        let field = Field::named(name)?;
        let value = match field.class() {
            Class::Count | Class::Integer => Value::Int(json.as_i64()?),
            Class::Number => Value::Float(json.as_f64()?),
            Class::Flag => Value::Bool(json.as_bool()?),
            _ => Value::Text(json.as_str()?),
        };
        labels.insert(field, value);
    }
    Some((head, restorer.labels(labels.into_iter())))
}
