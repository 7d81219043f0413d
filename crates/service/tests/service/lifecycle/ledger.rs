//! An erasure reads and writes only the part of the ledger that is its subject's.

use runfacts_model::time::DAY;
use runfacts_store::database::Sql;

use super::*;

#[test]
fn an_erasure_reads_only_its_subjects_chunks_and_leaves_no_key_to_their_old_copies() {
    let world = World::new();
    let others = |from: usize| {
        let proposed = |n| step("proposed", 0.0, json!({"action_id": format!("other-{n}"), "effect_class": "write"}));
        world.send(&Vec::from_iter((from..from + 64).map(proposed)));
        world.fold();
    };
    others(0);
    world.refund("hers", "ana", "lee");
    world.refund("bens", "ben", "ana");
    world.refund("task", "cy", "lee");
    world.refund("run", "cy", "lee");
    others(64);
    let ana = world.pseudonym("hers");
    // From here on only the ledger knows of them.
    world.after(500 * DAY);
    let before = world.chunks();
    let keys = Vec::from_iter(before.iter().map(|chunk| hex::encode(chunk.key)));
    let put_first = |bytes: Vec<u8>| {
        world.control().database().execute("UPDATE ledger_chunks SET bodies = ?1 WHERE number = 0", &[&bytes]).unwrap()
    };

    put_first(b"a search that reads this fails".into());
    for what in [json!({"person": "ana"}), json!({"task": "task-task"}), json!({"run": trace("run")})] {
        world.erase(what);
    }
    world.tend();
    put_first(before[0].bytes.clone());
    assert_eq!([1, 2, 3].map(|id| world.erasure(id).removed.evidence_entries), [2, 1, 1]);
    assert_eq!(world.on_disk(&[&ana, &keys[0], &keys[1]]), [&keys[0]]);
    assert_eq!(world.audit_evidence().removed, 4);
}
