"""Stores of runs with states, documents, evaluations and actions."""

import time
from pathlib import Path

import wire
from cases import reading, whole
from measure import TIMES, Bench
from traffic import Traffic

RUNS_AT_ONCE = 500
SMALL_RUNS = 200
IDLE_SECONDS = 12


def small(bench: Bench) -> None:
    _read_all(bench, *_filled(bench, SMALL_RUNS))


def large(bench: Bench) -> None:
    data, traffic = _filled(bench, bench.scaled(100_000))
    began = time.perf_counter()
    with bench.serve(data) as server:
        taken = time.perf_counter() - began, server.cpu_seconds()
        bench.add(TIMES, f"{len(traffic.runs):,} runs: ready after a kill", *(1000 * seconds for seconds in taken))
        server.await_totals(traffic.totals)
        server.stop()
    _read_all(bench, data, traffic)
    with bench.serve(data) as server:
        for operation in (whole.sql, whole.export, whole.evidence):
            operation(bench, server, traffic)
        whole.backup(bench, server, traffic, data)
        whole.privacy(bench, server, traffic)


def idle(bench: Bench) -> None:
    data, traffic = _filled(bench, SMALL_RUNS)

    def size() -> int:
        return sum(file.stat().st_size for file in data.rglob("*") if file.is_file())

    with bench.serve(data) as server:
        server.await_totals(traffic.totals)
        time.sleep(IDLE_SECONDS / 2)
        cpu, before = server.cpu_seconds(), size()
        time.sleep(IDLE_SECONDS)
        used = 1000 * (server.cpu_seconds() - cpu) / IDLE_SECONDS
        header = ("Idle", "Memory, MB", "CPU ms a second", "Disk growth, bytes")
        name = f"{SMALL_RUNS} runs, for {IDLE_SECONDS} seconds"
        bench.add(header, name, server.megabytes("VmRSS"), used, size() - before)


def _filled(bench: Bench, runs: int) -> tuple[Path, Traffic]:
    """The server is killed, so that its folder has a log to replay."""
    traffic, data = Traffic(bench.seed, runs), bench.folder()
    with bench.serve(data) as server:
        for first in range(0, runs, RUNS_AT_ONCE):
            for _ in range(first, min(first + RUNS_AT_ONCE, runs)):
                traffic.run()
            spans, events = traffic.take()
            server.send(wire.requests(wire.protobuf, spans) + wire.requests(wire.logs, events))
            if first == 0:
                reading.prepare(server, traffic)
    return data, traffic


def _read_all(bench: Bench, data: Path, traffic: Traffic) -> None:
    for operations in (reading.routes, reading.pages, reading.commands):
        with bench.serve(data) as server:
            server.await_totals(traffic.totals)
            bench.survey(f"{len(traffic.runs):,} runs, {operations.__name__}", server, operations(server, traffic))
            server.stop()
