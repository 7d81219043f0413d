"""Settings, other providers, and what the real server makes of it all."""

import re

import pytest
import runfacts
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
from support import PATIENCE, ROOT, eventually, python


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_pause_a_webhook_and_a_late_outcome(server, protocol, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    runfacts.setup("shop", endpoint=f"127.0.0.1:{server.grpc_port if protocol == 'grpc' else server.port}")
    with runfacts.run("refund", task_id="t-1", budget={"model_calls": 1}) as first:
        with first.model_call("gpt-4o-mini", provider="openai") as call:
            call.chunk()
            call.usage(input_tokens=100, output_tokens=20)
            call.response(id="r-1", finish_reasons=["stop"])
        refund = first.propose("issue_refund", {"amount": 1}, effect_class="write")
        refund.decide("require_approval")
        token = first.pause(refund)
    with runfacts.resume(token) as (second, refund):
        refund.approve(approver="joe")
        with refund.execute({"amount": 2}, idempotency_key="key-1") as attempt:
            attempt.timed_out()
    runfacts.receipt("confirmed", "re_1", idempotency_key="key-1")
    runfacts.outcome("t-1", "corrected")
    assert runfacts.flush(PATIENCE)

    eventually(lambda: server.get(f"/actions/{refund.id}")["transaction_ids"] == ["re_1"])
    eventually(lambda: server.get(f"/runs/{second.id}")["outcome"] == "corrected")
    runs = [server.get(f"/runs/{run.id}") for run in (first, second)]
    assert [[run[name] for name in ("status", "input_tokens", "tool_calls", "findings", "gaps")] for run in runs] == [
        ["continued", 100, {}, [], []],
        ["completed", 0, {"issue_refund": 1}, ["request_changed"], []],
    ]


def test_a_person_and_a_task_hashed_at_the_source_are_still_found(server):
    runfacts.setup("shop", endpoint=server.url)
    with runfacts.run("refund", task_id="jane@example.com", actor="jane") as run:
        pass
    assert runfacts.flush(PATIENCE)
    for query in ("actor=jane", "task_id=jane@example.com"):
        assert eventually(lambda query=query: server.get(f"/runs?{query}")["runs"])[0]["id"] == run.id


@pytest.mark.parametrize(("settings", "leaks"), [({}, False), ({"source_filter": False}, True)])
def test_the_filter_is_on_unless_turned_off(backend, settings, leaks):
    runfacts.setup("shop", endpoint=backend.url, **settings)
    with runfacts.run("task", actor="CANARY") as run, run.span("step", {"gen_ai.input.messages": "CANARY"}):
        pass
    assert runfacts.flush(PATIENCE)
    assert any(b"CANARY" in body for _, body in backend.bodies) == leaks


def test_a_blank_field_costs_nothing_and_a_rejection_is_reported(server, caplog):
    runfacts.setup("shop", endpoint=server.url, source_filter=False)
    with runfacts.run("task", task_id="t-1") as run:
        refund = run.propose("issue_refund", currency="", resource=" ")
    runfacts.evaluate("t-1", "tone", score=1)
    runfacts.release("helpdesk", agent_version="2")
    assert runfacts.flush(PATIENCE) and not caplog.text
    assert server.get(f"/actions/{refund.id}")["tool"] == "issue_refund"
    refund.decide("CANARY")
    assert runfacts.flush(PATIENCE)
    assert "rejected some records" in caplog.text and "CANARY" not in caplog.text


def test_the_server_shows_dropped_events(server):
    runfacts.setup("shop", endpoint=server.url, queue_size=4)
    with runfacts.run("task") as run:
        for _ in range(200):
            run.guardrail("pii", "pass")
    assert runfacts.flush(PATIENCE)
    assert "dropped_events" in server.get(f"/runs/{run.id}")["gaps"]


def test_the_standard_variables_and_the_key(backend, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f" {backend.url}/otlp/ ")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", f"{backend.url}/v1/logs")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=a%20b")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "renamed")
    monkeypatch.setenv("RUNFACTS_API_KEY", "rfk_1\n")
    runfacts.setup("shop")
    with runfacts.run("task"):
        pass
    assert runfacts.flush(PATIENCE)
    seen = {(request.path, request.headers["x-team"], request.headers["Authorization"]) for request in backend.requests}
    assert seen == {(path, "a b", "Bearer rfk_1") for path in ("/otlp/v1/traces", "/v1/logs")}
    assert backend.events()[0]["service"] == "renamed"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"endpoint": "ftp://127.0.0.1"}, "http://"),
        ({"source_filter": {"a": "text"}}, "label"),
        ({"queue_size": 0}, "2"),
    ],
)
def test_a_wrong_setting_is_named(backend, settings, message):
    with pytest.raises(ValueError, match=message):
        runfacts.setup("shop", **{"endpoint": backend.url, **settings})


def test_an_installed_provider_is_joined(backend):
    program = """
        import runfacts
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider, export
        provider = TracerProvider()
        provider.add_span_processor(export.SimpleSpanProcessor(export.ConsoleSpanExporter()))
        trace.set_tracer_provider(provider)
        runfacts.setup("shop", exit_timeout=30)
        with runfacts.run("task"), trace.get_tracer("library").start_as_current_span("theirs"):
            pass
    """
    done = python(program, backend.url)
    sent = b"".join(body for _, body in backend.bodies).decode("latin-1")
    assert all(name in done.stdout and name in sent for name in ("invoke_agent task", "theirs"))
    assert done.stderr == ""


class Broken(SpanProcessor):
    def on_end(self, span):
        raise RuntimeError


@pytest.mark.parametrize("sampler", [ALWAYS_OFF, None], ids=["sampled out", "raising"])
def test_events_do_not_depend_on_the_applications_spans(backend, sampler):
    tracers, loggers, exporter = TracerProvider(sampler), LoggerProvider(), InMemoryLogRecordExporter()
    tracers.add_span_processor(Broken())
    loggers.add_log_record_processor(SimpleLogRecordProcessor(runfacts.LogSourceFilter(exporter)))
    runfacts.setup("shop", endpoint=backend.url, tracer_provider=tracers, logger_provider=loggers)
    with runfacts.run("task") as run:
        loggers.get_logger("app").emit(body="CANARY")
        runfacts.outcome("t-1", "accepted")
    traces = [record.log_record.trace_id for record in exporter.get_finished_logs()]
    assert traces == [int(run.id, 16), int(run.id, 16), 0, int(run.id, 16)]
    assert runfacts.flush() and not backend.requests


@pytest.mark.parametrize("disabled", [False, True])
def test_the_agent_works_without_telemetry(backend, disabled):
    program = f"""
        import runfacts
        if {disabled}:
            runfacts.setup("shop")
        with runfacts.run("task") as run:
            token = run.pause(run.propose("tool"))
        with runfacts.resume(token) as (run, action), action.execute():
            print("done")
    """
    done = python(program, backend.url, OTEL_SDK_DISABLED=str(disabled))
    assert (done.stdout, done.stderr.count("call runfacts.setup()")) == ("done\n", 0 if disabled else 1)
    assert not backend.requests


def test_the_manuals_code(server):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/sdk/python.md").read_text("utf-8"), re.DOTALL)
    first = python(blocks[0], server.url)
    assert first.stderr == ""
    _, _, path = first.stdout.strip().partition("http://127.0.0.1:4318")
    run = server.get(path)
    assert (run["actions"][0]["effect"], run["findings"], run["gaps"]) == ("confirmed", [], [])
    whole = python("\n".join(blocks), server.url)
    assert (whole.returncode, whole.stderr) == (0, "")
