//! The fixed part of a record.

use std::ops::BitOr;

use bytemuck::{Pod, Zeroable};

use super::FieldSet;
use crate::id::{SpanId, Tenant, TraceId};
use crate::time::Nanos;
use crate::vocabulary::{Kind, Reporter, SpanKind};

/// Its layout is part of the log's format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    pub trace: TraceId,
    /// For an event or a link, the span that carried it.
    pub span: SpanId,
    pub parent: SpanId,
    pub start: Nanos,
    /// Never before `start`; the same for an event.
    pub end: Nanos,
    pub received: Nanos,
    pub tenant: Tenant,
    /// The id of the key that sent it.
    pub sender: u32,
    pub(super) fields: FieldSet,
    /// Where its labels begin in the batch's values, and where the rest of its values do.
    pub(super) labels: u32,
    pub(super) first: u32,
    pub(super) unused: [u8; 5],
    pub(super) kind: u8,
    pub(super) span_kind: u8,
    pub flags: Flags,
}

impl Head {
    #[inline]
    pub fn new(kind: Kind, trace: TraceId, span: SpanId, start: Nanos, end: Nanos) -> Self {
        Self { trace, span, start, end: end.max(start), kind: kind as u8, ..Self::default() }
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        Kind::ALL[self.kind as usize]
    }

    pub fn span_kind(&self) -> SpanKind {
        SpanKind::ALL[self.span_kind as usize]
    }

    pub fn set_span_kind(&mut self, span_kind: SpanKind) {
        self.span_kind = span_kind as u8;
    }

    #[inline]
    pub fn is(&self, flag: Flags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    #[inline]
    pub fn mark(&mut self, flag: Flags, on: bool) {
        if on {
            self.flags = self.flags | flag;
        }
    }

    pub fn reporter(&self) -> Reporter {
        match (self.is(Flags::AUTHORITY), self.is(Flags::PERSON)) {
            (true, _) => Reporter::Authority,
            (_, true) => Reporter::Human,
            _ => Reporter::Agent,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Flags(pub u8);

impl Flags {
    /// The span ended in error.
    pub const ERROR: Self = Self(1);
    /// The span's parent is in another process.
    pub const REMOTE_PARENT: Self = Self(2);
    /// Sent with an `authority` key.
    pub const AUTHORITY: Self = Self(4);
    /// The event gave no time, so it has its time of receipt.
    pub const UNTIMED: Self = Self(8);
    /// The event names no run, so `trace` is derived from the action, key or task that it names.
    pub const RUNLESS: Self = Self(16);
    /// The span was made from a log record, by a sender that has no traces and so no root.
    pub const FROM_LOG: Self = Self(32);
    /// Entered by a person, who labelled a run or settled an effect.
    pub const PERSON: Self = Self(64);
    /// What stays of a span that has expired, because its run's figures rest on it. It is never shown as a span.
    pub const OUTLINE: Self = Self(128);
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
