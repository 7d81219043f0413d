"""A real server, empty or with the demo's data. RUNFACTS names the binary."""

import json
import os
import socket
import subprocess
import time
import urllib.error
import urllib.request

import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, home, demo=False):
        self.data = home / "data"
        self.port, self.grpc_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        listen = ["--listen", f"127.0.0.1:{self.port}", "--grpc-listen", f"127.0.0.1:{self.grpc_port}"]
        command = ["demo"] if demo else ["serve", "--data", self.data]
        self.process = subprocess.Popen(
            [os.environ["RUNFACTS"], *command, *listen],
            stdout=subprocess.PIPE if demo else None,
            env={**os.environ, "TMPDIR": str(home)},
            text=True,
        )

    def wait_until_ready(self):
        deadline = time.monotonic() + 30
        while True:
            try:
                return urllib.request.urlopen(f"{self.url}/readyz").close()
            except urllib.error.URLError:
                if time.monotonic() > deadline or self.process.poll() is not None:
                    raise
                time.sleep(0.02)

    def get(self, path):
        with urllib.request.urlopen(self.url + path) as reply:
            return json.load(reply)

    def post(self, path, body):
        request = urllib.request.Request(
            self.url + path, json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path)
    try:
        server.wait_until_ready()
        yield server
    finally:
        server.process.kill()
        server.process.wait()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """One for all the tests of a file, once its week is loaded."""
    server = Server(tmp_path_factory.mktemp("demo"), demo=True)
    try:
        assert any(line.startswith("Ctrl-C") for line in server.process.stdout), "the demo ended"
        yield server
    finally:
        server.process.kill()
        server.process.communicate()
