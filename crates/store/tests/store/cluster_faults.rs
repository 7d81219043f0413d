//! The cluster's store when a database or a node misbehaves. They need `tests/cluster/databases.py`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use runfacts_model::query::{Items, List, Selection};
use runfacts_model::summary::Summary;
use runfacts_model::time::{MILLISECOND, SECOND};
use runfacts_model::{Home, Tenant};
use runfacts_store::cluster::Cluster;
use runfacts_store::control::documents::{DocumentStore, Kind};
use runfacts_store::control::{Control, SCHEMA};
use runfacts_store::database::{Database, Sql};
use runfacts_store::telemetry::{Error, Telemetry, Turns};
use url::Url;

use crate::cluster::{all_homes, append_at, end_leases, new_cluster, node, numbered, put};
use crate::support::*;

fn everything() -> Selection {
    Selection::all(Tenant(0), Items::HOMES)
}

fn records(cluster: &Cluster) -> usize {
    cluster.records(&[home(0, 1)]).unwrap().by_home().map(|(_, all)| all.len()).sum()
}

/// The same shards, each behind a relay that shows `meet` a request's bytes from `words` on before it passes them.
fn relayed(
    shards: &[Vec<String>],
    words: &'static str,
    meet: impl Fn(&mut [u8]) + Clone + Send + 'static,
) -> Vec<Vec<String>> {
    let relay = |url: &String| {
        let (mut url, listener) = (Url::parse(url).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (address, meet) = (url.socket_addrs(|| None).unwrap(), meet.clone());
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let (mut server, meet) = (TcpStream::connect(&address[..]).unwrap(), meet.clone());
                let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(std::net::Shutdown::Both)));
                std::thread::spawn(move || {
                    let mut bytes = vec![0; 1 << 20];
                    while let Ok(length @ 1..) = client.read(&mut bytes) {
                        if let Some(at) = bytes[..length].windows(words.len()).position(|at| at == words.as_bytes()) {
                            meet(&mut bytes[at..length]);
                        }
                        _ = server.write_all(&bytes[..length]);
                    }
                    _ = server.shutdown(std::net::Shutdown::Both);
                });
            }
        });
        url.to_string()
    };
    shards.iter().map(|urls| urls.iter().map(relay).collect()).collect()
}

