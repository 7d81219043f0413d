//! Requests to durable records. Success means that they are synced.

mod upload;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use runfacts_intake::content::Harvest;
use runfacts_intake::{Encoding, Report, Signal};
use runfacts_model::limits::SPANS_PER_RUN;
use runfacts_model::time::SECOND;
use runfacts_model::vocabulary::{Kind, Reporter};
use runfacts_model::{Batch, BatchBuilder, EventName, Record, Sender, SpanId, Tenant};

pub use self::upload::Upload;
pub(crate) use self::upload::{InFlight, Share};
use crate::access::Permission;
use crate::relay::NextHop;
use crate::storage::peers::Note;
use crate::{Caller, Error, Result, Service};

/// Up to these sizes, decoding takes a few milliseconds at most, and is not worth a change of thread.
const INLINE_BYTES: usize = 2 << 20;
const INLINE_COMPRESSED_BYTES: usize = 16 << 10;

/// What a request holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Payload {
    Otlp(Signal, Encoding),
    Events,
}

impl Service {
    /// Checks the caller before any of the body is read.
    pub fn begin_upload(&self, caller: &Caller) -> Result<Upload> {
        let quota = self.quotas.of(caller.may(Permission::Send)?);
        quota.admit(self.now())?;
        Ok(self.in_flight.begin(Some(quota)))
    }

    pub async fn ingest(self: &Arc<Self>, caller: Caller, payload: Payload, upload: Upload) -> Result<Report> {
        let tenant = caller.may(Permission::Send)?;
        let is_small =
            upload.bytes.len() <= if upload.compression.is_some() { INLINE_COMPRESSED_BYTES } else { INLINE_BYTES };
        let (service, quota, sent) = (self.clone(), self.quotas.of(tenant), upload.bytes.len());
        // A request that turns out to be malformed has cost this much too.
        quota.spend(self.now(), sent, 0);
        let decode = move || service.decode(tenant, &caller, payload, upload);
        let (mut batch, mut report, harvest, share) = match is_small {
            true => decode()?,
            false => {
                let turn = quota.turn_to_decode().await;
                let decoded = tokio::task::spawn_blocking(move || (decode(), turn).0).await;
                decoded.map_err(|_| Error::Internal("decoding failed".into()))??
            }
        };
        // The share is of the request as it came, and of what it was decompressed to.
        quota.spend(self.now(), share.bytes.saturating_sub(2 * sent), batch.len());
        let next_hop = self.forward.as_ref().filter(|(_, forwarded)| *forwarded == tenant);
        let seen = self.before_screening(tenant).or_else(|error| not_now(&error))?;
        let (onward, (mut passed, mut acknowledgement)) = {
            let screened = self.screen(tenant, &mut batch).or_else(|error| not_now(&error))?;
            let is_trace = matches!(payload, Payload::Otlp(Signal::Traces, _));
            let erased = report.accepted.min(if is_trace { screened.dropped_spans } else { screened.dropped_events });
            if erased > 0 {
                report.accepted -= erased;
                report.reject(erased, || "it is of a person, a run, a task or a time that was erased".into());
            }
            let onward = next_hop.map(|(next_hop, _)| (next_hop, NextHop::encode(&batch, payload)));
            (onward, self.enqueue(batch, seen))
        };
        while let Some(awaited) = acknowledgement {
            acknowledgement = match self.after_storing(tenant, &mut passed, awaited.await.ok()) {
                Err(error) if !matches!(error, Error::Unavailable(_)) => not_now(&error)?,
                outcome => outcome?,
            };
        }
        if let Some(harvest) = harvest {
            self.capture(tenant, caller.sender(), harvest).await;
        }
        let report = match onward {
            Some((next_hop, requests)) => next_hop.deliver(requests, payload, report).await?,
            None => report,
        };
        let time = self.now();
        self.health.count(tenant, &report, time);
        self.peers.iter().for_each(|peers| peers.tell(Note::Request { tenant, report: report.clone(), time }));
        Ok(report)
    }

    /// Counts a request that was refused whole.
    pub fn count_refusal(&self, caller: &Caller, error: &Error) {
        if let Ok(tenant) = caller.may(Permission::Send) {
            let may_retry = matches!(error, Error::Unavailable(_));
            self.note(Note::Refusal { tenant, problem: error.to_string(), may_retry, time: self.now() });
        }
    }

