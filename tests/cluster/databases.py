#!/usr/bin/env python3
"""Installs and runs PostgreSQL and two ClickHouse servers on loopback, for tests and for trying a cluster.

    eval "$(tests/cluster/databases.py start /tmp/databases)"
    tests/cluster/databases.py stop /tmp/databases

`start` prints RUNFACTS_TEST_POSTGRES and RUNFACTS_TEST_CLICKHOUSE. PostgreSQL comes from Debian. Debian's ClickHouse is
years too old, so the engine comes from chdb-core, ClickHouse's own package on PyPI. It has no Keeper.
"""

import argparse
import contextlib
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

ENGINE = "chdb-core==26.12.0"
CACHE = Path(os.environ.get("RUNFACTS_CACHE", Path.home() / ".cache/runfacts"))

# The engine listens only while a statement runs.
SERVE = """
from chdb import _chdb
_chdb.query('SYSTEM START LISTEN HTTP; SELECT max(sleep(3)) FROM system.zeros SETTINGS max_block_size = 1', path=%r)
"""


# Below the range that Linux gives to outgoing connections, one of which could take a server's port while it is down.
PORTS = random.sample(range(20_000, 32_000), 1000)


def free_port() -> int:
    while True:
        port = PORTS.pop()
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_for(what: str, is_so: Callable[[], bool], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Postgres:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder, self.port = folder, port
        self.url = f"postgres://postgres@127.0.0.1:{port}"

    def run(self, program: str, *arguments: object) -> str:
        def installed() -> list[Path]:
            return sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))

        if not installed():
            quiet = {"stdout": sys.stderr, "env": os.environ | {"DEBIAN_FRONTEND": "noninteractive"}, "check": True}
            subprocess.run(["apt-get", "update", "-qq"], **quiet)
            subprocess.run(["apt-get", "install", "-qq", "--no-install-recommends", "postgresql"], **quiet)
        # PostgreSQL refuses to run as root.
        user = "postgres" if os.geteuid() == 0 else None
        if user:
            shutil.chown(self.folder, user)
        command = [installed()[-1].with_name(program), *map(str, arguments)]
        return subprocess.run(command, user=user, cwd=self.folder, stdout=subprocess.PIPE, text=True, check=True).stdout

    def pid(self) -> int | None:
        file = self.folder / "data/postmaster.pid"
        return int(file.read_text().split()[0]) if file.exists() else None

    def start(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / "data").exists():
            self.run("initdb", "--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync")
        if not self.pid():
            options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
            try:
                self.run("pg_ctl", "start", "--pgdata=data", "--log=log", "--options", options)
            except subprocess.CalledProcessError as error:
                raise RuntimeError((self.folder / "log").read_text()) from error

    def kill(self) -> None:
        """As a crash would: the next start recovers from the write-ahead log."""
        if self.pid():
            self.run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")

    def query(self, database: str, sql: str) -> str:
        return self.run("psql", "--no-align", "--tuples-only", "--command", sql, f"{self.url}/{database}").strip()

    def create(self, name: str) -> str:
        self.query("postgres", f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"


class ClickHouse:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder, self.port = folder, port
        self.url = f"http://127.0.0.1:{port}"

    def pid(self) -> int | None:
        file = self.folder / "pid"
        return int(file.read_text()) if file.exists() else None

    def query(self, sql: str) -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url, sql.encode(), timeout=60) as reply:
            return reply.read().decode()

    def answers(self) -> bool:
        try:
            return self.query("SELECT 1") == "1\n"
        except OSError:
            return False

    def start(self) -> None:
        if self.answers():
            return
        packages = CACHE / ENGINE.replace("==", "-")
        if not packages.exists():
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", packages, ENGINE]
            subprocess.run(install, stdout=sys.stderr, check=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = f"<listen_host>127.0.0.1</listen_host><http_port>{self.port}</http_port>"
        (self.folder / "config.xml").write_text(f"<clickhouse>{settings}</clickhouse>")
        with open(self.folder / "log", "a") as log:
            server = subprocess.Popen(
                [sys.executable, "-c", SERVE % str(self.folder / "data")],
                cwd=self.folder,
                env=os.environ | {"PYTHONPATH": str(packages)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        (self.folder / "pid").write_text(str(server.pid))
        wait_for(f"ClickHouse, whose log is in {self.folder}", self.answers)

    def kill(self) -> None:
        pid = self.pid()
        if pid and is_running(pid):
            os.kill(pid, signal.SIGKILL)
            wait_for("ClickHouse to end", lambda: not is_running(pid))
        (self.folder / "pid").unlink(missing_ok=True)


class Databases:
    """They keep their ports and their data for as long as the folder lasts."""

    def __init__(self, folder: Path, shards: int = 2) -> None:
        folder = folder.absolute()
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / "ports.json"
        if not file.exists():
            file.write_text(json.dumps([free_port() for _ in range(1 + shards)]))
        first, *others = json.loads(file.read_text())
        self.postgres = Postgres(folder / "postgres", first)
        self.shards = [ClickHouse(folder / f"clickhouse-{n}", port) for n, port in enumerate(others)]

    def start(self) -> None:
        for server in [self.postgres, *self.shards]:
            server.start()

    def stop(self) -> None:
        for server in [self.postgres, *self.shards]:
            server.kill()

    def config(self, name: str) -> str:
        """The settings of a new, empty cluster."""
        shards = json.dumps([f"{shard.url}/{name}" for shard in self.shards])
        return f'postgres_url = "{self.postgres.create(name)}"\nclickhouse_url = {shards}\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["start", "stop"])
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    databases = Databases(args.folder)
    if args.command == "stop":
        databases.stop()
        return
    databases.start()
    print(f"export RUNFACTS_TEST_POSTGRES={databases.postgres.url}")
    print(f"export RUNFACTS_TEST_CLICKHOUSE={','.join(shard.url for shard in databases.shards)}")


if __name__ == "__main__":
    main()
