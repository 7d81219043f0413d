//! SQL and exports: the same values as the API, in each format, within their limits.

use serde_json::{Value, json};

use crate::support::telemetry::{agent, chat, events, run_id, run_path, tool, traces};
use crate::support::{Reply, Server, assert_has, eventually};

fn ask(server: &Server, parameters: &str, sql: &str) -> Reply {
    server.request("POST", &format!("/api/v1/sql?{parameters}"), &[], json!({"sql": sql}).to_string().as_bytes())
}

#[track_caller]
fn rows(server: &Server, sql: &str) -> Value {
    server.post("/api/v1/sql", &json!({"sql": sql}))["rows"].take()
}

#[track_caller]
fn refusal(server: &Server, sql: &str) -> String {
    let reply = ask(server, "", sql);
    assert_eq!(reply.status, 422, "{sql}: {}", reply.text());
    reply.json()["error"]["message"].as_str().unwrap().into()
}

fn objects(answer: &Value) -> Vec<Value> {
    let names = answer["columns"].as_array().unwrap().iter().map(|name| name.as_str().unwrap().to_owned());
    let object = |row: &Value| names.clone().zip(row.as_array().unwrap().iter().cloned()).collect();
    answer["rows"].as_array().unwrap().iter().map(object).collect()
}

/// Two traced runs, the first sent twice, and one of events with a receipt from outside it.
fn with_traffic(config: &str) -> Server {
    let server = Server::with_config(config);
    let first = traces([agent(1), chat(1, 2, 1), tool(1, 3, "search"), tool(1, 4, "search"), tool(1, 5, "lookup")]);
    for request in [&first, &first, &traces([agent(2), chat(2, 2, 1)])] {
        server.post("/v1/traces", &json!(request));
    }
    let refund =
        json!({"action_id": "a1", "tool": "refund", "effect_class": "write", "amount": 12.5, "currency": "EUR"});
    let steps = [
        ("run.admitted", json!({"task_id": "t1", "task_type": "refund", "budget": {"tool_calls": 3}})),
        ("state.transition", json!({"to": "PLANNING"})),
        ("action.proposed", refund),
        ("action.started", json!({"action_id": "a1", "idempotency_key": "k1"})),
        ("action.finished", json!({"action_id": "a1", "result": "ok"})),
        ("evaluation", json!({"evaluator": "judge", "score": 0.123456789})),
        ("state.transition", json!({"to": "FAILED"})),
    ];
    server.post("/api/v1/events", &events("r3", &steps));
    let receipt = json!({"event_name": "agent.action.receipt", "action_id": "a1", "receipt": "confirmed", "transaction_id": "x1"});
    server.post("/api/v1/events", &receipt);
    eventually(|| server.get("/api/v1/actions?effect=confirmed")["actions"][0].is_object());
    eventually(|| server.get("/api/v1/stats")["groups"][0]["runs"] == 3);
    server
}

fn assert_tables_match_the_api(server: &Server) {
    let table = |sql: &str| objects(&server.post("/api/v1/sql", &json!({"sql": sql})));
    // Times may differ in trailing zeros.
    let plain = |value: &Value| value.as_str().and_then(runfacts_model::time::parse).map_or(value.clone(), Value::from);
    let assert_same = |row: &Value, item: &Value, not_columns: &[&str]| {
        for (name, value) in item.as_object().unwrap().iter().filter(|(name, _)| !not_columns.contains(&name.as_str()))
        {
            assert_eq!(row.get(name).map(plain), Some(plain(value)), "{name} of {item}");
        }
    };
    let runs = table("select * from runs order by start desc, id desc");
    let listed = server.get("/api/v1/runs");
    assert_eq!(runs.len(), 3);
    for (row, run) in runs.iter().zip(listed["runs"].as_array().unwrap()) {
        assert_same(row, run, &["models", "tools", "states", "retries", "sources", "evaluations", "effects"]);
    }
    let actions = table("select * from actions");
    assert_eq!(actions.len(), 1);
    assert_same(&actions[0], &server.get("/api/v1/actions")["actions"][0], &[]);

    let spans = table(&format!("select * from spans where trace_id = '{}' order by span_id", run_id(1)));
    assert_eq!(spans.len(), 5);
    for (row, span) in spans.iter().zip(server.get(&run_path(1))["spans"].as_array().unwrap()) {
        assert_same(row, span, &["depth"]);
    }
    assert_eq!(
        rows(server, "select count(*), count(trace_id), sum(budget_tool_calls) from events"),
        json!([[8, 7, 3.0]])
    );
    assert_eq!(rows(server, "select tool, calls from run_tools where tool = 'search'"), json!([["search", 2]]));
    assert_eq!(
        rows(server, "select model, sum(input_tokens) from run_models group by 1"),
        json!([["gpt-4o-mini", 2000]])
    );
    assert_eq!(rows(server, "select score from evaluations"), json!([[0.123456789]]));
}

