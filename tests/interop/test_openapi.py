"""The API's description against the demo, by schemathesis: first with real ids, then with generated input."""

import os
import subprocess
import sys

import pytest
import schemathesis
from schemathesis.checks import CHECKS, load_all_checks

CONFORMANCE = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]


class Api:
    """Each call must succeed, and its reply must be as described."""

    def __init__(self, server):
        load_all_checks()
        self.schema = schemathesis.openapi.from_url(f"{server.url}/api/v1/openapi.json")
        self.operations = {result.ok().label: result.ok() for result in self.schema.get_all_operations()}
        self.answered = set()
        self.headers = {}

    def __call__(self, route, name=None, body=None, **query):
        method, path = route.split()
        operation = self.operations.get(f"{method} /api/v1{path}") or self.operations[route]
        in_path = {parameter.name: str(name) for parameter in operation.path_parameters}
        content = {} if body is None else {"body": body, "media_type": "application/json"}
        case = operation.Case(path_parameters=in_path, query=query, headers=self.headers, **content)
        reply = case.call(timeout=60)
        assert reply.status_code == 200, f"{route}: {reply.text}"
        case.validate_response(reply, checks=CHECKS.get_by_names(CONFORMANCE))
        self.answered.add(operation.label)
        return reply.json() if reply.headers["content-type"] == ["application/json"] else reply.content


def read_runs(api):
    runs = api("GET /runs", limit=200)["runs"]
    runs += api("GET /runs", finding="duplicate_effect,tool_loop,unknown_outcome,executed_despite_denial")["runs"]
    for run in {(run["task_type"], run["status"], *run["findings"]): run for run in runs}.values():
        api("GET /runs/{id}", run["id"])
        api("GET /runs/{id}/stop", run["id"])
        api("GET /tasks/{id}", run["task_id"])
        api("GET /tasks/{id}/drill", run["task_id"])
    run = runs[-1]
    api("GET /conversations/{id}", run["conversation_id"])
    for name in (run["id"], run["task_id"], run["actor"], run["conversation_id"]):
        assert api("GET /search", q=name)["matches"]
    assert api("GET /changes", cursor="0", limit=5)["more"]
    api("GET /compare/runs", baseline=runs[0]["id"], candidate=run["id"])
    for name, sides in [("agent_version", ("2.3.0", "2.4.0")), ("run_id", (runs[-2]["id"], run["id"]))]:
        api("GET /compare", **{f"baseline.{name}": sides[0], f"candidate.{name}": sides[1]})
    api("GET /compare", **{"baseline.agent": "refund-agent", "candidate.agent": "help-agent"})
    for question in api("GET /questions")["questions"]:
        api("GET /questions/{name}", question["name"])
        api("GET /questions/{name}", question["name"], every="1d")
    api("POST /sql", body={"sql": "select status, count(*) from runs group by 1"})
    for file in ("json", "csv", "parquet"):
        api("GET /export/{table}", "actions", purpose="operations", format=file, finding="duplicate_effect")
    return run


def respond(api, run):
    for alert in api("GET /alerts")["alerts"]:
        api("GET /alerts/{id}", alert["id"])
    alert = api("GET /alerts", rule="duplicate_effect")["alerts"][0]["id"]
    silence = api("POST /silences", body={"alert": alert})["id"]
    stops = [api("POST /stops", body={"task": run["task_id"]})["id"], api("POST /alerts/{id}/stop", alert)["id"]]
    for listing in ("GET /silences", "GET /stops", "GET /alerts"):
        api(listing)
    api("POST /silences/{id}/lift", silence)
    for stop in stops:
        api("GET /stops/{id}", stop)
        api("POST /stops/{id}/lift", stop)
    api("POST /runs/{id}/labels", run["id"], {"incident": "tool_error", "root_cause": "SLOW_PROVIDER"})

    action = api("GET /actions", finding="unknown_outcome")["actions"][0]["action_id"]
    api("GET /actions/{id}", action)
    api("POST /actions/{id}/settle", action, {"receipt": "confirmed", "transaction_id": "re_1"})
    api("GET /actions/{id}/evidence", action)
    api("POST /actions/{id}/evidence/match", action, {"digest": "00" * 32})
    api("POST /evidence/key/rotate")
    api("GET /evidence/consistency", **{"from": 1})


def send(api):
    api("POST /events", body={"event_name": "agent.action.receipt", "idempotency_key": "k", "receipt": "failed"})
    for signal in ("traces", "logs", "metrics"):
        api(f"POST /v1/{signal}", body={})


def govern(api, run):
    terms = {"fields": ["tool_arguments"], "agent": "refund-agent", "environment": "production"}
    grant = api("POST /content/grants", body={**terms, "purpose": "debugging", "expires": "1h"})["id"]
    api("POST /content/readers", body={"me": True})
    api("GET /runs/{id}/content", run["id"])
    api("GET /content/readers")
    api("POST /content/readers/remove", body={"me": True})
    api("POST /content/grants/{id}/revoke", grant)
    api("POST /privacy/scan", body={"text": "refund-agent"})
    api("POST /uses/{id}", "evaluation", {"allowed": True})
    accepted, rejected = api("GET /review")["cases"][:2]
    api("POST /review/{id}/accept", accepted["run"], {})
    api("POST /review/{id}/reject", rejected["run"], {})


def remove(api, run):
    api("POST /retention", body={"spans": "60d"})
    hold = api("POST /holds", body={"task": run["task_id"]})["id"]
    api("GET /holds")
    erasure = api("POST /erasures", body={"person": run["actor"], "reference": "DSR-1"})["id"]
    api("GET /erasures/{id}", erasure)
    api("POST /holds/{id}/release", hold)


def manage_keys(api):
    api.headers = {"Authorization": f"Bearer {api('POST /keys', body={'role': 'admin'})['key']}"}
    rotated = api("POST /keys/{id}/rotate", api("POST /keys", body={"role": "viewer"})["id"], {})
    api("POST /keys/{id}/revoke", rotated["id"])


@pytest.fixture(scope="module")
def api(demo):
    """After a tour that makes one of everything. It ends local mode, and leaves a key in `headers`."""
    api = Api(demo)
    send(api)
    run = read_runs(api)
    respond(api, run)
    govern(api, run)
    remove(api, run)
    manage_keys(api)
    return api


def test_every_operation_has_answered_as_described(api):
    for label, operation in api.operations.items():
        needs_more = any(parameter.is_required for parameter in [*operation.path_parameters, *operation.query])
        if label.startswith("GET") and label not in api.answered and not needs_more:
            api(label)
    assert sorted(api.operations.keys() - api.answered) == [], "add these to the tour"


def test_generated_input_gets_only_described_replies(demo, api, tmp_path):
    command = [os.path.join(os.path.dirname(sys.executable), "schemathesis"), "run", f"{demo.url}/api/v1/openapi.json"]
    command += ["--checks", ",".join(CONFORMANCE), "--header", f"Authorization: {api.headers['Authorization']}"]
    command += ["--phases", "examples,fuzzing", "--max-examples", "10", "--seed", "1", "--request-timeout", "60"]
    # These two could end the key that the rest is asked with.
    command += ["--exclude-path-regex", "/keys/.*/(revoke|rotate)", "--suppress-health-check", "all"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    api("GET /me")
