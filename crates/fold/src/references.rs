//! The ids in an answer that belong to other systems.

use runfacts_model::{Text, TraceId};
use serde::{Deserialize, Serialize};

use crate::detail::{ActionRow, RetrievalDetail, RunDetail, RunRow};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Linked {
    Task,
    Transaction,
    Document,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
pub struct SourceLink {
    pub to: Linked,
    pub id: Text,
    /// A transaction's system, or a document's source.
    pub system: Option<Text>,
    pub url: String,
}

/// What an id is of, the system that has it, and the id.
pub type Reference<'a> = (Linked, Option<&'a str>, &'a str);

/// A run that is its own task is in no other system.
fn task(id: &Option<Text>, run: Option<TraceId>) -> Option<Reference<'_>> {
    let id = id.as_deref().filter(|id| run.is_none_or(|run| run.to_string() != *id))?;
    Some((Linked::Task, None, id))
}

impl RunRow {
    pub fn references(&self) -> Option<Reference<'_>> {
        task(&self.run.task_id, Some(self.id))
    }
}

impl ActionRow {
    pub fn references(&self) -> impl Iterator<Item = Reference<'_>> {
        let transactions = self.action.transaction_ids.iter();
        let transactions = transactions.map(|id| (Linked::Transaction, self.action.system.as_deref(), id.as_str()));
        task(&self.task_id, self.run_id).into_iter().chain(transactions)
    }
}

impl RunDetail<'_> {
    pub fn references(&self) -> Vec<Reference<'_>> {
        let of_actions = self.actions.iter().flat_map(|action| action.row.references());
        let documents = self.retrieval_evidence.iter().flat_map(RetrievalDetail::references);
        self.row.references().into_iter().chain(of_actions).chain(documents).collect()
    }
}
