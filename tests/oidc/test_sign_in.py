"""The authorization code flow against `oidc-provider`, with a cookie jar in place of a browser."""

import contextlib
import json
import os
import re
import socket
import subprocess
import threading
import time
from http.cookiejar import CookieJar
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit
from urllib.request import HTTPCookieProcessor, HTTPErrorProcessor, ProxyHandler, Request, build_opener

import pytest

ROLES = """
roles = [
    {claim = "groups", value = "sre", tenant = "acme", role = "admin"},
    {claim = "email", value = "@zeta.example", tenant = "zeta", role = "viewer"},
]
"""
CONFIDENTIAL = 'client_id = "confidential"\nclient_secret = "a secret: with+signs"'


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def listening(port, *command):
    process = subprocess.Popen([str(part) for part in command])
    try:
        deadline = time.monotonic() + 60
        while True:
            with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                break
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        yield
    finally:
        process.terminate()
        process.wait()


class Site:
    def __init__(self, home):
        self.home, self.port, self.provider_port = home, free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def provider(self):
        script = Path(__file__).with_name("provider.mjs")
        return listening(self.provider_port, "node", script, self.provider_port, self.url)

    def server(self, client=CONFIDENTIAL, roles=ROLES):
        config = self.home / "runfacts.toml"
        oidc = f'issuer = "http://127.0.0.1:{self.provider_port}"\nscopes = ["email", "groups"]\n{client}{roles}'
        config.write_text(f'data = "data"\nurl = "{self.url}"\n[oidc]\n{oidc}')
        ports = ["--listen", f"127.0.0.1:{self.port}", "--grpc-listen", "127.0.0.1:0"]
        return listening(self.port, os.environ["RUNFACTS"], "serve", "--config", config, *ports)


class EveryReply(HTTPErrorProcessor):
    """Follows no redirect, and raises for no status."""

    def http_response(self, request, response):
        return response


class Browser:
    def __init__(self, site):
        self.site = site
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()), EveryReply)

    def open(self, url, body=None):
        request = Request(urljoin(self.site.url, url), body, {"Sec-Fetch-Site": "same-origin"})
        return self.opener.open(request, timeout=60)

    def json(self, path, body=None):
        return json.load(self.open(path, body and json.dumps(body).encode()))

    def authorize(self, account, change=None):
        """Gives the address that the provider sends the browser back to."""
        url = self.open("/sign-in/oidc?next=/runs%3Fstatus=failed").headers["Location"]
        asked = dict(parse_qsl(urlsplit(url).query))
        assert asked["code_challenge_method"] == "S256" and asked["state"] and asked["nonce"]
        url = f"{url.split('?')[0]}?{urlencode(asked | (change or {}))}"
        while not url.startswith(f"{self.site.url}/"):
            reply = self.open(url)
            if reply.status == 200:
                prompt = "login" if b'value="login"' in reply.read() else "consent"
                reply = self.open(url, urlencode({"prompt": prompt, "login": account, "password": "any"}).encode())
            url = urljoin(url, reply.headers["Location"])
        return url

    def sign_in(self, account):
        return self.open(self.authorize(account))

    def sign_out_at_the_provider(self):
        url = f"http://127.0.0.1:{self.site.provider_port}/session/end"
        token = re.search(r'name="xsrf" value="(.*?)"', self.open(url).read().decode())[1]
        assert self.open(f"{url}/confirm", urlencode({"xsrf": token, "logout": "yes"}).encode()).status == 303

    def is_signed_in(self):
        return self.open("/api/v1/me").status == 200


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    with site.provider():
        yield site


@pytest.mark.parametrize("client", [CONFIDENTIAL, 'client_id = "public"'])
def test_claims_give_a_tenant_and_a_role(site, client):
    with site.server(client):
        operator, reader = Browser(site), Browser(site)
        assert operator.open("/api/v1/runs").status == 401, "a provider ends local mode"
        assert b"/sign-in/oidc" in operator.open("/sign-in").read()
        assert operator.sign_in("operator").headers["Location"] == "/runs?status=failed"
        reader.sign_in("reader")
        me = [browser.json("/api/v1/me") for browser in (operator, reader)]
        assert [(one["tenant"], one["role"]) for one in me] == [("acme", "admin"), ("zeta", "viewer")]

        assert reader.open("/api/v1/keys").status == 403
        assert operator.json("/api/v1/keys", {"role": "ingest"})["tenant"] == "acme"
        operator.json("/api/v1/events", {"event_name": "agent.run.admitted", "run_id": "r"})
        assert operator.json("/api/v1/stops", {"run": "r"})["requested"]["by"] == me[0]["who"]
        assert reader.open("/api/v1/runs/r").status == 404
        entries = operator.json("/api/v1/audit?by=OPERATOR@acme.example")["entries"]
        assert [entry["act"] for entry in entries] == ["stop.requested", "key.created", "session.started"]

        operator.open("/sign-out", b"")
        assert [operator.is_signed_in(), reader.is_signed_in()] == [False, True]
    stored = b"".join(file.read_bytes() for file in (site.home / "data").rglob("*") if file.is_file())
    assert b".example" not in stored


