"""OpenTelemetry's gRPC exporters, made to tell what the server answered."""

from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from types import SimpleNamespace
from typing import Any

from google.rpc.error_details_pb2 import RetryInfo  # type: ignore[import-untyped]
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from grpc import RpcError, StatusCode  # type: ignore[import-untyped]
from opentelemetry.exporter.otlp.proto.grpc import log_exporter, trace_exporter

# As the OTLP specification lists them.
_RETRYABLE = ("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS")
_STATUSES = {
    **dict.fromkeys(_RETRYABLE, HTTPStatus.SERVICE_UNAVAILABLE),
    "INVALID_ARGUMENT": HTTPStatus.BAD_REQUEST,
    "RESOURCE_EXHAUSTED": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "UNAUTHENTICATED": HTTPStatus.UNAUTHORIZED,
    "PERMISSION_DENIED": HTTPStatus.FORBIDDEN,
    "UNIMPLEMENTED": HTTPStatus.NOT_FOUND,
}


def watched_exporter(signal: str, note: Callable[[int, bytes], None]) -> Any:
    """What makes the exporter. `note` gets each answer's status, in HTTP's terms, and its message."""
    exporter: Any = log_exporter.OTLPLogExporter if signal == "logs" else trace_exporter.OTLPSpanExporter

    class Watched(exporter):  # type: ignore[misc]
        # It takes no interceptor, and makes a new stub whenever it reconnects.
        def _initialize_channel_and_stub(self) -> None:
            super()._initialize_channel_and_stub()
            self._unwatched: Any = self._client.Export  # type: ignore[has-type]
            self._client = SimpleNamespace(Export=self._watch)

        def _watch(self, **call: Any) -> Any:
            try:
                response = self._unwatched(**call)
            except RpcError as error:
                note(_status_of(error), b"")
                raise
            note(HTTPStatus.OK, response.SerializeToString())
            return response

    return partial(Watched, retryable_error_codes=[StatusCode[name] for name in _RETRYABLE])


def _status_of(error: Any) -> int:
    details = Status.FromString(dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")).details
    if error.code().name == "RESOURCE_EXHAUSTED" and any(detail.Is(RetryInfo.DESCRIPTOR) for detail in details):
        return HTTPStatus.TOO_MANY_REQUESTS
    return _STATUSES.get(error.code().name, HTTPStatus.INTERNAL_SERVER_ERROR)
