//! States, budgets, tasks, conversations, retrieval and labels.

use runfacts_model::limits::{LINKED_RUNS, SPANS_PER_RUN};
use runfacts_model::vocabulary::Incident;
use runfacts_service::judge::Label;
use runfacts_service::{Error, Service};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn states_give_their_times_retries_and_gaps() {
    let world = World::new();
    let retry = json!({"from": "WAITING_TOOL", "attempt": 2, "reason_code": "DEPENDENCY_TIMEOUT_UNKNOWN"});
    world.send(&[
        event("run.admitted", 0.0, json!({})),
        state(1.0, "WAITING_TOOL"),
        with(state(4.0, "RUNNABLE"), retry),
        state(4.5, "COMPLETED"),
    ]);
    let run = world.run("r");
    assert_has(
        &run,
        json!({"gaps": [], "time_in_state_ms": {"ADMITTED": 1000.0, "WAITING_TOOL": 3000.0, "RUNNABLE": 500.0}}),
    );
    assert_eq!(
        run["retries"],
        json!([{"from": "WAITING_TOOL", "to": "RUNNABLE", "reason_code": "DEPENDENCY_TIMEOUT_UNKNOWN"}])
    );

    world.send(&[with(state(2.0, "WAITING_TOOL"), json!({"from": "PLANNING"})), state(9.0, "PLANNING")]);
    assert_has(
        &world.run("r"),
        json!({"status": "completed", "gaps": ["impossible_transition", "missing_transition"]}),
    );
}

#[test]
fn events_without_times_keep_their_order_in_the_request() {
    let world = World::new();
    let untimed = |to| json!({"event_name": "agent.state.transition", "run_id": "r", "to": to});
    world.send(&["WAITING_APPROVAL", "RUNNABLE", "WAITING_MODEL", "PLANNING"].map(untimed));
    assert_eq!(
        each(&world.run("r")["transitions"], "to"),
        json!(["WAITING_APPROVAL", "RUNNABLE", "WAITING_MODEL", "PLANNING"])
    );
}

#[test]
fn a_budget_is_exceeded_by_what_was_reported_or_what_was_seen() {
    let world = World::new();
    let spend = with(state(1.0, "PLANNING"), json!({"budget_delta": {"cost_usd": -0.1}}));
    world.send(&[
        event("run.admitted", 0.0, json!({"budget": {"cost_usd": 0.3, "input_tokens": 100}})),
        spend.clone(),
        with(spend, json!({"time": at(2.0), "budget_delta.cost_usd": null})),
    ]);
    world.send(&[with(state(3.0, "PLANNING"), json!({"budget_delta.cost_usd": -0.1}))]);
    assert_has(
        &world.run("r")["budgets"][1],
        json!({"dimension": "cost_usd", "spent": 0.3, "remaining": 0.0, "exceeded": false}),
    );
    world.send_spans(&[agent("r", 0.0, json!({"gen_ai.usage.input_tokens": 101}))]);
    let run = world.run("r");
    assert_has(&run["budgets"][0], json!({"dimension": "input_tokens", "remaining": -1.0, "exceeded": true}));
    assert_eq!(run["findings"], json!(["budget_exceeded"]));
}

#[test]
fn events_with_only_a_run_id_join_the_trace_that_claims_it_whichever_comes_first() {
    for events_first in [true, false] {
        let mut world = World::new();
        for is_events in [events_first, !events_first] {
            if is_events {
                world.send(&[state(0.5, "CANCELED")])
            } else {
                _ = world.send_spans(&[agent("t", 0.0, json!({"runfacts.run_id": "r"}))])
            }
            assert!(world.run("r").is_object());
            world = world.restart();
        }
        assert_has(&world.run("r"), json!({"id": trace("t"), "status": "cancelled", "span_count": 1}));
        assert_eq!(each(&world.ask(Service::runs, [("run_id", "r")])["runs"], "id"), json!([trace("t")]));

        world.send_spans(&[agent("u", 0.0, json!({"runfacts.run_id": "r"}))]);
        assert_eq!(each(&world.ask(Service::runs, [])["runs"], "gaps"), json!(vec![["ambiguous_run_id"]; 3]));
    }
}

