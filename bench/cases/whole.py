"""Operations that go through a whole store."""

import json
from pathlib import Path

import pyarrow.parquet
from measure import Bench
from server import Server
from traffic import Traffic


def sql(bench: Bench, server: Server, traffic: Traffic) -> None:
    def rows(name: str, query: str) -> list[list]:
        return bench.time(f"SQL: {name}", server, server.api, "sql", {"sql": query})["rows"]

    def total(name: str, query: str) -> int:
        return sum(row[-1] or 0 for row in rows(name, query))

    totals, run = traffic.totals, traffic.runs[0].hex()
    assert total("`select 1`", "select 1") == 1
    query = "select agent_version, sum(cost_usd), count(*) from runs group by 1"
    assert total("cost by version, from `runs`", query) == totals["runs"]
    query = "select status, count(*) from runs r join actions a on a.run_id = r.id where consequential group by 1"
    assert total("`runs` joined with `actions`", query) == len(traffic.actions)
    query = "select * from runs order by cost_usd desc limit 10"
    assert len(rows("every column of the ten dearest runs", query)) == min(10, totals["runs"])
    query = f"select * from spans where trace_id = '{run}'"
    assert len(rows("one trace's `spans`", query)) == len(server.api(f"runs/{run}")["spans"])
    assert total("all `spans`, by kind", "select kind, count(*) from spans group by 1") == totals["spans"]
    query = "select model, sum(input_tokens) from spans where counted group by 1"
    assert total("tokens of all counted `spans`", query) == totals["input_tokens"]
    assert total("all `events`, by name", "select event_name, count(*) from events group by 1") == traffic.event_count


def export(bench: Bench, server: Server, traffic: Traffic) -> None:
    for table in ("runs", "spans"):
        for ending in ("parquet", "csv"):
            file = bench.folder() / f"{table}.{ending}"
            words = ["export", table, "--purpose", "operations", "--output", file]
            bench.time(f"`export {table}` as .{ending}", server, server.command, *words)
            rows = (
                pyarrow.parquet.read_metadata(file).num_rows
                if ending == "parquet"
                else file.read_bytes().count(b"\n") - 1
            )
            assert rows == traffic.totals[table], (file, rows)
            file.unlink()


def evidence(bench: Bench, server: Server, traffic: Traffic) -> None:
    file, key, count = bench.folder() / "bundle.json", server.api("evidence/key")["key"], len(traffic.actions)
    words = ["evidence", "export", "--from", "7d", "--output", file]
    bench.time(f"`evidence export` of {count:,} actions", server, server.command, *words)
    assert len(json.loads(file.read_bytes())["actions"]) == count
    bench.time("`evidence verify` of those", server, server.command, "evidence", "verify", file, "--key", key)
    bench.time("`evidence audit`", server, server.command, "evidence", "audit")


def backup(bench: Bench, server: Server, traffic: Traffic, data: Path) -> None:
    copy, restored = bench.folder() / "copy", bench.folder() / "data"
    bench.time("`backup`", server, server.command, "backup", copy, "--data", data)
    words = ["restore", copy, "--data", restored, "--keys", data, "--journal", data / "journal.json"]
    bench.time("`restore`", server, server.command, *words)
    with bench.serve(restored) as other:
        other.await_totals(traffic.totals)


def privacy(bench: Bench, server: Server, traffic: Traffic) -> None:
    bench.time("`privacy scan`", server, server.command, "privacy", "scan", "nowhere to be found")
    run = traffic.runs[0].hex()
    bench.time("`erase --run --wait`", server, server.command, "erase", "--run", run, "--yes", "--wait")
    assert server.call(f"/api/v1/runs/{run}")[0] == 404
    theirs = f"runs?actor={traffic.actor}"
    assert server.api(theirs)["runs"]
    bench.time("`erase --person --wait`", server, server.command, "erase", "--person", traffic.actor, "--yes", "--wait")
    assert not server.api(theirs)["runs"]
