//! Rebuilding batches from values that were filtered before they were stored.

use super::{Batch, FieldSet, Head, Record, Value};
use crate::field::Field;

/// For stores only: it trusts what it is given.
#[derive(Default)]
pub struct Restorer {
    batch: Batch,
}

/// A list of labels, which the restorer that made it can give to any number of records.
#[derive(Debug, Clone, Copy)]
pub struct Labels(FieldSet, u32);

/// Entries must be in the registry's order, each with the type of its field's class.
impl Restorer {
    pub fn labels<'a>(&mut self, labels: impl Iterator<Item = (Field, Value<'a>)>) -> Labels {
        let (batch, mut fields) = (&mut self.batch, FieldSet::EMPTY);
        let first = batch.values.len() as u32;
        for (field, value) in labels {
            debug_assert_eq!(fields.rank(field), fields.len());
            fields.insert(field);
            let bits = match value {
                Value::Text(text) => batch.push_text(text),
                Value::Int(int) => int as u64,
                Value::Float(float) => float.to_bits(),
                Value::Bool(flag) => flag.into(),
            };
            batch.values.push(bits);
        }
        Labels(fields, first)
    }

    pub fn push<'a>(&mut self, head: Head, labels: Labels, others: impl Iterator<Item = (Field, Value<'a>)>) {
        let Labels(fields, first) = self.labels(others);
        debug_assert!((fields & FieldSet::LABELS).is_empty() && (labels.0 & !FieldSet::LABELS).is_empty());
        self.batch.heads.push(Head { fields: fields | labels.0, labels: labels.1, first, ..head });
    }

    /// Like [`labels`](Self::labels) and [`push`](Self::push), for entries in any order.
    pub fn push_unsorted<'a>(&mut self, head: Head, entries: impl Iterator<Item = (Field, Value<'a>)>) {
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|(field, _)| *field);
        let labels = self.labels(entries.extract_if(.., |(field, _)| FieldSet::LABELS.contains(*field)));
        self.push(head, labels, entries.into_iter());
    }

    pub fn build(self) -> Batch {
        self.batch
    }
}

impl<'a> FromIterator<Record<'a>> for Batch {
    fn from_iter<I: IntoIterator<Item = Record<'a>>>(records: I) -> Self {
        let mut restorer = Restorer::default();
        let mut known = foldhash::HashMap::default();
        for record in records {
            let labels = *known.entry(record.labels_address()).or_insert_with(|| restorer.labels(record.labels()));
            restorer.push(*record.head, labels, record.others());
        }
        restorer.build()
    }
}