fn overwrite(text: &'static str) -> impl Fn(&mut [u8]) + Clone + Send + 'static {
    move |bytes: &mut [u8]| bytes[..text.len()].copy_from_slice(text.as_bytes())
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_backup_that_begins_during_a_scrub_does_not_stop_intake() {
    let (postgres, shards) = new_cluster("backup");
    let (database, cluster) = node(&postgres, &shards);
    // It has no snapshot, and so is not among the older transactions that a scrub waits for.
    let backup = Database::postgres(&postgres, &SCHEMA).unwrap();
    backup.script("SET idle_in_transaction_session_timeout = '60s'; BEGIN; LOCK changes IN ACCESS SHARE MODE").unwrap();
    // Other tests' transactions may put it off earlier.
    let mut failures = (0..10).map(|_| database.scrub(&["changes"]).unwrap_err());
    assert!(failures.any(|error| error.may_pass() && error.to_string().contains("lock timeout")));
    append_at(&cluster, 1);
    backup.script("COMMIT").unwrap();
    assert!((0..10).any(|_| database.scrub(&["changes"]).is_ok()));
    assert_eq!(database.one("SHOW lock_timeout", &[]).unwrap().get::<String>(0).unwrap(), "15s");
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn what_a_restored_postgres_has_missed_is_folded_and_can_be_removed() {
    let (postgres, shards) = new_cluster("restored");
    let (database, earlier) = node(&postgres, &shards);
    (1..=5).for_each(|second| append_at(&earlier, second));
    database.script("DELETE FROM changes; ALTER SEQUENCE pieces RESTART").unwrap();

    let (_, cluster) = node(&postgres, &shards);
    put(&cluster, &[numbered(1)]);
    assert_eq!((all_homes(&cluster), records(&cluster)), (vec![numbered(1)], 5));
    node(&postgres, &shards).1.take_turns(Turns::All, 0, &mut || panic!("nothing is missed any more")).unwrap();
    cluster.hide(&everything()).unwrap();
    assert_eq!(records(&cluster), 0);
}

/// Runs `meanwhile` on a second node, while the first is hiding tenant 0's one home and has stalled before a statement.
fn stall_in_a_removal(name: &str, words: &'static str, meanwhile: impl FnOnce(&Database, &Cluster)) -> Cluster {
    let (postgres, shards) = new_cluster(name);
    let (database, other) = node(&postgres, &shards);
    append_at(&other, 1);
    put(&other, &[numbered(1)]);
    let pause = Arc::new(Barrier::new(2));
    let paused = pause.clone();
    let stall = move |_: &mut [u8]| _ = (paused.wait(), paused.wait());
    let (_, stalled) = node(&postgres, &relayed(&shards, words, stall));
    std::thread::scope(|scope| {
        scope.spawn(|| stalled.hide(&everything()));
        pause.wait();
        let outcome = catch_unwind(AssertUnwindSafe(|| meanwhile(&database, &other)));
        pause.wait();
        outcome.unwrap();
    });
    assert!((0..10).any(|_| other.purge().is_ok_and(|is_done| is_done)));
    other
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn what_is_there_when_a_hold_is_placed_stays_wherever_a_removal_stalled() {
    let stalls = [
        ("'records', id", 1),
        ("'summaries', id", 1),
        ("'decided' WHERE", 1),
        ("DELETE FROM records", 0),
        ("DELETE FROM summaries", 0),
    ];
    for (at, (words, kept)) in stalls.into_iter().enumerate() {
        let is_kept = |node: &Cluster| assert_eq!((all_homes(node).len(), records(node)), (kept, kept), "{words}");
        is_kept(&stall_in_a_removal(&format!("held{at}"), words, |database, other| {
            end_leases(database);
            other.stop_stalled_removals(Tenant(0)).unwrap();
            is_kept(other);
        }));
    }
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_purge_ends_a_removal_that_was_given_up() {
    let other = stall_in_a_removal("given_up", "'decided' WHERE", |database, other| {
        end_leases(database);
        assert!(other.purge().unwrap());
    });
    assert_eq!((all_homes(&other).len(), records(&other)), (1, 1));
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_long_removal_holds_up_no_other_tenants_and_loses_nothing_to_a_purge() {
    let other = stall_in_a_removal("long", "'decided' WHERE", |database, other| {
        let Home { tenant, id } = home(1, 1);
        assert_eq!(database.ensure_tenant("other").unwrap(), tenant);
        other.append(batch(1, &[(1, 1)])).blocking_recv().unwrap().unwrap();
        let mut fold = || other.put(vec![Summary { tenant, id, ..Summary::default() }]).and(other.settle()).is_ok();
        other.take_turns(Turns::Of(tenant), 0, &mut fold).unwrap();
        other.hide(&Selection::all(tenant, Items::HOMES)).unwrap();
        assert_eq!(other.records(&[home(1, 1)]).unwrap().by_home().count(), 0);
        assert!(!(0..10).find_map(|_| other.purge().ok()).unwrap());
    });
    assert_eq!((all_homes(&other).len(), records(&other)), (0, 0));
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_batch_that_has_not_met_the_last_tombstones_is_never_stored() {
    let (postgres, shards) = new_cluster("stale");
    let (database, cluster) = node(&postgres, &shards);
    database.add_document(Tenant(0), Kind::Tombstones, None, false, &|_, _| "{}".into()).unwrap();
    let [stale, current] = [0, 1].map(|seen| cluster.append_screened(batch(0, &[(1, 1)]), seen));
    assert!(matches!(stale.blocking_recv().unwrap(), Err(Error::Stale)));
    current.blocking_recv().unwrap().unwrap();
    assert_eq!((records(&cluster), cluster.append_problem()), (1, None));
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_databases_own_settings_neither_weaken_a_commit_nor_cut_a_statement_short() {
    let (postgres, _) = new_cluster("settings");
    let setting = |options: &str, select: &str| {
        let database = Database::postgres(&format!("{postgres}?options=-c{options}"), &SCHEMA).unwrap();
        database.one(select, &[]).unwrap().get::<String>(0).unwrap()
    };
    // A reload of the server's settings does not reach what a session has set itself.
    let commit = "SELECT setting || ' by ' || source FROM pg_settings WHERE name = 'synchronous_commit'";
    assert_eq!(setting("synchronous_commit%3Doff", commit), "on by session");
    assert_eq!(setting("synchronous_commit%3Dremote_apply", commit), "remote_apply by session");
    assert_eq!(setting("statement_timeout%3D60000", "SHOW statement_timeout"), "0");
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn readers_of_changes_stay_behind_a_turn_that_is_under_way() {
    let (postgres, shards) = new_cluster("slow");
    let [(_, slow), (_, other)] = [(); 2].map(|()| node(&postgres, &shards));
    append_at(&slow, 1);
    let mut behind = 0;
    let mut fold = || {
        std::thread::sleep(Duration::from_millis(300));
        behind = other.visible_after(Tenant(0)).unwrap();
        slow.settle().is_ok()
    };
    slow.take_turns(Turns::All, 0, &mut fold).unwrap();
    assert!(behind >= 3 * SECOND + 290 * MILLISECOND);
    assert_eq!(other.visible_after(Tenant(0)).unwrap(), 3 * SECOND);
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_server_that_answers_and_takes_no_insert_is_a_problem() {
    let (postgres, shards) = new_cluster("refusing");
    let (_, cluster) = node(&postgres, &relayed(&shards, "INTO+records", overwrite("INTO+nowhere")));
    assert!(cluster.append(batch(0, &[(1, 1)])).blocking_recv().unwrap().is_err());
    assert!(cluster.append_problem().unwrap().contains("UNKNOWN_TABLE"));

    let (_, cluster) = node(&postgres, &relayed(&shards, "TABLE records", overwrite("TABLE nowhere")));
    let began = Instant::now();
    while !cluster.problem().is_some_and(|problem| problem.contains("UNKNOWN_TABLE")) {
        assert!(began.elapsed() < Duration::from_secs(30));
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_shortage_of_memory_may_pass_unless_the_limit_is_the_statements_own() {
    let (postgres, shards) = new_cluster("memory");
    let (_, cluster) = node(&postgres, &shards);
    append_at(&cluster, 1);
    put(&cluster, &[numbered(1)]);
    const SPARE: &str = "compile_expressions=0&compile_aggregate_expressions=0&compile_sort_description=0";
    let failure = |setting: &'static str| {
        let limit = move |bytes: &mut [u8]| {
            if String::from_utf8_lossy(bytes).contains("use_skip_indexes_if_final") {
                let text = format!("{:0<1$}1", format!("max_untracked_memory=0&{setting}="), SPARE.len() - 1);
                bytes[..text.len()].copy_from_slice(text.as_bytes());
            }
        };
        let (_, cluster) = node(&postgres, &relayed(&shards, SPARE, limit));
        cluster.list(&List { selection: everything(), after: None, limit: 1 }).unwrap_err()
    };
    let (own, other) = (failure("max_memory_usage"), failure("memory_tracker_fault_probability"));
    assert!(matches!(&own, Error::Failed(problem) if problem.contains("MEMORY_LIMIT")), "{own}");
    assert!(matches!(&other, Error::Unavailable(problem) if problem.contains("MEMORY_LIMIT")), "{other}");
}

/// There is no Keeper here, so the tables are plain ones, and none can be made on the empty replica.
#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_replica_that_lost_its_disk_is_passed_over() {
    let (postgres, shards) = new_cluster("emptied");
    let (database, cluster) = node(&postgres, &shards);
    append_at(&cluster, 1);
    put(&cluster, &[numbered(1)]);
    database.script("UPDATE facts SET value = replace(value, 'single', 'replicated') WHERE name = 'shards'").unwrap();
    let replicas = Vec::from_iter(shards.iter().map(|urls| vec![format!("{}_empty", urls[0]), urls[0].clone()]));
    let (_, cluster) = node(&postgres, &relayed(&replicas, "SYSTEM SYNC", overwrite("SELECT 1 --")));
    assert_eq!((all_homes(&cluster), records(&cluster)), (vec![numbered(1)], 1));
}
