//! A run's retrievals, with their documents.

use runfacts_model::units::Time;
use runfacts_model::{EventName, Field};
use serde::Serialize;

use super::fields::Fields;
use crate::references::{Linked, Reference};
use crate::trace::{Search, Trace};

#[derive(Serialize, schemars::JsonSchema)]
pub struct RetrievalDetail<'a> {
    time: Time,
    #[serde(flatten)]
    fields: Fields<'a>,
    results: Vec<Fields<'a>>,
}

impl RetrievalDetail<'_> {
    pub(crate) fn references(&self) -> impl Iterator<Item = Reference<'_>> {
        let source = self.fields.0.and_then(|query| query.text(Field::Source));
        self.results
            .iter()
            .filter_map(move |document| Some((Linked::Document, source, document.0?.text(Field::DocumentId)?)))
    }

    pub fn documents(&self) -> usize {
        self.results.len()
    }

    /// Keeps at most so many documents: those that were cited, and then the best ranked.
    pub fn keep_best(&mut self, most: usize) {
        self.results.sort_by_key(|document| document.0.and_then(|record| record.flag(Field::Cited)) != Some(true));
        self.results.truncate(most);
    }
}

/// Each retrieval with its documents, which name it by its `query_id` or were sent on its span.
pub(super) fn of<'a>(trace: &Trace<'a>) -> Vec<RetrievalDetail<'a>> {
    let of_retrieval = |field| EventName::Retrieval.fields().contains(&field);
    let of_document = |field| field != Field::QueryId && EventName::Document.fields().contains(&field);
    let detail = |search: Search<'a>| RetrievalDetail {
        time: Time(search.time),
        fields: Fields(search.query, of_retrieval),
        results: search.documents.into_iter().map(|document| Fields(Some(document), of_document)).collect(),
    };
    trace.searches().into_iter().map(detail).collect()
}
