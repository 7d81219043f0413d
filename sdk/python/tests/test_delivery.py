"""Outages, crashes and forks."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import runfacts
from support import PATIENCE, eventually, free_port, python

REFUND = """
import os, runfacts
runfacts.setup("shop", spool=os.environ.get("SPOOL"), exit_timeout=float(os.environ.get("EXIT", 30)))
with runfacts.run("refund") as run:
    refund = run.propose("issue_refund", {"amount": 1}, effect_class="write")
    refund.decide("allow")
    with refund.execute(idempotency_key="key-1") as attempt:
        print(refund.id, flush=True)
        if os.environ.get("CRASH"):
            os.kill(os.getpid(), 9)
        attempt.confirm("re_1")
"""
RESTART = "import os, runfacts; runfacts.setup('later', spool=os.environ['SPOOL'], exit_timeout=30)"


def receipts(count):
    for number in range(count):
        runfacts.receipt(idempotency_key=number)


def test_events_leave_while_the_run_is_open(backend):
    runfacts.setup("shop", endpoint=backend.url)
    with runfacts.run("task"):
        assert eventually(backend.events)[0]["name"] == "agent.run.admitted"


@pytest.mark.parametrize("status", [503, None], ids=["503", "hanging"])
def test_an_outage_blocks_nothing_and_loses_nothing(backend, status, monkeypatch):
    # Short, so that the exporter gives up and the SDK's own retry is what delivers.
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0.5")
    backend.status = status
    runfacts.setup("shop", endpoint=backend.url)
    receipts(100)
    assert not runfacts.flush(0.1)
    eventually(lambda: len(backend.requests) >= 2)
    receipts(100)
    assert not backend.bodies
    backend.status = 200
    assert runfacts.flush(PATIENCE)
    assert len({event["event_id"] for event in backend.events()}) == 200
    assert runfacts.dropped() == (0, 0)


@pytest.mark.parametrize("status", ["down", 503, None], ids=["down", "503", "hanging"])
def test_an_outage_does_not_hold_up_the_exit(backend, status):
    backend.status = status
    url = f"http://127.0.0.1:{free_port()}" if status == "down" else backend.url
    started = time.monotonic()
    done = python(REFUND, url, EXIT="0.3", OTEL_EXPORTER_OTLP_TIMEOUT="50")
    assert time.monotonic() - started < 20
    assert done.returncode == 0 and "lost at exit" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("later_events", [0, 1])
def test_every_event_is_either_sent_or_counted(backend, later_events):
    backend.status = None
    runfacts.setup("shop", endpoint=backend.url, queue_size=8)
    for number in range(20):
        runfacts.outcome(number, "accepted")
    receipts(5)
    assert runfacts.dropped().events == 17
    backend.status = 200
    eventually(lambda: len(backend.events()) == 8)
    assert [event["name"] for event in backend.events()[-2:]] == ["agent.action.receipt"] * 2
    receipts(later_events)
    assert runfacts.shutdown(PATIENCE)
    assert sum(1 + event.get("dropped", 0) for event in backend.events()) == 25 + later_events


@pytest.mark.parametrize("status", [302, 400, 401])
def test_a_refused_batch_is_counted_and_does_not_jam_the_queue(backend, status):
    backend.status = status
    runfacts.setup("shop", endpoint=backend.url)
    receipts(3)
    eventually(lambda: runfacts.dropped().events == 3)
    backend.status = 200
    receipts(1)
    assert eventually(backend.events)[0]["dropped"] == 3


@pytest.mark.parametrize(
    ("code", "is_lost"),
    [("INVALID_ARGUMENT", True), ("RESOURCE_EXHAUSTED", True), ("UNAUTHENTICATED", True), ("UNAVAILABLE", False)],
)
def test_over_grpc_only_what_may_pass_is_retried(monkeypatch, code, is_lost):
    calls = []

    def export(_, call):
        calls.append(call)
        return b"" if len(calls) > 1 else call.abort(grpc.StatusCode[code], "")

    methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
    service = grpc.method_handlers_generic_handler("opentelemetry.proto.collector.logs.v1.LogsService", methods)
    backend = grpc.server(ThreadPoolExecutor(1), [service])
    port = backend.add_insecure_port("127.0.0.1:0")
    backend.start()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    runfacts.setup("shop", endpoint=f"127.0.0.1:{port}")
    receipts(1)
    eventually(lambda: runfacts.dropped().events == 1 if is_lost else len(calls) == 2)
    assert is_lost or (runfacts.flush(PATIENCE) and runfacts.dropped().events == 0)
    runfacts.shutdown(PATIENCE)
    backend.stop(None)


@pytest.mark.parametrize("status", [401, 404])
def test_a_wrong_key_or_address_does_not_empty_the_spool(backend, tmp_path, status):
    backend.status = status
    runfacts.setup("shop", endpoint=backend.url, spool=tmp_path)
    receipts(3)
    eventually(lambda: len(backend.requests) >= 2)
    backend.status = 200
    assert runfacts.flush(PATIENCE)
    assert (len(backend.events()), runfacts.dropped().events) == (3, 0)


def test_the_spool_survives_a_crash_during_an_outage(server, tmp_path):
    spool = tmp_path / "spool"
    crashed = python(REFUND, f"http://127.0.0.1:{free_port()}", SPOOL=spool, CRASH="1")
    assert crashed.returncode == -signal.SIGKILL
    assert python(RESTART, server.url, SPOOL=spool).stderr == ""
    action = server.get(f"/actions/{crashed.stdout.strip()}")
    assert (action["decision"], action["effect"]) == ("allow", "in_flight")
    assert list(spool.iterdir()) == []


def test_a_cut_spool_loses_only_its_last_event(backend, tmp_path):
    python(REFUND, f"http://127.0.0.1:{free_port()}", SPOOL=tmp_path, CRASH="1")
    last = max(tmp_path.glob("*.jsonl"))
    last.write_bytes(last.read_bytes()[:-10])
    python(f"{RESTART}; runfacts.flush(30); runfacts.outcome('t', 'accepted')", backend.url, SPOOL=tmp_path)
    assert [(e["service"], e.get("dropped")) for e in backend.events()] == [("shop", None)] * 4 + [("later", 1)]


def test_the_spool_is_bounded_private_and_left_alone_while_in_use(backend, tmp_path):
    down = f"http://127.0.0.1:{free_port()}"
    runfacts.setup("shop", endpoint=down, spool=tmp_path, spool_bytes=20_000)
    for number in range(500):
        runfacts.receipt(idempotency_key=number, by="CANARY")
    files, lost = list(tmp_path.iterdir()), runfacts.dropped().events
    assert 15_000 < sum(file.stat().st_size for file in files) <= 20_000
    assert not any(file.stat().st_mode & 0o077 or b"CANARY" in file.read_bytes() for file in files)
    python(RESTART, backend.url, SPOOL=tmp_path)
    assert not backend.events()
    runfacts.shutdown(0)
    python(RESTART, backend.url, SPOOL=tmp_path)
    assert sum(1 + event.get("dropped", 0) for event in backend.events()) == 500
    assert 0 < lost < 500


@pytest.mark.parametrize("spooled", [False, True])
def test_forked_children_send_their_own_events_once(backend, tmp_path, spooled):
    program = """
        import multiprocessing, os, random, runfacts
        runfacts.setup("shop", spool=os.environ["SPOOL"] or None, exit_timeout=30)

        def work():
            random.seed(1)
            with runfacts.run("task") as run:
                os.write(1, f"{run.id}\\n".encode())

        work()
        children = [multiprocessing.get_context("fork").Process(target=work) for _ in range(4)]
        for child in children:
            child.start()
        for child in children:
            child.join()
        work()
    """
    done = python(program, backend.url, SPOOL=tmp_path if spooled else "")
    assert len(set(done.stdout.split())) == 6, done.stderr
    assert len(backend.events()) == len({event["event_id"] for event in backend.events()}) == 6 * 3
    assert sum(body.count(b"invoke_agent task") for _, body in backend.bodies) == 6
    assert list(tmp_path.iterdir()) == []
