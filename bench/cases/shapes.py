"""Traffic of unusual shapes."""

import statistics
import subprocess
import threading
import time

import wire
from cases import reading
from measure import Bench, milliseconds
from server import Server
from traffic import Traffic


def _prepare(server: Server, traffic: Traffic) -> None:
    server.send(wire.requests(wire.logs, traffic.events[:1000]))
    server.api(f"actions/{traffic.actions[0]}/evidence")
    reading.prepare(server)


def tenants(bench: Bench) -> None:
    count, data = bench.scaled(1000), bench.folder()
    create = [bench.binary, "key", "create", "--data", data, "--role", "admin", "--tenant"]
    keys = [subprocess.run([*create, f"shop-{n}"], capture_output=True, check=True).stdout for n in range(count)]
    traffic = {key.decode().strip(): Traffic.of(bench.seed + n, 20) for n, key in enumerate(keys)}
    requests = [
        encode(records[part * len(records) // 2 : (part + 1) * len(records) // 2]).signed(key)
        for part in (0, 1)
        for key, own in traffic.items()
        for encode, records in [(wire.protobuf, own.spans), (wire.logs, own.events)]
    ]
    records = sum(len(own.spans) + len(own.events) for own in traffic.values())
    with bench.serve(data) as server:

        def check() -> None:
            for key, own in traffic.items():
                server.await_totals(own.totals, key)

        bench.intake(f"{count:,} tenants", server, records, lambda: server.send(requests), check)
    with bench.serve(data) as server:
        key = next(iter(traffic))
        bench.time(f"{count:,} tenants: the overview of one", server, lambda: server.read("/api/v1/overview", key=key))
        bench.time(f"{count:,} tenants: 5 idle seconds", server, lambda: time.sleep(5))


def names(bench: Bench) -> None:
    count, data = bench.scaled(100_000), bench.folder()
    traffic = Traffic(bench.seed, count)
    for number in range(count):
        traffic.run(turns=1, name=f"-v{number}")
    requests, name = wire.requests(wire.protobuf, traffic.spans), f"{count:,} names of agents, models and tools"
    with bench.serve(data) as server:
        bench.intake(
            name, server, len(traffic.spans), lambda: server.send(requests), lambda: server.await_totals(traffic.totals)
        )
    with bench.serve(data) as server:
        _prepare(server, traffic)
        groups = server.api("stats?group_by=agent")["groups"]
        assert sum(group["runs"] for group in groups) == count
        bench.survey(f"{count:,} names, routes and pages", server, reading.routes(server, traffic) | reading.pages(server, traffic))


def long_run(bench: Bench) -> None:
    traffic, data = Traffic(bench.seed, 1), bench.folder()
    traffic.run(turns=bench.scaled(50_000))
    requests, count = wire.requests(wire.protobuf, traffic.spans), len(traffic.spans)
    name, run = f"A run of {count - 1:,} spans", traffic.runs[0].hex()
    with bench.serve(data) as server:
        bench.intake(name, server, count, lambda: server.send(requests), lambda: server.await_totals(traffic.totals))
    with bench.serve(data) as server:
        assert b'"input_tokens":%d' % traffic.totals["input_tokens"] in bench.time(
            f"{name}: by the API", server, lambda: server.read(f"/api/v1/runs/{run}")
        )
        bench.time(f"{name}: its page", server, lambda: server.read(f"/runs/{run}"))
        bench.time(f"{name}: `run`", server, lambda: server.command("run", run))
        _prepare(server, traffic)
        bench.survey(f"{name}, routes and pages", server, reading.routes(server, traffic) | reading.pages(server, traffic))


def long_task(bench: Bench) -> None:
    count, data = bench.scaled(1000), bench.folder()
    traffic, name = Traffic(bench.seed, count), f"A task of {count:,} runs"
    requests = []
    for _ in range(count):
        traffic.run(task="task-0")
        requests += [wire.protobuf(traffic.spans), wire.logs(traffic.events)]
        traffic.spans, traffic.events = [], []
    with bench.serve(data) as server:
        bench.time(f"{name}: sent a run at a time", server, lambda: (server.send(requests, 1), server.await_totals(traffic.totals)))
        server.stop()
    with bench.serve(data) as server:
        assert len(bench.time(f"{name}: by the API", server, lambda: server.api("tasks/task-0"))["runs"]) == count
        bench.time(f"{name}: its page", server, lambda: server.read("/tasks/task-0"))
        bench.time(f"{name}: `drill`", server, lambda: server.command("drill", "task-0"))
        bench.time(f"{name}: one of them", server, lambda: server.api(f"runs/{traffic.runs[0].hex()}"))
        reading.prepare(server)
        bench.survey(f"{name}, routes and pages", server, reading.routes(server, traffic) | reading.pages(server, traffic))


def late(bench: Bench) -> None:
    """Each run's last model call comes after a restart, in no order."""
    traffic, data = Traffic.of(bench.seed, bench.scaled(50_000)), bench.folder()
    held = list({span.trace: span for span in traffic.spans if span.name.startswith("chat")}.values())
    traffic.random.shuffle(held)
    held_ids = {span.id for span in held}
    with bench.serve(data) as server:
        server.send(wire.requests(wire.protobuf, [span for span in traffic.spans if span.id not in held_ids]))
        server.stop()
    requests, name = wire.requests(wire.protobuf, held), "A late span for every stored run"
    with bench.serve(data) as server:
        bench.intake(name, server, len(held), lambda: server.send(requests), lambda: server.await_totals(traffic.totals))


def busy(bench: Bench) -> None:
    """Questions, one after another, while spans arrive as fast as they are taken."""
    traffic = Traffic.of(bench.seed, bench.scaled(60_000))
    first, *requests = wire.requests(wire.protobuf, traffic.spans)
    questions = ["runs?status=failed", f"runs/{traffic.runs[0].hex()}", "stats?group_by=agent_version", "overview"]
    times: dict[str, list[float]] = {question: [] for question in questions}
    with bench.serve() as server:
        server.send([first])
        sender = threading.Thread(target=server.send, args=[requests])

        def ask_while_sending() -> None:
            sender.start()
            while sender.is_alive():
                for question, taken in times.items():
                    taken.append(milliseconds(lambda question=question: server.read(f"/api/v1/{question}")))

        name = "Spans, with questions all the while"
        bench.intake(name, server, len(traffic.spans), ask_while_sending, lambda: server.await_totals(traffic.totals))
    for name, taken in zip(["Failed runs", "One run", "Totals by version", "The overview"], times.values(), strict=True):
        bench.add(("During intake", "Median, ms", "Slowest, ms"), name, statistics.median(taken), max(taken))
