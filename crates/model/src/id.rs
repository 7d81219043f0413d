//! Identifiers.

use std::fmt;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::vocabulary::Reporter;

/// The owner of a record. It comes from the sender's key, never from the payload.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, Serialize, Deserialize)]
#[serde(transparent)]
#[repr(transparent)]
pub struct Tenant(pub u32);

impl Tenant {
    /// The tenant of local mode.
    pub const DEFAULT: Self = Self(0);
}

/// The key that sent a record.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Sender {
    /// 0 in local mode.
    pub key: u32,
    /// An authority's decisions, approvals, receipts and outcomes outrank the agent's own reports.
    pub speaks_as: Reporter,
}

impl Sender {
    /// Stands for the key of a person who signed in without one.
    pub const SIGNED_IN: u32 = u32::MAX;
}

/// A trace id, which is also the id of a run.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct TraceId(pub [u8; 16]);

impl TraceId {
    /// `None` unless there are 16 bytes that are not all zero.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self).filter(|id| *id != Self::default())
    }

    pub fn from_hex(text: &[u8]) -> Option<Self> {
        let mut bytes = [0; 16];
        hex::decode_to_slice(text, &mut bytes).ok()?;
        Self::from_bytes(&bytes)
    }

    /// The trace that a run's name stands for: itself if it is 32 hex digits, else a hash of it.
    pub fn from_name(name: &str) -> Self {
        Self::from_hex(name.as_bytes()).unwrap_or_else(|| Self::derive(&["run", name]))
    }

    /// A stable id for the given parts.
    pub fn derive(parts: &[&str]) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(part.as_bytes()).update(&[0]);
        }
        let mut id = Self::default();
        hasher.finalize_xof().fill(&mut id.0);
        id
    }
}

impl fmt::Display for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Debug for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Hex in JSON, bytes in a columnar format.
impl Serialize for TraceId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_bytes(&self.0) }
    }
}

impl<'de> Deserialize<'de> for TraceId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl de::Visitor<'_> for Bytes {
            type Value = TraceId;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("16 bytes or 32 hex digits")
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<TraceId, E> {
                Ok(TraceId::from_bytes(bytes).or_else(|| TraceId::from_hex(bytes)).unwrap_or_default())
            }
        }
        deserializer.deserialize_bytes(Bytes)
    }
}

/// A span id; zero means none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct SpanId(pub u64);

impl SpanId {
    pub const NONE: Self = Self(0);

    /// `None` unless there are 8 bytes that are not all zero.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(|bytes| Self(u64::from_be_bytes(bytes))).and_then(Self::present)
    }

    pub fn present(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }
}

impl fmt::Display for SpanId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Serialize for SpanId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Where a record is filed: under its trace or, for an event outside any run, under an id derived from what it names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Home {
    pub tenant: Tenant,
    pub id: TraceId,
}
