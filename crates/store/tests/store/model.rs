//! Random appends, folds, flushes and crashes, against a plain map.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use runfacts_model::query::{Condition, Items, List, Measure, Measured, Selection, Totals};
use runfacts_model::record::Restorer;
use runfacts_model::summary::Summary;
use runfacts_model::vocabulary::Status;
use runfacts_model::{Batch, Home, Record, SpanId, Tenant};
use runfacts_store::embedded::Embedded;
use runfacts_store::telemetry::Telemetry;

use crate::support::*;

#[derive(Debug, Clone)]
enum Step {
    Append(u32, Vec<(u8, u8)>),
    Fold,
    Flush,
    /// More arrives between the freezing of the buffer and its flush.
    FlushAround(u32, Vec<(u8, u8)>),
    Crash,
}

fn step() -> impl Strategy<Value = Step> {
    let spans = || (0..2u32, prop::collection::vec((0..12u8, 0..8u8), 1..8));
    prop_oneof![
        5 => spans().prop_map(|(tenant, spans)| Step::Append(tenant, spans)),
        1 => Just(Step::Fold),
        3 => Just(Step::Flush),
        2 => spans().prop_map(|(tenant, spans)| Step::FlushAround(tenant, spans)),
        1 => Just(Step::Crash),
    ]
}

type Model = BTreeMap<Home, BTreeSet<(u8, u8)>>;

fn fingerprints(records: &[Record<'_>]) -> BTreeSet<u128> {
    records.iter().map(|record| record.fingerprint()).collect()
}

fn expected_summaries(model: &Model) -> Vec<Summary> {
    let of_home = |(home, spans): (&Home, &BTreeSet<(u8, u8)>)| {
        let batch = batch(home.tenant.0, &Vec::from_iter(spans.iter().copied()));
        summary(*home, &batch.iter().collect::<Vec<_>>())
    };
    model.iter().map(of_home).collect()
}

fn check_records(store: &Embedded, model: &Model) {
    let homes: Vec<Home> = (0..2).flat_map(|tenant| (0..12).map(move |trace| home(tenant, trace))).collect();
    let records = store.records(&homes).unwrap();
    let found: BTreeMap<_, _> = records.by_home().map(|(home, records)| (home, fingerprints(&records))).collect();
    let expected = model.iter().map(|(home, spans)| {
        let batch = batch(home.tenant.0, &Vec::from_iter(spans.iter().copied()));
        (*home, fingerprints(&batch.iter().collect::<Vec<_>>()))
    });
    assert_eq!(found, expected.collect());
}

fn check_questions(store: &Embedded, model: &Model, tenant: Tenant) {
    let mut all = expected_summaries(model);
    all.retain(|summary| summary.tenant == tenant);
    let link = task_link(tenant, 1);
    let linked: BTreeSet<_> = store.linked(tenant, &[link], 100).unwrap().into_iter().map(|(_, id)| id).collect();
    assert_eq!(linked, all.iter().filter(|summary| summary.links.contains(&link)).map(|summary| summary.id).collect());

    let time = 2_000..10_000;
    all.retain(|summary| summary.run.as_ref().is_some_and(|run| time.contains(&run.start.0)));
    all.sort_by_key(|summary| std::cmp::Reverse(summary.run.as_ref().unwrap().start));
    let selection = |items| Selection { time: time.clone(), ..Selection::all(tenant, items) };

    let (mut listed, mut after) = (Vec::new(), None);
    while let page @ [.., (last, _)] =
        &store.list(&List { selection: selection(Items::RUNS), after, limit: 2 }).unwrap()[..]
    {
        listed.extend(page.iter().map(|(_, summary)| Summary::clone(summary)));
        after = Some(*last);
    }
    assert_eq!(listed, all);

    let mut expected = BTreeMap::new();
    for run in all.iter().filter_map(|summary| summary.run.as_ref()).filter(|run| run.status == Status::Failed) {
        for usage in &run.models {
            let sums: &mut [i128; 4] = expected.entry(vec![usage.model.clone(), run.agent.clone()]).or_default();
            let more = [1, usage.input_tokens.into(), usage.cost_usd.is_some().into(), 1];
            *sums = std::array::from_fn(|at| sums[at] + more[at]);
        }
    }
    let totals = Totals {
        selection: selection(Items::MODELS).with(Condition::Text("run.status", vec!["failed".into()])),
        group_by: vec!["run.models.model".into(), "run.agent".into()],
        measures: vec![
            Measure::Sum("run.models.input_tokens"),
            Measure::Sum("run.models.cost_usd"),
            Measure::Histogram("run.models.duration_ms"),
        ],
    };
    let found = store.totals(&totals).unwrap().into_iter().map(|group| match &group.measured[..] {
        [Measured::Sum { sum, .. }, Measured::Sum { values, .. }, Measured::Histogram(durations)] => {
            (group.key, [group.items.into(), *sum, (*values).into(), durations.count().into()])
        }
        other => panic!("{other:?}"),
    });
    assert_eq!(found.collect::<BTreeMap<_, _>>(), expected);

    let with_finding = selection(Items::RUNS).with(Condition::Text("run.findings", vec!["tool_loop".into()]));
    let found = store.list(&List { selection: with_finding, after: None, limit: 100 }).unwrap();
    assert_eq!(found.len(), all.iter().filter(|summary| !summary.run.as_ref().unwrap().findings.is_empty()).count());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_store_answers_as_a_plain_map_would(steps in prop::collection::vec(step(), 1..40)) {
        let folder = tempfile::tempdir().unwrap();
        let (mut store, mut model) = (open(folder.path()).unwrap(), Model::new());
        for step in steps {
            if let Step::FlushAround(..) = step {
                store.prepare_to_close().unwrap();
            }
            if let Step::Append(tenant, spans) | Step::FlushAround(tenant, spans) = &step {
                append(&store, *tenant, spans);
                spans.iter().for_each(|span| _ = model.entry(home(*tenant, span.0)).or_default().insert(*span));
            }
            match step {
                Step::Append(..) => {}
                Step::Fold | Step::FlushAround(..) => fold(&store),
                Step::Flush => flush(&store),
                Step::Crash => {
                    drop(store);
                    store = open(folder.path()).unwrap();
                    fold(&store);
                }
            }
            check_records(&store, &model);
            if !matches!(step, Step::Append(..)) {
                (0..2).for_each(|tenant| check_questions(&store, &model, Tenant(tenant)));
            }
        }
    }
}

#[test]
fn small_segments_are_merged_and_resends_stored_once() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    for span in 0..40 {
        append(&store, 0, &[(1, span), (1, 0), (1, 0)]);
        flush(&store);
    }
    assert!(files(folder.path(), "records.parquet").len() < 4);
    assert_eq!(files(folder.path(), ".log").len(), 1);
    let records = store.records(&[home(0, 1)]).unwrap();
    assert!((40..44).contains(&records.by_home().next().unwrap().1.len()));
}

