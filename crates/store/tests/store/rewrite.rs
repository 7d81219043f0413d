//! Changing stored homes: all at once, or not at all.

use std::sync::Arc;

use runfacts_model::query::{Items, List, Selection};
use runfacts_model::summary::Summary;
use runfacts_model::{SpanId, Tenant};
use runfacts_store::embedded::Embedded;
use runfacts_store::telemetry::{Removed, Rewrite, Telemetry};

use crate::support::*;

fn summaries(store: &Embedded) -> Vec<Arc<Summary>> {
    let list = List { selection: Selection::all(Tenant(0), Items::RUNS), after: None, limit: 10 };
    store.list(&list).unwrap().into_iter().map(|(_, summary)| summary).collect()
}

fn spans(store: &Embedded, trace: u8) -> Vec<u64> {
    let records = store.records(&[home(0, trace)]).unwrap();
    let mut spans: Vec<u64> = records.by_home().flat_map(|(_, records)| records).map(|span| span.head.span.0).collect();
    spans.sort_unstable();
    spans
}

/// Two runs, each in two segments, and a change to the later one.
fn prepared(store: &Embedded) -> Rewrite {
    for part in [[(0, 0), (1, 0), (1, 1)], [(0, 1), (1, 2), (1, 3)]] {
        append(store, 0, &part);
        flush(store);
    }
    let before = summaries(store).remove(0);
    let mut after = Summary::clone(&before);
    after.run.as_mut().unwrap().agent = Some("changed".into());
    Rewrite {
        before,
        after: Arc::new(after),
        added: batch(0, &[(1, 8)]),
        removed: Removed::Spans(vec![SpanId(2), SpanId(4)]),
    }
}

#[test]
fn a_change_reaches_every_segment_and_survives_a_crash() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    let changes = [prepared(&store)];
    let expected = [changes[0].after.clone(), summaries(&store).remove(1)];
    assert_eq!(store.rewrite(&changes).unwrap(), 1);
    // Its summary is no longer the one that the change was worked out from.
    assert_eq!(store.rewrite(&changes).unwrap(), 0);
    assert_eq!(files(folder.path(), "records.parquet").len(), 2);
    drop(store);

    let store = open(folder.path()).unwrap();
    assert_eq!(summaries(&store), expected);
    assert_eq!([spans(&store, 0), spans(&store, 1)], [vec![1, 2], vec![1, 3, 9]]);
}

#[test]
fn nothing_changes_if_the_swap_fails_or_could_lose_a_summary() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    let changes = [prepared(&store)];
    let expected = summaries(&store);

    let draft = folder.path().join("manifest.draft");
    std::fs::create_dir(&draft).unwrap();
    assert!(store.rewrite(&changes).is_err());
    assert_eq!((summaries(&store), spans(&store, 1)), (expected.clone(), vec![1, 2, 3, 4]));
    assert_eq!(files(folder.path(), "records.parquet").len(), 2);
    std::fs::remove_dir(&draft).unwrap();

    // As when a deadline passes: the new summary is only in memory, and no record in the log would bring it back.
    store.put(vec![Summary::clone(&expected[1])]).unwrap();
    assert_eq!(store.rewrite(&changes).unwrap(), 0);
    drop(store);
    assert_eq!(summaries(&open(folder.path()).unwrap()), expected);
}
