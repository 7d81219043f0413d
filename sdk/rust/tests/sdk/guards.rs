//! What a guard says when the work ends without a word.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, SystemTime};

use opentelemetry::trace::Status;
use runfacts_sdk::testing::Recorder;
use runfacts_sdk::{Action, Attempt, EffectClass, Run, current_run, reason, run};
use serde_json::json;

const FINISHED: &str = "agent.action.finished";

#[derive(Debug)]
struct Boom;

fn propose(run: &Run, class: EffectClass) -> Action {
    run.propose("tool", &()).effect_class(class).record()
}

fn last_state(recorder: &Recorder) -> serde_json::Value {
    recorder.values("agent.state.transition", "to").pop().unwrap()
}

#[test]
fn an_attempt_is_unknown_unless_the_application_says_otherwise() {
    use EffectClass::{Read, Write};
    type Ending = fn(Attempt);
    let cases: [(EffectClass, Ending, &str, Option<&str>); 10] = [
        (Write, drop, "unknown", Some("Dropped")),
        (Write, |_attempt| panic!("CANARY"), "unknown", Some("Panic")),
        (Write, |attempt| _ = attempt.scope(|_| Err::<(), _>(Boom)), "unknown", Some("Boom")),
        (Write, |attempt| _ = attempt.scope(|_| Err::<(), _>("CANARY")), "unknown", Some("Error")),
        (Write, |attempt| _ = attempt.scope(|_| Ok::<_, Boom>(())), "ok", None),
        (
            Write,
            |attempt| _ = attempt.scope(|it| Err::<(), _>(Boom).inspect_err(|_| it.nothing_changed("Declined"))),
            "error",
            Some("Declined"),
        ),
        (Write, |attempt| attempt.timed_out(), "timeout", Some("Timeout")),
        (Write, |attempt| attempt.deduplicated(), "deduplicated", None),
        (Read, drop, "error", Some("Dropped")),
        (Read, |attempt| _ = attempt.scope(|_| Err::<(), _>(Boom)), "error", Some("Boom")),
    ];
    for (class, ending, result, error_type) in cases {
        let recorder = Recorder::new();
        _ = catch_unwind(AssertUnwindSafe(|| {
            recorder.record(|| ending(propose(&run("t").start(), class).execute().start()))
        }));
        assert_eq!(recorder.values(FINISHED, "result"), [result]);
        assert_eq!(recorder.values(FINISHED, "error_type"), Vec::from_iter(error_type));
        assert_eq!(matches!(recorder.spans()[0].status, Status::Error { .. }), error_type.is_some());
        recorder.assert_absent(&["CANARY"]);
    }
}

