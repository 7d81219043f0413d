"""Nodes of a cluster, and senders that go round them as exporters behind a load balancer would."""

import http.client
import itertools
import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from databases import free_port, wait_for

SECRETS = {"RUNFACTS_PSEUDONYM_KEY": "1" * 64, "RUNFACTS_SIGNING_KEY": "2" * 64}

# A path, a content type and a body.
Request = tuple[str, str, bytes]


def runfacts(*arguments: object) -> str:
    command = [os.environ["RUNFACTS"], *map(str, arguments)]
    return subprocess.run(command, env=os.environ | SECRETS, stdout=subprocess.PIPE, text=True, check=True).stdout


class Node:
    def __init__(self, config: Path, key: str) -> None:
        self.config, self.key, self.port = config, key, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = config.with_suffix(".log")
        self.start()

    def start(self) -> None:
        listen = ["--listen", f"127.0.0.1:{self.port}", "--grpc-listen", "127.0.0.1:0"]
        with open(self.log, "a") as log:
            command = [os.environ["RUNFACTS"], "serve", "--config", self.config, *listen]
            self.process = subprocess.Popen(command, cwd=self.config.parent, env=os.environ | SECRETS, stderr=log)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def call(self, path: str, kind: str = "", body: bytes | None = None, timeout: float = 10) -> tuple[int, str]:
        """The status is 0 if there was no answer."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)
        headers = {"Authorization": f"Bearer {self.key}"} | ({"Content-Type": kind} if kind else {})
        try:
            connection.request("GET" if body is None else "POST", path, body, headers)
            reply = connection.getresponse()
            return reply.status, reply.read().decode(errors="replace")
        except (OSError, http.client.HTTPException):
            return 0, ""
        finally:
            connection.close()

    def get(self, path: str) -> Any:
        status, text = self.call(f"/api/v1{path}", timeout=120)
        assert status == 200, (path, status, text)
        return json.loads(text)

    def wait_until_ready(self) -> None:
        def is_ready() -> bool:
            assert self.process.poll() is None, self.log.read_text()
            return self.call("/readyz")[0] == 200

        wait_for(f"the node on port {self.port}", is_ready)


class Senders:
    """Each request goes to the next node, and to the one after if it gets no answer or is asked to retry."""

    def __init__(self, nodes: list[Node], requests: Iterable[Request], rest: float) -> None:
        self.acknowledged, self.deferred, self.rest = 0, 0, rest
        self.failures: list[tuple[int, str]] = []
        self.lock, self.is_abandoned = threading.Lock(), False
        turns, requests = itertools.cycle(nodes), iter(requests)
        self.threads = [threading.Thread(target=self.send, args=(turns, requests)) for _ in range(4)]
        for thread in self.threads:
            thread.start()

    def send(self, turns: Iterator[Node], requests: Iterator[Request]) -> None:
        request = None
        while not self.is_abandoned:
            with self.lock:
                node, request = next(turns), request or next(requests, None)
            if request is None:
                return
            status, text = node.call(*request, timeout=5)
            with self.lock:
                self.acknowledged += status == 200
                self.deferred += status == 503
                if status not in (0, 200, 503):
                    self.failures.append((status, text))
            if status not in (0, 503):
                request = None
            time.sleep(max(self.rest, 0.1 if request else 0))

    def wait_for_more(self) -> None:
        goal = self.acknowledged + 12
        wait_for("acknowledgements", lambda: self.acknowledged >= goal)

    def join(self) -> None:
        for thread in self.threads:
            thread.join()
