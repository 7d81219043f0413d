"""Servers for the tests: the real one, which RUNFACTS names, and a stand-in that can misbehave."""

import json
import os
import socket
import subprocess
import sys
import textwrap
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

ROOT = Path(__file__).resolve().parents[3]
VECTORS = ROOT / "sdk" / "vectors"
PATIENCE = 30


def vectors(name):
    return json.loads((VECTORS / f"{name}.json").read_bytes())


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check):
    """Gives the first true result. The server links runs a moment after it takes them."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(OSError):
            if result := check():
                return result
        time.sleep(0.05)
    result = check()
    assert result, "it did not come true in time"
    return result


def python(code, endpoint, **variables):
    """Runs a program in a process of its own."""
    variables = {**os.environ, "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, **variables}
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=2 * PATIENCE)


class Server:
    def __init__(self, data):
        self.data, self.port, self.grpc_port = data, free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def get(self, path):
        with urllib.request.urlopen(f"{self.url}/api/v1{path}") as reply:
            return json.load(reply)

    def send(self, signal, body):
        headers = {"Content-Type": "application/x-protobuf"}
        urllib.request.urlopen(urllib.request.Request(f"{self.url}/v1/{signal}", body, headers)).close()


@contextmanager
def real_server(data, **variables):
    binary = os.environ.get("RUNFACTS")
    assert binary, "set RUNFACTS to the path of the runfacts binary"
    server = Server(data)
    listen = ["--listen", f"127.0.0.1:{server.port}", "--grpc-listen", f"127.0.0.1:{server.grpc_port}"]
    with subprocess.Popen([binary, "serve", "--data", data, *listen], env={**os.environ, **variables}) as process:
        try:
            eventually(lambda: urllib.request.urlopen(f"{server.url}/readyz").close() is None)
            yield server
        finally:
            process.kill()


class Backend(ThreadingHTTPServer):
    """Answers with `status`, or hangs while that is None. `bodies` are those that it took."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.requests, self.bodies = 200, [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def events(self):
        """Each as its fields, with its `name` and `service`."""
        requests = [ExportLogsServiceRequest.FromString(body) for path, body in self.bodies if path == "/v1/logs"]
        return [
            {"name": record.event_name, "service": plain(logs.resource.attributes)["service.name"]}
            | {key.removeprefix("runfacts."): value for key, value in plain(record.attributes).items()}
            for request in requests
            for logs in request.resource_logs
            for record in logs.scope_logs[0].log_records
        ]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(self)
        while (status := self.server.status) is None:
            time.sleep(0.01)
        if status == 200:
            self.server.bodies.append((self.path, body))
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.send_header("Location", "/login")
            self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def plain(attributes):
    return {attribute.key: plain_value(attribute.value) for attribute in attributes}


def plain_value(value):
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return tuple(map(plain_value, value.array_value.values))
        case "kvlist_value":
            return plain(value.kvlist_value.values)
        case kind:
            return getattr(value, kind)