#[test]
fn a_run_ends_once_and_as_its_work_did() {
    let cases: [(fn(), &str); 6] = [
        (|| _ = run("t").start().scope(|_| Ok::<_, Boom>(())), "COMPLETED"),
        (|| _ = run("t").start().scope(|_| Err::<(), _>(Boom)), "FAILED"),
        (|| _ = run("t").start().scope::<(), Boom>(|_| panic!()), "FAILED"),
        (|| _ = run("t").start().scope(|run| Ok::<_, Boom>(run.pause(None))), "WAITING_APPROVAL"),
        (
            || _ = run("t").start().scope(|run| Err::<(), _>(Boom).inspect_err(|_| run.expire(reason::MAX_STEPS))),
            "EXPIRED",
        ),
        (|| drop(run("t").start()), "CANCELED"),
    ];
    for (work, state) in cases {
        let recorder = Recorder::new();
        _ = catch_unwind(AssertUnwindSafe(|| recorder.record(work)));
        assert_eq!(recorder.values("agent.state.transition", "to"), ["PLANNING", state]);
        assert_eq!(recorder.spans().len(), 1);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_task_that_is_aborted_or_panics_leaves_its_payment_unknown() {
    for (panics, state) in [(false, "CANCELED"), (true, "FAILED")] {
        let recorder = Recorder::new();
        let (paying, is_paying) = tokio::sync::oneshot::channel();
        let task = tokio::spawn(recorder.record_async(async move {
            let pay = async move |_: &Attempt| {
                tokio::task::yield_now().await;
                paying.send(current_run().is_some()).unwrap();
                assert!(!panics);
                std::future::pending::<Result<(), Boom>>().await
            };
            let run = run("t").start();
            run.scope_async(async move |run| {
                propose(run, EffectClass::Purchase).execute().start().scope_async(pay).await
            })
            .await
        }));
        assert!(is_paying.await.unwrap());
        task.abort();
        assert!(task.await.is_err());
        assert_eq!(recorder.values(FINISHED, "result"), ["unknown"]);
        assert_eq!(last_state(&recorder), state);
    }
}

#[tokio::test]
async fn an_error_of_a_timeout_type_is_a_timeout() {
    let recorder = Recorder::new();
    let attempt = recorder.record(|| propose(&run("t").start(), EffectClass::Send).execute().start());
    let never = async |_: &Attempt| tokio::time::timeout(Duration::ZERO, std::future::pending::<()>()).await;
    assert!(attempt.scope_async(never).await.is_err());
    assert_eq!(recorder.values(FINISHED, "result"), ["timeout"]);
}

#[tokio::test]
async fn runs_that_share_a_thread_stay_apart() {
    let recorder = Recorder::new();
    let one = || async {
        let work = async |run: &runfacts_sdk::RunGuard| {
            tokio::task::yield_now().await;
            Ok::<_, Boom>(current_run().unwrap().id() == run.id())
        };
        run("t").start().scope_async(work).await.unwrap()
    };
    assert_eq!(recorder.record_async(async { tokio::join!(one(), one()) }).await, (true, true));
    assert!(current_run().is_none());
    assert!(recorder.values("agent.run.admitted", "parent_id").is_empty());
}

#[test]
fn values_that_would_cost_the_whole_event_are_left_out() {
    let recorder = Recorder::new();
    recorder.record(|| {
        let run = run("t").task_id(" ").start();
        let unwritable = HashMap::from([((1, 2), 3)]);
        let action = run.propose("tool", &unwritable).amount(f64::NAN).currency("").record();
        action.approve("joe").expires_at(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 50));
    });
    let proposed = recorder.events().into_iter().find(|event| event.name == "agent.action.proposed").unwrap();
    assert_eq!(Vec::from_iter(proposed.fields.keys()), ["action_id", "event_id", "tool"]);
    assert_eq!(recorder.values("agent.action.approval", "expires_at"), ["9999-12-31T23:59:59.000Z"]);
}

#[test]
fn changed_arguments_change_the_digest_that_is_executed() {
    let recorder = Recorder::new();
    recorder.record(|| {
        let run = run("t").start();
        run.propose("pay", &json!({"amount": 5}))
            .record()
            .execute()
            .arguments(&json!({"amount": 50}))
            .start()
            .succeed();
    });
    let digest = runfacts_sdk::request_digest(&json!({"amount": 50.0})).unwrap();
    assert_eq!(recorder.values("agent.action.started", "request_digest"), [digest]);
}

#[test]
fn arguments_with_no_digest_do_not_pass_for_those_proposed() {
    let recorder = Recorder::new();
    let unwritable = HashMap::from([((1, 2), 3)]);
    recorder
        .record(|| propose(&run("t").start(), EffectClass::Write).execute().arguments(&unwritable).start().succeed());
    assert!(recorder.values("agent.action.started", "request_digest").is_empty());
}

#[test]
fn without_setup_a_token_still_carries_the_task_and_the_action() {
    let first = run("t").task_id("t-1").start();
    let action = propose(&first, EffectClass::Write);
    let (second, resumed) = runfacts_sdk::resume(&format!("{}\n", first.pause(&action))).start();
    assert_eq!((second.task_id(), resumed.unwrap().id()), ("t-1".into(), action.id()));
    assert_ne!(second.id(), first.id());
}

#[test]
fn a_job_is_linked_to_its_caller_and_does_not_take_its_word() {
    let recorder = Recorder::new();
    let caller = recorder.record(|| {
        let (queueing, mut metadata) = (run("t").task_id("t-1").actor("jane").start(), HashMap::new());
        queueing.inject(&mut metadata);
        assert_eq!(metadata["baggage"], "runfacts.task_id=t-1");

        metadata.insert("traceparent".into(), format!("{}00", metadata["traceparent"].strip_suffix("01").unwrap()));
        let caller = runfacts_sdk::extract(&metadata);
        assert_eq!(caller.task_id.as_deref(), Some("t-1"));
        let job = run("job").called_by(&caller).start();
        assert_eq!(job.task_id(), job.id());
        job.complete();
        queueing.child("part").start().complete();
        queueing.id()
    });
    for span in &recorder.spans()[..2] {
        assert_eq!(span.links[0].span_context.trace_id().to_string(), caller);
        assert_ne!(span.span_context.trace_id().to_string(), caller);
    }
    assert_eq!(recorder.values("agent.run.admitted", "parent_id"), [caller.as_str(); 2]);
    assert_eq!(recorder.values("agent.run.admitted", "task_id"), ["t-1", "t-1"]);
}

#[test]
fn baggage_never_holds_a_task_id_that_is_not_opaque() {
    let mut metadata = HashMap::new();
    run("t").task_id("jane@example.com").start().inject(&mut metadata);
    assert!(metadata.contains_key("traceparent") && !metadata.contains_key("baggage"));
}

#[test]
#[should_panic(expected = "is in `agent.run.admitted`")]
fn the_recorder_finds_a_canary() {
    let recorder = Recorder::new();
    recorder.record(|| run("t").actor("a \"canary\"").start().complete());
    recorder.assert_absent(&["\"canary\""]);
}

#[test]
fn a_search_that_failed_did_not_find_nothing() {
    let recorder = Recorder::new();
    recorder.record(|| {
        let run = run("question").start();
        run.retrieval("policies").query(r#"{"b": 1, "a": 2}"#).start().fail("Unreachable");
        _ = run.retrieval("policies").start().scope(|_| Err::<(), _>(Boom));
        run.retrieval("policies").query(r#"{"a":2,"b":1}"#).start().finish();
    });
    assert_eq!(recorder.values("agent.retrieval", "documents"), [0]);
    let digests = recorder.values("agent.retrieval", "query_digest");
    assert_eq!(digests[0], digests[1], "as in the other SDKs, a query in JSON counts as that JSON");
}
