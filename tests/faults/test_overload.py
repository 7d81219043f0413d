"""Far more than the server can take, while the system caps its memory."""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor

from client import CALLS, traces
from machine import Machine, eventually
from test_clients import stalled

CAP = ["/usr/bin/prlimit", f"--data={1 << 30}"]
SENDERS, RUNS_EACH, ROUNDS = 60, 2000, 3


def send(machine: Machine, body: bytes) -> list[int]:
    """Retries as an exporter does, and gives every status."""
    statuses: list[int] = []
    while statuses.count(200) < ROUNDS and set(statuses) <= {200, 503}:
        connection = http.client.HTTPConnection("127.0.0.1", machine.port, timeout=120)
        connection.request("POST", "/v1/traces", body, {"Content-Type": "application/json"})
        statuses.append(connection.getresponse().status)
        connection.close()
        time.sleep(0.1)
    return statuses


def test_overload_is_refused_for_a_while_and_nothing_is_lost():
    parts = ([(1 + sender * RUNS_EACH + run, 0) for run in range(RUNS_EACH)] for sender in range(SENDERS))
    bodies = [json.dumps(traces(own)).encode() for own in parts]
    with Machine() as machine, ThreadPoolExecutor(SENDERS) as pool:
        machine.start(through=CAP)
        statuses = {status for own in pool.map(lambda body: send(machine, body), bodies) for status in own}
        assert statuses <= {200, 503}
        runs = SENDERS * RUNS_EACH
        eventually(lambda: machine.get("stats")["groups"][0]["runs"] == runs)
        assert machine.get("stats")["groups"][0]["model_calls"] == runs * CALLS


def test_large_requests_that_never_arrive_take_no_memory():
    with Machine() as machine:
        machine.start(through=CAP)
        with stalled(machine, each=50):
            eventually(lambda: machine.get("health")["bytes_in_flight"] > 500)
            assert machine.call("/v1/traces", traces([(1, 0)]))[0] == 200
