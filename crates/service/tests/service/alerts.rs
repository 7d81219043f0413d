//! What raises an alert and what does not, and what it says.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use runfacts_model::time::{self, DAY, HOUR, MINUTE, SECOND};
use runfacts_model::vocabulary::{Incident, Role};
use runfacts_service::alerts::{NewSilence, NewStop};
use runfacts_service::ingest::Payload;
use runfacts_service::judge::Label;
use runfacts_service::{Config, Error, Service};
use serde_json::{Value, json};

use crate::support::*;

/// Seconds on the world's clock.
fn now(world: &World) -> f64 {
    (world.service.now() - START) as f64 / 1e9
}

fn alerts(world: &World, states: &str) -> Value {
    world.fold();
    world.service.evaluate_alerts().unwrap();
    world.service.deliver_alerts().unwrap();
    world.ask(Service::alerts, [("state", states)])["alerts"].take()
}

fn firing(world: &World) -> Value {
    each(&alerts(world, "firing"), "rule")
}

pub fn admitted(run: &str, seconds: f64, fields: Value) -> Value {
    with(event("run.admitted", seconds, json!({"run_id": run, "agent": "support"})), fields)
}

pub fn ended(run: &str, seconds: f64, to: &str) -> Value {
    with(state(seconds, to), json!({"run_id": run}))
}

/// A run whose refund timed out.
fn unknown_refund(run: &str, seconds: f64) -> Vec<Value> {
    let mut events = started();
    events.push(step("finished", 4.0, json!({"result": "timeout"})));
    let own = |(nth, event): (usize, Value)| {
        with(event, json!({"run_id": run, "action_id": run, "time": at(seconds + nth as f64)}))
    };
    let mut events: Vec<Value> = events.into_iter().enumerate().map(own).collect();
    events.extend([admitted(run, seconds, json!({})), ended(run, seconds + 5.0, "FAILED")]);
    events
}

fn receipt(run: &str) -> Value {
    json!({"event_name": "agent.action.receipt", "action_id": run, "receipt": "confirmed", "transaction_id": run})
}

fn cross_tenant(run: &str, agent: &str) -> [Value; 2] {
    let denied = with(ended(run, 1.0, "FAILED"), json!({"reason_code": "CROSS_TENANT_DENIED"}));
    [admitted(run, 0.0, json!({"agent": agent})), denied]
}

fn label(world: &World, run: &str, incident: Incident) {
    world.service.label(&world.admin, run, &Label { incident: Some(incident), ..Label::default() }).unwrap();
}

/// Seeded runs of one agent, with a count of what was sent.
struct Traffic {
    dice: u64,
    runs: u64,
    successes: u64,
    version: &'static str,
    success: f64,
    tokens: f64,
}

impl Traffic {
    fn new() -> Self {
        Self { dice: 7, runs: 0, successes: 0, version: "1", success: 0.9, tokens: 1000.0 }
    }