#[test]
fn the_tables_hold_what_the_api_gives_from_memory_and_from_files() {
    let mut server = with_traffic("");
    assert_tables_match_the_api(&server);
    server.stop();
    server.start_again();
    assert_tables_match_the_api(&server);
}

#[test]
fn filters_and_conditions_narrow_without_losing_rows() {
    let server = with_traffic("");
    let (one, two) = (run_id(1), run_id(2));
    for (sql, count) in [
        (format!("runs where id in ('{one}', '{two}', 'nonsense')"), 2),
        (format!("runs where id = '{one}' or status = 'failed'"), 2),
        (format!("runs where task_id = '{one}'"), 1),
        ("runs where status not in ('failed', 'a', 'b', 'c')".into(), 2),
        ("runs where start <= '2026-01-02T10:00:00Z' and start >= '2026-01-02T10:00:00Z' and run_id = 'r3'".into(), 1),
        ("runs where start > now()".into(), 0),
        ("runs where tool_calls['search'] = 2 and time_ms['model'] > 0".into(), 1),
        ("actions where array_has(transaction_ids, 'x1')".into(), 1),
        ("spans s join runs r on r.id = s.trace_id where r.tool_executions > 0".into(), 5),
        ("events e join runs r on r.id = e.trace_id where e.\"to\" = 'FAILED'".into(), 1),
        ("spans a, spans b, runs".into(), 7 * 7 * 3),
    ] {
        assert_eq!(rows(&server, &format!("select count(*) from {sql};")), json!([[count]]), "{sql}");
    }
    let counts = ["runs", "spans", "events", "actions", "run_tools"]
        .map(|table| format!("(select count(*) from {table}) as {table}"));
    let counts = |filter| ask(&server, filter, &format!("select {}", counts.join(", "))).json()["rows"][0].take();
    assert_eq!(counts("tool=search"), json!([1, 5, 0, 0, 2]));
    assert_eq!(counts("status=failed"), json!([1, 0, 7, 1, 1]));
    assert_eq!(counts("from=1h"), json!([0, 0, 1, 0, 0]));
    for example in server.get("/api/v1/sql/schema")["examples"].as_array().unwrap() {
        assert!(rows(&server, example["sql"].as_str().unwrap()).is_array());
    }
}

#[test]
fn an_event_is_listed_once_under_the_trace_that_claims_its_run_id() {
    let server = with_traffic("");
    let claim = json!({"event_name": "agent.run.admitted", "trace_id": run_id(2), "run_id": "r3"});
    let unshared = json!({"event_name": "agent.run.admitted", "trace_id": run_id(1), "run_id": "r1"});
    server.post("/api/v1/events", &json!([claim, unshared]));
    eventually(|| server.get("/api/v1/stats")["groups"][0]["runs"] == 2);
    assert_eq!(
        rows(&server, "select trace_id, count(*) from events group by 1 order by 2, 1"),
        json!([[run_id(1), 1], [null, 1], [run_id(2), 8]])
    );
}

#[test]
fn nothing_is_written_and_no_file_is_read() {
    let server = with_traffic("");
    let (own, out) = (server.path("own.csv"), server.path("out.csv"));
    std::fs::write(&own, "a\n1\n").unwrap();
    let (own, written) = (own.display(), out.display());
    for sql in [
        format!("select * from '{own}'"),
        format!("create external table x stored as csv location '{own}'"),
        format!("copy (select 1) to '{written}'"),
        format!("explain analyze copy (select 1) to '{written}'"),
        "select * into other from runs".into(),
        "insert into runs (id) values ('a')".into(),
        "delete from runs".into(),
        "set datafusion.execution.batch_size = 1".into(),
        "select 1; select 2".into(),
        String::new(),
    ] {
        refusal(&server, &sql);
    }
    assert!(!out.exists());
    assert_has(&refusal(&server, "select statsu from runs"), &["statsu", "status"]);
    assert_has(&refusal(&server, "select 1 from runs where ) x"), &["Line: 1"]);
}

#[test]
fn a_query_past_a_limit_is_refused_and_the_server_goes_on() {
    let server = with_traffic("[sql]\nrows = 10\nmemory_mib = 256");
    assert_eq!(rows(&server, "select * from range(10)").as_array().unwrap().len(), 10);
    assert_has(&refusal(&server, "select * from range(11)"), &["more than 10 rows"]);
    assert_has(&refusal(&server, "select length(repeat('x', 1000000000))"), &["256 MiB"]);
    assert_has(&refusal(&server, "select count(distinct repeat('x', 999) || value) from range(9999999)"), &["256 MiB"]);
    refusal(&server, &format!("select {}1{}", "(".repeat(5000), ")".repeat(5000)));
    assert_eq!(ask(&server, "", &" ".repeat(300_000)).status, 413);
    assert_eq!(rows(&server, "select count(*) from runs"), json!([[3]]));

    let server = Server::with_config("[sql]\ntimeout = \"1s\"");
    assert_has(&refusal(&server, "select sum(value % 7) from range(1000000000000000)"), &["limit of 1 seconds"]);
}

