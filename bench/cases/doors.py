"""The same traffic through each door, and the corpus's dialects."""

import dataclasses
import gzip
import json
import random
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import wire
from measure import Bench
from server import Server
from traffic import Traffic
from wire import Request

RUNS = 30_000
CORPUS_SPANS = 60_000
"""Of each of the corpus's scenarios."""


def post(
    bench: Bench, name: str, requests: Sequence[Request], records: int, totals: Mapping[str, int], connections: int = 4
) -> None:
    with bench.serve() as server:
        bench.intake(
            name, server, records, lambda: server.send(requests, connections), lambda: server.await_totals(totals)
        )


def spans(bench: Bench) -> None:
    traffic = Traffic.of(bench.seed, bench.scaled(RUNS))
    count, totals = len(traffic.spans), traffic.totals
    protobuf, as_json = (wire.requests(encode, traffic.spans) for encode in (wire.protobuf, wire.otlp_json))
    post(bench, "Spans: HTTP protobuf", protobuf, count, totals)
    post(bench, "Spans: HTTP protobuf, gzip", [request.gzipped() for request in protobuf], count, totals)
    post(bench, "Spans: HTTP JSON", as_json, count, totals)

    with bench.serve() as server, grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        with ThreadPoolExecutor(4) as pool:
            bodies = [request.body for request in protobuf]
            bench.intake(
                "Spans: gRPC", server, count, lambda: list(pool.map(export, bodies)), lambda: server.await_totals(totals)
            )

    _import(bench, "protobuf", b"".join(request.body for request in protobuf), traffic)
    _import(bench, "JSON Lines", b"\n".join(request.body for request in as_json), traffic)

    key = {"RUNFACTS_RELAY_KEY": random.Random(bench.seed).randbytes(32).hex()}
    with (
        bench.serve() as server,
        Server(bench.binary, bench.folder() / "log", "relay", "--to", server.url, environment=key) as relay,
    ):
        name = "Spans: the relay, by its own CPU"
        bench.intake(name, relay, count, lambda: relay.send(protobuf), lambda: server.await_totals(totals))


def _import(bench: Bench, form: str, content: bytes, traffic: Traffic) -> None:
    (file := bench.folder() / "spans").write_bytes(content)
    with bench.serve() as server:
        bench.intake(
            f"Spans: `import` of {form}",
            server,
            len(traffic.spans),
            lambda: server.command("import", file),
            lambda: server.await_totals(traffic.totals),
        )


def events(bench: Bench) -> None:
    traffic = Traffic.of(bench.seed, bench.scaled(RUNS))
    totals = {name: traffic.totals[name] for name in ("runs", "failed")}
    for name, encode in [("Events: OTLP logs", wire.logs), ("Events: JSON", wire.json_events)]:
        post(bench, name, wire.requests(encode, traffic.events), len(traffic.events), totals)


def single(bench: Bench) -> None:
    traffic = Traffic.of(bench.seed, bench.scaled(3000))
    requests = wire.requests(wire.protobuf, traffic.spans, each=1)
    post(bench, "One span a request, from 200 connections", requests, len(requests), traffic.totals, connections=200)


def dialects(bench: Bench) -> None:
    """Reports the scenarios with the fewest spans for each CPU second, and the one in the middle."""
    each = dataclasses.replace(bench, tables={})
    for expected in sorted(bench.corpus.rglob("expected.json")):
        _dialect(each, expected.parent)
    ((header, rows),) = each.tables.items()
    rows.sort(key=lambda row: row[2])
    for row in rows[: bench.worst]:
        bench.add(header, *row)
    bench.add(header, f"The median of {len(rows)} recordings", *rows[len(rows) // 2][1:])


def _dialect(bench: Bench, folder: Path) -> None:
    """Sends the recording again and again under new trace ids. Its copies must total as many times one of them."""
    ids = [bytes.fromhex(trace) for trace in json.loads((folder / "expected.json").read_text())["trace_ids"]]
    if not (files := sorted(folder.glob("*.traces.*"))):
        return
    bodies = [gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in files]
    is_json = ".json" in files[0].suffixes
    if is_json:
        resources = [resource for body in bodies for resource in json.loads(body)["resourceSpans"]]
        recording = json.dumps(resources, separators=(",", ":"), ensure_ascii=False)[1:-1].encode(errors="replace")
    else:
        recording = b"".join(bodies)

    def request(copies: Sequence[bytes]) -> Request:
        if is_json:
            return Request("/v1/traces", wire.JSON, b'{"resourceSpans":[%s]}' % b",".join(copies))
        return Request("/v1/traces", wire.PROTOBUF, b"".join(copies))

    with bench.serve() as server:
        server.send([request([recording])])
        runs = [server.api(f"runs/{trace.hex()}") for trace in ids]
    spans, calls = sum(len(run["spans"]) for run in runs), sum(run["model_calls"] for run in runs)

    def renamed(copy: bytes) -> bytes:
        for old in ids:
            new = seeded.randbytes(16)
            copy = copy.replace(old.hex().encode(), new.hex().encode()) if is_json else copy.replace(old, new)
        return copy

    seeded, count = random.Random(bench.seed), max(1, bench.scaled(CORPUS_SPANS) // spans)
    requests = wire.requests(request, [renamed(recording) for _ in range(count)], max(1, wire.PER_REQUEST // spans))
    name = f"`{folder.relative_to(bench.corpus)}`, {len(recording) // spans:,} bytes a span"
    post(bench, name, requests, count * spans, {"spans": count * spans, "model_calls": count * calls})
