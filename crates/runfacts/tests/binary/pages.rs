//! The pages say no more than is known, and a link lists what its figure counts. `tests/browser` does the clicking.

use serde_json::{Value, json};

use crate::support::telemetry::events;
use crate::support::{Server, assert_has, eventually};

/// Each run's events begin at 10:00:00 on 2026-01-02.
fn serving(runs: &[(&str, &[(&str, Value)])]) -> Server {
    let server = Server::start();
    runs.iter().for_each(|(run, steps)| drop(server.post("/api/v1/events", &events(run, steps))));
    eventually(|| server.get("/api/v1/stats")["groups"][0]["runs"] == runs.len());
    server
}

#[track_caller]
fn page(server: &Server, path: &str) -> String {
    let reply = server.request("GET", path, &[], &[]);
    let html = reply.text();
    assert!(reply.status == 200 && !html.contains("That cannot be asked"), "{path}: {html}");
    html
}

/// The addresses that follow `before`, which ends with an attribute's opening quote.
fn links(html: &str, before: &str) -> Vec<String> {
    html.split(before).skip(1).map(|rest| rest.split('"').next().unwrap().replace("&amp;", "&")).collect()
}

/// How many runs or actions the API has for a page's address.
fn listed(server: &Server, link: &str) -> usize {
    let found = server.get(&format!("/api/v1{}", link.replace("from=all", "limit=100")));
    found.as_object().unwrap().values().find_map(Value::as_array).unwrap().len()
}

fn write(id: &str) -> (&'static str, Value) {
    ("action.proposed", json!({"action_id": id, "tool": "pay", "effect_class": "write"}))
}

fn receipt(id: &str, transaction: &str) -> (&'static str, Value) {
    ("action.receipt", json!({"action_id": id, "receipt": "confirmed", "transaction_id": transaction}))
}

fn started(id: &str) -> (&'static str, Value) {
    ("action.started", json!({"action_id": id}))
}

#[test]
fn what_was_not_reported_is_not_told_as_fact() {
    let outcome = ("outcome", json!({"outcome": "completed"}));
    let server = serving(&[("r", &[write("a"), receipt("a", "t1"), outcome])]);
    let run = page(&server, "/runs/r");
    assert_has(&run, &["Its start was not received", "None reported"]);
    assert!(!run.contains("Not required") && !run.contains("Not started"), "{run}");
    let outcome = run.split(">Outcome<").nth(1).unwrap().split("Confirmed effects").next().unwrap();
    assert_has(outcome, &["Completed", "says the agent"]);
    assert_has(&server.run(&["action", "a"]).ok(), &["its start was not received", "none reported"]);
}

#[test]
fn a_task_shows_what_its_child_runs_did_and_the_run_that_paused_where_its_action_went() {
    let of_task = || ("run.admitted", json!({"task_id": "t"}));
    let server = serving(&[
        ("paused", &[of_task(), write("a"), ("state.transition", json!({"to": "WAITING_APPROVAL"}))]),
        ("resumed", &[of_task(), ("state.transition", json!({"to": "RUNNABLE"})), started("a")]),
        ("child", &[("run.admitted", json!({"parent_id": "resumed"})), write("b"), started("b"), receipt("b", "t-b")]),
    ]);
    assert_eq!(server.get("/api/v1/tasks/t")["child_actions"][0]["action_id"], "b");
    assert_has(&page(&server, "/tasks/t"), &["Actions of child runs", "t-b"]);
    assert_has(&server.run(&["task", "t"]).ok(), &["Actions of child runs", "t-b"]);
    assert_has(&page(&server, "/runs/paused"), &["counted in another run"]);
}

#[test]
fn the_cohort_of_a_run_without_a_release_leaves_out_other_agents() {
    let versioned = ("run.admitted", json!({"agent": "clerk", "agent_version": "7"}));
    let server = serving(&[("bare", &[write("a")]), ("other", &[versioned])]);
    let cohort = server.get("/api/v1/tasks/bare/drill")["cohort"].take();
    assert_eq!(cohort["runs"], 1);
    assert_eq!(listed(&server, cohort["list"].as_str().unwrap().trim_start_matches("/api/v1")), 1);
}

