"""The same traffic through each door."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
import wire
from measure import Bench
from server import Server
from traffic import Traffic

RUNS = 40_000
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def spans(bench: Bench) -> None:
    traffic = Traffic.of(bench.seed, bench.scaled(RUNS))
    count, totals = len(traffic.spans), traffic.totals
    protobuf, as_json = (wire.requests(encode, traffic.spans) for encode in (wire.protobuf, wire.otlp_json))
    for door, requests in [("protobuf", protobuf), ("protobuf, gzip", wire.gzipped(protobuf)), ("JSON", as_json)]:
        bench.intake(f"Spans: HTTP {door}", count, totals, partial(Server.send, requests=requests))

    def export(server: Server) -> None:
        with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel, ThreadPoolExecutor(4) as pool:
            list(pool.map(channel.unary_unary(EXPORT), [request.body for request in protobuf]))

    bench.intake("Spans: gRPC", count, totals, export)

    file = bench.folder() / "spans"
    for form, between, requests in [("protobuf", b"", protobuf), ("JSON Lines", b"\n", as_json)]:
        file.write_bytes(between.join(request.body for request in requests))
        bench.intake(f"Spans: `import` of {form}", count, totals, lambda server: server.command("import", file))

    key = {"RUNFACTS_RELAY_KEY": random.Random(bench.seed).randbytes(32).hex()}
    with bench.serve() as server:
        with Server(bench.binary, bench.folder() / "log", "relay", "--to", server.url, environment=key) as relay:
            bench.rate("Spans: the relay, by its own CPU", count, relay, partial(Server.send, requests=protobuf))
        server.await_totals(totals)


def events(bench: Bench) -> None:
    traffic = Traffic.of(bench.seed, bench.scaled(RUNS))
    totals = {name: traffic.totals[name] for name in ("runs", "failed")}
    for door, encode in [("OTLP logs", wire.logs), ("JSON", wire.json_events)]:
        send = partial(Server.send, requests=wire.requests(encode, traffic.events))
        bench.intake(f"Events: {door}", len(traffic.events), totals, send)


def single(bench: Bench) -> None:
    traffic = Traffic.of(bench.seed, bench.scaled(4000))
    send = partial(Server.send, requests=wire.requests(wire.protobuf, traffic.spans, each=1), connections=200)
    bench.intake("One span a request, from 200 connections", len(traffic.spans), traffic.totals, send)
