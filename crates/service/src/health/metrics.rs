//! `/metrics`: one tenant's agents and telemetry, for Prometheus. Nothing is kept up to date between scrapes.

use foldhash::HashMap;
use parking_lot::Mutex;
use runfacts_model::query::Selection;
use runfacts_model::{Tenant, Text};

use super::exposition::{self, Family, Labels, Shape};
use super::instruments::{self, Figure, Instruments};
use super::series::{Admitted, LabelSet};
use super::{HealthReport, SenderHealth};
use crate::access::Permission;
use crate::{Caller, Result, Service};

/// What earlier scrapes of a tenant were told.
#[derive(Default)]
struct Told {
    admitted: Admitted,
    /// Prometheus takes a counter that falls for one that began again from zero. So when a late record corrects a
    /// total downwards, its counter waits for the total to catch up.
    highest: HashMap<(&'static str, Labels), Vec<f64>>,
}

#[derive(Default)]
pub(super) struct Scrapes(Mutex<HashMap<Tenant, Told>>);

impl Scrapes {
    pub fn admitted(&self, tenant: Tenant) -> Admitted {
        self.0.lock().get(&tenant).map(|told| told.admitted.clone()).unwrap_or_default()
    }
}

impl Service {
    /// In the format [`METRICS_TYPE`](super::METRICS_TYPE).
    pub fn metrics(&self, caller: &Caller) -> Result<String> {
        let tenant = caller.may(Permission::Read)?;
        // Before the scans, so that runs which are removed meanwhile cannot count twice.
        let mut retired = self.retired(tenant)?;
        let scan =
            |instruments: &Instruments| self.label_groups(instruments, Selection::all(tenant, instruments.items));
        let scanned = instruments::ALL.iter().map(scan).collect::<Result<Vec<_>>>()?;
        let health = self.health(caller)?;

        let mut all = self.health.scrapes.0.lock();
        let (told, mut families) = (all.entry(tenant).or_default(), Vec::new());
        for (instruments, groups) in instruments::ALL.iter().zip(scanned) {
            let sets = told.admitted.capped(instruments, groups, retired.take(instruments));
            families.extend((0..instruments.figures.len()).map(|at| family(instruments, at, &sets)));
        }
        families.iter_mut().filter(|family| family.shape != Shape::Gauge).for_each(|family| told.never_lower(family));
        families.extend(of_intake(&health));
        families.extend(told.of_senders(&health.senders));
        Ok(exposition::encode(families))
    }
}

impl Told {
    fn never_lower(&mut self, family: &mut Family) {
        for (labels, values) in &mut family.series {
            let highest = self.highest.entry((family.name, labels.clone())).or_insert_with(|| values.clone());
            highest.iter_mut().zip(&*values).for_each(|(highest, value)| *highest = highest.max(*value));
            values.clone_from(highest);
        }
    }