#[test]
fn a_period_leads_to_what_it_counts() {
    let later = ("run.admitted", json!({"time": "2026-01-02T10:00:40Z"}));
    let twice = [write("a"), started("a"), receipt("a", "t1"), receipt("a", "t2"), write("b"), started("b")];
    let server = serving(&[("early", &twice), ("late", &[later])]);
    for range in
        ["from=2026-01-02T10:00:30Z&to=2026-01-02T10:30:00Z", "from=2026-01-02T09:30:00Z&to=2026-01-02T10:00:30Z"]
    {
        let periods = links(&page(&server, &format!("/runs?{range}")), "data-href=\"");
        assert_eq!(listed(&server, &periods[0]), 1, "{}", periods[0]);
    }
    let periods = links(&page(&server, "/questions/duplicates?every=1d&figure=duplicated&from=all"), "data-href=\"");
    assert_eq!(listed(&server, &periods[0]), 1, "{}", periods[0]);
}

#[test]
fn every_node_of_the_map_leads_to_its_runs() {
    let handoff = ("handoff", json!({"to_agent": "billing"}));
    let steps = [("run.admitted", json!({"agent": "clerk"})), write("a"), started("a"), handoff];
    let server = serving(&[("r", &steps)]);
    let map = page(&server, "/map?from=all");
    let nodes = Vec::from_iter(map.split("<a class=\"map-node").skip(1).map(|node| links(node, "href=\"").remove(0)));
    assert!(map.contains(">billing<") && nodes.len() >= 4, "{map}");
    nodes.iter().for_each(|node| assert_eq!(listed(&server, node), 1, "{node}"));
}

#[test]
fn a_range_or_a_filter_never_makes_a_queue_look_settled() {
    let timed_out = ("action.finished", json!({"action_id": "a", "result": "timeout"}));
    let server = serving(&[("r", &[write("a"), started("a"), timed_out])]);
    assert_has(&page(&server, "/effects?from=all"), &["/actions/a"]);
    assert_has(&page(&server, "/effects?from=1h"), &["from=1h<", "No action matches", "See the whole queue"]);
    page(&server, "/compare?baseline.agent=a&candidate.agent=b&from=all");

    let typed = |query: &str| {
        let reply = server.request("GET", &format!("/runs?from=7d&filter={query}"), &[], &[]);
        reply.header("location").unwrap().to_owned()
    };
    assert_eq!(typed("from%3D1h"), "/runs?from=1h");
    assert_has(&server.request("GET", &typed("cost_usd%3E0.5"), &[], &[]).text(), &["a number, or a range such as"]);
}

#[test]
fn what_others_add_to_a_link_breaks_no_page_and_a_mistyped_filter_is_still_told() {
    let server = serving(&[("r", &[write("a")])]);
    for path in ["/", "/alerts", "/receipts/unmatched", "/telemetry/contract", "/telemetry/sampling", "/settings/audit"]
    {
        page(&server, &format!("{path}?utm_source=mail&anything=1"));
    }
    for path in ["/runs", "/actions", "/effects", "/map", "/questions/rates", "/compare"] {
        assert!(!page(&server, &format!("{path}?utm_source=mail&fbclid=1")).contains("utm_source"), "{path}");
    }
    assert_has(&server.request("GET", "/runs?staus=failed", &[], &[]).text(), &["staus</code> is not a parameter"]);
    assert_has(&page(&server, "/?agent=nobody&from=all"), &["No runs in this range"]);
}

#[test]
fn the_short_id_in_a_list_leads_to_its_run() {
    let server = serving(&[("r", &[write("a")]), ("other", &[write("b")])]);
    let id = server.get("/api/v1/runs/r")["id"].as_str().unwrap().to_owned();
    assert_has(&page(&server, "/runs"), &[&format!(">{}<", &id[..8])]);
    let found = server.request("GET", &format!("/search?q={}", &id[..8]), &[], &[]);
    assert_eq!(found.header("location"), Some(&*format!("/runs/{id}")));
}

#[test]
fn a_tasks_evidence_has_all_its_actions_however_many() {
    const ACTIONS: usize = 230;
    let server = serving(&[("r", &[("run.admitted", json!({"task_id": "t"}))])]);
    let proposal = |at: usize| events("r", &[write(&format!("a{at}"))])[0].take();
    server.post("/api/v1/events", &(0..ACTIONS).map(proposal).collect());
    assert_has(&page(&server, "/tasks/t"), &["href=\"/tasks/t/evidence\""]);
    std::fs::write(server.path("evidence.json"), page(&server, "/tasks/t/evidence")).unwrap();
    let key = server.run(&["evidence", "key"]).ok();
    let verified = server.run(&["evidence", "verify", "evidence.json", "--key", key.trim(), "--json"]).json();
    assert_eq!(verified["actions"].as_array().unwrap().len(), ACTIONS);
}