#[test]
fn a_home_of_more_records_than_a_page_is_read_back_whole() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    let of_id = |id: u64| {
        let (one, mut restorer) = (batch(0, &[(1, id as u8)]), Restorer::default());
        let mut head = *one.get(0).head;
        (head.span, head.parent) = (SpanId(id + 1), SpanId(id / 2));
        restorer.push_unsorted(head, one.get(0).entries());
        restorer.build()
    };
    let singles: Vec<Batch> = (0..9000).map(of_id).collect();
    let sent: Vec<Record<'_>> = singles.iter().flat_map(Batch::iter).collect();
    store.append(sent.iter().copied().collect()).blocking_recv().unwrap().unwrap();
    flush(&store);
    let records = store.records(&[home(0, 1)]).unwrap();
    assert_eq!(fingerprints(&records.by_home().next().unwrap().1), fingerprints(&sent));
}

#[test]
fn stored_homes_are_folded_with_those_of_their_segment() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    for traces in [[1, 3], [2, 4]] {
        append(&store, 0, &traces.map(|trace| (trace, 1)));
        flush(&store);
    }
    let ids = |traces: &[u8]| Vec::from_iter(traces.iter().map(|trace| home(0, *trace).id));
    assert_eq!(store.portions(Tenant(0), &ids(&[6, 1, 2, 5, 3, 4])), [ids(&[1, 3, 2, 4]), ids(&[6, 5])]);
}

#[test]
fn a_deadline_survives_a_restart_and_comes_due() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    append(&store, 0, &[(1, 1)]);
    store.prepare_to_close().unwrap();
    let changed = store.changes(0);
    store
        .put(vec![Summary { tenant: changed[0].tenant, id: changed[0].id, deadline: Some(50), ..Summary::default() }])
        .unwrap();
    store.settle().unwrap();
    drop(store);

    let store = open(folder.path()).unwrap();
    assert_eq!(store.changes(49), []);
    assert_eq!(store.changes(50), changed);
}

#[test]
fn changes_are_given_again_until_they_are_settled() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    append(&store, 0, &[(1, 1)]);
    assert_eq!((store.changes(0), store.changes(0)), (vec![home(0, 1)], vec![home(0, 1)]));
    fold(&store);
    assert_eq!(store.changes(0), []);
}
