"""Each table's export, as pyarrow, `csv` and `json` read it, against what the API says of the same runs."""

import csv
import io
import json
import time
import urllib.request
from datetime import UTC, datetime, timedelta

import pyarrow.parquet
import pytest

TABLES = ["runs", "spans", "events", "actions", "run_models", "run_tools", "evaluations"]
RUNS = [f"{n:032x}" for n in (1, 2, 3)]
START = datetime.now(UTC).replace(microsecond=123456) - timedelta(hours=1)


def span(run, number, attributes):
    # Finer than a microsecond, as real clocks are.
    start = int(START.timestamp()) * 10**9 + number * 10**9 + 123456789
    typed = [{"key": k, "value": {"intValue" if type(v) is int else "stringValue": v}} for k, v in attributes.items()]
    return {
        "traceId": run,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{1:016x}" if number > 1 else "",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + (5 * 10**9 if number == 1 else 250_000_000)),
        "attributes": typed,
    }


def send(server, run, nth):
    operation, action = "gen_ai.operation.name", {"action_id": f"refund-{nth}"}
    usage = {"gen_ai.usage.input_tokens": 1000 * nth, "gen_ai.usage.output_tokens": 70}
    spans = [
        span(run, 1, {operation: "invoke_agent", "gen_ai.agent.name": "@shop"}),
        span(run, 2, {operation: "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "gpt-4o", **usage}),
        span(run, 3, {operation: "execute_tool", "gen_ai.tool.name": "search"}),
    ]
    server.post("/v1/traces", {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    steps = [
        ("run.admitted", {"task_id": f"task-{nth}", "task_type": "refund"}),
        ("action.proposed", {**action, "tool": "refund", "effect_class": "write", "amount": 12.5, "currency": "EUR"}),
        ("action.approval", {**action, "approval": "requested"}),
        ("action.approval", {**action, "approval": "granted"}),
        ("action.started", {**action, "idempotency_key": f"key-{nth}"}),
        ("action.finished", {**action, "result": "timeout" if nth == 1 else "ok"}),
        ("evaluation", {"evaluator": "judge", "evaluator_version": "2", "score": nth / 4}),
        ("state.transition", {"to": "COMPLETED"}),
    ]
    events = [
        {"event_name": f"agent.{name}", "trace_id": run, "time": (START + timedelta(seconds=at)).isoformat(), **fields}
        for at, (name, fields) in enumerate(steps, 1)
    ]
    server.post("/api/v1/events", events)


@pytest.fixture
def runs(server):
    for nth, run in enumerate(RUNS, 1):
        send(server, run, nth)
    while server.get("/api/v1/health")["unfolded_traces"]:
        time.sleep(0.05)
    return [server.get(f"/api/v1/runs/{run}") for run in RUNS]


def export(server, table, format):
    with urllib.request.urlopen(f"{server.url}/api/v1/export/{table}?purpose=operations&format={format}") as reply:
        return reply.read()


def read_parquet(server, table, folder):
    path = folder / f"{table}.parquet"
    path.write_bytes(export(server, table, "parquet"))
    return pyarrow.parquet.read_table(path)


def assert_same(row, item):
    """Gives the names that both have."""
    for name in row.keys() & item.keys():
        expected = datetime.fromisoformat(item[name]) if isinstance(row[name], datetime) else item[name]
        assert row[name] == expected, name
    return row.keys() & item.keys()


@pytest.mark.parametrize(
    ("table", "run_column", "order", "items_of", "compared"),
    [
        ("runs", "id", "id", lambda run: [run], {"start", "cost_usd", "findings", "tool_calls", "time_in_state_ms"}),
        ("spans", "trace_id", "start", lambda run: run["spans"], {"span_id", "start", "duration_ms", "input_tokens"}),
        ("events", "trace_id", "time", lambda run: run["events"], {"event_name", "time", "amount", "score"}),
        ("actions", "run_id", "time", lambda run: run["actions"], {"effect", "idempotency_keys", "approval_wait_ms"}),
        ("run_models", "run_id", "model", lambda run: run["models"], {"model", "input_tokens", "cost_usd"}),
        ("run_tools", "run_id", "tool", lambda run: run["tools"], {"tool", "calls", "errors"}),
        ("evaluations", "run_id", "time", lambda run: run["evaluations"], {"time", "evaluator_version", "score"}),
    ],
    ids=TABLES,
)
def test_parquet_holds_the_values_of_the_api(server, runs, tmp_path, table, run_column, order, items_of, compared):
    rows, names = read_parquet(server, table, tmp_path).to_pylist(maps_as_pydicts="strict"), set()
    assert {row[run_column] for row in rows} == set(RUNS)
    for run in runs:
        own = sorted((row for row in rows if row[run_column] == run["id"]), key=lambda row: row[order])
        for row, item in zip(own, sorted(items_of(run), key=lambda item: item[order]), strict=True):
            names |= assert_same(row, item)
    assert names >= compared


def test_the_text_formats_hold_the_same_rows(server, runs):
    for table in TABLES:
        answer = json.loads(export(server, table, "json"))
        rows = [dict(zip(answer["columns"], row, strict=True)) for row in answer["rows"]]
        lines = map(json.loads, export(server, table, "jsonl").splitlines())
        sheet = csv.DictReader(io.StringIO(export(server, table, "csv").decode()))
        assert rows
        for row, line, cells in zip(rows, lines, sheet, strict=True):
            assert line == {name: value for name, value in row.items() if value is not None}
            for name, value in row.items():
                if value is None or isinstance(value, str):
                    assert cells[name] == ("'@shop" if value == "@shop" else value or ""), name
                else:
                    assert json.loads(cells[name]) == value, name


def test_an_empty_store_exports_every_column(server, tmp_path):
    for table in server.get("/api/v1/sql/schema")["tables"]:
        read = read_parquet(server, table["name"], tmp_path)
        assert (read.num_rows, read.column_names) == (0, [column["name"] for column in table["columns"]])
