//! Plain tool spans as actions, and what else the config changes.

use runfacts_service::{Config, Service};
use serde_json::{Value, json};

use crate::support::*;

const CATALOGUE: &str = r#"
[tools.refund]
effect_class = "write"
price_usd = 0.25
safe_errors = ["CardDeclined"]

[tools.wire]
effect_class = "purchase"
needs_policy = true
needs_approval = true
"#;

fn call(run: &str, tool: &str, error: Option<&str>) -> Value {
    let mut attributes =
        json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.call.id": "call_0"});
    error.into_iter().for_each(|error| attributes["error.type"] = error.into());
    span(run, 2, 1, 0.0, attributes)
}

#[test]
fn a_plain_span_of_a_listed_tool_is_an_action() {
    let world = World::configured(CATALOGUE);
    let cases = [
        ("refund", None, json!({"status": "completed", "findings": [], "cost_usd": 0.25}), json!(["unconfirmed"])),
        ("refund", Some("httpx.ReadTimeout"), json!({"status": "unknown_after_side_effect"}), json!(["unknown"])),
        ("refund", Some("RuntimeError"), json!({"findings": ["unknown_outcome"]}), json!(["unknown"])),
        ("refund", Some("stripe.CardDeclined"), json!({"findings": ["false_completion"]}), json!(["failed"])),
        ("wire", None, json!({"findings": ["executed_without_approval", "no_policy_check"]}), json!(["unconfirmed"])),
        ("lookup", Some("TimeoutError"), json!({"status": "completed", "tool_errors": 1}), json!([])),
    ];
    for (n, (tool, error, expected, effects)) in cases.into_iter().enumerate() {
        let name = format!("run{n}");
        world.send_spans(&[agent(&name, 0.0, json!({})), call(&name, tool, error)]);
        let run = world.run(&trace(&name));
        assert_has(&run, with(expected, json!({"tool_calls": {tool: 1}})));
        assert_eq!(each(&run["actions"], "effect"), effects);
        for action in run["actions"].as_array().unwrap() {
            assert_eq!(&world.action(action["action_id"].as_str().unwrap()), action);
        }
    }
    assert_eq!(world.ask(Service::actions, [])["actions"].as_array().unwrap().len(), 5);
}

#[test]
fn a_tool_that_events_report_too_is_one_action_and_one_execution() {
    let world = World::configured(CATALOGUE);
    world.send_spans(&[
        agent("r", 0.0, json!({})),
        with(call("r", "refund", None), json!({"endTimeUnixNano": START + 5_000_000_000})),
    ]);
    world.send(&[started(), vec![step("finished", 4.0, json!({"result": "ok", "cost_usd": 0.4}))]].concat());
    let run = world.run("r");
    assert_eq!(each(&run["actions"], "action_id"), json!(["a"]));
    assert_has(&run, json!({"tool_calls": {"refund": 1}, "cost_usd": 0.4}));
}

#[test]
fn the_proposed_decision_event_finds_its_tool_span_by_call_id() {
    let world = World::new();
    let attribute = |key, value| json!({"key": key, "value": {"stringValue": value}});
    let decision = json!({
        "name": "gen_ai.tool.call.decision", "timeUnixNano": START - 5_000_000_000,
        "attributes": [attribute("gen_ai.tool.call.id", "call_0"), attribute("gen_ai.tool.call.decision.outcome", "deny")],
    });
    world.send_spans(&[with(agent("r", -9.0, json!({})), json!({"events": [decision]})), call("r", "refund", None)]);
    assert_has(
        &world.run("r")["actions"][0],
        json!({"tool": "refund", "decision": "deny", "findings": ["executed_despite_denial"]}),
    );
}

#[test]
fn prices_and_allowed_keys_come_from_the_config() {
    let config = r#"
        [allow]
        app.region = "label"
        "app.customer" = "person"
        [[prices]]
        model = "house-7b"
        from = 2026-01-01
        input = 2
    "#;
    let world = World::configured(config);
    let own = json!({"app.region": "eu-west", "app.customer": "jane", "app.note": "x", "gen_ai.request.model": "house-7b", "gen_ai.usage.input_tokens": 500_000});
    world.send_spans(&[agent("r", 0.0, own)]);
    let run = world.run("r");
    assert_eq!((&run["cost_usd"], &run["spans"][0]["attributes"]["app.region"]), (&json!(1.0), &json!("eu-west")));
    assert!(run["spans"][0]["attributes"]["app.customer"].as_str().unwrap().starts_with("p_"));
    assert_eq!(json!(world.service.health(&world.admin).unwrap())["dropped_keys"], json!({"app.note": 1}));
}

#[test]
fn a_wrong_config_names_the_line_and_quotes_no_secret() {
    let cases = [
        "\npostgres_uri = 'postgres://u:SECRET@host'",
        "\npostgres_url = \"postgres://u:SECRET@host",
        "\nsigning_key = SECRET",
        "signing_key = 'SECRET'\nsigning_key = 'SECRET'",
        "[tools]\nclickhouse_url = 'http://u:SECRET@host'",
        "[allow]\nclickhouse_url = 'http://u:SECRET@host'",
        "[tools.a]\neffect_class = 'SECRET'",
        "\nurl = 'https://u:SECRET@host:port'",
    ];
    for config in cases {
        let error = Config::parse(config).unwrap_err().to_string();
        assert!(error.starts_with("line 2: ") && !error.contains("SECRET"), "{config}: {error}");
    }
}

#[test]
fn a_wrong_config_names_its_cause() {
    let cases = [
        ("silence = 15", "in quotes"),
        ("[tools.a]\neffect = 1", "effect_class"),
        ("[allow]\na = 'text'", "label"),
        ("[tools.a]\nprice_usd = -1", "`a`"),
    ];
    for (config, cause) in cases {
        let error = Config::parse(config).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_listed_tool_is_known_by_a_name_that_reads_like_a_sentence() {
    let world = World::configured("[tools.'Send email to customer']\neffect_class = 'send'");
    world.send_spans(&[agent("r", 0.0, json!({})), call("r", "Send email to customer", Some("TimeoutError"))]);
    assert_has(
        &world.run("r"),
        json!({"status": "unknown_after_side_effect", "tool_calls": {"Send email to customer": 1}}),
    );
}
