//! A search: a span for its time, and events for which documents it returned.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use opentelemetry::Context;
use opentelemetry::trace::{SpanBuilder, SpanKind};

use super::Run;
use crate::Step;
use crate::event::{Event, kind};
use crate::fields::{Fields, random_id, setters};
use crate::generated::{event, key};
use crate::request::text_digest;
use crate::step::scopes;

/// A retrieval that has not started.
#[must_use = "nothing is recorded until `start` is called"]
pub struct RetrievalBuilder {
    run: Run,
    fields: Fields,
}

impl RetrievalBuilder {
    pub(super) fn new(run: &Run, source: String) -> Self {
        Self {
            run: run.clone(),
            fields: Fields::default().with(key::SOURCE, source).with(key::QUERY_ID, random_id("qry_")),
        }
    }

    setters!(query_id corpus_version index_version embedding_version reranker_version filters scope top_k cost_usd);

    /// Only the query's digest is sent.
    pub fn query(mut self, text: &str) -> Self {
        self.fields = self.fields.with_some(key::QUERY_DIGEST, text_digest(text));
        self
    }

    /// Starts the retrieval's span.
    pub fn start(self) -> Retrieval {
        let attributes = Fields::default()
            .with("gen_ai.operation.name", "retrieval")
            .with_some("gen_ai.data_source.id", self.fields.get(key::SOURCE).cloned())
            .with_some(key::QUERY_ID, self.fields.get(key::QUERY_ID).cloned());
        let span = SpanBuilder::from_name(format!("retrieval {}", self.fields.text(key::SOURCE).unwrap_or_default()));
        let step = self.run.step(span.with_kind(SpanKind::Client).with_attributes(attributes.0));
        Retrieval { run: self.run, step, fields: self.fields, documents: AtomicU32::new(0) }
    }
}

/// A retrieval under way. It is reported when it is dropped.
#[must_use = "it ends when it is dropped"]
pub struct Retrieval {
    run: Run,
    step: Step,
    fields: Fields,
    documents: AtomicU32,
}

impl Retrieval {
    /// A document that came back. Its rank is its place among these calls.
    pub fn document(&self, document_id: impl Into<String>) -> Event<kind::Document> {
        let document = self.run.event_at(event::DOCUMENT, self.step.ids()).with_copy(key::QUERY_ID, &self.fields);
        let rank = i64::from(self.documents.fetch_add(1, Relaxed)) + 1;
        document.with(key::DOCUMENT_ID, document_id.into()).with(key::RANK, rank)
    }

    /// Ends it now, as dropping it would.
    pub fn finish(self) {}

    /// Ends it in error. Give a class of error, never a message.
    pub fn fail(self, error_type: impl Into<String>) {
        self.step.fail(error_type);
    }

    /// Attach it, or give it to a future, to make this the parent of other spans.
    pub fn context(&self) -> Context {
        self.step.context()
    }

    scopes!("An `Err` or a panic ends it in error.");

    fn conclude(&self, error_type: Option<&'static str>) {
        self.step.end(error_type.map(Into::into));
    }
}

impl Drop for Retrieval {
    fn drop(&mut self) {
        // A search that failed did not find nothing.
        let has_failed = self.step.has_failed() || std::thread::panicking();
        let documents = (!has_failed).then(|| i64::from(*self.documents.get_mut()));
        let mut retrieval = self.run.event_at::<kind::Plain>(event::RETRIEVAL, self.step.ids());
        retrieval.fields.merge(std::mem::take(&mut self.fields).with_some(key::DOCUMENTS, documents));
    }
}
