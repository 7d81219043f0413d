"""Seeded agent traffic, with the totals that a server must report for it."""

import random
import time
from collections import Counter
from typing import NamedTuple

Value = str | int | float

MS = 10**6
HOUR = 3_600_000 * MS
MODELS = [("openai", "gpt-4o-mini"), ("openai", "gpt-4.1"), ("anthropic", "claude-sonnet-4-5")]
TOOLS = ["lookup_order", "search_kb", "get_customer", "list_invoices", "track_parcel", "read_ticket"]


class Span(NamedTuple):
    trace: bytes
    id: bytes
    parent: bytes
    name: str
    start: int
    end: int
    attributes: dict[str, Value]


class Event(NamedTuple):
    trace: bytes
    name: str
    time: int
    fields: dict[str, Value]


class Traffic:
    """Runs that are spread evenly over the last day. `totals` has the names of `/api/v1/stats`.

    `trace`, `root` and `actor` are those of the last run.
    """

    def __init__(self, seed: int, runs: int) -> None:
        self.random = random.Random(seed)
        self.first, self.gap = time.time_ns() - 25 * HOUR, 24 * HOUR // runs
        self.spans: list[Span] = []
        self.events: list[Event] = []
        self.runs: list[bytes] = []
        self.actions: list[str] = []
        self.totals: Counter[str] = Counter()
        self.trace = self.root = b""
        self.actor = ""
        self.now = self.event_count = 0

    @classmethod
    def of(cls, seed: int, runs: int) -> "Traffic":
        traffic = cls(seed, runs)
        for _ in range(runs):
            traffic.run()
        return traffic

    def take(self) -> tuple[list[Span], list[Event]]:
        """What was made since the last call, so that a large store need not be in memory."""
        taken, self.spans, self.events = (self.spans, self.events), [], []
        return taken

    def run(self, turns: int = 0, task: str = "", name: str = "") -> None:
        """A `name` goes into those of its agent, model and tool."""
        number, pick = len(self.runs), self.random.choice
        self.trace, self.root = self.random.randbytes(16), self.random.randbytes(8)
        start = self.now = self.first + number * self.gap
        self.runs.append(self.trace)
        self.actor = f"customer-{self.random.randrange(5000)}"
        about: dict[str, Value] = {
            "task_id": task or f"task-{number}",
            "task_type": pick(["refund_request", "order_status", "dispute"]),
            "agent_version": pick(["2.3.0", "2.4.0"]),
            "actor": self.actor,
        }
        self.event("run.admitted", about | {"budget.tool_calls": 20})
        self.event("state.transition", {"to": "PLANNING"})
        self.retrieval()
        self.event("state.transition", {"to": "WAITING_MODEL"})
        for _ in range(turns or self.random.randint(2, 6)):
            self.model_call(name)
            self.tool_call(pick(TOOLS) + name)
        if self.random.random() < 0.3 or not self.actions:
            self.refund()
        has_failed = self.random.random() < 0.05
        self.event("state.transition", {"to": "FAILED" if has_failed else "COMPLETED"})
        self.event("outcome", {"outcome": "failed" if has_failed else "completed"})
        if self.random.random() < 0.3:
            self.event("evaluation", {"evaluator": "helpfulness", "score": round(self.random.random(), 2)})
        agent = pick(["support", "billing", "triage"]) + name
        attributes = {f"runfacts.{key}": value for key, value in about.items()} | {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": agent,
            "gen_ai.conversation.id": f"chat-{number // 3}",
        }
        attributes |= {"error.type": "Timeout"} if has_failed else {}
        self.spans.append(Span(self.trace, self.root, b"", f"invoke_agent {agent}", start, self.now, attributes))
        self.totals.update(runs=1, spans=1, failed=has_failed)

    def event(self, name: str, fields: dict[str, Value]) -> None:
        self.now += MS
        self.event_count += 1
        self.events.append(Event(self.trace, f"agent.{name}", self.now, fields))

    def span(self, operation: str, target: str, attributes: dict[str, Value]) -> None:
        start, self.now = self.now, self.now + int(self.random.lognormvariate(5, 1) * MS)
        name, attributes = f"{operation} {target}", {"gen_ai.operation.name": operation} | attributes
        self.spans.append(Span(self.trace, self.random.randbytes(8), self.root, name, start, self.now, attributes))
        self.totals["spans"] += 1

    def model_call(self, name: str = "") -> None:
        (provider, model), tokens = self.random.choice(MODELS), self.random.randrange(200, 4000)
        attributes: dict[str, Value] = {
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": model + name,
            "gen_ai.response.id": f"resp_{self.random.getrandbits(64):016x}",
            "gen_ai.usage.input_tokens": tokens,
            "gen_ai.usage.output_tokens": self.random.randrange(20, 400),
            "server.address": "llm.example.com",
        }
        self.span("chat", model + name, attributes)
        self.totals["model_calls"] += 1
        self.totals["input_tokens"] += tokens

    def tool_call(self, tool: str) -> None:
        call = f"call_{self.random.getrandbits(64):016x}"
        self.span("execute_tool", tool, {"gen_ai.tool.name": tool, "gen_ai.tool.call.id": call})

    def retrieval(self) -> None:
        query = f"query-{len(self.runs)}"
        self.event("retrieval", {"query_id": query, "source": "kb", "index_version": "7", "documents": 3})
        for rank in (1, 2, 3):
            document = f"article-{self.random.randrange(2000)}"
            self.event("retrieval.document", {"query_id": query, "document_id": document, "rank": rank})

    def refund(self) -> None:
        action = f"refund-{len(self.actions)}"
        self.actions.append(action)
        steps: dict[str, dict[str, Value]] = {
            "proposed": {"tool": "issue_refund", "effect_class": "write", "request_digest": f"digest-{action}"},
            "decided": {"decision": "allow", "policy_version": "12"},
            "started": {"idempotency_key": f"key-{action}", "system": "payments"},
            "finished": {"result": "ok" if self.random.random() < 0.98 else "timeout"},
            "receipt": {"receipt": "confirmed", "transaction_id": f"txn-{action}"},
        }
        for step, fields in steps.items():
            self.event(f"action.{step}", {"action_id": action} | fields)
