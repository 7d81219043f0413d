//! Search, the overview, the map, the drill, and runs as they change.

use std::collections::BTreeSet;

use runfacts_model::time::{HOUR, MINUTE, SECOND};
use runfacts_model::vocabulary::{Incident, Role};
use runfacts_service::judge::Label;
use runfacts_service::{Error, Service};
use serde_json::{Value, json};

use crate::support::*;

fn tool(run: &str, id: u64, name: &str) -> Value {
    span(run, id, 1, id as f64, json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}))
}

/// A run of the agent `support`, which calls these tools in order.
fn calling(run: &str, version: &str, tools: &[&str]) -> Vec<Value> {
    let calls = tools.iter().zip(2..).map(|(name, id)| tool(run, id, name));
    calls.chain([agent(run, 0.0, json!({"runfacts.agent_version": version}))]).collect()
}

fn refund() -> Vec<Value> {
    let admitted = json!({
        "task_id": "t,1", "conversation_id": "c-1", "actor": "jane@example.com", "agent": "support",
        "agent_version": "7", "task_type": "refund", "trigger": "chat", "reference": "msg-1",
    });
    let mut events = vec![event("run.admitted", 0.0, admitted)];
    events.extend(started());
    events.extend([step("finished", 4.0, json!({"result": "timeout"})), state(5.0, "FAILED")]);
    events
}

fn drill(world: &World, id: &str) -> Value {
    world.fold();
    world.service.drill(&world.admin, id, |drill| json!(drill)).unwrap()
}

#[test]
fn any_id_is_found_and_only_in_its_tenant() {
    let world = World::new();
    world.send(&refund());
    world.send(&[step("receipt", 6.0, json!({"receipt": "confirmed", "transaction_id": "re_1"}))]);
    world.send(&[json!({"event_name": "agent.action.receipt", "idempotency_key": "lost", "receipt": "failed"})]);
    world.send(&[step("approval", 0.5, json!({"approval": "granted", "approver": "lee@example.com"}))]);
    let (other, run) = (world.key("other", Role::Admin), trace("r"));
    for (typed, kind) in [
        ("r", "run"),
        (&run.to_uppercase(), "run"),
        (&run[..8], "run"),
        (&format!("{}…", &run[..12]), "run"),
        (" t,1 ", "task"),
        ("c-1", "conversation"),
        ("a", "action"),
        ("re_1", "transaction"),
        ("k", "idempotency_key"),
        ("jane@example.com", "person"),
        ("lee@example.com", "person"),
        (world.run("r")["actor"].as_str().unwrap(), "person"),
        ("lost", "unmatched_receipt"),
    ] {
        let found = world.ask(Service::search, [("q", typed)]);
        assert_eq!(each(&found["matches"], "kind"), json!([kind]), "{typed}");
        assert!(!found.to_string().contains("jane"));
        assert!(kind == "unmatched_receipt" || found.to_string().contains(&run), "{typed} leads to its run");
        assert!(world.service.search(&other, [("q", typed)].into()).unwrap().matches.is_empty());
    }
    for typed in ["nobody", &run[..7], "00000000", "ffffffff"] {
        assert_eq!(world.ask(Service::search, [("q", typed)]), json!({"matches": []}), "{typed}");
    }
    let approver = world.ask(Service::search, [("q", "lee@example.com")])["matches"][0].take();
    let pseudonym = approver["id"].as_str().unwrap();
    assert_eq!(approver["path"], format!("/api/v1/runs?person={pseudonym}"));
    let listed = |filter| world.ask(Service::runs, [(filter, pseudonym)])["runs"].as_array().unwrap().len();
    assert_eq!([listed("person"), listed("actor")], [1, 0]);
    assert!(matches!(world.service.search(&world.admin, [("q", " ")].into()), Err(Error::BadRequest(_))));
}

