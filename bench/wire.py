"""Spans and events as the requests of each door."""

import functools
import gzip
import json
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from typing import Any, NamedTuple, TypeVar

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from traffic import Event, Span, Value

PER_REQUEST = 512
"""The batch of OpenTelemetry's SDKs."""

PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}
SERVICE = ("service.name", "shop")

Record = TypeVar("Record")


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes

    def signed(self, key: str) -> "Request":
        return self._replace(headers=self.headers | {"Authorization": f"Bearer {key}"})


def requests(
    encode: Callable[[Sequence[Record]], Request], records: Sequence[Record], each: int = PER_REQUEST
) -> list[Request]:
    return [encode(records[at : at + each]) for at in range(0, len(records), each)]


def gzipped(plain: Sequence[Request]) -> list[Request]:
    return [
        Request(path, headers | {"Content-Encoding": "gzip"}, gzip.compress(body, 6)) for path, headers, body in plain
    ]


@functools.lru_cache(maxsize=1 << 14, typed=True)
def _pair(key: str, value: Value) -> KeyValue:
    return KeyValue(key=key, value={{str: "string_value", int: "int_value", float: "double_value"}[type(value)]: value})


def _json_pair(key: str, value: Value) -> dict[str, Any]:
    return {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}


def protobuf(spans: Sequence[Span]) -> Request:
    request = ExportTraceServiceRequest()
    out = request.resource_spans.add(resource={"attributes": [_pair(*SERVICE)]}).scope_spans.add().spans
    for span in spans:
        out.add(
            trace_id=span.trace,
            span_id=span.id,
            parent_span_id=span.parent,
            name=span.name,
            start_time_unix_nano=span.start,
            end_time_unix_nano=span.end,
            attributes=[_pair(*pair) for pair in span.attributes.items()],
            status={"code": 2} if "error.type" in span.attributes else None,
        )
    return Request("/v1/traces", PROTOBUF, request.SerializeToString())


def otlp_json(spans: Sequence[Span]) -> Request:
    written = [
        {
            "traceId": span.trace.hex(),
            "spanId": span.id.hex(),
            "parentSpanId": span.parent.hex(),
            "name": span.name,
            "startTimeUnixNano": str(span.start),
            "endTimeUnixNano": str(span.end),
            "attributes": [_json_pair(*pair) for pair in span.attributes.items()],
            "status": {"code": 2 if "error.type" in span.attributes else 0},
        }
        for span in spans
    ]
    resource = {"resource": {"attributes": [_json_pair(*SERVICE)]}, "scopeSpans": [{"spans": written}]}
    return Request("/v1/traces", JSON, json.dumps({"resourceSpans": [resource]}, separators=(",", ":")).encode())


def logs(events: Sequence[Event]) -> Request:
    request = ExportLogsServiceRequest()
    out = request.resource_logs.add(resource={"attributes": [_pair(*SERVICE)]}).scope_logs.add().log_records
    for event in events:
        attributes = [_pair(f"runfacts.{name}", value) for name, value in event.fields.items()]
        out.add(event_name=event.name, trace_id=event.trace, time_unix_nano=event.time, attributes=attributes)
    return Request("/v1/logs", PROTOBUF, request.SerializeToString())


def json_events(events: Sequence[Event]) -> Request:
    def written(event: Event) -> dict[str, Value]:
        time = datetime.fromtimestamp(event.time / 1e9, timezone.utc).isoformat()
        return {"event_name": event.name, "trace_id": event.trace.hex(), "time": time} | event.fields

    return Request("/api/v1/events", JSON, json.dumps([written(event) for event in events]).encode())
