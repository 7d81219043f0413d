//! Records and summaries made from a few numbers, and a stand-in for the fold worker.

use std::path::Path;
use std::time::Duration;

use runfacts_model::link::Named;
use runfacts_model::privacy::PseudonymKey;
use runfacts_model::run::{ModelUse, Run};
use runfacts_model::summary::Summary;
use runfacts_model::units::{Millis, Time, Usd};
use runfacts_model::vocabulary::{Finding, Kind, Status};
use runfacts_model::{Batch, BatchBuilder, Field, Head, Home, Link, Record, Sender, SpanId, Tenant, TraceId};
use runfacts_store::embedded::{Embedded, Options};
use runfacts_store::telemetry::{Result, Telemetry};

pub fn open(folder: &Path) -> Result<Embedded> {
    Embedded::open(
        folder,
        Options { buffer_bytes: 8 << 20, buffer_age: Duration::MAX, cache_bytes: 1 << 20, ..Options::default() },
    )
}

pub fn home(tenant: u32, trace: u8) -> Home {
    Home { tenant: Tenant(tenant), id: TraceId([trace + 1; 16]) }
}

/// One span for each pair of trace and span number. The same pair always gives the same record.
pub fn batch(tenant: u32, spans: &[(u8, u8)]) -> Batch {
    let key = PseudonymKey::new([1; 32]).for_tenant(Tenant(tenant));
    let mut builder = BatchBuilder::new(Tenant(tenant), key, Sender::default(), 1_000_000_000);
    for &(trace, span) in spans {
        let n = i64::from(span);
        builder.set(Field::InputTokens, n * 1000).unwrap();
        builder.set(Field::RequestedModel, format!("model-{}", span % 3).as_str()).unwrap();
        if span % 2 == 0 {
            builder.set(Field::ResponseId, format!("resp_{trace}_{span}").as_str()).unwrap();
            builder.set(Field::Temperature, 0.1 * n as f64).unwrap();
            builder.set(Field::Score, 0.3 * n as f64).unwrap();
            builder.set(Field::Cited, span % 4 == 0).unwrap();
        }
        let start = i64::from(trace) * 1000 + n * 7 % 10;
        let mut head = Head::new(Kind::Model, home(tenant, trace).id, SpanId(u64::from(span) + 1), start, start + n);
        head.parent = SpanId(u64::from(span / 2));
        builder.finish(head);
    }
    builder.build()
}

pub fn append(store: &Embedded, tenant: u32, spans: &[(u8, u8)]) {
    store.append(batch(tenant, spans)).blocking_recv().unwrap().unwrap();
}

pub fn task_link(tenant: Tenant, task: u8) -> Link {
    Link::new(tenant, Named::Task, &[task])
}

/// Every third trace is not a run, and some are unfinished.
pub fn summary(home: Home, records: &[Record<'_>]) -> Summary {
    let mut records = records.to_vec();
    records.sort_by_key(|record| record.head.span);
    records.dedup_by_key(|record| record.head.span);
    let usage = |record: &Record<'_>| {
        let mut usage = ModelUse { model: record.model().map(Into::into), calls: 1, ..ModelUse::default() };
        usage.input_tokens = record.int(Field::InputTokens).unwrap();
        usage.cost_usd = record.has(Field::ResponseId).then_some(Usd(5));
        usage.duration_ms.push(record.duration() * 1000);
        usage
    };
    let count = records.len() as i64;
    let run = Run {
        start: Time(records.iter().map(|record| record.head.start).min().unwrap()),
        duration_ms: Millis(count),
        status: if count % 2 == 0 { Status::Failed } else { Status::Completed },
        findings: if count > 3 { vec![Finding::ToolLoop] } else { Vec::new() },
        agent: (count > 1).then(|| format!("agent-{}", count % 3).into()),
        span_count: count,
        models: records.iter().map(usage).collect(),
        ..Run::default()
    };
    let trace = home.id.0[0];
    Summary {
        tenant: home.tenant,
        id: home.id,
        links: vec![task_link(home.tenant, trace % 4)],
        deadline: (count % 4 != 0).then_some(i64::MAX),
        run: (!trace.is_multiple_of(3)).then(|| Box::new(run)),
        ..Summary::default()
    }
}

/// In several puts. Some homes are put twice, as when a later portion's links lead back to them.
pub fn fold(store: &Embedded) {
    for homes in store.changes(0).chunks(3) {
        let records = store.records(homes).unwrap();
        if homes[0].id.0[0].is_multiple_of(5) {
            store.put(records.by_home().map(|(home, records)| summary(home, &records[..1])).collect()).unwrap();
        }
        store.put(records.by_home().map(|(home, records)| summary(home, &records)).collect()).unwrap();
    }
    store.settle().unwrap();
}

pub fn flush(store: &Embedded) {
    fold(store);
    store.prepare_to_close().unwrap();
    fold(store);
}

pub fn files(folder: &Path, ending: &str) -> Vec<std::path::PathBuf> {
    let mut paths: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.to_str().unwrap().ends_with(ending));
    paths.sort();
    paths
}