    fn of_senders(&mut self, senders: &[SenderHealth]) -> Vec<Family> {
        type Of = fn(&SenderHealth) -> Option<u64>;
        #[rustfmt::skip]
        const FIGURES: &[(&str, Shape, Of, &str)] = &[
            ("runfacts_sender_accepted_records", Shape::Counter, |sender| Some(sender.accepted), "Records accepted from a service."),
            ("runfacts_sender_lost_spans", Shape::Counter, |sender| Some(sender.dropped_spans + sender.unexported_spans), "Spans that its SDK dropped or could not export."),
            ("runfacts_sender_lost_logs", Shape::Counter, |sender| Some(sender.dropped_logs + sender.unexported_logs), "Log records that its SDK dropped or could not export."),
            ("runfacts_sender_failed_exports", Shape::Counter, |sender| Some(sender.failed_exports), "Exports that failed."),
            ("runfacts_sender_unsampled_spans", Shape::Counter, |sender| Some(sender.unsampled_spans), "Spans that its sampler left out."),
            ("runfacts_sender_queue_size", Shape::Gauge, |sender| Some(sender.queue?.size), "Items in its fullest queue."),
            ("runfacts_sender_queue_capacity", Shape::Gauge, |sender| Some(sender.queue?.capacity), "The capacity of that queue."),
            ("runfacts_sender_silent", Shape::Gauge, |sender| Some(sender.silent.into()), "1 if it has fallen silent."),
        ];
        let heard = senders.iter().filter(|sender| sender.last_heard.is_some());
        let keyed: Vec<_> =
            heard.map(|sender| (self.admitted.admit(&["sender"], vec![sender.service.clone()]), sender)).collect();
        let family = |&(name, shape, of, help): &(_, _, Of, _)| {
            let mut sums = std::collections::BTreeMap::<Text, f64>::new();
            for (key, value) in keyed.iter().filter_map(|(key, sender)| Some((key, of(sender)?))) {
                *sums.entry(key[0].clone().unwrap_or_default()).or_default() += value as f64;
            }
            let series = sums.into_iter().map(|(service, sum)| (vec![("service_name", service)], vec![sum]));
            Family { name, help, shape, series: series.collect() }
        };
        FIGURES.iter().map(family).collect()
    }
}

fn family(instruments: &Instruments, at: usize, sets: &[LabelSet]) -> Family {
    let (name, figure, help) = instruments.figures[at];
    let mut series = Vec::new();
    for set in sets {
        for (value, values) in set.values.get(name).into_iter().flatten() {
            let named = instruments.labels.iter().zip(&set.key);
            let mut labels: Labels =
                named.map(|((name, _), value)| (*name, value.clone().unwrap_or_default())).collect();
            if let Figure::CountBy(label, ..) | Figure::GaugeBy(label, ..) = figure {
                labels.push((label, value.clone()));
            }
            series.push((labels, values.clone()));
        }
    }
    Family { name, help, shape: figure.shape(), series }
}

#[rustfmt::skip]
fn of_intake(health: &HealthReport) -> impl Iterator<Item = Family> {
    let (intake, load) = (&health.intake, &health.load);
    let counters = [
        ("runfacts_intake_requests", intake.requests, "Requests that carried telemetry."),
        ("runfacts_intake_refused_requests", intake.refused_requests, "Requests refused for good."),
        ("runfacts_intake_deferred_requests", intake.deferred_requests, "Requests that the sender was asked to retry."),
        ("runfacts_intake_accepted_records", intake.accepted, "Spans, log records and events that were kept."),
        ("runfacts_intake_rejected_records", intake.rejected + intake.invalid_span_events, "Those that were refused."),
        ("runfacts_intake_ignored_records", intake.ignored, "Those with nothing to keep."),
        ("runfacts_intake_dropped_attributes", intake.dropped_keys.values().sum(), "Attributes whose key is not in the allowlist."),
        ("runfacts_sender_dropped_events", intake.dropped_by_senders, "Events that senders say they lost."),
    ];
    let gauges = [
        ("runfacts_in_flight_bytes", Some(health.bytes_in_flight as f64), "Requests being read, decoded or synced."),
        ("runfacts_queued_batches", Some(load.queued_batches as f64), "Batches that wait for their sync."),
        ("runfacts_buffered_bytes", Some(load.buffered_bytes as f64), "Records that are not yet in a segment."),
        ("runfacts_unfolded_traces", Some(load.unfolded_traces as f64), "Traces whose newest records are not yet in totals."),
        ("runfacts_fold_lag_seconds", Some(load.fold_lag_ms.to_f64() / 1e3), "The age of the oldest of those records."),
        ("runfacts_fold_problem", Some(f64::from(u8::from(health.fold_problem.is_some()))), "1 if something could not be folded."),
        ("runfacts_stored_bytes", Some(load.stored_bytes as f64), "Telemetry on disk."),
        ("runfacts_disk_free_bytes", load.disk_free_bytes.map(|bytes| bytes as f64), "Room left on that disk."),
        ("runfacts_disk_size_bytes", load.disk_bytes.map(|bytes| bytes as f64), "The size of that disk."),
    ];
    let single = |name, value: Option<f64>, help, shape| {
        Family { name, help, shape, series: value.map(|value| (Vec::new(), vec![value])).into_iter().collect() }
    };
    let counters = counters.map(|(name, count, help)| single(name, Some(count as f64), help, Shape::Counter));
    counters.into_iter().chain(gauges.map(|(name, value, help)| single(name, value, help, Shape::Gauge)))
}
