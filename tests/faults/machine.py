"""The binary that RUNFACTS names, on a disk and a clock that the test controls."""

import atexit
import ctypes
import enum
import functools
import http.client
import json
import mmap
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import disk

PATIENCE = 60
"""Seconds. Only a failing test waits that long."""


class Fault(enum.IntEnum):
    NONE, IO_ERROR, KILL, IO_ERROR_THEN_KILL, FULL = range(5)


class Control(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in ("clock_seconds", "fault", "countdown", "is_in_call")]


class Refused(Exception):
    """The server did not start, and this is its log."""


def eventually(holds: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (result := holds()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return result


@functools.cache
def preload() -> Path:
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    source = Path(__file__).with_name("preload.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-O1", "-Wall", source, "-o", folder / "preload.so", "-ldl"], check=True)
    return folder / "preload.so"


class Machine:
    def __init__(self, files: disk.Files | None = None) -> None:
        self.home, self.first_files = Path(tempfile.mkdtemp()).resolve(), files or {}
        self.data, self.record = self.home / "disk/var/data", self.home / "record"
        self.process: subprocess.Popen | None = None
        disk.write(self.home / "disk", self.first_files)
        self.record.touch()
        with open(self.home / "control", "w+b") as file:
            file.truncate(ctypes.sizeof(Control))
            self.control = Control.from_buffer(mmap.mmap(file.fileno(), 0))

    def __enter__(self) -> "Machine":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process:
            self.stop(signal.SIGKILL)
        shutil.rmtree(self.home)

    def start(self, config: str = "", through: Sequence[str] = ()) -> "Machine":
        (self.home / "config.toml").write_text(config)
        command = [*through, os.environ["RUNFACTS"], "serve", "--data", self.data]
        command += ["--config", self.home / "config.toml", "--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"]
        with open(self.home / "log", "wb") as log:
            self.process = subprocess.Popen(
                command, stderr=log, env={"LD_PRELOAD": str(preload()), "FAULTS_HOME": str(self.home)}
            )
        addresses = re.compile(r"127\.0\.0\.1:(\d+).*gRPC.*127\.0\.0\.1:(\d+).*\n")
        eventually(lambda: not self.is_running() or addresses.search(self.log()))
        if not (found := addresses.search(self.log())):
            raise Refused(self.log())
        self.port, self.grpc_port = map(int, found.groups())
        return self

    def is_running(self) -> bool:
        return self.process.poll() is None

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        if how == signal.SIGKILL:
            # Not between a call and its record.
            self.arm(Fault.KILL)
            eventually(lambda: not self.control.is_in_call or not self.is_running())
        self.process.send_signal(how)
        eventually(lambda: not self.is_running())
        self.arm(Fault.NONE)
        return self.process.returncode

    def log(self) -> str:
        return (self.home / "log").read_text()

    def files(self) -> disk.Files:
        return disk.read(self.home / "disk")

    def arm(self, fault: Fault, call: int = 0) -> None:
        """The fault strikes that many file calls from now."""
        self.control.countdown, self.control.fault = call, fault

    def call(self, path: str, body: Any = None) -> tuple[int, Any]:
        """The status is 0 if the server is gone."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            sent = None if body is None else json.dumps(body)
            connection.request("POST" if sent else "GET", path, sent, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            text = reply.read()
            return reply.status, json.loads(text) if text.startswith(b"{") else text
        except (ConnectionError, http.client.HTTPException):
            return 0, None
        finally:
            connection.close()

    def get(self, path: str) -> Any:
        status, answer = self.call(f"/api/v1/{path}")
        assert status == 200, (path, status, answer)
        return answer

    def command(self, *words: str | Path) -> subprocess.CompletedProcess:
        environment = {"RUNFACTS_URL": f"http://127.0.0.1:{self.port}"}
        return subprocess.run([os.environ["RUNFACTS"], *words], env=environment, capture_output=True, text=True)
