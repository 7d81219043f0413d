"""What real frameworks send, content and all."""

import dataclasses
import gzip
import json
import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import wire
from measure import RATES, Bench
from server import Server
from wire import Request

SPANS = 40_000
"""Of each recording."""


def dialects(bench: Bench) -> None:
    each = dataclasses.replace(bench, tables={})
    for expected in sorted(bench.corpus.rglob("expected.json")):
        if files := sorted(expected.parent.glob("*.traces.*")):
            _repeat(each, files, json.loads(expected.read_text())["trace_ids"])
    rows = sorted(each.tables[RATES], key=lambda row: row[RATES.index("Per CPU second")])
    bench.add(RATES, f"Frameworks: the median of {len(rows)} recordings", *rows[len(rows) // 2][1:])
    for row in rows[: bench.worst]:
        bench.add(RATES, *row)


def _repeat(bench: Bench, files: Sequence[Path], traces: Sequence[str]) -> None:
    """Sends a recording again and again under new ids. Its copies must total as many times one of them."""
    recording = [gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in files]
    if is_json := ".json" in files[0].suffixes:
        resources = [resource for body in recording for resource in json.loads(body)["resourceSpans"]]
        recording = [json.dumps(resources, separators=(",", ":"))[1:-1].encode()]
    original = b"".join(recording)

    def request(copies: Sequence[bytes]) -> Request:
        if is_json:
            return Request("/v1/traces", wire.JSON, b'{"resourceSpans":[%s]}' % b",".join(copies))
        return Request("/v1/traces", wire.PROTOBUF, b"".join(copies))

    with bench.serve() as server:
        server.send([request([original])])
        runs = [server.api(f"runs/{trace}") for trace in traces]
    spans, calls = sum(len(run["spans"]) for run in runs), sum(run["model_calls"] for run in runs)
    # Copies that shared any of these would be one great task or conversation.
    names = {run.get(field) for run in runs for field in ("conversation_id", "task_id", "run_id")}
    ids = [trace.encode() if is_json else bytes.fromhex(trace) for trace in traces]
    ids += sorted(name.encode() for name in names - {None, *traces})
    seeded = random.Random(bench.seed)

    def renamed() -> bytes:
        copy = original
        for old in ids:
            copy = copy.replace(old, bytes(seeded.choices(b"abcdef", k=len(old))))
        return copy

    count = max(1, bench.scaled(SPANS) // spans)
    requests = wire.requests(request, [renamed() for _ in range(count)], max(1, wire.PER_REQUEST // spans))
    name = f"… `{files[0].parent.relative_to(bench.corpus)}`, {len(original) // spans:,} bytes a span"
    totals = {"spans": count * spans, "model_calls": count * calls}
    bench.intake(name, count * spans, totals, partial(Server.send, requests=requests))
