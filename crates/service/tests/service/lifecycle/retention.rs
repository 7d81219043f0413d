//! Each expiry, and that totals and evidence do not notice that of spans.

use runfacts_intake::{Encoding, Signal};
use runfacts_model::time::{DAY, HOUR};
use runfacts_model::vocabulary::Role;
use runfacts_service::Config;
use runfacts_service::ingest::Payload;

use super::*;
use crate::evidence::packets;
use crate::{corpus, sampling};

const KEEP_ALL: &str = "[retention]\nspans = 'forever'\n";

/// A run, but for its spans themselves.
fn said(mut run: Value) -> Value {
    ["spans", "thinned_spans", "expired_spans"].into_iter().for_each(|name| run[name] = Value::Null);
    run
}

/// The one has had its spans expire, and the other has not.
#[track_caller]
fn assert_alike(world: &World, twin: &World) {
    let [runs, all] = [world, twin].map(|world| world.ask(Service::runs, [("limit", "1000")])["runs"].take());
    assert_eq!(runs.as_array().unwrap().len(), all.as_array().unwrap().len());
    for (run, whole) in runs.as_array().unwrap().iter().zip(all.as_array().unwrap()) {
        assert_eq!(run, whole);
        let id = run["id"].as_str().unwrap();
        assert_eq!(said(world.run(id)), said(twin.run(id)));
    }
    assert_eq!(packets(world), packets(twin));
}

#[test]
fn real_frameworks_runs_say_the_same_without_their_spans() {
    let tools = "[tools]\nissue_refund.effect_class = 'write'\nlookup_order.effect_class = 'send'\n";
    let world = World::embedded(tools);
    for scenario in
        fs::read_dir(corpus::corpus()).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir())
    {
        corpus::replay(&world, &scenario);
    }
    world.wait(HOUR);
    let twin = world.copied(&format!("{tools}{KEEP_ALL}"));
    assert!(packets(&world).len() > 20);
    [&world, &twin].iter().for_each(|world| world.after(31 * DAY));
    assert_eq!(answers(&world.service, &world.admin)["tables"][1], json!([]));
    assert_alike(&world, &twin);

    let runs = world.ask(Service::runs, [("limit", "1000")]);
    let outcome =
        |id: &Value| json!({"event_name": "agent.outcome", "trace_id": id, "outcome": "corrected", "time": at(9e6)});
    let late: Vec<Value> = each(&runs["runs"], "id").as_array().unwrap().iter().map(outcome).collect();
    [&world, &twin].iter().for_each(|world| world.send(&late));
    assert_alike(&world, &twin);
}

#[test]
fn thinned_and_risky_runs_expire_and_late_events_and_resends_change_nothing_more() {
    let world = World::embedded("[sampling]\nrate = 0.2\n");
    let send = |world: &World| (0..60).for_each(|n| _ = world.send_spans(&sampling::spans(n)));
    send(&world);
    world.send(&(0..60).flat_map(sampling::events).collect::<Vec<_>>());
    world.wait(2 * DAY);
    while world.service.sample_some().unwrap() {}
    assert!(world.ask(Service::runs, [("sampling", "thinned")])["runs"].as_array().unwrap().len() > 3);
    let twin = world.copied(KEEP_ALL);

    world.after(27 * DAY);
    assert_eq!(world.on_disk(&["resp-0-6"]).len(), 1);
    world.after(DAY + HOUR);
    twin.after(28 * DAY + HOUR);
    assert_has(&world.run(&trace("run-5")), json!({"spans": [], "expired_spans": 7, "span_count": 7}));
    // The call before a consequential action stays in outline, as it does in the action's evidence.
    assert_eq!(world.on_disk(&["resp-0-6", "resp-5-5", "resp-30-5", "resp-5-6"]), ["resp-5-6"]);
    let world = world.crash();
    assert_alike(&world, &twin);

    let late: Vec<Value> = (11..60).flat_map(sampling::late_events).collect();
    [&world, &twin].iter().for_each(|world| world.send(&late));
    send(&world);
    let totals = |world: &World| {
        let mut totals = world.ask(Service::run_stats, [("group_by", "status")]);
        totals["groups"].as_array_mut().unwrap().iter_mut().for_each(|group| _ = group["time_ms"].take());
        [totals, world.ask(Service::model_stats, []), world.ask(Service::tool_stats, [])]
    };
    assert_eq!(totals(&world), totals(&twin));
    assert_eq!(packets(&world), packets(&twin));
    world.after(31 * DAY);
    assert_eq!(world.on_disk(&["resp-0-6", "resp-30-5"]), [""; 0]);
    assert_eq!(totals(&world), totals(&twin));
}

