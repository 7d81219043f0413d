"""The Python SDK's own metrics as runfacts reads them, and `/metrics` as Prometheus's parser reads it."""

import time
import urllib.request

from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from prometheus_client.parser import text_string_to_metric_families

RUNS = 500


def scrape(server):
    with urllib.request.urlopen(f"{server.url}/metrics") as reply:
        assert reply.headers.get_content_type() == "text/plain"
        families = list(text_string_to_metric_families(reply.read().decode()))
        assert {family.type for family in families} <= {"counter", "gauge", "histogram"}
        return {sample.name: sample.value for family in families for sample in family.samples}


def test_every_span_is_either_accepted_or_counted_as_lost(server, monkeypatch):
    monkeypatch.setenv("OTEL_PYTHON_SDK_INTERNAL_METRICS_ENABLED", "true")
    resource = Resource.create({"service.name": "shop"})
    reader = PeriodicExportingMetricReader(OTLPMetricExporter(f"{server.url}/v1/metrics"))
    meters = MeterProvider([reader], resource)
    traces = TracerProvider(resource=resource, meter_provider=meters)
    exporter = OTLPSpanExporter(f"{server.url}/v1/traces")
    traces.add_span_processor(
        BatchSpanProcessor(exporter, max_queue_size=8, max_export_batch_size=8, meter_provider=meters)
    )
    call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": 10}
    for _ in range(RUNS):
        traces.get_tracer("shop").start_span("chat", attributes=call).end()
    traces.force_flush()
    meters.force_flush()
    meters.shutdown()
    traces.shutdown()

    (sender,) = server.get("/api/v1/health")["senders"]
    assert sender["queue"] == {"size": 0, "capacity": 8}
    assert sender["loss_reasons"] == {"queue_full": sender["dropped_spans"]}
    # The SDK counts a drop when it finds the queue full, though an export may make room before the span is added.
    assert RUNS <= sender["accepted"] + sender["dropped_spans"] <= RUNS + sender["accepted"] // 8 + 1

    while server.get("/api/v1/health")["unfolded_traces"]:
        time.sleep(0.05)
    samples = scrape(server)
    assert samples["runfacts_sender_lost_spans_total"] == sender["dropped_spans"]
    assert samples["gen_ai_client_inference_duration_seconds_count"] == sender["accepted"]
    assert samples["gen_ai_client_inference_usage_input_tokens_total"] == 10 * sender["accepted"]
