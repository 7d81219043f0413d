"""What a case is given, how it measures, and the tables that it fills."""

import statistics
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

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
    """How many of the dearest are shown, where a case measures many things alike."""
    tables: dict[tuple[str, ...], list[Row]] = field(default_factory=dict)

    def scaled(self, count: int) -> int:
        return max(2, round(count * self.scale))

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def serve(self, data: Path | None = None) -> Server:
        return Server(self.binary, self.folder() / "log", "serve", "--data", data or self.folder())

    def add(self, header: tuple[str, ...], *row: str | float) -> None:
        self.tables.setdefault(header, []).append(row)

    def rate(self, name: str, records: int, server: Server, send: Callable[[Server], object]) -> None:
        """The rate is of acknowledgements. CPU time runs until the server has stopped, as this makes it do."""
        before = server.cpu_seconds()
        _, ms, _ = cost(server, send, server)
        cpu, peak = server.stop()
        self.add(RATES, name, records, records / (cpu - before), 1000 * records / ms, peak)

    def intake(
        self,
        name: str,
        records: int,
        totals: Mapping[str, int],
        send: Callable[[Server], object],
        data: Path | None = None,
    ) -> None:
        """The totals are checked after a restart, since asking for them costs CPU time too."""
        data = data or self.folder()
        with self.serve(data) as server:
            self.rate(name, records, server, send)
        with self.serve(data) as server:
            server.await_totals(totals)

    def time(self, name: str, server: Server, operation: Callable[..., Answer], *arguments: Any) -> Answer:
        """Once, so with whatever caches the operations before it have left."""
        answer, *taken = cost(server, operation, *arguments)
        self.add(TIMES, name, *taken)
        return answer

    def survey(self, name: str, server: Server, operations: Mapping[str, Callable[[], object]]) -> None:
        """Each is asked once, and later three more times. The dearest are those that took the most server CPU."""
        rounds = [{what: cost(server, operation)[1:] for what, operation in operations.items()} for _ in range(4)]
        rows = []
        for what in operations:
            first, *later = (costs[what] for costs in rounds)
            rows.append((f"… `{what}`", *first, *map(statistics.median, zip(*later, strict=True))))
        _, *columns = zip(*rows, strict=True)
        self.add(SURVEYS, f"{name}: the median of {len(rows)}", *map(statistics.median, columns))
        for row in sorted(rows, key=lambda row: -row[2] - row[4])[: self.worst]:
            self.add(SURVEYS, *row)


def cost(server: Server, operation: Callable[..., Answer], *arguments: Any) -> tuple[Answer, float, float]:
    """The answer, the milliseconds that it took, and those of the server's CPU meanwhile."""
    cpu, began = server.cpu_seconds(), time.perf_counter()
    answer = operation(*arguments)
    return answer, 1000 * (time.perf_counter() - began), 1000 * (server.cpu_seconds() - cpu)


def markdown(header: Sequence[str], rows: Sequence[Row]) -> str:
    def cell(value: str | float) -> str:
        if isinstance(value, float):
            return f"{float(f'{value:.3g}'):,.0f}" if value >= 10 else f"{value:.1f}"
        return value if isinstance(value, str) else f"{value:,}"

    lines = [f"| {' | '.join(map(cell, row))} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---|" + "--:|" * (len(header) - 1), *lines[1:]])