#[test]
fn a_price_that_changed_since_does_not_reach_expired_totals() {
    let price = |input: u32| format!("[[prices]]\nmodel = 'gpt-4o'\ninput = {input}\noutput = 0\n");
    let world = World::configured(&price(1));
    world.refund("one", "ana", "lee");
    let world = world.reconfigured(&price(50));
    world.after(31 * DAY);
    world.send(&[json!({"event_name": "agent.outcome", "task_id": "one-task", "outcome": "accepted"})]);
    assert_has(&world.ask(Service::runs, [])["runs"][0], json!({"cost_usd": 0.0003, "outcome": "accepted"}));
    assert_eq!(world.on_disk(&["one-response-3"]), [""; 0]);
}

#[test]
fn everything_expires_in_its_turn_and_evidence_outlives_it() {
    let world = World::new();
    world.refund("one", "ana", "lee");
    world.send_spans(&[span("plain", 1, 0, 0.0, json!({"http.route": "/only/spans"}))]);
    world.send(&[json!({"event_name": "agent.action.receipt", "action_id": "unknown-to-all", "receipt": "failed"})]);
    world.send(&[
        crate::alerts::admitted("two", 90.0, json!({})),
        step("decided", 91.0, json!({"run_id": "two", "decision": "deny"})),
    ]);
    world.send(&[step("started", 95.0, json!({"run_id": "two"}))]);
    world.service.request_stop(&world.admin, from(json!({"run": "two"}))).unwrap();
    for duration in [HOUR, HOUR, 2 * DAY] {
        world.service.evaluate_alerts().unwrap();
        world.wait(duration);
    }
    world.send(&[step("receipt", 99.0, json!({"run_id": "two", "receipt": "failed"}))]);
    world.fold();
    world.service.evaluate_alerts().unwrap();
    let whole = world.packet("one-action").unwrap();
    let marks = ["/only/spans", "one-response-3", "unknown-to-all", "\"first_seen\"", "\"resolved_at\":\""];
    assert_eq!(world.on_disk(&marks), marks);

    world.after(29 * DAY);
    assert_eq!(world.on_disk(&marks), marks[2..]);
    // The run is kept from its last record, and so is its receipt, without which it would change.
    world.after(300 * DAY);
    world.send(&[json!({"event_name": "agent.run.admitted", "trace_id": trace("one"), "time": at(0.0)})]);
    world.after(72 * DAY);
    assert_eq!(world.on_disk(&marks), [""; 0]);
    assert_eq!([world.has_run(&trace("one")), world.has_run("two")], [true, false]);
    assert_eq!(world.action("one-action")["effect"], "confirmed");
    let removed = json!(world.service.retention(&world.admin).unwrap().last_applied.unwrap().removed);
    assert_has(&removed, json!({"runs": 1, "other_traces": 1, "actions": 1, "events": 6}));
    assert!(removed["alerts"].as_u64() > Some(1));

    world.after(400 * DAY);
    let left = answers(&world.service, &world.admin);
    assert_eq!([&left["runs"]["runs"], &left["receipts"]["receipts"], &left["stops"]["stops"]], [&json!([]); 3]);
    match fs::read_dir(world.folder.path().join("telemetry")) {
        Ok(files) => assert_eq!(files.count(), 3, "a lock, a manifest and a log"),
        Err(_) => assert!(world.backend.is_cluster() && world.backend.on_shards("SELECT id FROM records").is_empty()),
    }
    // What is left of the action says less than its evidence does.
    world.send(&refund_events("one", "lee")[3..]);
    assert_eq!(world.packet("one-action"), Some(whole));

    let change = json!({"evidence": "2y", "audit": "100d"});
    let rehearsed =
        world.service.change_retention(&world.admin, from(with(change.clone(), json!({"dry_run": true})))).unwrap();
    world.after(HOUR);
    assert!(world.packet("one-action").is_some() && rehearsed.expired.audit_entries > 0);
    world.service.change_retention(&world.admin, from(change)).unwrap();
    world.after(401 * DAY);
    assert_eq!(world.packet("one-action"), None);
    assert_eq!(world.audit_evidence().removed, rehearsed.expired.evidence_entries);
    assert!(world.service.verify_audit(&world.admin, Params::default()).unwrap().intact);
    assert_eq!(world.on_disk(&["one-payment", "one-response-2"]), [""; 0]);
}

#[test]
fn an_old_file_is_kept_from_its_receipt() {
    let world = World::new();
    world.wait(900 * DAY);
    world.refund("old", "ana", "lee");
    world.after(29 * DAY);
    assert_eq!(world.run(&trace("old"))["spans"].as_array().unwrap().len(), 5);
}

