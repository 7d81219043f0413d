//! A span that ends when its guard is dropped, and the closure forms that every guard shares.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opentelemetry::trace::{Span, SpanBuilder, SpanContext, Status, TraceContextExt, TraceFlags, TraceState, Tracer};
use opentelemetry::{Context, KeyValue};

use crate::client::Client;

/// The error type of work that a panic ended.
pub(crate) const PANIC: &str = "Panic";

/// Gives a guard `scope` and `scope_async`. It must have `context()`, and `conclude(error_type)` for their end.
macro_rules! scopes {
    ($what_happens:literal) => {
        /// Does `work` inside it, so that spans made meanwhile, with `tracing` too, are its children.
        #[doc = $what_happens]
        pub fn scope<T, E>(self, work: impl FnOnce(&Self) -> Result<T, E>) -> Result<T, E> {
            let _entered = self.context().attach();
            let result = work(&self);
            self.conclude(result.is_err().then($crate::fields::error_type::<E>));
            result
        }

        /// [`scope`](Self::scope) for async work. Dropping the future drops the guard.
        pub async fn scope_async<T, E>(self, work: impl AsyncFnOnce(&Self) -> Result<T, E>) -> Result<T, E> {
            let result = opentelemetry::context::FutureExt::with_context(work(&self), self.context()).await;
            self.conclude(result.is_err().then($crate::fields::error_type::<E>));
            result
        }
    };
}
pub(crate) use scopes;

/// One of the application's own steps. Its span ends when it is dropped.
#[must_use = "its span ends when it is dropped"]
pub struct Step {
    client: Arc<Client>,
    context: Context,
    ended: AtomicBool,
    failed: AtomicBool,
}

impl Step {
    /// The span's parent is the span of `parent`, and the rest of its context is that of `base`.
    pub(crate) fn start(client: Arc<Client>, span: SpanBuilder, parent: &Context, base: &Context) -> Self {
        let span = client.tracer.build_with_context(span.with_start_time(client.now()), parent);
        let context = if span.span_context().is_valid() {
            base.with_span(span)
        } else {
            // With no tracer at work, events and checkpoints still need ids.
            let outer = parent.span().span_context().clone();
            let trace = if outer.is_valid() { outer.trace_id() } else { rand::random::<u128>().into() };
            let id = rand::random::<u64>().into();
            base.with_remote_span_context(SpanContext::new(trace, id, TraceFlags::NOT_SAMPLED, false, TraceState::NONE))
        };
        Self { client, context, ended: AtomicBool::new(false), failed: AtomicBool::new(false) }
    }

    /// Attach it, or give it to a future, to make this the parent of other spans.
    pub fn context(&self) -> Context {
        self.context.clone()
    }

    /// Sets an attribute. The server keeps only the keys that it knows, or that its config allows.
    pub fn set_attribute(&self, key: &'static str, value: impl Into<opentelemetry::Value>) {
        self.context.span().set_attribute(KeyValue::new(key, value));
    }

    /// Ends it now, as dropping it would.
    pub fn finish(self) {}

    /// Ends it in error. Give a class of error, never a message.
    pub fn fail(&self, error_type: impl Into<String>) {
        self.end(Some(error_type.into().into()));
    }

    scopes!("An `Err` or a panic ends it in error.");

    fn conclude(&self, error_type: Option<&'static str>) {
        self.end(error_type.map(Cow::from));
    }

    pub(crate) fn ids(&self) -> SpanContext {
        self.context.span().span_context().clone()
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }

    pub(crate) fn set_attributes(&self, attributes: Vec<KeyValue>) {
        self.context.span().set_attributes(attributes);
    }

    pub(crate) fn end(&self, error_type: Option<Cow<'static, str>>) {
        if self.ended.swap(true, Relaxed) {
            return;
        }
        let span = self.context.span();
        if let Some(error_type) = error_type {
            self.failed.store(true, Relaxed);
            span.set_attribute(KeyValue::new("error.type", error_type));
            span.set_status(Status::error(""));
        }
        span.end_with_timestamp(self.client.now());
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        self.conclude(std::thread::panicking().then_some(PANIC));
    }
}
