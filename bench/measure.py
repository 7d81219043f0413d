"""What a case is given, how it measures, and the tables that it fills."""

import statistics
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from server import Server

Answer = TypeVar("Answer")
Row = Sequence[str | float]

RATES = ("Intake", "Records", "Per CPU second", "Per second", "Peak MB")
TIMES = ("Operation", "ms", "Server CPU ms")
SURVEYS = ("Reading", "First, ms", "Server CPU ms", "Later, ms", "Server CPU ms")


@dataclass
class Bench:
    binary: Path
    scratch: Path
    corpus: Path
    seed: int
    scale: float
    worst: int
    """How many of a survey's dearest operations are shown."""
    tables: dict[tuple[str, ...], list[Row]] = field(default_factory=dict)

    def scaled(self, count: int) -> int:
        return max(2, round(count * self.scale))

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def serve(self, data: Path | None = None) -> Server:
        return Server(self.binary, self.folder() / "log", "serve", "--data", data or self.folder())

    def add(self, header: tuple[str, ...], *row: str | float) -> None:
        self.tables.setdefault(header, []).append(row)

    def intake(
        self, name: str, server: Server, records: int, send: Callable[[], object], check: Callable[[], object]
    ) -> None:
        """The rate is of acknowledgements. CPU time runs until the server has stopped, as this makes it do."""
        cpu, began = server.cpu_seconds(), time.perf_counter()
        send()
        seconds = time.perf_counter() - began
        check()
        peak = server.megabytes()
        self.add(RATES, name, records, records / (server.stop() - cpu), records / seconds, peak)

    def time(self, name: str, server: Server, operation: Callable[[], Answer]) -> Answer:
        """Once, so with whatever caches the operations before it have left."""
        cpu, began = server.cpu_seconds(), time.perf_counter()
        answer = operation()
        self.add(TIMES, name, 1000 * (time.perf_counter() - began), 1000 * (server.cpu_seconds() - cpu))
        return answer

    def survey(self, name: str, server: Server, operations: Mapping[str, Callable[[], object]]) -> None:
        """Each is asked once, and later three more times. The dearest are those that took the most server CPU."""
        rounds = [{what: _cost(server, operation) for what, operation in operations.items()} for _ in range(4)]
        rows = []
        for what in operations:
            first, *later = (costs[what] for costs in rounds)
            rows.append((f"… `{what}`", *first, *map(statistics.median, zip(*later, strict=True))))
        _, *columns = zip(*rows, strict=True)
        self.add(SURVEYS, f"{name}: the median of {len(rows)}", *map(statistics.median, columns))
        for row in sorted(rows, key=lambda row: -row[2] - row[4])[: self.worst]:
            self.add(SURVEYS, *row)


def _cost(server: Server, operation: Callable[[], object]) -> tuple[float, float]:
    cpu = server.cpu_seconds()
    return milliseconds(operation), 1000 * (server.cpu_seconds() - cpu)


def milliseconds(operation: Callable[[], object]) -> float:
    began = time.perf_counter()
    operation()
    return 1000 * (time.perf_counter() - began)


def markdown(header: Sequence[str], rows: Sequence[Row]) -> str:
    def cell(value: str | float) -> str:
        if isinstance(value, float):
            return f"{float(f'{value:.3g}'):,.0f}" if value >= 10 else f"{value:.1f}"
        return value if isinstance(value, str) else f"{value:,}"

    lines = [f"| {' | '.join(map(cell, row))} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---|" + "--:|" * (len(header) - 1), *lines[1:]])