    fn roll(&mut self) -> f64 {
        self.dice = self.dice.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.dice >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Spreads `runs` over the next hour, and moves the clock to its end. Gives how many succeeded.
    fn hour(&mut self, world: &World, runs: u32) -> u64 {
        let (began, before, mut events, mut spans) = (now(world), self.successes, Vec::new(), Vec::new());
        for nth in 0..runs {
            self.runs += 1;
            let (run, start) = (format!("run-{}", self.runs), began + 5.0 + 3590.0 * f64::from(nth) / f64::from(runs));
            let succeeds = self.roll() < self.success;
            self.successes += u64::from(succeeds);
            let tokens = (self.tokens * -self.roll().ln()) as u64;
            events.push(admitted(&run, start, json!({"agent_version": self.version, "prompt_version": "12"})));
            events.push(ended(&run, start + 2.0, if succeeds { "COMPLETED" } else { "FAILED" }));
            spans.push(span(
                &run,
                1,
                0,
                start,
                json!({"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": tokens}),
            ));
        }
        world.wait(HOUR);
        world.send(&events);
        world.send_spans(&spans);
        self.successes - before
    }
}

#[test]
fn steady_traffic_raises_nothing() {
    let world = World::configured("[alerts.objectives.done]\nmetric = 'accepted_completion'\ntarget = 0.85");
    let mut traffic = Traffic::new();
    for hour in 0..100 {
        traffic.hour(&world, [5, 25, 45][hour % 24 / 8]);
        assert_eq!(alerts(&world, "pending,firing,resolved"), json!([]), "in hour {hour}");
    }
}

#[test]
fn a_drop_in_success_names_the_release_and_resolves() {
    let (world, mut traffic) = (World::configured("[alerts]\nowner = 'team'"), Traffic::new());
    let before: u64 = (0..3).map(|_| traffic.hour(&world, 100)).sum();
    (traffic.version, traffic.success, traffic.tokens) = ("2", 0.5, 550.0);
    let after = traffic.hour(&world, 100);

    let found = alerts(&world, "firing");
    assert_eq!(each(&found, "rule"), json!(["success_drop"]));
    let summary = format!(
        "success is {after}.0% in the last 1h (n=100), against {:.1}% in the 7h before (n=300)",
        before as f64 / 3.0
    );
    assert_has(&found[0], json!({"cohort": {"agent": "support"}, "owner": "team", "summary": summary}));
    let hypothesis = &found[0]["hypothesis"];
    assert_eq!(hypothesis["moved_with"], json!(["agent_version 2 is in 100% of these runs, against 0%"]));
    assert_eq!(hypothesis["held_steady"][0], "prompt_version 12");
    for (runs, status) in [("failed_runs", "failed"), ("successful_runs", "completed")] {
        let example = world.run(hypothesis[runs][2]["id"].as_str().unwrap());
        assert_has(&example, json!({"status": status, "agent_version": "2"}));
    }

    (traffic.success, traffic.tokens) = (0.9, 1000.0);
    traffic.hour(&world, 100);
    assert_eq!(each(&alerts(&world, "firing,resolved"), "state"), json!(["resolved"]));
}

#[test]
fn a_jump_in_tokens_raises_its_own_alert() {
    let (world, mut traffic) = (World::new(), Traffic::new());
    traffic.hour(&world, 200);
    traffic.tokens = 3000.0;
    traffic.hour(&world, 200);
    assert_eq!(firing(&world), json!(["tokens_per_success"]));
}

#[test]
fn an_objective_burns_as_calculated() {
    let world = World::configured(
        "[alerts.objectives]
         done = { metric = 'accepted_completion', target = 0.99 }
         quick = { metric = 'p95_duration', target = '1s' }
         patient = { metric = 'p95_duration', target = '3s' }",
    );
    let mut traffic = Traffic { success: 0.6, ..Traffic::new() };
    let failed = 200 - traffic.hour(&world, 200);
    assert_eq!(firing(&world), json!(["quick", "done"]));
    let standings = json!(world.service.objectives(&world.admin).unwrap());
    for (at, rate) in [failed as f64 / 200.0 / 0.01, 0.0, 20.0].into_iter().enumerate() {
        let standing = &standings["objectives"][at];
        assert!((standing["burn_rates"]["1h"].as_f64().unwrap() - rate).abs() < 1e-6, "{standing}");
        assert!((standing["budget_left"].as_f64().unwrap() - (1.0 - rate)).abs() < 1e-6, "{standing}");
    }
}

#[test]
fn a_score_is_watched_in_one_evaluator_version() {
    let rule = |version| {
        format!("[alerts.rules.v{version}]\nmetric = 'score'\nevaluator = 'judge'\nevaluator_version = {version}\n")
    };
    let world = World::configured(&(rule(1) + &rule(2)));
    for scores in [[0.9, 0.5], [0.6, 0.5]] {
        let mut events = Vec::new();
        for nth in 0..30 {
            let start = now(&world) + 5.0 + 119.0 * f64::from(nth);
            let run = format!("run-{start}");
            events.extend([admitted(&run, start, json!({})), ended(&run, start + 1.0, "COMPLETED")]);
            for (version, score) in ["1", "2"].into_iter().zip(scores) {
                let fields = json!({"run_id": run, "evaluator": "judge", "evaluator_version": version, "score": score});
                events.push(event("evaluation", start, fields));
            }
        }
        world.wait(HOUR);
        world.send(&events);
    }
    let summary = "mean score of judge 1 is 0.60 in the last 1h (n=30), against 0.90 in the 7h before (n=30)";
    let found = alerts(&world, "firing");
    assert_eq!(each(&found, "summary"), json!([summary]));
    // Every run completed, and the examples are those that scored badly.
    assert_eq!(found[0]["hypothesis"]["failed_runs"].as_array().unwrap().len(), 3);
}

#[test]
fn an_alert_keeps_to_the_window_that_it_fired_in() {
    let (world, mut traffic) = (World::configured("alerts.rules.success_drop.window = ['1h', '4h']"), Traffic::new());
    traffic.success = 1.0;
    traffic.hour(&world, 400);
    traffic.success = 0.5;
    (0..3).for_each(|_| _ = traffic.hour(&world, 40));
    // Too few runs for the last hour to fire by itself, and enough to keep an alert firing.
    traffic.success = 0.0;
    traffic.hour(&world, 15);
    for _ in 0..2 {
        let found = alerts(&world, "firing");
        let drop = found.as_array().unwrap().iter().find(|alert| alert["rule"] == "success_drop").unwrap();
        assert!(drop["summary"].as_str().unwrap().contains("in the last 4h"), "{drop}");
        world.send(&[admitted("nudge", now(&world), json!({}))]);
    }
}

#[test]
fn an_alert_on_runs_says_what_they_have_and_not_what_its_rule_asks() {
    let world = World::configured(
        "alerts.rules.any.where.finding = ['tool_loop', 'cross_tenant_denial']
         alerts.rules.reason.where.reason_code = 'CROSS_TENANT_DENIED'",
    );
    for nth in 0..30 {
        world.send(&cross_tenant(&format!("bad-{nth}"), "support"));
        world
            .send(&[admitted(&format!("good-{nth}"), 0.0, json!({})), ended(&format!("good-{nth}"), 1.0, "COMPLETED")]);
    }
    let found = alerts(&world, "firing");
    let of = |rule: &str| found.as_array().unwrap().iter().find(|alert| alert["rule"] == rule).unwrap();
    assert_eq!(of("any")["summary"], "30 runs in the last 1d with finding cross_tenant_denial");
    let names_the_reason = |rule| of(rule)["hypothesis"]["moved_with"].to_string().contains("CROSS_TENANT_DENIED");
    assert!(names_the_reason("any") && !names_the_reason("reason"));
}

#[test]
fn each_missing_receipt_has_its_own_minute() {
    let world = World::new();
    // One is always open, but none for a minute.
    for nth in 0..4 {
        world.send(&unknown_refund(&format!("quick-{nth}"), 0.0));
        assert_eq!(each(&alerts(&world, "pending,firing"), "state"), json!(["pending"]));
        world.wait(40 * SECOND);
        world.send(&[receipt(&format!("quick-{nth}"))]);
    }
    assert_eq!(alerts(&world, "pending,firing,resolved"), json!([]));

    world.send(&unknown_refund("slow", 0.0));
    assert_eq!(firing(&world), json!([]));
    world.wait(59 * SECOND);
    let world = world.crash();
    assert_eq!(firing(&world), json!([]));
    world.wait(SECOND);
    assert_eq!(firing(&world), json!(["unknown_write_outcome"]));
    label(&world, "slow", Incident::ToolError);
    assert_eq!(firing(&world), json!(["unknown_write_outcome"]));
    world.send(&[receipt("slow")]);
    assert_eq!(each(&alerts(&world, "firing,resolved"), "state"), json!(["resolved"]));
}

#[test]
fn a_flood_of_new_runs_does_not_restart_the_minute() {
    let world = World::new();
    for round in 0..3 {
        world.send(&Vec::from_iter(
            (0..50).flat_map(|nth| unknown_refund(&format!("run-{round}-{nth}"), f64::from(round))),
        ));
        assert_eq!(firing(&world).as_array().unwrap().len(), usize::from(round == 2));
        world.wait(30 * SECOND);
    }
}

#[test]
fn labels_resolve_alerts_and_show_which_were_useful() {
    let world = World::new();
    ["a", "b", "c"].into_iter().for_each(|agent| world.send(&cross_tenant(agent, agent)));
    assert_eq!(each(&alerts(&world, "firing"), "cohort"), json!([{"agent": "c"}, {"agent": "b"}, {"agent": "a"}]));
    label(&world, "a", Incident::PolicyError);
    label(&world, "b", Incident::ExpectedBehaviour);
    assert_eq!(each(&alerts(&world, "firing"), "cohort"), json!([{"agent": "c"}]));
    world.wait(8 * DAY);
    assert_eq!(firing(&world), json!([]));

    let rules = json!(world.service.alert_rules(&world.admin).unwrap());
    let rule = rules["rules"].as_array().unwrap().iter().find(|rule| rule["name"] == "cross_tenant_denial").unwrap();
    assert_has(rule, json!({"fired": 3, "useful": 1, "expected": 1, "unlabelled": 1}));
}

/// Takes every request, and gives its address and their bodies.
fn receiver() -> (String, mpsc::Receiver<Value>) {
    let (listener, (sender, bodies)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut request, mut line) = (BufReader::new(&client), String::new());
            while request.read_line(&mut line).unwrap() > 2 {}
            _ = sender.send(serde_json::Deserializer::from_reader(request).into_iter().next().unwrap().unwrap());
            client.write_all(b"HTTP/1.1 204 -\r\nconnection: close\r\n\r\n").unwrap();
        }
    });
    (url, bodies)
}