#[test]
fn a_concern_lasts_until_it_is_dealt_with() {
    let world = World::new();
    let mut events = refund();
    events[2]["decision"] = "deny".into();
    events.push(with(state(1.0, "WAITING_APPROVAL"), json!({"run_id": "waiting"})));
    world.send(&events);
    let counts = || each(&world.ask(Service::attention, [])["concerns"], "count");
    assert_eq!(counts(), json!([1, 1, 0, 1]));
    let concerns = &world.ask(Service::overview, [("agent", "support"), ("from", "1s")])["concerns"];
    assert_eq!(each(concerns, "count"), json!([1, 1, 0, 0]), "a filter holds, and a period does not");
    assert_eq!(concerns[1]["list"], "/api/v1/actions?agent=support&finding=unknown_outcome");
    assert_eq!(each(&concerns[1]["actions"], "action_id"), json!(["a"]));

    world
        .service
        .label(&world.admin, "r", &Label { incident: Some(Incident::PolicyError), ..Label::default() })
        .unwrap();
    assert_eq!(counts(), json!([0, 1, 0, 1]));
    world.send(&[step("receipt", 6.0, json!({"receipt": "failed"}))]);
    assert_eq!(counts(), json!([0, 0, 0, 1]));
}

#[test]
fn the_trend_has_every_period_and_agrees_with_the_totals() {
    let world = World::new();
    assert_has(&world.ask(Service::trend, []), json!({"first": null, "periods": []}));
    let ended = |run, seconds, to| with(state(seconds, to), json!({"run_id": run}));
    world.send(&[ended("a", 0.0, "COMPLETED"), ended("b", 1.0, "FAILED"), ended("c", 125.0, "COMPLETED")]);
    let trend = world.ask(Service::trend, []);
    assert_eq!(trend["every_ms"], 60_000.0);
    assert_eq!(each(&trend["periods"], "success"), json!([0.5, null, 1.0]));
    let totals = &world.ask(Service::run_stats, [])["groups"][0];
    for figure in ["runs", "status", "tasks", "succeeded_tasks", "cost_per_success_usd", "duration_ms"] {
        assert_eq!(trend["overall"][figure], totals[figure], "{figure}");
    }
    assert!(world.service.trend(&world.admin, [("every", "1m"), ("from", "7d")].into()).is_err());
}

#[test]
fn the_map_follows_the_exact_order_and_leads_to_runs() {
    let world = World::new();
    world.send_spans(&calling("aba", "1", &["a", "b", "a"]));
    world.send_spans(&calling("aab", "2", &["a", "a", "b"]));
    world.send(&[event("handoff", 3.5, json!({"trace_id": trace("aab"), "run_id": null, "to_agent": "billing"}))]);
    let edges = |map: &Value| -> BTreeSet<String> {
        let edge = |edge: &Value| format!("{} {} {}", edge["from"], edge["to"], edge["runs"]).replace('"', "");
        map["edges"].as_array().unwrap().iter().map(edge).collect()
    };
    let map = world.ask(Service::map, []);
    let expected = [
        "start:start agent:support 2",
        "agent:support tool:a 2",
        "tool:a tool:b 1",
        "tool:b tool:a 1",
        "tool:a end:completed 1",
        "tool:a tool:a 1",
        "tool:a agent:billing 1",
        "agent:billing tool:b 1",
        "tool:b end:completed 1",
    ];
    assert_eq!(edges(&map), expected.map(String::from).into());
    let back = map["edges"].as_array().unwrap().iter().find(|edge| edge["from"] == "tool:b" && edge["to"] == "tool:a");
    assert_eq!(back.unwrap()["list"], format!("/api/v1/runs?run_id={}", trace("aba")));
    assert_eq!(edges(&world.ask(Service::map, [("agent_version", "1")])).len(), 5);
    assert_has(&world.ask(Service::map, [("limit", "1")]), json!({"runs": 1, "matching_runs": 2}));
}

#[test]
fn a_comparison_sees_a_change_of_order_alone() {
    let world = World::new();
    for number in 0..20 {
        world.send_spans(&calling(&format!("old-{number}"), "1", &["a", "a", "b"]));
        world.send_spans(&calling(&format!("new-{number}"), "2", &["a", "b", "a"]));
    }
    let answer = world.ask(Service::compare, [("baseline.agent_version", "1"), ("candidate.agent_version", "2")]);
    let commoner = answer["sequences"].as_array().unwrap().iter().find(|shift| shift["candidate"] == 1.0).unwrap();
    assert_eq!(each(&commoner["tools"], "tool"), json!(["a", "b", "a"]));
}

