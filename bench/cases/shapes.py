"""Traffic of unusual shapes."""

import json
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import wire
from cases import reading
from measure import Bench, cost
from server import Server
from traffic import Traffic


def tenants(bench: Bench) -> None:
    count, data = bench.scaled(1000), bench.folder()
    create = [bench.binary, "key", "create", "--data", data, "--role", "admin", "--tenant"]
    keys = [subprocess.check_output([*create, f"shop-{n}"], stderr=subprocess.DEVNULL, text=True) for n in range(count)]
    traffic = {key.strip(): Traffic.of(bench.seed + n, 20) for n, key in enumerate(keys)}
    requests = [
        encode(records[half * len(records) // 2 : (half + 1) * len(records) // 2]).signed(key)
        for half in (0, 1)
        for key, own in traffic.items()
        for encode, records in [(wire.protobuf, own.spans), (wire.logs, own.events)]
    ]
    records = sum(len(own.spans) + len(own.events) for own in traffic.values())
    with bench.serve(data) as server:
        bench.rate(f"Spans and events of {count:,} tenants", records, server, partial(Server.send, requests=requests))
    with bench.serve(data) as server:
        bench.time(f"{count:,} tenants: the overview of one", server, server.api, "overview", None, next(iter(traffic)))
        for key, own in traffic.items():
            server.await_totals(own.totals, key)


def names(bench: Bench) -> None:
    count, data = bench.scaled(100_000), bench.folder()
    traffic = Traffic(bench.seed, count)
    for number in range(count):
        traffic.run(turns=1, name=f"-v{number}")
    send = partial(Server.send, requests=wire.requests(wire.protobuf, traffic.spans))
    bench.intake(f"{count:,} names each of agents, models and tools", len(traffic.spans), traffic.totals, send, data)
    with bench.serve(data) as server:
        assert sum(group["runs"] for group in server.api("stats?group_by=agent")["groups"]) == count
        server.send([wire.logs(traffic.events[:100])])
        reading.prepare(server, traffic)
        bench.survey(f"{count:,} names, routes", server, reading.routes(server, traffic))


def long_run(bench: Bench) -> None:
    traffic, data = Traffic(bench.seed, 1), bench.folder()
    traffic.run(turns=bench.scaled(50_000))
    count, run = len(traffic.spans), traffic.runs[0].hex()
    name = f"A run of {count - 1:,} spans"
    send = partial(Server.send, requests=wire.requests(wire.protobuf, traffic.spans))
    bench.intake(name, count, traffic.totals, send, data)
    with bench.serve(data) as server:
        opened = bench.time(f"{name}: by the API", server, server.read, f"/api/v1/runs/{run}")
        assert len(json.loads(opened)["spans"]) == count
        assert f"{count:,} spans" in bench.time(f"{name}: its page", server, server.read, f"/runs/{run}").decode()
        assert f"Spans ({count:,})" in bench.time(f"{name}: `run`", server, server.command, "run", run)


def long_task(bench: Bench) -> None:
    count, data = bench.scaled(1000), bench.folder()
    traffic, name, requests = Traffic(bench.seed, count), f"A task of {count:,} runs", []
    for _ in range(count):
        traffic.run(task="task-0")
        spans, events = traffic.take()
        requests += [wire.protobuf(spans), wire.logs(events)]
    records = traffic.totals["spans"] + traffic.event_count
    send = partial(Server.send, requests=requests, connections=1)
    bench.intake(f"{name}, sent a run at a time", records, traffic.totals, send, data)
    with bench.serve(data) as server:
        opened = bench.time(f"{name}: by the API", server, server.read, "/api/v1/tasks/task-0")
        assert len(json.loads(opened)["runs"]) == count
        bench.time(f"{name}: its page", server, server.read, "/tasks/task-0")
        bench.time(f"{name}: `drill`", server, server.command, "drill", "task-0")
        bench.time(f"{name}: one of them", server, server.read, f"/api/v1/runs/{traffic.runs[0].hex()}")


def late(bench: Bench) -> None:
    """Each run's last model call comes after a restart, in no order."""
    traffic, data = Traffic.of(bench.seed, bench.scaled(50_000)), bench.folder()
    held = list({span.trace: span for span in traffic.spans if span.name.startswith("chat")}.values())
    traffic.random.shuffle(held)
    held_ids = {span.id for span in held}
    with bench.serve(data) as server:
        server.send(wire.requests(wire.protobuf, [span for span in traffic.spans if span.id not in held_ids]))
        server.stop()
    send = partial(Server.send, requests=wire.requests(wire.protobuf, held))
    bench.intake("A late span for every stored run", len(held), traffic.totals, send, data)


def busy(bench: Bench) -> None:
    """Questions, one after another, while spans arrive as fast as they are taken."""
    traffic = Traffic.of(bench.seed, bench.scaled(60_000))
    first, *requests = wire.requests(wire.protobuf, traffic.spans)
    questions = {
        "The newest failed runs": "runs?status=failed",
        "One run": f"runs/{traffic.runs[0].hex()}",
        "Totals by version": "stats?group_by=agent_version",
        "The overview": "overview",
    }
    rounds: list[list[float]] = []

    def ask_while_sending(server: Server) -> None:
        server.send([first])
        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(server.send, requests)
            while not (rounds and sending.done()):
                rounds.append([cost(server, server.read, f"/api/v1/{path}")[1] for path in questions.values()])
            sending.result()

    bench.intake("Spans, with questions all the while", len(traffic.spans), traffic.totals, ask_while_sending)
    for name, taken in zip(questions, zip(*rounds, strict=True), strict=True):
        bench.add(("During intake", "Median, ms", "Slowest, ms"), name, statistics.median(taken), max(taken))
