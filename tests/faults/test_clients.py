"""Clients that stall, on either port, keep neither the others nor the store from working."""

import contextlib
import http.client
import json
import resource
import socket
from collections.abc import Iterator

from client import Client, trace_id
from machine import Machine, eventually

GRPC_PATH = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload


def grpc_call() -> bytes:
    """Settings, headers, and five bytes of a message that is said to have a hundred."""
    headers = {":method": "POST", ":scheme": "http", ":path": GRPC_PATH, ":authority": "localhost"}
    headers["content-type"] = "application/grpc"
    block = b"".join(bytes([0, len(k)]) + k.encode() + bytes([len(v)]) + v.encode() for k, v in headers.items())
    message = bytes([0, 0, 0, 0, 100]) + bytes(5)
    return b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0, b"") + frame(1, 4, 1, block) + frame(0, 0, 1, message)


POST = b"POST /v1/traces HTTP/1.1\r\nhost: localhost\r\n"
POST += b"content-type: application/json\r\ncontent-length: 60000000\r\n\r\n{"
BEGINNINGS = [
    b"",
    POST[:30],
    POST,
    grpc_call()[:40],
    grpc_call(),
    b"GET /api/v1/runs HTTP/1.1\r\nhost: localhost\r\n\r\n",
]


@contextlib.contextmanager
def stalled(machine: Machine, each: int) -> Iterator[None]:
    """That many of each beginning on each port. None of them reads."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with contextlib.ExitStack() as streams:
        for beginning in BEGINNINGS * each:
            for port in (machine.port, machine.grpc_port):
                streams.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(beginning)
        yield


def test_more_stalled_clients_than_the_usual_limit_on_files_hold_up_nobody():
    with Machine() as machine:
        client = Client(machine.start(through=["/usr/bin/prlimit", "--nofile=1024:4096"]))
        with stalled(machine, each=100):
            eventually(lambda: machine.get("health")["bytes_in_flight"] > 1000)
            assert client.send([1, 2]) and client.erase(1)
            client.await_report(1)
            assert "cannot be accepted" not in machine.log()
        assert machine.get("runs")["runs"][0]["id"] == trace_id(2)
        eventually(lambda: machine.get("health")["bytes_in_flight"] == 0)


def test_clients_cannot_take_the_descriptors_that_the_store_needs():
    with Machine() as machine:
        assert Client(machine.start(through=["/usr/bin/prlimit", "--nofile=128:128"])).send([1, 2])
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", machine.port)) as earlier:
            earlier.request("GET", "/readyz")
            earlier.getresponse().read()
            with stalled(machine, each=12):
                erasure = json.dumps({"run": trace_id(1)})
                earlier.request("POST", "/api/v1/erasures", erasure, {"Content-Type": "application/json"})
                assert earlier.getresponse().status == 200, "it writes a segment"
        assert machine.get("runs")["runs"][0]["id"] == trace_id(2)