#[test]
fn the_drill_names_what_is_lacking_until_it_arrives() {
    let world = World::new();
    world.send(&refund());
    let lacking = |drill: &Value| each(&drill["lacks"], "answer");
    let before = drill(&world, "t,1");
    assert_eq!(lacking(&before), json!(["evidence", "models_and_tools", "side_effect", "response", "outcome"]));
    assert_has(&before["request"], json!({"trigger": "chat", "reference": "msg-1", "conversation_id": "c-1"}));
    assert_eq!(before["releases"], json!([{"agent": "support", "agent_version": "7"}]));

    world.send(&[
        event("retrieval", 0.5, json!({"query_id": "q", "source": "kb"})),
        event("retrieval.document", 0.6, json!({"query_id": "q", "document_id": "doc-9", "cited": true})),
        step("receipt", 6.0, json!({"receipt": "confirmed", "transaction_id": "re_1"})),
        event("response", 7.0, json!({"reference": "msg-2"})),
        json!({"event_name": "agent.outcome", "task_id": "t,1", "outcome": "corrected", "time": at(60.0)}),
        event("run.admitted", 2.0, json!({"run_id": "child", "parent_id": "r"})),
        event(
            "run.admitted",
            9.0,
            json!({"run_id": "same", "agent": "support", "agent_version": "7", "task_type": "refund"}),
        ),
        event(
            "run.admitted",
            9.0,
            json!({"run_id": "next", "agent": "support", "agent_version": "8", "task_type": "refund"}),
        ),
    ]);
    world.send_spans(&[span(
        "child",
        1,
        0,
        2.0,
        json!({"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}),
    )]);
    let after = drill(&world, "r");
    assert_eq!(lacking(&after), json!([]));
    assert_eq!(each(&after["runs"], "is_child"), json!([false, true]));
    assert_eq!(after["evidence"][0]["results"][0]["document_id"], "doc-9");
    assert_eq!(after["models"], json!({"m": {"calls": 1, "errors": 0}}));
    assert_has(&after["actions"][0], json!({"decision": "allow", "transaction_ids": ["re_1"]}));
    assert_eq!([&after["response"]["reference"], &after["outcomes"][0]["outcome"]], ["msg-2", "corrected"]);
    assert_eq!(after["cohort"]["runs"], 2);

    let other = world.key("other", Role::Admin);
    assert!(matches!(world.service.drill(&other, "t,1", |_| ()), Err(Error::NotFound(_))));
}

/// The ids of all that changed since the cursor, read in small pages.
fn follow(world: &World, cursor: &mut String, filter: (&str, &str)) -> BTreeSet<String> {
    let_changes_show(world);
    let mut ids = BTreeSet::new();
    loop {
        let page = world.ask(Service::changes, [("cursor", cursor), ("limit", "3"), filter]);
        ids.extend(page["runs"].as_array().unwrap().iter().map(|run| run["run_id"].as_str().unwrap().to_owned()));
        *cursor = page["next"].as_str().unwrap().into();
        if page["more"] == false {
            return ids;
        }
    }
}

/// A cluster allows for the other nodes' clocks.
fn let_changes_show(world: &World) {
    if world.backend.is_cluster() {
        world.fold();
        world.wait(4 * SECOND);
    }
}

#[test]
fn no_change_is_missed_whatever_a_runs_age_and_across_a_restart() {
    let mut world = World::new();
    let of = |run: &str, seconds, to| with(state(seconds, to), json!({"run_id": run}));
    let (any, set) = (("status", ""), |ids: &[&str]| BTreeSet::from_iter(ids.iter().map(|id| id.to_string())));
    world.send(&[of("before", 0.0, "PLANNING"), of("quiet", 0.0, "PLANNING")]);
    let_changes_show(&world);
    let mut cursor = world.ask(Service::changes, [])["next"].as_str().unwrap().to_owned();
    let mut of_failed = cursor.clone();
    assert_eq!(follow(&world, &mut cursor, any), set(&[]));

    let old: Vec<String> = (0..10).map(|number| format!("old-{number}")).collect();
    world.send(&Vec::from_iter(old.iter().map(|run| of(run, -86_400.0, "COMPLETED"))));
    assert_eq!(follow(&world, &mut cursor, any), old.into_iter().collect());

    world.wait(MINUTE);
    world.send(&[of("before", 1.0, "FAILED")]);
    world = world.restart();
    world.wait(MINUTE);
    assert_eq!(follow(&world, &mut cursor, any), set(&["before"]));
    assert_eq!(follow(&world, &mut of_failed, ("status", "failed")), set(&["before"]));

    // The clock alone changes a run that has fallen silent.
    world.wait(HOUR);
    assert!(follow(&world, &mut cursor, any).contains("quiet"));
    assert_eq!(follow(&world, &mut cursor, any), set(&[]));
}
