"""Stores of runs with states, documents, evaluations and actions: reading them, and whole-store operations."""

import json
import time
from pathlib import Path

import pyarrow.parquet
import wire
from cases import reading
from measure import TIMES, Bench
from server import Server
from traffic import Traffic

RUNS_AT_ONCE = 500
IDLE_SECONDS = 20


def _fill(bench: Bench, runs: int) -> tuple[Path, Traffic, int]:
    """The server is killed, so that its folder has a log to replay. Also gives the number of events."""
    traffic, data, events = Traffic(bench.seed, runs), bench.folder(), 0
    with bench.serve(data) as server:
        while len(traffic.runs) < runs:
            for _ in range(min(RUNS_AT_ONCE, runs - len(traffic.runs))):
                traffic.run()
            server.send(wire.requests(wire.protobuf, traffic.spans) + wire.requests(wire.logs, traffic.events))
            if not events:
                server.await_totals(traffic.totals)
                reading.prepare(server)
            events += len(traffic.events)
            traffic.spans, traffic.events = [], []
    return data, traffic, events


def _read_all(bench: Bench, name: str, data: Path, traffic: Traffic) -> None:
    for kind, operations in [("routes", reading.routes), ("pages", reading.pages), ("commands", reading.commands)]:
        with bench.serve(data) as server:
            server.await_totals(traffic.totals)
            bench.survey(f"{name}, {kind}", server, operations(server, traffic))
            server.stop()


def small(bench: Bench) -> None:
    data, traffic, _ = _fill(bench, 200)
    _read_all(bench, "200 runs", data, traffic)


def large(bench: Bench) -> None:
    runs = bench.scaled(100_000)
    (data, traffic, events), name = _fill(bench, runs), f"{runs:,} runs"
    began = time.perf_counter()
    with bench.serve(data) as server:
        bench.add(TIMES, f"{name}: ready after a kill", 1000 * (time.perf_counter() - began), 1000 * server.cpu_seconds())
        server.await_totals(traffic.totals)
        server.stop()
    _read_all(bench, name, data, traffic)
    with bench.serve(data) as server:
        _sql(bench, server, traffic, events)
        _export(bench, server, traffic)
        _evidence(bench, server, traffic)
        copy = bench.folder() / "copy"
        bench.time("`backup`", server, lambda: server.command("backup", "--data", data, copy))
        restored = bench.folder() / "data"
        bench.time("`restore`", server, lambda: server.command("restore", copy, "--data", restored))
        with bench.serve(restored) as other:
            other.await_totals(traffic.totals)
        bench.time("`privacy scan`", server, lambda: server.command("privacy", "scan", "nowhere to be found"))
        _erase(bench, server, traffic)


def _sql(bench: Bench, server: Server, traffic: Traffic, events: int) -> None:
    totals, run = traffic.totals, traffic.runs[0].hex()
    # Each query with the sum of its last column, or else its number of rows.
    summed = {
        "select 1": 1,
        "select agent_version, sum(cost_usd), count(*) from runs group by 1": totals["runs"],
        "select kind, count(*) from spans group by 1": totals["spans"],
        "select model, sum(input_tokens) from spans where counted group by 1": totals["input_tokens"],
        "select event_name, count(*) from events group by 1": events,
        "select r.status, count(*) from runs r join actions a on a.run_id = r.id where a.consequential group by 1": len(
            traffic.actions
        ),
    }
    for sql, total in summed.items():
        rows = bench.time(f"`{sql}`", server, lambda sql=sql: server.api("sql", {"sql": sql}))["rows"]
        assert sum(row[-1] or 0 for row in rows) == total, (sql, rows, total)
    sql = "select * from runs order by cost_usd desc limit 10"
    assert len(bench.time(f"`{sql}`", server, lambda: server.api("sql", {"sql": sql}))["rows"]) == min(10, totals["runs"])
    sql = f"select * from spans where trace_id = '{run}'"
    rows = bench.time("`select * from spans where trace_id = …`", server, lambda: server.api("sql", {"sql": sql}))["rows"]
    assert len(rows) == len(server.api(f"runs/{run}")["spans"])


def _export(bench: Bench, server: Server, traffic: Traffic) -> None:
    for table, ending in [("runs", "parquet"), ("runs", "csv"), ("runs", "jsonl"), ("spans", "parquet"), ("spans", "jsonl"), ("spans", "csv")]:
        file = bench.folder() / f"{table}.{ending}"
        words = ["export", table, "--purpose", "operations", "--output", file]
        bench.time(f"`export {table}` as {ending}", server, lambda words=words: server.command(*words))
        if ending == "parquet":
            rows = pyarrow.parquet.read_metadata(file).num_rows
        else:
            with file.open("rb") as lines:
                rows = sum(1 for _ in lines) - (ending == "csv")
        assert rows == traffic.totals[table], (file, rows)
        file.unlink()


def _evidence(bench: Bench, server: Server, traffic: Traffic) -> None:
    file, key, count = bench.folder() / "bundle.json", server.api("evidence/key")["key"], len(traffic.actions)
    words = ["evidence", "export", "--from", "7d", "--output", file]
    bench.time(f"`evidence export` of {count:,} actions", server, lambda: server.command(*words))
    assert len(json.loads(file.read_bytes())["actions"]) == count
    bench.time("`evidence verify` of those", server, lambda: server.command("evidence", "verify", file, "--key", key))
    bench.time("`evidence audit`", server, lambda: server.command("evidence", "audit"))


def _erase(bench: Bench, server: Server, traffic: Traffic) -> None:
    run, person = traffic.runs[0].hex(), "customer-7"
    bench.time("`erase --run --wait`", server, lambda: server.command("erase", "--run", run, "--yes", "--wait"))
    assert server.call(f"/api/v1/runs/{run}")[0] == 404
    bench.time("`erase --person --wait`", server, lambda: server.command("erase", "--person", person, "--yes", "--wait"))
    assert not server.api(f"runs?actor={person}")["runs"]


def idle(bench: Bench) -> None:
    data, traffic, _ = _fill(bench, 200)

    def size() -> int:
        return sum(file.stat().st_size for file in data.rglob("*") if file.is_file())

    with bench.serve(data) as server:
        server.await_totals(traffic.totals)
        time.sleep(5)
        cpu, before = server.cpu_seconds(), size()
        time.sleep(IDLE_SECONDS)
        header = ("Idle", "Memory, MB", "CPU ms a second", "Disk growth, bytes")
        used = 1000 * (server.cpu_seconds() - cpu) / IDLE_SECONDS
        bench.add(header, f"200 runs, for {IDLE_SECONDS} seconds", server.megabytes("VmRSS"), used, size() - before)