#[test]
fn alertmanager_hears_of_an_end_for_five_minutes_unless_the_cohort_fires_again() {
    let (url, bodies) = receiver();
    let world = World::configured(&format!("[alerts.receivers.pager]\nformat = 'alertmanager'\nurl = '{url}'"));
    // Whether each alert that was sent still fires.
    let after_a_minute = || {
        world.wait(MINUTE);
        firing(&world);
        let fires = |alert: &Value| time::parse(alert["endsAt"].as_str().unwrap()) > Some(world.service.now());
        let sent = bodies.try_iter().flat_map(|body| Vec::from_iter(body.as_array().unwrap().iter().map(fires)));
        Vec::from_iter(sent)
    };
    for (run, repeats) in [("first", 2), ("second", 5)] {
        world.send(&cross_tenant(run, "support"));
        (0..2).for_each(|_| assert_eq!(after_a_minute(), [true], "{run}"));
        label(&world, run, Incident::PolicyError);
        (0..repeats).for_each(|_| assert_eq!(after_a_minute(), [false], "{run}"));
    }
    assert!(after_a_minute().is_empty());
}

#[test]
fn a_silence_lapses() {
    let world = World::new();
    world.send(&cross_tenant("r", "support"));
    let silence = NewSilence { rule: Some("cross_tenant_denial".into()), ..Default::default() };
    world.service.silence(&world.admin, silence).unwrap();
    assert_eq!(each(&alerts(&world, "firing"), "silenced_by"), json!([[1]]));
    world.wait(HOUR);
    assert_eq!(each(&alerts(&world, "firing"), "silenced_by"), json!([[]]));
}

