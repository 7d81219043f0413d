//! Links: the names that tie homes together, so that a change to one refolds the others.
//!
//! A home *offers* a link for each name in its records and *seeks* the links that could change what is derived from
//! them. If A seeks what B offers, B seeks what A offers, so following links from either finds the same group.
//! A link is a short hash: a collision only loads a home that the fold then finds unrelated.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::event::EventName;
use crate::field::Field;
use crate::id::{Home, Tenant};
use crate::record::{Flags, Record};
use crate::vocabulary::Kind;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Link(pub u64);

/// What a linked name names. The position is hashed into stored links, so new ones go at the end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Named {
    Home,
    Run,
    Task,
    Action,
    /// An idempotency key under which an attempt started.
    Attempt,
    /// An idempotency key on a receipt that names no action.
    Receipt,
    Conversation,
    /// The conversation of a paused run that has no task id.
    Pause,
}

impl Named {
    /// What a home that offers this seeks. The pairs keep a shared key or conversation from linking runs needlessly.
    pub fn sought(self) -> Self {
        match self {
            Self::Attempt => Self::Receipt,
            Self::Receipt => Self::Attempt,
            Self::Conversation => Self::Pause,
            Self::Pause => Self::Conversation,
            same => same,
        }
    }
}

impl Link {
    /// Among 30 million links, one look-up in 30,000 meets a collision.
    pub const BITS: u32 = 40;

    pub fn new(tenant: Tenant, named: Named, name: &[u8]) -> Self {
        Self(xxh3_64_with_seed(name, u64::from(tenant.0) << 8 | named as u64) >> (64 - Self::BITS))
    }

    pub fn of_home(home: Home) -> Self {
        Self::new(home.tenant, Named::Home, &home.id.0)
    }
}

/// The names by which one record must be found as soon as it is acknowledged. The fold adds the rest.
#[inline]
pub fn names_in(record: Record<'_>) -> impl Iterator<Item = (Named, &str)> {
    let mut names = [record.text(Field::RunId).map(|name| (Named::Run, name)), None, None, None];
    if record.kind() == Kind::Event {
        let action = record.text(Field::ActionId);
        names[1] = record.text(Field::TaskId).map(|name| (Named::Task, name));
        names[2] = action.map(|name| (Named::Action, name));
        names[3] = record.text(Field::IdempotencyKey).and_then(|key| match (record.event(), action) {
            (Some(EventName::Started), _) => Some((Named::Attempt, key)),
            (_, None) => Some((Named::Receipt, key)),
            // A person's settlement claims the receipt that waits under this key.
            (Some(EventName::Receipt), _) if record.head.is(Flags::PERSON) => Some((Named::Attempt, key)),
            _ => None,
        });
    }
    names.into_iter().flatten()
}
