//! ClickHouse's RowBinary format: little-endian numbers, and lengths in LEB128.

use runfacts_model::{Text, TraceId};

use crate::telemetry::{Error, Result};

pub fn put_length(row: &mut Vec<u8>, mut length: usize) {
    while length >= 0x80 {
        row.push(length as u8 | 0x80);
        length >>= 7;
    }
    row.push(length as u8);
}

pub fn malformed() -> Error {
    Error::Failed("ClickHouse gave an answer that this release cannot read".into())
}

/// Reads each row with `row`.
pub fn rows<'a, T>(answer: &'a [u8], mut row: impl FnMut(&mut Reader<'a>) -> Option<T>) -> Result<Vec<T>> {
    let (mut reader, mut rows) = (Reader(answer), Vec::new());
    while !reader.0.is_empty() {
        rows.push(row(&mut reader).ok_or_else(malformed)?);
    }
    Ok(rows)
}

/// An answer that is one `UInt64`.
pub fn count(answer: &[u8]) -> Result<u64> {
    answer.try_into().map(u64::from_le_bytes).map_err(|_| malformed())
}

pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.fixed().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.fixed().map(u64::from_le_bytes)
    }

    pub fn i64(&mut self) -> Option<i64> {
        self.fixed().map(i64::from_le_bytes)
    }

    pub fn id(&mut self) -> Option<TraceId> {
        self.fixed().map(TraceId)
    }

    fn length(&mut self) -> Option<usize> {
        let mut length = 0;
        for shift in (0..usize::BITS).step_by(7) {
            let [byte] = self.fixed()?;
            length |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(length);
            }
        }
        None
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.length()?;
        self.0.split_off(..length)
    }

    pub fn text(&mut self) -> Option<Text> {
        str::from_utf8(self.bytes()?).ok().map(Text::new)
    }

    pub fn nullable_text(&mut self) -> Option<Option<Text>> {
        if self.fixed()? == [1] { Some(None) } else { self.text().map(Some) }
    }

    pub fn array<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.length()?).map(|_| item(self)).collect()
    }
}