    pub(crate) fn builder(&self, tenant: Tenant, sender: Sender) -> BatchBuilder {
        BatchBuilder::new(tenant, self.pseudonym_key.for_tenant(tenant), sender, self.time_of_receipt())
    }

    fn decode(
        &self,
        tenant: Tenant,
        caller: &Caller,
        payload: Payload,
        upload: Upload,
    ) -> Result<(Batch, Report, Option<Harvest>, Share)> {
        let mut harvest = self.begin_harvest(tenant);
        let (mut batch, mut report, share) =
            upload.read(&self.intake, payload, self.builder(tenant, caller.sender()), harvest.as_mut())?;
        keep_to_role(caller, payload, &mut batch, &mut report)?;
        self.audit_labels(caller, &batch).or_else(|error| not_now(&error))?;
        self.keep_to_span_limit(&mut batch, &mut report);
        Ok((batch, report, harvest, share))
    }

    fn keep_to_span_limit(&self, batch: &mut Batch, report: &mut Report) {
        let full = self.full_runs.read();
        // The root still gets in, or the run would never be seen to end.
        let is_over = |record: Record<'_>| {
            record.kind().is_span() && record.head.parent != SpanId::NONE && full.contains(&record.home())
        };
        let over = if full.is_empty() { 0 } else { batch.iter().filter(|record| is_over(*record)).count() as u64 };
        if over > 0 {
            batch.retain(|record| !is_over(record));
            report.accepted -= over;
            report.reject(over, || {
                format!("a run is at the limit of {SPANS_PER_RUN} spans; start a new trace for each run")
            });
        }
    }
}

/// What a sender is told of an append. Any failure is worth a retry, since an exporter drops its batch on any other.
pub(crate) fn stored(outcome: Option<runfacts_store::telemetry::Result<()>>) -> Result<()> {
    let problem = match outcome {
        Some(Ok(())) => return Ok(()),
        // The store logs this once, and not for each request.
        Some(Err(error @ runfacts_store::telemetry::Error::LowDisk)) => {
            return Err(Error::Unavailable(format!("{error}; retry")));
        }
        Some(Err(error)) => error.to_string(),
        None => "the store has stopped".into(),
    };
    not_now(&problem)
}

fn not_now<T>(problem: &dyn std::fmt::Display) -> Result<T> {
    // An overloaded server refuses many at once, and `runfacts health` counts them all.
    static LOGGED_AT_SECOND: AtomicI64 = AtomicI64::new(0);
    let second = crate::system_time() / SECOND;
    if LOGGED_AT_SECOND.swap(second, Ordering::Relaxed) != second {
        tracing::error!("a request was refused: {problem}");
    }
    Err(Error::Unavailable("the server cannot store this now; retry".into()))
}

/// An authority sends only its own kinds of event, and an agent cannot label its own runs.
fn keep_to_role(caller: &Caller, payload: Payload, batch: &mut Batch, report: &mut Report) -> Result<()> {
    let is_authority = caller.sender().speaks_as == Reporter::Authority;
    let may_label = caller.may(Permission::Respond).is_ok();
    let is_allowed = |record: Record<'_>| match record.kind() {
        Kind::Event if is_authority => record.event().is_some_and(EventName::is_for_authority),
        Kind::Event => may_label || record.event() != Some(EventName::Label),
        _ => !is_authority,
    };
    let Some(position) = batch.iter().position(|record| !is_allowed(record)) else { return Ok(()) };
    let problem = match is_authority {
        true => "an authority key may send only decisions, approvals, receipts and outcomes",
        false => "labels need a key with the role responder or admin",
    };
    if payload == Payload::Events {
        return Err(Error::Forbidden(format!("event {}: {problem}", position + 1)));
    }
    let is_trace = matches!(payload, Payload::Otlp(Signal::Traces, _));
    let is_counted =
        |record: &Record<'_>| if is_trace { record.kind().is_span() } else { record.kind() != Kind::Refused };
    let refused = batch.iter().filter(|record| !is_allowed(*record)).filter(is_counted).count() as u64;
    batch.retain(is_allowed);
    report.accepted = report.accepted.saturating_sub(refused);
    report.reject(refused, || problem.into());
    Ok(())
}
