"""The stock Python exporters over TLS, with a private authority."""

import os
import subprocess

import pytest
from conftest import free_port
from opentelemetry.sdk.trace.export import SpanExportResult
from test_exporters import EXPORTERS, model_call, wait_for


@pytest.mark.parametrize("transport", EXPORTERS)
def test_an_exporter_delivers_over_tls(transport, tmp_path, monkeypatch):
    def openssl(name, *options):
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
        subprocess.run([*request, "-keyout", f"{name}.key", "-out", f"{name}.pem", *options], check=True)

    monkeypatch.chdir(tmp_path)
    openssl("ca", "-addext", "keyUsage=keyCertSign")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    openssl("server", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    ports = {"http": free_port(), "grpc": free_port()}
    listen = ["--listen", f"127.0.0.1:{ports['http']}", "--grpc-listen", f"127.0.0.1:{ports['grpc']}"]
    runfacts = os.environ["RUNFACTS"]
    server = subprocess.Popen([runfacts, "serve", "--tls-cert", "server.pem", "--tls-key", "server.key", *listen])

    def succeeds(*command):
        where = ["--url", f"https://127.0.0.1:{ports['http']}", "--ca-file", "ca.pem"]
        return subprocess.run([runfacts, *command, *where], capture_output=True).returncode == 0

    try:
        wait_for(lambda: succeeds("health"))
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"https://127.0.0.1:{ports[transport]}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", "ca.pem")
        # In `requests`, these outrank a session's own certificate.
        for variable in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            monkeypatch.delenv(variable, raising=False)
        span = model_call()
        assert EXPORTERS[transport][0]().export([span]) == SpanExportResult.SUCCESS
        assert succeeds("run", f"{span.get_span_context().trace_id:032x}")
    finally:
        server.kill()
        server.wait()