#[test]
fn each_format_is_written_and_formulas_stay_text() {
    let server = with_traffic("");
    let hostile = r#"select '=1+1' as "@a", -2 as n, ' +x' as b, 'p,"q"' as c, null as d, [1] as e, chr(27) as f"#;
    assert_eq!(
        server.run(&["sql", hostile, "--format", "csv"]).ok(),
        "'@a,n,b,c,d,e,f\n'=1+1,-2,' +x,\"p,\"\"q\"\"\",,[1],\u{1b}\n"
    );
    assert_has(&server.run(&["sql", hostile]).ok(), &["=1+1", "null", r"\u{1b}"]);
    assert_eq!(server.run(&["sql", "select 1 as a, null as b", "--format", "jsonl"]).ok(), "{\"a\":1}\n");
    assert_eq!(
        server.run(&["sql", "select 1 as a where false", "--json"]).json(),
        json!({"columns": ["a"], "rows": []})
    );
    assert_has(&server.run(&["sql"]).ok(), &["run_tools", "cost_usd", "-- Cost per success"]);

    let utf16: Vec<u8> =
        "\u{feff}-- saved on Windows\r\nselect 'é';\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(server.path("q.sql"), utf16).unwrap();
    assert_eq!(server.run(&["sql", "--file", "q.sql", "--json"]).json()["rows"], json!([["é"]]));
    std::fs::write(server.path("q.sql"), "select 1 -- with the line ends of old Macs\r+ 1").unwrap();
    assert_eq!(server.run(&["sql", "--file", "q.sql", "--json"]).json()["rows"], json!([[2]]));

    let export = |args: &[&str]| server.run(&[&["export", "--purpose", "operations"], args].concat());
    for (table, count) in [("runs", 3), ("spans", 7), ("events", 8), ("actions", 1)] {
        let exported = export(&[table, "--json"]).json();
        assert_eq!(exported["rows"].as_array().unwrap().len(), count);
        assert_eq!(exported["columns"], ask(&server, "", &format!("select * from {table}")).json()["columns"]);
        export(&[table, "--output", "t.CSV"]).ok();
        assert_eq!(std::fs::read_to_string(server.path("t.CSV")).unwrap().lines().count(), count + 1);
        export(&[table, "--output", "t.parquet"]).ok();
        assert!(std::fs::read(server.path("t.parquet")).unwrap().ends_with(b"PAR1"));
    }
    assert_eq!(export(&["spans", "--format", "jsonl", "--limit", "2"]).ok().lines().count(), 2);
    assert_eq!(export(&["actions", "--format", "jsonl", "--where", "effect=unknown"]).ok(), "");
    assert_has(&export(&["actions"]).ok(), &["refund", "[\"x1\"]"]);
    assert_has(&export(&["secrets", "--output", "none.csv"]).stderr, &["The tables are runs"]);
    assert!(!server.path("none.csv").exists());
}

#[test]
fn a_usual_mistake_is_named_and_no_column_is_lost() {
    let server = with_traffic("");
    for (sql, advice) in [
        ("select count(*) from runs join actions using (run_id)", "Join `runs.id`"),
        ("select count(*) from events e, runs r where e.run_id = r.id and true", "Join `runs.id`"),
        ("with f as (select run_id as k from runs) select 1 from f join run_tools t on t.run_id = k", "Join `runs.id`"),
        ("select f from runs, unnest(findings) as t(f)", "in the select list"),
        ("select f from runs cross join lateral unnest(findings) as t(f)", "in the select list"),
        ("select * from run", "The tables are runs, spans"),
        (r#"select id from runs where status = "failed""#, "single quotes"),
        ("select 1; select 2", "one statement"),
    ] {
        assert_has(&refusal(&server, sql), &[advice]);
    }
    for (sql, count) in [
        ("select count(*) from run_models join run_tools using (run_id)", 2),
        ("with runs as (select id as run_id from runs) select count(*) from runs join actions using (run_id)", 1),
        ("select count(*) from runs join events using (run_id)", 7),
        ("select count(*) from runs where date(start) = start::date", 3),
    ] {
        assert_eq!(rows(&server, sql), json!([[count]]), "{sql}");
    }
    let joined = "select r.task_id, a.task_id, tool from runs r join actions a on a.run_id = r.id";
    assert_eq!(
        ask(&server, "format=jsonl", joined).json(),
        json!({"r.task_id": "t1", "a.task_id": "t1", "tool": "refund"})
    );
}
