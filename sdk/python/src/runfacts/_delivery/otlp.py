"""OpenTelemetry's own exporters, set up from the standard variables, and what their failures mean."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, Literal
from urllib.parse import urlsplit

import requests
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.util.re import parse_env_headers

from .._warn import warn
from .outbox import Sent

Signal = Literal["logs", "traces"]

_RETRYABLE = (429, 502, 503, 504)
# These blame the batch itself, so that no change of settings would help.
_INVALID = (400, 413, 422)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True)
class Destination:
    endpoint: str | None
    api_key: str | None = field(repr=False)


class _Answer:
    """An exporter says only that it failed. This is what the server said to the last request, in HTTP's terms."""

    status: int | None = None

    def note(self, status: int, body: bytes = b"") -> None:
        self.status = status
        # The answers for logs and for spans have the same layout.
        with suppress(Exception):
            partial = ExportLogsServiceResponse.FromString(body).partial_success
            if partial.error_message or partial.rejected_log_records:
                warn(f"the server rejected some records: {partial.error_message}")


class _Session(requests.Session):
    def __init__(self, answer: _Answer) -> None:
        super().__init__()
        self._answer = answer

    def request(self, *args: Any, **kwargs: Any) -> requests.Response:
        self._answer.note(HTTPStatus.SERVICE_UNAVAILABLE)
        response = super().request(*args, **kwargs)
        # Most redirects turn the POST into a GET, and then a login page's 200 would pass for a delivery.
        last_posted = response if response.request.method == "POST" else response.history[0]
        self._answer.note(last_posted.status_code, last_posted.content if last_posted.status_code < 300 else b"")
        return response


class Connection:
    def __init__(self, signal: Signal, destination: Destination) -> None:
        protocol = (_setting(signal, "PROTOCOL") or "http/protobuf").lower()
        headers = dict(parse_env_headers(_setting(signal, "HEADERS") or "", liberal=True))
        if key := (destination.api_key or os.environ.get("RUNFACTS_API_KEY", "")).strip():
            headers["authorization"] = f"Bearer {key}"
        self._answer = _Answer()
        self._exporter: Any
        if protocol == "grpc":
            address = _url(destination.endpoint or _setting(signal, "ENDPOINT") or "127.0.0.1:4317")
            self._exporter = _grpc_exporter(signal, self._answer)(endpoint=address, headers=headers)
            return
        if protocol != "http/protobuf":
            warn("OTEL_EXPORTER_OTLP_PROTOCOL may be http/protobuf or grpc; using http/protobuf")
        base = destination.endpoint or _variable("ENDPOINT") or "127.0.0.1:4318"
        own = None if destination.endpoint else _variable(f"{signal}_ENDPOINT")
        address = _url(own) if own else f"{_url(base).rstrip('/')}/v1/{signal}"
        session = _Session(self._answer)
        # A proxy cannot reach this machine's own server.
        session.trust_env = urlsplit(address).hostname not in _LOOPBACK
        exporter = OTLPLogExporter if signal == "logs" else OTLPSpanExporter
        self._exporter = exporter(endpoint=address, headers=headers, session=session)

    def export(self, items: Sequence[object], *, spooled: bool = False) -> Sent:
        """A wrong key or address must not empty the spool, so what is `spooled` waits through those."""
        if not items:
            return Sent.TAKEN
        self._answer.status = None
        self._exporter.export(items)
        status = self._answer.status
        if status and status < 300:
            return Sent.TAKEN
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            warn("the server refused the key; set RUNFACTS_API_KEY to one with the role `ingest`")
        elif status and status not in _RETRYABLE:
            warn(f"the server answered {status}; check the endpoint")
        # With no status, the batch could not even be encoded.
        return Sent.RETRY if status in _RETRYABLE or (spooled and status and status not in _INVALID) else Sent.REFUSED


def _grpc_exporter(signal: Signal, answer: _Answer) -> Any:
    try:
        from .grpc import watched_exporter
    except ImportError:
        raise ValueError("OTEL_EXPORTER_OTLP_PROTOCOL is grpc, which needs `pip install 'runfacts[grpc]'`") from None
    return watched_exporter(signal, answer.note)


def _variable(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_{name.upper()}", "").strip() or None


def _setting(signal: Signal, name: str) -> str | None:
    return _variable(f"{signal}_{name}") or _variable(name)


def _url(address: str) -> str:
    url = address.strip() if "://" in address else f"http://{address.strip()}"
    if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
        raise ValueError("the endpoint must be an http:// or https:// address, such as http://127.0.0.1:4318")
    return url
