"""The binary under test: its processes, what they use, and calls to them."""

import http.client
import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from wire import JSON, Request

PATIENCE = 300
"""Seconds. Only a failing case waits that long."""


def eventually(holds: Callable[[], Any], what: str, every: float = 0.002) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (result := holds()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(every)
    return result


class Server:
    """`runfacts serve` or `runfacts relay`, on free ports, and ready. Leaving its `with` kills it."""

    def __init__(self, binary: Path, log: Path, *words: str | Path, environment: Mapping[str, str] = {}) -> None:
        self.binary = binary
        command = [binary, *words, "--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"]
        with log.open("wb") as file:
            self.process = subprocess.Popen(command, stderr=file, env=environment)

        def ports() -> re.Match[str] | None:
            assert self.process.poll() is None, log.read_text()
            return re.search(r"127\.0\.0\.1:(\d+).*gRPC.*127\.0\.0\.1:(\d+).*\n", log.read_text())

        self.port, self.grpc_port = map(int, eventually(ports, "the ports").groups())
        self.url = f"http://127.0.0.1:{self.port}"
        eventually(lambda: self.call("/readyz")[0] == 200, "readiness")

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def cpu_seconds(self) -> float:
        """With those of the children that it has waited for, which are the SQL engines."""
        children = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[13:15]
        own_clock = ~self.process.pid << 3 | 2  # What clock_getcpuclockid gives, which Python lacks.
        return time.clock_gettime(own_clock) + sum(map(int, children)) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, which: str = "VmHWM") -> float:
        """At its peak, or with `VmRSS` now. Zero once it has ended."""
        found = re.search(rf"{which}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
        return int(found[1]) * 1024 / 1e6 if found else 0.0

    def stop(self) -> tuple[float, float]:
        """Gives its CPU seconds and its peak megabytes in all, so that the work which it had put off counts."""
        peak = self.megabytes()
        self.process.terminate()
        while so_far := self.megabytes():
            peak = so_far
            time.sleep(0.002)
        _, self.process.returncode, usage = os.wait4(self.process.pid, 0)
        assert self.process.returncode == 0
        return usage.ru_utime + usage.ru_stime, peak

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def call(self, path: str, body: Any = None, key: str = "") -> tuple[int, bytes]:
        connection = self.connect()
        headers = JSON | ({"Authorization": f"Bearer {key}"} if key else {})
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        with connection.getresponse() as reply:
            answer = reply.status, reply.read()
        connection.close()
        return self.call(reply.headers["Location"], key=key) if reply.status == 303 else answer

    def read(self, path: str, body: Any = None, key: str = "") -> bytes:
        status, answer = self.call(path, body, key)
        assert status == 200, (path, status, answer[:300])
        return answer

    def api(self, path: str, body: Any = None, key: str = "") -> Any:
        return json.loads(self.read(f"/api/v1/{path}", body, key))

    def command(self, *words: str | Path) -> str:
        done = subprocess.run([self.binary, *words], env={"RUNFACTS_URL": self.url}, capture_output=True, text=True)
        assert done.returncode == 0, (words, done.returncode, done.stderr)
        return done.stdout

    def send(self, requests: Sequence[Request], connections: int = 4) -> None:
        """Retries what is refused for overload, as an exporter does."""
        queue = iter(requests)

        def sender(_: int) -> None:
            connection = self.connect()

            def is_taken(request: Request) -> bool:
                connection.request("POST", request.path, request.body, request.headers)
                reply = connection.getresponse()
                answer = reply.read()
                assert reply.status in (200, 503), (request.path, reply.status, answer[:300])
                return reply.status == 200

            for request in queue:
                eventually(lambda request=request: is_taken(request), "room", every=0.05)
            connection.close()

        with ThreadPoolExecutor(connections) as pool:
            list(pool.map(sender, range(connections)))

    def await_totals(self, wanted: Mapping[str, int], key: str = "") -> None:
        def are_right() -> bool:
            (group,) = self.api("stats", key=key)["groups"]
            return all((group | group["status"]).get(name, 0) == count for name, count in wanted.items())

        eventually(are_right, f"the totals {dict(wanted)}", every=0.05)
