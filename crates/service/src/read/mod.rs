//! Reading: by id, folded afresh from the records; in lists and totals, from the stored summaries.

mod actions;
pub mod describe;
pub(crate) mod dimensions;
pub(crate) mod filters;
mod params;
pub(crate) mod periods;
mod runs;
mod stats;
mod tasks;

pub(crate) use actions::action_row;
pub use actions::{ActionPage, ReceiptPage};
pub use params::Params;
pub(crate) use params::{cursor, parse_cursor};
pub use runfacts_fold::detail::{ActionDetail, ActionRow, RunDetail, RunRow};
use runfacts_model::{Class, Tenant, Text, privacy};
pub use runs::RunPage;
pub(crate) use runs::row;
pub use stats::Groups;
pub(crate) use stats::capped;
pub use tasks::{Conversation, Task};

use crate::Service;

impl Service {
    /// What is stored for a value that a user typed. A stored stand-in, pasted from an answer, stays as it is.
    pub(crate) fn as_stored(&self, tenant: Tenant, class: Class, typed: &str) -> Text {
        privacy::filtered(class, typed.as_bytes(), &self.pseudonym_key.for_tenant(tenant))
    }

    /// What may be stored for a person who is given by their raw id, or by their pseudonym.
    pub(crate) fn pseudonyms(&self, tenant: Tenant, typed: &str) -> Vec<Text> {
        let as_typed = typed.starts_with("p_").then(|| typed.into());
        as_typed.into_iter().chain([self.as_stored(tenant, Class::Person, typed)]).collect()
    }
}