#[test]
fn a_task_has_its_attempts_children_and_later_outcome() {
    let world = World::new();
    let of = |run: &str, event| with(event, json!({"run_id": run, "task_id": "t"}));
    let checkpoint = |seconds, step| event("checkpoint", seconds, json!({"checkpoint": step, "checkpoint_id": "c1"}));
    world.send(&[
        of("first", state(1.0, "FAILED")),
        of("second", checkpoint(2.0, "written")),
        of("second", state(3.0, "WAITING_APPROVAL")),
    ]);
    let world = world.restart();
    world.send(&[of("third", checkpoint(4.0, "resumed")), of("third", state(5.0, "COMPLETED"))]);
    world.send(&[event("run.admitted", 4.5, json!({"run_id": "child", "parent_id": "third"}))]);
    let link = json!({"links": [{"traceId": trace("child"), "spanId": "00000000000000aa"}]});
    world.send_spans(&[with(agent("grandchild", 4.6, json!({})), link)]);
    world.fold();
    assert_has(&world.task("t"), json!({"succeeded": true, "outcome": null}));

    world.send(&[json!({"event_name": "agent.outcome", "task_id": "t", "outcome": "reversed", "time": at(90.0)})]);
    let task = world.task("t");
    assert_has(&task, json!({"succeeded": false, "outcome": "reversed", "status": "completed"}));
    assert_eq!(each(&task["runs"], "status"), json!(["failed", "continued", "completed"]));
    assert_eq!(each(&task["child_runs"], "id"), json!([trace("child"), trace("grandchild")]));
    assert_eq!(task["milestones"].as_array().unwrap().len(), 6);
    assert_has(
        &world.ask(Service::run_stats, [("task_id", "t")])["groups"][0],
        json!({"runs": 3, "tasks": 1, "succeeded_tasks": 0}),
    );
}

#[test]
fn a_pause_without_a_task_is_continued_by_its_conversation() {
    let world = World::new();
    let turn = |run, seconds, more| agent(run, seconds, with(json!({"gen_ai.conversation.id": "c"}), more));
    world.send_spans(&[turn("before", 0.0, json!({})), turn("paused", 2.0, json!({"error.type": "GraphInterrupt"}))]);
    let statuses = |world: &World| each(&world.ask(Service::runs, [])["runs"], "status");
    assert_eq!(statuses(&world), json!(["awaiting_human", "completed"]));
    let world = world.restart();
    world.send_spans(&[turn("after", 4.0, json!({}))]);
    assert_eq!(statuses(&world), json!(["completed", "continued", "completed"]));
    let conversation = json!(world.service.conversation(&world.admin, "c").unwrap());
    assert_eq!(each(&conversation["tasks"], "succeeded"), json!([true, false, true]));
}

#[test]
fn a_late_task_id_corrects_the_task_that_a_run_seemed_to_have() {
    let world = World::new();
    world.send(&[
        with(state(1.0, "WAITING_APPROVAL"), json!({"task_id": "t"})),
        with(state(5.0, "COMPLETED"), json!({"run_id": "r2", "task_id": "t"})),
    ]);
    let world = world.restart();
    world.send(&[event("run.admitted", 4.0, json!({"run_id": "r2", "task_id": "other"}))]);
    assert_eq!(each(&world.ask(Service::runs, [])["runs"], "status"), json!(["completed", "awaiting_human"]));
}

#[test]
fn a_retrieval_keeps_its_documents_and_their_latest_word() {
    let world = World::new();
    let query = json!({"query_id": "q", "query_digest": "ab", "index_version": "7", "filters": ["tenant", "lang"], "cost_usd": 0.002});
    let document = |seconds, id, rank, cited| {
        event("retrieval.document", seconds, json!({"query_id": "q", "document_id": id, "rank": rank, "cited": cited}))
    };
    world.send(&[
        event("retrieval", 0.0, query),
        document(0.0, "d2", 2, false),
        document(0.0, "d1", 1, false),
        document(5.0, "d2", 2, true),
    ]);
    let run = world.run("r");
    assert_has(&run, json!({"retrievals": 1, "index_version": "7", "cost_usd": 0.002}));
    let retrieval = &run["retrieval_evidence"][0];
    assert_eq!(
        (&retrieval["filters"], each(&retrieval["results"], "cited")),
        (&json!(["tenant", "lang"]), json!([false, true]))
    );
}

