//! The cluster's store when a database or a node misbehaves. They need `tests/cluster/databases.py`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use runfacts_model::Tenant;
use runfacts_model::query::{Items, List, Selection};
use runfacts_model::time::{MILLISECOND, SECOND};
use runfacts_store::cluster::Cluster;
use runfacts_store::control::SCHEMA;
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

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_node_that_stalled_in_a_removal_removes_nothing_after_a_hold() {
    let (postgres, shards) = new_cluster("held");
    let (database, other) = node(&postgres, &shards);
    append_at(&other, 1);
    put(&other, &[numbered(1)]);
    let pause = Arc::new(Barrier::new(2));
    let paused = pause.clone();
    let stall = move |_: &mut [u8]| _ = (paused.wait(), paused.wait());
    let (_, stalled) = node(&postgres, &relayed(&shards, "INSERT INTO doomed SELECT 'records'", stall));
    std::thread::scope(|scope| {
        let hiding = scope.spawn(|| stalled.hide(&everything()));
        pause.wait();
        end_leases(&database);
        let stopped = other.stop_stalled_removals(Tenant(0));
        pause.wait();
        assert!(stopped.is_ok() && hiding.join().unwrap().is_err());
    });
    assert!(other.purge().unwrap());
    assert_eq!((all_homes(&other), records(&other)), (vec![numbered(1)], 1));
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
