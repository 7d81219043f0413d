"""A client that remembers what it asked and what it was promised, and holds a restarted server to that."""

import io
import math
import time
from dataclasses import dataclass
from typing import Any

import disk
import pyarrow.parquet
from machine import Machine, eventually

CALLS = 6
"""Model calls in each part of a run. Those of part N have 100**N tokens, so a run's total tells its parts."""

START = time.time_ns() - 3600 * 10**9


@dataclass
class Request:
    kind: str
    subject: Any
    asked: float
    """A position in the machine's record, as is the next."""
    promised: float = math.inf


def trace_id(run: int) -> str:
    return f"{run * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128:032x}"


def spans(run: int, part: int) -> list[dict]:
    def span(number: int, parent: str, values: dict[str, str]) -> dict:
        start, end = START + number * 10**6, START + (number + 1 if parent else 1000) * 10**6
        return {
            "traceId": trace_id(run),
            "spanId": f"{number:016x}",
            "parentSpanId": parent,
            "name": values["gen_ai.operation.name"],
            "startTimeUnixNano": start,
            "endTimeUnixNano": end,
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in values.items()],
        }

    root = span(1, "", {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": f"chat-of-{run}-x"})
    chat = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "gen_ai.usage.input_tokens": str(100**part)}
    return [root] + [span(10 * (part + 1) + call, root["spanId"], chat) for call in range(CALLS)]


def traces(parts: list[tuple[int, int]]) -> dict:
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span for part in parts for span in spans(*part)]}]}]}


def refund(run: int) -> list[dict]:
    steps = {
        "proposed": {"tool": "refund", "effect_class": "write"},
        "started": {},
        "finished": {"result": "ok"},
        "receipt": {"receipt": "confirmed"},
    }
    common = {"trace_id": trace_id(run), "action_id": f"refund-{run}"}
    return [
        {"event_name": f"agent.action.{step}", "time": f"2026-01-01T00:00:0{second}Z"} | common | fields
        for second, (step, fields) in enumerate(steps.items())
    ]


class Client:
    """Each method says whether it was acknowledged. Requests go one at a time, so the next reply is their own."""

    def __init__(self, machine: Machine, before: "Client | None" = None) -> None:
        self.machine = machine
        self.requests = [Request(old.kind, old.subject, -1, -1) for old in before.requests] if before else []

    def _ask(self, kind: str, subject: Any, path: str, body: Any = None) -> Any:
        request = Request(kind, subject, self.machine.record.stat().st_size)
        self.requests.append(request)
        status, answer = self.machine.call(path, body)
        assert status in (0, 200, 500, 503), answer
        if status == 200:
            replies = (call.position for call in disk.calls(self.machine.record.read_bytes()) if call.name == "reply")
            request.promised = next(position for position in replies if position >= request.asked)
            request.subject = answer if subject is None else subject
        return status == 200

    def send(self, runs: Any, part: int = 0) -> bool:
        parts = [(run, part) for run in runs]
        return self._ask("spans", parts, "/v1/traces", traces(parts))

    def act(self, run: int) -> bool:
        """The action is in a run of its own, so that it is sealed only once."""
        return self._ask("action", run, "/api/v1/events", refund(run))

    def witness(self, run: int) -> bool:
        """Has an action sealed, and keeps a checkpoint."""
        self.machine.call(f"/api/v1/actions/refund-{run}/evidence")
        return self._ask("checkpoint", None, "/api/v1/evidence/checkpoint")

    def erase(self, run: int) -> bool:
        return self._ask("erasure", run, "/api/v1/erasures", {"run": trace_id(run)})

    def await_report(self, run: int) -> None:
        eventually(lambda: all(erasure["report"] for erasure in self.machine.get("erasures")["erasures"]))
        assert self._ask("report", run, "/api/v1/erasures")

    def verify(self, files: disk.Files, position: float = math.inf) -> None:
        """Starts a server on what was left at that position of the record."""

        def subjects(kind: str) -> tuple[list, list]:
            asked = [request for request in self.requests if request.kind == kind and request.asked <= position]
            promised = [request for request in asked if request.promised < position]
            return [request.subject for request in promised], [request.subject for request in asked]

        for run in subjects("report")[0]:
            assert not (holders := holding(files, f"chat-of-{run}-x")), f"{holders} still have the erased run {run}"
        erased, maybe_erased = subjects("erasure")
        promised, sent = ({part for parts in requests for part in parts} for requests in subjects("spans"))
        promised = {(run, part) for run, part in promised if run not in maybe_erased}
        sent = {(run, part) for run, part in sent if run not in erased}

        with Machine(files) as machine:
            machine.start()
            listed = machine.get("runs?limit=1000")["runs"]
            assert len({run["id"] for run in listed}) == len(listed) == machine.get("stats")["groups"][0]["runs"]
            tokens = {run["id"]: run["input_tokens"] or 0 for run in listed}
            assert not [run for run in erased if trace_id(run) in tokens], "an erased run is back"
            for run in {run for run, _ in sent}:
                counts = {part: tokens.get(trace_id(run), 0) // 100**part % 100 for part in range(4)}
                for part, count in counts.items():
                    allowed = [CALLS] if (run, part) in promised else [0, CALLS] if (run, part) in sent else [0]
                    assert count in allowed, f"part {part} of run {run} has {count} calls"

            for run in subjects("action")[0]:
                status, bundle = machine.call(f"/api/v1/actions/refund-{run}/evidence")
                if run in erased:
                    assert status != 200, f"the erased refund {run} is back"
                elif run not in maybe_erased:
                    assert status == 200 and len(bundle["actions"][0]["entries"]) == 1, f"refund {run}: {bundle}"
            since = []
            if checkpoints := subjects("checkpoint")[0]:
                (machine.home / "checkpoint").write_text(checkpoints[-1]["checkpoint"])
                since = ["--since", machine.home / "checkpoint"]
            audit = machine.command("evidence", "audit", *since)
            assert audit.returncode == 0, audit.stdout + audit.stderr

            # A look-up folds the records afresh, and so shows that they are there, and that a resend adds nothing.
            again = sorted(promised)[:: max(1, len(promised) // 4)]
            assert machine.call("/v1/traces", traces(again + [(run, 0) for run in erased]))[0] == 200
            for run, _ in again:
                assert machine.get(f"runs/{trace_id(run)}")["input_tokens"] == tokens[trace_id(run)]
            for run in erased:
                assert machine.call(f"/api/v1/runs/{trace_id(run)}")[0] == 404, f"a resend brought run {run} back"


def holding(files: disk.Files, text: str) -> list[str]:
    def decoded(content: bytes) -> bytes:
        try:
            return repr(pyarrow.parquet.ParquetFile(io.BytesIO(content)).read().to_pydict()).encode()
        except (pyarrow.ArrowException, OSError):
            return content

    return [path for path, content in files.items() if content and text.encode() in decoded(content)]
