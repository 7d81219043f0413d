//! Whole runs and actions, as the API gives them.

mod action;
mod events;
mod fields;
mod retrievals;
mod run;
mod spans;

pub use action::{ActionDetail, ActionRow};
pub use events::EventDetail;
pub(crate) use fields::Shown;
pub use retrievals::RetrievalDetail;
pub use run::{RunDetail, RunRow, TransitionDetail};
use runfacts_model::TraceId;
pub use spans::SpanDetail;

use crate::Folded;

impl Folded<'_> {
    pub(crate) fn position(&self, id: TraceId) -> Option<usize> {
        self.traces.binary_search_by_key(&id, |trace| trace.home.id).ok()
    }
}