#[test]
fn each_tenant_has_its_own_periods_and_a_dry_run_removes_nothing() {
    let world = World::new();
    let (acme, viewer) = (world.key("acme", Role::Admin), world.key("acme", Role::Viewer));
    let world = world.reconfigured("[retention]\nspans = '14d'\n[retention.tenants.acme]\nruns = '90d'\n");
    world.refund("one", "ana", "lee");
    world.send_as(acme, &refund_events("two", "lee"));
    world.wait(10 * DAY);
    let change = |caller: &Caller, change: Value| {
        world.service.change_retention(caller, from(change)).map(|answer| json!(answer))
    };
    let runs = |caller| world.service.runs(caller, Params::default()).unwrap().runs.len();

    let rehearsed = change(&acme, json!({"runs": "1w", "dry_run": true})).unwrap();
    assert_has(&rehearsed["expired"], json!({"runs": 1, "other_traces": 1, "actions": 1, "events": 6, "spans": 0}));
    assert_has(
        &change(&world.admin, json!({"spans": "1d", "dry_run": true})).unwrap()["expired"],
        json!({"runs": 0, "spans": 5}),
    );
    world.tend();
    assert_eq!([runs(&acme), runs(&world.admin)], [1, 1]);

    assert!(matches!(change(&viewer, json!({"runs": "1w"})), Err(Error::Forbidden(_))));
    for (wrong, cause) in [("6m", "months"), ("0d", "forever"), ("30", "such as")] {
        assert!(change(&acme, json!({"runs": wrong})).unwrap_err().to_string().contains(cause));
    }
    assert!(change(&acme, json!({"evidence": "30d"})).unwrap_err().to_string().contains("at least as long"));
    change(&acme, json!({"runs": "1w"})).unwrap();
    world.tend();
    assert_eq!([runs(&acme), runs(&world.admin)], [0, 1]);
    assert_eq!(json!(world.service.retention(&acme).unwrap())["last_applied"]["removed"], rehearsed["expired"]);
    let periods = change(&acme, json!({"runs": "default"})).unwrap()["periods"].take();
    assert_eq!(
        ["content", "spans", "runs", "audit"].map(|name| periods[name]["period"].clone()),
        ["3d", "14d", "90d", "forever"]
    );
    let audited = json!(world.service.audit_log(&acme, [("act", "retention")].into()).unwrap());
    assert_eq!(
        each(&audited["entries"], "act"),
        json!(["retention.changed", "retention.applied", "retention.changed"])
    );

    let misspelt = Config::parse("[retention.tenants.acne]\nruns = 'forever'").unwrap();
    let opened = Service::open(tempfile::tempdir().unwrap().path(), misspelt, std::sync::Arc::new(|| 0));
    assert!(opened.err().unwrap().to_string().contains("no such tenant"));
}

#[test]
fn a_segment_that_tenants_share_is_written_anew_once_for_all_their_spans() {
    let world = World::embedded("");
    let admins = Vec::from_iter((0..8).map(|n| world.key(&format!("tenant-{n}"), Role::Admin)));
    let request = json!({"resourceSpans": [{"scopeSpans": [{"spans": refund_spans("one", "ana")}]}]}).to_string();
    for admin in &admins {
        world.ingest(*admin, Payload::Otlp(Signal::Traces, Encoding::Json), request.as_bytes()).unwrap();
    }
    let world = world.restart();
    let newest_segment = || {
        let names = fs::read_dir(world.folder.path().join("telemetry")).unwrap().map(|file| file.unwrap().file_name());
        names.filter_map(|name| name.to_str()?.strip_suffix(".records.parquet")?.parse::<u64>().ok()).max().unwrap()
    };
    // By then the runs have nothing more to wait for.
    world.after(29 * DAY);
    let before = newest_segment();
    world.after(2 * DAY);
    assert!(newest_segment() <= before + 2);
    for admin in &admins {
        assert_eq!(world.service.retention(admin).unwrap().last_applied.unwrap().removed.spans, 5);
    }
}

#[test]
fn expired_evidence_leaves_the_free_pages_though_the_server_restarts_first() {
    let world = World::embedded("[retention]\nruns = '1d'\nevidence = '1d'\n");
    world.refund("first", "ana", "lee");
    world.wait(2 * HOUR);
    world.refund("second", "ana", "lee");
    // The second goes within a day of the first, and so must wait for its scrub.
    world.after(23 * HOUR);
    let key = hex::encode(world.chunks()[0].key);
    world.after(2 * HOUR);
    assert_eq!(world.on_disk(&["first-payment", &key]), [&key]);
    let world = world.crash();
    world.tend();
    assert_eq!(world.on_disk(&["second-payment", &key]), [""; 0]);
}

#[test]
fn a_late_report_of_an_expired_call_is_not_counted_though_it_ends_after_the_run() {
    let world = World::new();
    let call = |id, seconds| {
        span("one", id, 1, seconds, json!({"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 100}))
    };
    world.send_spans(&[agent("one", 0.0, json!({})), call(2, 5.0)]);
    world.after(31 * DAY);
    world.send_spans(&[call(3, 5.1)]);
    assert_has(&world.run(&trace("one")), json!({"model_calls": 1, "input_tokens": 100}));
    world.send_spans(&[call(4, 7.0)]);
    assert_has(&world.run(&trace("one")), json!({"model_calls": 2, "input_tokens": 200}));
}
