"""One attempt at a task."""

import asyncio
import concurrent.futures
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from opentelemetry import context, trace
from opentelemetry.trace import INVALID_SPAN, SpanContext
from typing_extensions import Unpack

from . import _action, _calls, _token, names
from ._action import Action
from ._calls import ModelCall, Retrieval
from ._event import attributes_of, mint
from ._home import Home, step
from ._recorder import OpenSpan
from ._scope import Scope

CURRENT_RUN = context.create_key("runfacts.run")
_CANCELLATIONS = (asyncio.CancelledError, concurrent.futures.CancelledError, KeyboardInterrupt, GeneratorExit)


class Run:
    """Made by `run`, `resume` or `Run.child`."""

    def __init__(self, home: Home, facts: Mapping[str, object]) -> None:
        self.id = trace.format_trace_id(home.root.ids.trace_id)
        """The trace id. The run's page on the server is `/runs/{id}`."""
        self._home, self._facts = home, facts
        self._state: names.State = "ADMITTED"
        self._paused = False

    def state(self, to: names.State, **fields: Unpack[names.StateFields]) -> None:
        """Enters a state. A terminal one stands, however the block is left."""
        self._home.emit(names.TRANSITION, {"from": self._state, "to": to, **fields})
        self._state, self._paused = to, False

    def spend(self, **spent: Unpack[names.Budget]) -> None:
        """Takes from the budget. The server counts what it can see, such as calls and tokens, without this."""
        amounts = attributes_of(spent, "budget_delta.")
        deltas = {name: -amount for name, amount in amounts.items() if not isinstance(amount, str)}
        self._home.emit(names.TRANSITION, {"from": self._state, "to": self._state, **deltas})

    def model_call(
        self,
        model: str,
        *,
        provider: str | None = None,
        operation: Literal["chat", "text_completion", "generate_content", "embeddings"] = "chat",
        prompt_id: str | None = None,
        prompt_version: str | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> Scope[ModelCall]:
        attributes = {
            "gen_ai.operation.name": operation,
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": model,
            "gen_ai.prompt.name": prompt_id,
            "gen_ai.prompt.version": prompt_version,
            "gen_ai.request.temperature": temperature,
            "gen_ai.request.max_tokens": max_tokens,
        }
        return Scope(lambda: _calls.model_call(self._home, f"{operation} {model}", attributes))

    def retrieval(self, source: str, query: object = None, **fields: Unpack[names.RetrievalFields]) -> Scope[Retrieval]:
        """A search of `source`. Only a digest of the query is sent."""
        return Scope(lambda: _calls.retrieval(self._home, source, query, fields))

    def propose(self, tool: str, arguments: object = None, **fields: Unpack[names.ProposalFields]) -> Action:
        """The model asks for a tool. Without an `effect_class`, the action counts as consequential."""
        return _action.propose(self._home, tool, arguments, fields)

    def guardrail(self, guardrail: str, verdict: names.Verdict, **fields: Unpack[names.GuardrailFields]) -> None:
        self._home.emit(names.GUARDRAIL, {"guardrail": guardrail, "verdict": verdict, **fields})

    def handoff(self, to_agent: str, **fields: Unpack[names.HandoffFields]) -> None:
        self._home.emit(names.HANDOFF, {"agent": self._facts.get("agent"), "to_agent": to_agent, **fields})

    def response(self, reference: names.Id, **fields: Unpack[names.ResponseFields]) -> None:
        """Where the final response is kept, in your own system."""
        self._home.emit(names.RESPONSE, {"reference": reference, **fields})

    def outcome(self, outcome: names.Outcome, **fields: Unpack[names.OutcomeFields]) -> None:
        """What became of the task, in the business's eyes."""
        self._home.emit(names.OUTCOME, {"outcome": outcome, **fields})

    def evaluate(self, evaluator: str, **fields: Unpack[names.EvaluationFields]) -> None:
        self._home.emit(names.EVALUATION, {"evaluator": evaluator, **fields})

    def span(self, name: str, attributes: Mapping[str, object] | None = None) -> Scope[trace.Span]:
        """A step of the application's own."""
        return Scope(lambda: own_span(name, attributes, self._home.parent()))

    def child(self, task_type: str, **fields: Unpack[names.RunFields]) -> Scope["Run"]:
        """A run of its own, on the same task for the same actor unless told otherwise."""
        inherited = {name: self._facts.get(name) for name in ("task_id", "actor", "conversation_id")}
        return Scope(lambda: open_run({**inherited, "task_type": task_type, **fields}, self._home.root.ids))

    def pause(self, action: Action | None = None, *, reason_code: str = "APPROVAL_REQUIRED") -> str:
        """Leaves the run waiting for a person, and gives the token for `resume`. Leave the block after it."""
        checkpoint = {"checkpoint_id": mint("ckp_"), "action_id": action.id if action else None}
        self._home.emit(names.CHECKPOINT, {"checkpoint": "written", **checkpoint})
        self.state("WAITING_APPROVAL", reason_code=reason_code)
        self._paused = True
        carried = {name: self._facts.get(name) for name in _token.RUN_FIELDS}
        carried |= {name: action._facts.get(name) for name in _token.ACTION_FIELDS} if action else {}
        ids = {"trace_id": self.id, "span_id": trace.format_span_id(self._home.root.ids.span_id)}
        return _token.encode(attributes_of({**carried, **checkpoint, **ids}, ""))

    def _end(self, error: BaseException | None) -> None:
        # Some frameworks raise in order to pause.
        if self._paused or str(self._state).upper() in names.TERMINAL_STATES:
            return
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.state("COMPLETED")
        elif isinstance(error, _CANCELLATIONS):
            self.state("CANCELED")
        else:
            self.state("FAILED")
            self._home.root.fail(type(error).__name__)


@contextmanager
def open_run(facts: Mapping[str, object], parent: SpanContext | None = None) -> Iterator[Run]:
    """A new trace, so that no caller's sampling flag decides whether the run is seen."""
    name = facts.get("agent") or facts.get("task_type")
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": name,
        "gen_ai.agent.version": facts.get("agent_version"),
        "gen_ai.conversation.id": facts.get("conversation_id"),
        "runfacts.task_id": facts.get("task_id"),
    }
    caller = trace.get_current_span().get_span_context()
    links = [parent] if parent else []
    if caller.is_valid and caller != parent:
        links.append(caller)
    rootless = trace.set_span_in_context(INVALID_SPAN)
    root = OpenSpan(f"invoke_agent {name}" if name else "invoke_agent", attributes, parent=rootless, links=links)
    run = Run(Home(root, facts.get("task_id")), facts)
    root.context = context.set_value(CURRENT_RUN, run, root.context)

    around = context.get_value(CURRENT_RUN)
    parent_id = trace.format_trace_id(parent.trace_id) if parent else around.id if isinstance(around, Run) else None
    admission = {"parent_id": parent_id, **facts}
    if isinstance(budget := admission.pop("budget", None), Mapping):
        admission |= {f"budget.{dimension}": allowed for dimension, allowed in budget.items()}
    with root:
        run._home.emit(names.ADMITTED, admission)
        run.state("PLANNING")
        try:
            yield run
        except BaseException as error:
            run._end(error)
            raise
        run._end(None)


@contextmanager
def own_span(name: str, attributes: Mapping[str, object] | None, parent: context.Context) -> Iterator[trace.Span]:
    with step(name, attributes or {}, parent) as span:
        yield span.span
