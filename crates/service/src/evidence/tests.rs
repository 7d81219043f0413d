use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use runfacts_evidence::audit::{Audit, Audited};
use runfacts_evidence::bundle::VerifiedAction;
use runfacts_evidence::rotation::Keyring;
use runfacts_evidence::{Failure, Note};
use runfacts_model::Tenant;
use runfacts_store::control::SCHEMA;
use runfacts_store::control::ledger::Append;
use runfacts_store::database::Database;
use tempfile::TempDir;

use super::chunk::{self, Body, Encoder};
use super::{Error, Ledger, Selection, Unsealed};

const TENANT: Tenant = Tenant::DEFAULT;

fn open(folder: &TempDir) -> Ledger {
    Ledger::new(Arc::new(Database::file(&folder.path().join("control.sqlite"), &SCHEMA).unwrap()), [3; 32])
}

fn fresh() -> (TempDir, Ledger) {
    let folder = tempfile::tempdir().unwrap();
    let ledger = open(&folder);
    (folder, ledger)
}

/// Action `n` happens at time `n`, in the task of its ten.
fn packet(n: u32, version: u32) -> Unsealed {
    let (action_id, task_id) = (format!("a-{n}").into(), format!("t-{}", n / 10).into());
    Unsealed { action_id, task_id, time: n.into(), packet: format!(r#"{{"version":{version}}}"#) }
}

fn packets(actions: std::ops::Range<u32>, version: u32) -> Vec<Unsealed> {
    actions.map(|n| packet(n, version)).collect()
}

fn size(ledger: &Ledger) -> u64 {
    ledger.checkpoint(TENANT).unwrap().0.size
}

/// Every page, verified.
fn export(ledger: &Ledger, what: Selection, limit: usize) -> Vec<VerifiedAction> {
    let (key, mut actions, mut cursor) = (ledger.keys(TENANT).unwrap().key, Vec::new(), None);
    loop {
        let page = ledger.export(TENANT, &what, cursor, limit).unwrap();
        assert!(page.bundle.actions.len() <= limit);
        if !page.bundle.actions.is_empty() {
            actions.extend(page.bundle.verify(&key, None).unwrap().actions);
        }
        let Some(next) = page.next else { return actions };
        cursor = Some(next.parse().unwrap());
    }
}

fn ids(actions: &[VerifiedAction]) -> Vec<&str> {
    actions.iter().map(|action| action.action_id.as_str()).collect()
}

fn audit(ledger: &Ledger, earlier: Option<&Note>) -> Result<Audited, Failure> {
    let keys = ledger.keys(TENANT).unwrap();
    let mut audit =
        Audit::begin(&ledger.checkpoint(TENANT).unwrap().1, earlier, &Keyring::new(&keys.key, &keys.handovers))?;
    ledger.entries(TENANT, 0, usize::MAX).unwrap().entries.iter().try_for_each(|entry| audit.push(entry))?;
    audit.finish()
}

fn rewrite_first_chunk(ledger: &Ledger, change: impl FnOnce(&mut Vec<Option<Body>>)) {
    let mut stored = ledger.store.log_chunk(TENANT, 0).unwrap().unwrap();
    let mut bodies = chunk::decode(&stored.bodies).unwrap();
    change(&mut bodies);
    stored.bodies = Encoder::new().unwrap().encode(&bodies).unwrap();
    let append = Append { positions: size(ledger)..size(ledger), chunks: vec![stored], ..Append::default() };
    assert!(ledger.store.append_to_log(TENANT, &append).unwrap());
}

#[test]
fn repeated_calls_add_nothing_across_reopening() {
    let (folder, ledger) = fresh();
    ledger.seal(TENANT, packets(0..150, 1), 1).unwrap();
    let checkpoint = ledger.checkpoint(TENANT).unwrap();
    ledger.seal(TENANT, packets(0..150, 1), 2).unwrap();
    drop(ledger);
    let ledger = open(&folder);
    ledger.seal(TENANT, packets(0..150, 1), 3).unwrap();
    ledger.seal(TENANT, packets(60..70, 1), 4).unwrap();
    assert_eq!(ledger.checkpoint(TENANT).unwrap(), checkpoint);
    assert_eq!(size(&ledger), 150);
}

#[test]
fn writers_in_two_processes_leave_one_entry_for_each_fact() {
    let (folder, ledger) = fresh();
    std::thread::scope(|scope| {
        for writer in [open(&folder), open(&folder)] {
            scope.spawn(move || (0..20).for_each(|n| writer.seal(TENANT, packets(n * 5..n * 5 + 5, 1), 1).unwrap()));
        }
    });
    assert_eq!((audit(&ledger, None).unwrap().actions, size(&ledger)), (100, 100));
}

#[test]
fn actions_that_share_a_tag_stay_apart() {
    let ((_folder, ledger), mut seen) = (fresh(), HashMap::new());
    let clash = |n| seen.insert(ledger.tags.action(&format!("a-{n}")), n).map(|earlier| (earlier, n));
    let (one, other) = (0..).find_map(clash).unwrap();
    for batch in [vec![packet(one, 1)], vec![packet(other, 1)], vec![packet(one, 1), packet(other, 2)]] {
        ledger.seal(TENANT, batch, 1).unwrap();
    }
    let indexes = |n| -> Vec<u64> {
        let actions = export(&ledger, Selection::Action(packet(n, 0).action_id), 10);
        actions.iter().flat_map(|action| &action.entries).map(|entry| entry.index).collect()
    };
    assert_eq!((indexes(one), indexes(other)), (vec![0], vec![1, 2]));
}

#[test]
fn a_task_that_shares_a_tag_with_an_action_repeats_no_entry() {
    let (_folder, ledger) = fresh();
    let tasks: HashMap<_, _> = (0..100_000).map(|n| (ledger.tags.task(&format!("t-{n}")), 10 * n)).collect();
    let clash = |n| Some((*tasks.get(&ledger.tags.action(&format!("a-{n}")))?, n));
    let (of_task, other) = (0..).find_map(clash).unwrap();
    ledger.seal(TENANT, vec![packet(of_task, 1), packet(other, 1)], 1).unwrap();
    let actions = export(&ledger, Selection::Period(0..i64::MAX), 10);
    assert_eq!(Vec::from_iter(actions.iter().map(|action| action.entries.len())), [1, 1]);
}

#[test]
fn a_task_is_found_in_every_stretch_of_a_long_log() {
    let (_folder, ledger) = fresh();
    ledger.seal(TENANT, packets(0..8195, 1), 0).unwrap();
    assert_eq!(export(&ledger, Selection::Task(vec!["t-819".into()]), 100).len(), 5);
    ledger.seal(TENANT, vec![packet(3, 2), packet(8194, 1)], 0).unwrap();
    assert_eq!((size(&ledger), export(&ledger, Selection::Task(vec!["t-0".into()]), 100).len()), (8196, 10));
}

#[test]
fn an_action_belongs_where_its_latest_entry_puts_it() {
    let (_folder, ledger) = fresh();
    ledger.seal(TENANT, packets(0..200, 1), 1).unwrap();
    ledger
        .seal(TENANT, vec![packet(11, 2), Unsealed { task_id: "t-19".into(), time: 500, ..packet(12, 2) }], 2)
        .unwrap();
    let task = export(&ledger, Selection::Task(vec!["t-1".into()]), 4);
    assert_eq!(ids(&task), ["a-10", "a-13", "a-14", "a-15", "a-16", "a-17", "a-18", "a-19", "a-11"]);
    assert_eq!(ids(&export(&ledger, Selection::Period(10..14), 1)), ["a-10", "a-13", "a-11"]);
    assert_eq!(ids(&export(&ledger, Selection::Period(199..501), 100)), ["a-199", "a-12"]);
    assert!(export(&ledger, Selection::Period(600..700), 100).is_empty());
}

#[test]
fn pages_share_a_checkpoint_while_the_log_grows() {
    let (_folder, ledger) = fresh();
    ledger.seal(TENANT, packets(0..4, 1), 1).unwrap();
    let first = ledger.export(TENANT, &Selection::Period(0..100), None, 2).unwrap();
    ledger.seal(TENANT, packets(0..80, 2), 2).unwrap();
    let second = ledger.export(TENANT, &Selection::Period(0..100), first.next.unwrap().parse().ok(), 2).unwrap();
    assert_eq!((&second.bundle.checkpoint, &second.next), (&first.bundle.checkpoint, &None));
    assert_eq!(ids(&second.bundle.verify(&ledger.keys(TENANT).unwrap().key, None).unwrap().actions), ["a-2", "a-3"]);
}

#[test]
fn tenants_have_their_own_logs_and_keys() {
    let (_folder, ledger) = fresh();
    let other = ledger.store.ensure_tenant("other").unwrap();
    ledger.seal(other, packets(0..3, 1), 1).unwrap();
    let key = ledger.keys(TENANT).unwrap().key;
    assert_ne!(ledger.rotate_key(other, 2).unwrap().retired, std::slice::from_ref(&key));
    assert_eq!((ledger.keys(TENANT).unwrap().key, size(&ledger)), (key, 0));
    assert_eq!(ledger.latest_packet(TENANT, "a-1").unwrap(), None);
}

#[test]
fn an_erased_body_leaves_the_tree_and_its_neighbours_whole() {
    let (_folder, ledger) = fresh();
    ledger.seal(TENANT, packets(0..5, 1), 1).unwrap();
    let checkpoint = ledger.checkpoint(TENANT).unwrap();
    rewrite_first_chunk(&ledger, |bodies| bodies[2] = None);
    assert_eq!(ledger.checkpoint(TENANT).unwrap(), checkpoint);
    ledger.seal(TENANT, packets(5..6, 1), 2).unwrap();
    assert_eq!(ids(&export(&ledger, Selection::Task(vec!["t-0".into()]), 10)), ["a-0", "a-1", "a-3", "a-4", "a-5"]);
    assert!(audit(&ledger, None).unwrap_err().message.starts_with("entry 2"));
}

#[test]
fn an_edited_body_is_never_signed_and_the_audit_names_it() {
    let (_folder, ledger) = fresh();
    ledger.seal(TENANT, packets(0..5, 1), 1).unwrap();
    rewrite_first_chunk(&ledger, |bodies| bodies[3].as_mut().unwrap().facts = packet(3, 9));
    assert!(matches!(ledger.export(TENANT, &Selection::Action("a-3".into()), None, 1), Err(Error::Damaged(3))));
    assert!(audit(&ledger, None).unwrap_err().message.starts_with("entry 3"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_calls_leave_each_actions_changes_in_order(
        calls in prop::collection::vec(prop::collection::vec((0..70u32, 0..3u32), 1..90), 1..7),
    ) {
        let (folder, ledger) = fresh();
        let (mut model, mut checkpoints) = (BTreeMap::<String, Vec<String>>::new(), Vec::new());
        for call in calls {
            checkpoints.push(ledger.checkpoint(TENANT).unwrap());
            open(&folder).seal(TENANT, call.iter().map(|(n, version)| packet(*n, *version)).collect(), 1).unwrap();
            for (n, version) in BTreeMap::from_iter(call) {
                let history = model.entry(format!("a-{n}")).or_default();
                history.push(packet(n, version).packet);
                history.dedup();
            }
        }
        let exported = export(&ledger, Selection::Period(0..70), 25).into_iter().map(|action| {
            (action.action_id, action.entries.iter().map(|entry| entry.packet.get().into()).collect::<Vec<String>>())
        });
        prop_assert_eq!(exported.collect::<BTreeMap<_, _>>(), model);
        let keys = Keyring::new(&ledger.keys(TENANT).unwrap().key, &[]);
        for (earlier, note) in &checkpoints {
            prop_assert!(ledger.consistency(TENANT, earlier.size).unwrap().verify(earlier, &keys).is_ok());
            prop_assert!(audit(&ledger, Some(note)).is_ok());
        }
    }
}
