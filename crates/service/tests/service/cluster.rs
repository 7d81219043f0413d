//! What only a cluster does. The rest of this suite runs on one too: see `backend`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use runfacts_model::time::MINUTE;
use runfacts_model::vocabulary::Role;
use runfacts_service::access::create_key;
use runfacts_service::ingest::Payload;
use runfacts_service::migrate::migrate;
use runfacts_service::{Config, Error, Service};
use runfacts_store::database::Sql;
use serde_json::{Value, json};

use crate::backend::Backend;
use crate::support::*;

fn refusal(config: Config) -> String {
    let folder = tempfile::tempdir().unwrap();
    Service::open(folder.path(), config, Arc::new(|| 0)).err().expect("a refusal").to_string()
}

#[test]
fn half_a_cluster_is_refused() {
    assert!(refusal(Config::parse("clickhouse_url = 'http://127.0.0.1:1'").unwrap()).contains("needs both"));
    assert!(Config::parse("clickhouse_url = 8123").unwrap_err().to_string().contains("a list of shards"));
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_node_with_other_secrets_or_other_shards_does_not_start() {
    let world = World::on(Backend::cluster(), "");
    let (urls, keys) = (world.backend.urls(), format!("pseudonym_key = '{0}'\nsigning_key = '{0}'", "1".repeat(64)));
    let problem = |config: String| refusal(Config::parse(&config).unwrap());
    assert!(problem(urls.clone()).contains("RUNFACTS_PSEUDONYM_KEY"));
    assert!(problem(format!("{urls}{keys}")).contains("the signing key in the config's `signing_key` is not the key"));

    let (postgres, shards) = urls.split_once("clickhouse_url = ").unwrap();
    let [first, second]: [String; 2] = serde_json::from_str(shards).unwrap();
    let with = |shards: &[&str]| problem(format!("{postgres}clickhouse_url = {shards:?}"));
    assert!(with(&[&first]).contains("cannot be changed"));
    assert!(with(&[&second, &first]).contains("belongs to another shard"));
    assert!(with(&[&first, &format!("{second}_typo")]).contains("has no data of this cluster"));
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn nodes_that_fold_at_once_join_the_runs_of_each_task() {
    let first = World::on(Backend::cluster(), "");
    let nodes = [first.peer(), first.peer(), first];
    std::thread::scope(|scope| {
        for (attempt, node) in nodes.iter().enumerate() {
            scope.spawn(move || {
                for task in 0..8 {
                    // Only the fold can tell that a span's task is shared.
                    let attributes = json!({"runfacts.task_id": format!("task-{task}")});
                    node.send_spans(&[agent(&format!("{task}-{attempt}"), 10.0 * attempt as f64, attributes)]);
                    node.send(&[with(started()[attempt].clone(), json!({"action_id": format!("a{task}")}))]);
                    node.fold();
                }
            });
        }
    });
    let runs = nodes[0].ask(Service::runs, [("agent", "support")]);
    let latest = runs["runs"].as_array().unwrap().iter().filter(|run| run["task_succeeded"] == true);
    assert_eq!((runs["runs"].as_array().unwrap().len(), latest.count()), (24, 8));

    // Folding everything again adds an entry wherever the last one was stale.
    let size = || nodes[1].service.checkpoint(&nodes[1].admin).unwrap().says.size;
    let before = size();
    nodes[2]
        .send(&Vec::from_iter((0..8).map(|task| with(started()[0].clone(), json!({"action_id": format!("a{task}")})))));
    assert!(before >= 8 && size() == before);
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn every_node_counts_what_any_was_sent() {
    let first = World::on(Backend::cluster(), "");
    let nodes = [first.peer(), first];
    nodes[0].send(&started());
    nodes[1].send(&[state(4.0, "COMPLETED")]);
    let refusal = nodes[0].ingest(nodes[0].admin, Payload::Events, b"{").unwrap_err();
    nodes[0].service.count_refusal(&nodes[0].admin, &refusal);
    [0, 1, 0].into_iter().for_each(|node| nodes[node].service.exchange_notes().unwrap());
    for node in &nodes {
        let health = json!(node.service.health(&node.admin).unwrap());
        assert_has(&health, json!({"requests": 3, "accepted": 4, "refused_requests": 1}));
    }
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_revoked_key_is_refused_by_a_node_whose_fold_is_held_up() {
    let world = World::on(Backend::cluster(), "");
    let (control, other) = (world.control(), world.control());
    let key = create_key(&*control, "default", Role::Viewer, None, 0, None).unwrap();
    world.service.authenticate(Some(&key)).unwrap();
    world.service.start_worker().unwrap();
    let is_refused = control.database().transaction("a stall", |sql| {
        // Each turn begins with a look at this table.
        sql.script("LOCK deadlines")?;
        sleep(Duration::from_millis(1500));
        other.database().script("UPDATE keys SET revoked = 1")?;
        Ok((0..100).any(|_| {
            sleep(Duration::from_millis(100));
            world.service.authenticate(Some(&key)).is_err()
        }))
    });
    world.service.close().unwrap();
    assert!(is_refused.unwrap());
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn an_interrupted_migration_is_finished_with_the_same_answers() {
    let keys = format!("pseudonym_key = '{}'\nsigning_key = '{}'", "1".repeat(64), "2".repeat(64));
    let (old, cluster) = (World::embedded(&keys), Backend::cluster());
    old.send(&started());
    old.send_spans(&Vec::from_iter((0..5000).map(|run| agent(&run.to_string(), 1.0, json!({})))));
    old.key("acme", Role::Viewer);
    let answers = |world: &World| -> [Value; 5] {
        let evidence = world.service.action_evidence(&world.admin, "a").unwrap();
        let (stats, runs) = (world.ask(Service::run_stats, []), world.ask(Service::runs, []));
        [stats, runs, world.run("r"), json!(evidence), json!(world.service.evidence_keys(&world.admin).unwrap())]
    };
    let before = answers(&old);
    let World { service, folder, admin, .. } = old;
    let (config, clock) = (cluster.config(""), Arc::new(|| START));
    assert!(migrate(folder.path(), &config, clock.clone(), &mut |_, _| ()).unwrap_err().to_string().contains("in use"));
    drop(service);

    let mut interrupt = |done, _| assert!(done < 4000, "the interruption");
    assert!(catch_unwind(AssertUnwindSafe(|| migrate(folder.path(), &config, clock.clone(), &mut interrupt))).is_err());
    assert!(refusal(cluster.config("")).contains("half filled"));
    let moved = migrate(folder.path(), &config, clock.clone(), &mut |_, _| ()).unwrap();
    assert_eq!((moved.tenants, moved.traces, moved.evidence_entries), (2, 5001, 1));
    let reopened = Service::open(folder.path(), Config::parse(&keys).unwrap(), clock);
    assert!(matches!(reopened, Err(Error::Setup(problem)) if problem.contains("moved to a cluster")));

    let new = World::joining(cluster, admin);
    assert_eq!(answers(&new), before);
    // Ids go on, and so do deadlines and the log.
    new.key("third", Role::Viewer);
    new.wait(20 * MINUTE);
    assert_eq!(new.ask(Service::actions, [])["actions"][0]["effect"], "unknown");
    assert_eq!(new.service.checkpoint(&admin).unwrap().says.size, 2);
}