#[test]
fn labels_are_added_and_an_old_one_stays_findable() {
    let world = World::new();
    world.send(&[
        state(1.0, "FAILED"),
        event("evaluation", 2.0, json!({"evaluator": "grounded", "evaluator_version": 3, "score": 0.5})),
    ]);
    let label = |incident, root_cause: &str| {
        world.wait(1_000_000_000);
        world.service.label(
            &world.admin,
            "r",
            &Label { incident: Some(incident), root_cause: Some(root_cause.into()), ..Label::default() },
        )
    };
    label(Incident::ModelError, "BAD_PLAN").unwrap();
    label(Incident::ToolError, "STALE_INDEX").unwrap();
    assert!(matches!(label(Incident::ToolError, "it was the index"), Err(Error::Invalid(_))));
    let found = &world.ask(Service::runs, [("incident", "model_error"), ("root_cause", "BAD_PLAN")])["runs"][0];
    assert_has(found, json!({"incidents": ["model_error", "tool_error"], "duration_ms": 0.0}));
    assert_has(&found["evaluations"][0], json!({"evaluator": "grounded", "evaluator_version": "3", "score": 0.5}));
}

#[test]
fn a_task_id_on_too_many_runs_links_none_and_says_so() {
    let world = World::new();
    let runs: Vec<Value> = (0..=LINKED_RUNS)
        .map(|n| with(state(1.0, "COMPLETED"), json!({"run_id": format!("r{n}"), "task_id": "same"})))
        .collect();
    runs.chunks(LINKED_RUNS - 300).for_each(|runs| {
        world.send(runs);
        world.fold();
    });
    assert_has(
        &world.ask(Service::run_stats, [("gap", "link_limit")])["groups"][0],
        json!({"runs": LINKED_RUNS + 1, "succeeded_tasks": LINKED_RUNS + 1}),
    );
}

#[test]
fn a_run_at_the_limit_on_spans_takes_only_its_root() {
    use runfacts_intake::wire::protobuf::{Wire, Writer};
    let world = World::new();
    let mut request = Writer::default();
    let id = runfacts_model::TraceId::from_name("r").0;
    let add = |scope: &mut Writer, n: u64| {
        scope.nested(2, |span| {
            _ = span
                .put(1, Wire::Bytes(&id))
                .put(2, Wire::Bytes(&n.to_be_bytes()))
                .put(4, Wire::Bytes(&1u64.to_be_bytes()))
        })
    };
    request
        .nested(1, |resource| resource.nested(2, |scope| (0..SPANS_PER_RUN as u64).for_each(|n| add(scope, n + 10))));
    let traces =
        runfacts_service::ingest::Payload::Otlp(runfacts_intake::Signal::Traces, runfacts_intake::Encoding::Protobuf);
    world.ingest(world.admin, traces, &request.0).unwrap();
    world.fold();

    let report = world.send_spans(&[
        span("r", 2, 1, 0.0, json!({})),
        agent("r", 0.0, json!({})),
        agent("other", 0.0, json!({})),
    ]);
    assert_eq!((report.accepted, report.rejected), (2, 1));
    assert!(report.problem.unwrap().contains(&SPANS_PER_RUN.to_string()));
    assert_has(
        &world.ask(Service::runs, [("gap", "span_limit")])["runs"][0],
        json!({"status": "completed", "span_count": SPANS_PER_RUN + 1}),
    );
}

#[test]
fn an_outcome_finds_a_run_that_is_its_own_task() {
    let world = World::new();
    world.send_spans(&[agent("r", 0.0, json!({}))]);
    world.send(&[json!({"event_name": "agent.outcome", "task_id": world.run("r")["task_id"], "outcome": "rejected"})]);
    assert_has(&world.task(&trace("r")), json!({"outcome": "rejected", "succeeded": false}));
}

#[test]
fn a_damaged_segment_holds_up_only_its_own_runs_and_is_named() {
    let world = World::embedded("");
    world.send(&[state(1.0, "COMPLETED")]);
    let world = world.restart();
    let file = world.folder.path().join("telemetry/0000000001.records.parquet");
    let whole = std::fs::read(&file).unwrap();
    std::fs::write(&file, vec![0; whole.len()]).unwrap();

    world.send(&[
        event("outcome", 2.0, json!({"outcome": "rejected"})),
        with(state(3.0, "FAILED"), json!({"run_id": "new"})),
    ]);
    assert_eq!(each(&world.ask(Service::runs, [])["runs"], "status"), json!(["failed", "completed"]));
    assert!(world.service.health(&world.admin).unwrap().fold_problem.unwrap().contains(file.to_str().unwrap()));

    let world = world.restart();
    std::fs::write(&file, whole).unwrap();
    world.wait(runfacts_model::time::HOUR);
    assert_eq!(each(&world.ask(Service::runs, [])["runs"], "outcome"), json!([null, "rejected"]));
}
