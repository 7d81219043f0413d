"""Agent traffic with known totals. The spans of a run, the runs of a task and the steps of an action each come in
different requests, and so go to different nodes."""

import json
import threading
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any

from nodes import Request

TASKS_AT_ONCE = 20


class Workload:
    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self.enough = threading.Event()
        self.start = time.time_ns() - 3600 * 10**9

    def span(self, task: int, attempt: int, number: int) -> dict[str, Any]:
        is_root, has_failed = number == 1, number == 1 and attempt == 0
        attributes: dict[str, Any] = {"gen_ai.operation.name": "invoke_agent", "runfacts.task_id": f"task-{task}"}
        if not is_root:
            usage = {"input_tokens": task % 900 + number, "output_tokens": task % 70}
            self.totals.update(usage, model_calls=1)
            attributes = {"gen_ai.operation.name": "chat"} | {f"gen_ai.usage.{name}": n for name, n in usage.items()}
        self.totals.update(spans=1, runs=is_root, failed=has_failed)
        start = self.start + task * 10**6 + attempt * 10**10
        return {
            "traceId": f"{task + 1:030x}{attempt:02x}",
            "spanId": f"{number:016x}",
            "parentSpanId": "" if is_root else f"{1:016x}",
            "startTimeUnixNano": start + number * 10**9,
            "endTimeUnixNano": start + (5 if is_root else number + 1) * 10**9,
            "status": {"code": 2 if has_failed else 0},
            "attributes": [{"key": key, "value": {"stringValue": str(value)}} for key, value in attributes.items()],
        }

    def step(self, task: int, number: int) -> dict[str, Any]:
        name, fields = [
            ("proposed", {"tool": "refund", "effect_class": "write"}),
            ("started", {"idempotency_key": f"key-{task}"}),
            ("receipt", {"receipt": "confirmed", "transaction_id": f"txn-{task}"}),
        ][number]
        at = datetime.fromtimestamp(self.start // 10**9 + number, timezone.utc).isoformat()
        run = {} if name == "receipt" else {"trace_id": f"{task + 1:030x}{number:02x}"}
        return {"event_name": f"agent.action.{name}", "action_id": f"action-{task}", "time": at} | run | fields

    def requests(self) -> Iterator[Request]:
        while not self.enough.is_set():
            tasks = range(self.totals["tasks"], self.totals["tasks"] + TASKS_AT_ONCE)
            self.totals.update(tasks=len(tasks))
            for attempt, numbers in [(0, [2, 3]), (1, [2]), (1, [3, 1]), (0, [1])]:
                spans = [self.span(task, attempt, number) for task in tasks for number in numbers]
                body = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
                yield "/v1/traces", "application/json", json.dumps(body).encode()
            for number in range(3):
                yield "/api/v1/events", "application/json", json.dumps([self.step(n, number) for n in tasks]).encode()
