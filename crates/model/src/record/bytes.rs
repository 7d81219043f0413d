//! A batch as the log stores it: three little-endian `u32` counts (records, values, bytes of text), then the heads,
//! the values and the text.

use super::{Batch, FieldSet, Head};
use crate::field::{Class, Field};
use crate::vocabulary::{Kind, SpanKind};

const _: () = assert!(cfg!(target_endian = "little"), "the log holds memory as it is");

impl Batch {
    /// Gives the encoded batch in pieces, so that it can be written without being copied.
    pub fn encode(&self) -> ([u8; 12], [&[u8]; 3]) {
        let counts = [self.heads.len(), self.values.len(), self.text.len()].map(|count| count as u32);
        (
            bytemuck::cast(counts),
            [bytemuck::cast_slice(&self.heads), bytemuck::cast_slice(&self.values), self.text.as_bytes()],
        )
    }

    /// Takes one batch off the front. `None` if the bytes are not what this or an earlier release wrote.
    pub fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let counts = bytemuck::pod_read_unaligned::<[u32; 3]>(bytes.split_off(..12)?);
        let [heads, values, text] = counts.map(|count| count as usize);
        let batch = Self {
            heads: bytemuck::pod_collect_to_vec(bytes.split_off(..heads * size_of::<Head>())?),
            values: bytemuck::pod_collect_to_vec(bytes.split_off(..values * size_of::<u64>())?),
            text: String::from_utf8(bytes.split_off(..text)?.to_vec()).ok()?,
        };
        let is_known = |head: &Head| {
            (head.kind as usize) < Kind::ALL.len()
                && (head.span_kind as usize) < SpanKind::ALL.len()
                && (head.fields & !FieldSet::ALL).is_empty()
        };
        let is_readable = |head: &Head| {
            batch.has_list(head.fields & FieldSet::LABELS, head.labels)
                && batch.has_list(head.fields & !FieldSet::LABELS, head.first)
        };
        batch.heads.iter().all(|head| is_known(head) && is_readable(head)).then_some(batch)
    }

    /// Whether the values of `fields` from `first` on, and their text, are all within the batch.
    fn has_list(&self, fields: FieldSet, first: u32) -> bool {
        let is_within = |(field, bits): (Field, &u64)| match field.class() {
            Class::Count | Class::Integer | Class::Time | Class::Number | Class::Flag => true,
            _ => self.text.get(Self::text_range(*bits)).is_some(),
        };
        let values = self.values.get(first as usize..first as usize + fields.len());
        values.is_some_and(|values| fields.iter().zip(values).all(is_within))
    }
}