def test_an_account_without_a_role_or_with_an_unverified_address_is_turned_away(site):
    with site.server():
        for account in ("stranger", "unverified"):
            browser = Browser(site)
            reply = browser.sign_in(account)
            assert reply.status == 403 and b"no role" in reply.read()
            assert not browser.is_signed_in()


def test_an_answer_counts_only_for_the_attempt_that_asked_for_it(site):
    with site.server():
        browser, other = Browser(site), Browser(site)
        back = browser.authorize("operator")
        assert other.open(back).status == 401, "it has no attempt"
        own = dict(parse_qsl(urlsplit(other.authorize("reader")).query))
        assert other.open(back).status == 401, "the state is of another attempt"
        code = dict(parse_qsl(urlsplit(back).query))["code"]
        assert other.open(f"/sign-in/callback?{urlencode(own | {'code': code})}").status == 401, "so is the code"
        assert other.open(f"/sign-in/callback?{urlencode(own | {'iss': 'https://other.example'})}").status == 401
        assert other.open(f"/sign-in/callback?state={own['state']}&error=access_denied").status == 401
        assert other.open(other.authorize("reader", {"nonce": "another"})).status == 401
        assert not other.is_signed_in()

        back = browser.authorize("operator")
        assert [browser.open(back).status for _ in range(2)] == [303, 401]


def test_nothing_is_kept_in_memory_and_a_change_of_roles_ends_sessions(site):
    browser = Browser(site)
    with site.server():
        back = browser.authorize("operator")
    with site.server():
        assert browser.open(back).status == 303
    with site.server():
        assert browser.is_signed_in()
    with site.server(roles=ROLES.replace('"admin"', '"viewer"')):
        assert not browser.is_signed_in()
        browser.sign_in("operator")
        assert browser.json("/api/v1/me")["role"] == "viewer"


def test_a_provider_that_is_down_stops_only_its_own_sign_in(tmp_path):
    site = Site(tmp_path)
    with site.server():
        browser = Browser(site)
        reply = browser.open("/sign-in/oidc")
        assert reply.status == 503 and b'name="key"' in reply.read()
        with site.provider():
            assert browser.sign_in("operator").status == 303


# The provider names its session to the public client, and only the person to the other.
@pytest.mark.parametrize(("client", "stays_elsewhere"), [(CONFIDENTIAL, False), ('client_id = "public"', True)])
def test_a_logout_at_the_provider_ends_the_sessions_that_it_names(site, client, stays_elsewhere):
    with site.server(client):
        browsers = [Browser(site) for _ in range(3)]
        for browser, account in zip(browsers, ["operator", "operator", "reader"], strict=True):
            browser.sign_in(account)
        assert browsers[0].open("/sign-out/oidc", b"logout_token=a.b.c").status == 400
        assert all(browser.is_signed_in() for browser in browsers)
        browsers[0].sign_out_at_the_provider()
        assert [browser.is_signed_in() for browser in browsers] == [False, stays_elsewhere, True]


@pytest.mark.parametrize("plain", [None, "authorization_endpoint", "token_endpoint", "userinfo_endpoint"])
def test_a_provider_must_name_only_https_endpoints_on_other_machines(tmp_path, plain):
    site = Site(tmp_path)
    issuer = f"http://127.0.0.1:{site.provider_port}"
    description = {
        **dict.fromkeys(["issuer", "authorization_endpoint", "token_endpoint", "jwks_uri"], issuer),
        "response_types_supported": ["code"],
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": ["RS256"],
        "keys": [],
    } | ({plain: "http://login.invalid/"} if plain else {})

    class Describing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(description).encode())

    with ThreadingHTTPServer(("127.0.0.1", site.provider_port), Describing) as provider, site.server():
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        status = Browser(site).open("/sign-in/oidc").status
        provider.shutdown()
    assert status == (503 if plain else 303)