#[test]
fn refused_telemetry_raises_an_alert_for_a_while() {
    let world = World::new();
    assert_eq!(firing(&world), json!([]));
    world.service.count_refusal(&world.admin, &world.ingest(world.admin, Payload::Events, b"{").unwrap_err());
    assert_eq!(firing(&world), json!(["telemetry_refused"]));
    world.wait(16 * MINUTE);
    assert_eq!(firing(&world), json!([]));
}

#[test]
fn alerts_and_stops_keep_to_tenants_and_roles() {
    let world = World::new();
    world.send(&cross_tenant("r", "support"));
    assert_eq!(firing(&world), json!(["cross_tenant_denial"]));
    let (service, other, viewer) =
        (&world.service, world.key("other", Role::Admin), world.key("default", Role::Viewer));
    assert_eq!(service.alerts(&other, Default::default()).unwrap(), json!({"alerts": []}));
    assert!(matches!(service.alert(&other, "1"), Err(Error::NotFound(_))));
    let (silence, stop) =
        (NewSilence { alert: Some(1), ..Default::default() }, NewStop { alert: Some(1), ..Default::default() });
    assert!(matches!(service.silence(&viewer, silence), Err(Error::Forbidden(_))));
    assert!(matches!(service.request_stop(&viewer, stop.clone()), Err(Error::Forbidden(_))));
    service.request_stop(&world.admin, stop).unwrap();
    world.send_as(other, &[admitted("r", 0.0, json!({}))]);
    assert!(service.should_stop(&world.admin, "r").unwrap().stop && !service.should_stop(&other, "r").unwrap().stop);
}

#[test]
fn a_wrong_config_is_refused_with_its_cause() {
    let refused = |config: &str, cause: &str| {
        let folder = tempfile::tempdir().unwrap();
        let opened =
            Config::parse(config).and_then(|config| Service::open(folder.path(), config, std::sync::Arc::new(|| 0)));
        let error = opened.err().unwrap_or_else(|| panic!("{config} was taken")).to_string();
        assert!(error.contains(cause), "{error}");
    };
    refused("alerts.rules.tool_loop.enabled = false", "The default rules are");
    refused(
        "alerts.rules.x.where.findings = 'tool_loop'",
        "[alerts.rules.x] in the config: `where`: `findings` is not",
    );
    refused("alerts.rules.x.where.agent = []", "is empty");
    refused("alerts.rules.x = { metric = 'score', evaluator = 'judge' }", "`evaluator_version`");
    refused("alerts.rules.success_drop.worse_by = 10", "must be a share");
    refused("alerts.objectives.x = { metric = 'success', target = 99 }", "between 0 and 1");
    refused("alerts.receivers.x = { format = 'webhook', url = 'http://127.0.0.1:1' }", "needs `secret`");
    refused("alerts.receivers.x = { format = 'slack', url = 'http://127.0.0.1:1', tenant = 'acme' }", "no such tenant");
}
