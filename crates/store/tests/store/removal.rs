//! Hiding homes, removing their bytes, the floor on the disk, and copies of a live folder.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use runfacts_model::Tenant;
use runfacts_model::query::{Condition, Items, List, Selection};
use runfacts_store::embedded::{Embedded, Options, copy};
use runfacts_store::telemetry::{Error, Telemetry};

use crate::support::*;

fn homes(store: &Embedded, tenant: u32) -> Vec<u8> {
    let list = List { selection: Selection::all(Tenant(tenant), Items::HOMES), after: None, limit: 999 };
    store.list(&list).unwrap().iter().rev().map(|(_, summary)| summary.id.0[0] - 1).collect()
}

fn count(store: &Embedded, tenant: u32, trace: u8) -> usize {
    store.records(&[home(tenant, trace)]).unwrap().by_home().map(|(_, records)| records.len()).sum()
}

#[test]
fn a_hidden_home_is_gone_at_once_and_after_a_crash_and_may_begin_anew() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    // Trace 2 is not a run, and has records in two segments.
    for part in [[(0, 0), (2, 0)], [(1, 0), (2, 1)]] {
        append(&store, 0, &part);
        append(&store, 1, &part);
        flush(&store);
    }
    store.hide(&Selection::all(Tenant(0), Items::HOMES).with(Condition::Id("id", vec![home(0, 2).id]))).unwrap();
    let is_hidden = |store: &Embedded| {
        assert_eq!([homes(store, 0), homes(store, 1)], [vec![0, 1], vec![0, 1, 2]]);
        assert_eq!([count(store, 0, 2), count(store, 1, 2)], [0, 2]);
        assert_eq!(store.linked(Tenant(0), &[task_link(Tenant(0), 3)], 9).unwrap(), []);
    };
    is_hidden(&store);
    drop(store);
    let store = open(folder.path()).unwrap();
    is_hidden(&store);

    let before = files(folder.path(), ".parquet");
    assert!(store.purge().unwrap());
    assert!(before.iter().all(|file| !file.exists()));
    is_hidden(&store);
    append(&store, 0, &[(2, 5)]);
    flush(&store);
    assert_eq!((homes(&store, 0), count(&store, 0, 2)), (vec![0, 1, 2], 1));
}

#[test]
fn below_the_floor_nothing_is_taken_and_room_can_still_be_freed() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    append(&store, 0, &[(0, 0), (1, 0)]);
    drop(store);

    let store =
        Embedded::open(folder.path(), Options { disk_floor_bytes: Some(u64::MAX), ..Options::default() }).unwrap();
    assert!(matches!(store.append(batch(0, &[(3, 0)])).blocking_recv().unwrap(), Err(Error::LowDisk)));
    flush(&store);
    assert_eq!(homes(&store, 0), [0, 1]);
    store.hide(&Selection::all(Tenant(0), Items::HOMES)).unwrap();
    assert!(store.purge().unwrap());
    assert_eq!(files(folder.path(), ".parquet").len(), 0);
}

#[test]
fn a_copy_made_during_writes_has_all_that_was_acknowledged_before_it() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    let (acknowledged, is_done) = (AtomicU8::new(0), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for trace in (0..200).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                append(&store, 0, &[(trace, 0), (trace, 1)]);
                acknowledged.store(trace + 1, Ordering::Relaxed);
                if trace % 2 == 0 {
                    flush(&store);
                }
            }
        });
        for _ in 0..8 {
            let (to, least) = (tempfile::tempdir().unwrap(), AtomicU8::new(0));
            let meanwhile = || {
                std::thread::sleep(std::time::Duration::from_millis(30));
                least.store(acknowledged.load(Ordering::Relaxed), Ordering::Relaxed);
                Ok::<_, Error>(())
            };
            copy::copy(folder.path(), to.path(), meanwhile).unwrap();
            let copied = open(to.path()).unwrap();
            fold(&copied);
            let found = homes(&copied, 0);
            assert!(found.len() >= least.into_inner().into());
            assert!((0..).zip(found).all(|(at, trace)| at == trace && count(&copied, 0, trace) == 2));
        }
        is_done.store(true, Ordering::Relaxed);
    });
}
