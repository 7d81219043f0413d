"""The MCP server, as the official client meets it on both transports."""

import asyncio
import contextlib
import json
import os
import subprocess
import urllib.error
import urllib.request

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

# With the handshake of 2025, and without one as in the current protocol.
both = pytest.mark.parametrize(("transport", "mode"), [(t, m) for t in ("stdio", "http") for m in ("legacy", "auto")])

LONGEST_ANSWER = 24_000


class Agent:
    def __init__(self, client):
        self.client = client

    async def ask(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        (block,) = result.content
        assert not result.is_error, block.text
        assert len(block.text) <= LONGEST_ANSWER
        assert "CANARY" not in block.text
        return json.loads(block.text)

    async def fails(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result
        return result.content[0].text


@contextlib.asynccontextmanager
async def connect(server, transport, mode="auto", key=None):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http:
        if transport == "http":
            target = streamable_http_client(f"{server.url}/mcp", http_client=http)
        else:
            env = {"RUNFACTS_URL": server.url, **({"RUNFACTS_API_KEY": key} if key else {})}
            target = StdioServerParameters(command=os.environ["RUNFACTS"], args=["mcp"], env=env)
        async with Client(target, mode=mode) as client:
            yield Agent(client)


def create_key(server, tenant, role):
    command = [os.environ["RUNFACTS"], "key", "create", "--data", server.data, "--tenant", tenant, "--role", role]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def status(server, path, body, headers):
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream", **headers}
    try:
        with urllib.request.urlopen(urllib.request.Request(server.url + path, json.dumps(body).encode(), headers)) as r:
            assert "mcp-session-id" not in r.headers
            return r.status
    except urllib.error.HTTPError as error:
        return error.code


def span(number, attributes, **more):
    return {
        "traceId": "ab" * 16,
        "spanId": f"{number:016x}",
        "parentSpanId": "" if number == 1 else f"{1:016x}",
        "startTimeUnixNano": str(1_790_000_000_000_000_000 + number * 1000),
        "endTimeUnixNano": str(1_790_000_001_000_000_000),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
        **more,
    }


def traces(spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


@both
def test_an_incident_is_investigated_with_every_tool(demo, transport, mode):
    async def investigate():
        async with connect(demo, transport, mode) as agent:
            tools = (await agent.client.list_tools()).tools
            assert len(tools) == 9
            assert all(tool.annotations.read_only_hint and len(tool.description) > 100 for tool in tools)

            overview = await agent.ask("overview")
            (duplicates,) = [concern for concern in overview["concerns"] if concern["name"] == "duplicates"]
            action = await agent.ask("get_action", id=duplicates["actions"][0]["action_id"])
            assert [attempt["result"] for attempt in action["attempts"]] == ["timeout", "ok"]

            (match,) = (await agent.ask("search", id=action["transaction_ids"][1]))["matches"]
            drill = await agent.ask("drill", id=match["actions"][0]["task_id"])
            assert drill["findings"] == ["duplicate_effect", "unsafe_retry"]
            assert drill["releases"][0].items() >= {"agent_version": "2.4.0", "service": "shop"}.items()
            run = await agent.ask("get_run", id=drill["runs"][0]["id"])
            assert "issue_refund" in run["failed_spans"][0]["name"]

            (alert,) = [alert for alert in overview["alerts"] if alert["rule"] == "control_failure"]
            (behind,) = (await agent.ask("list_runs", filters=alert["filters"]))["runs"]
            assert behind["findings"] == ["executed_despite_denial"]

            first = await agent.ask("list_actions", filters={"consequential": True, "to": "1h"}, limit=25)
            second = await agent.ask("list_actions", filters={"consequential": True, "to": "1h"}, cursor=first["next"])
            assert len({one["action_id"] for one in first["actions"] + second["actions"]}) > 25

            groups = await agent.ask("totals", of="tools", group_by=["agent_version"], filters={"tool": "lookup_order"})
            assert max(groups["groups"], key=lambda group: group["errors"])["key"]["agent_version"] == "2.4.0"
            versions = {"baseline": {"agent_version": "2.3.0"}, "candidate": {"agent_version": "2.4.0"}}
            assert (await agent.ask("compare", **versions))["verdict"] == "regression"

            assert await agent.ask("list_runs", filters={"agent": "nobody"}) == {"runs": []}
            assert "agent_version" in await agent.fails("list_runs", filters={"version": "2"})
            assert "no run has this id" in await agent.fails("get_run", id="nothing")

    asyncio.run(investigate())


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_key_reads_only_its_tenant_and_only_if_its_role_may(server, transport):
    ingest, viewer = create_key(server, "acme", "ingest"), create_key(server, "acme", "viewer")
    stranger = create_key(server, "globex", "admin")
    event = {"event_name": "agent.action.proposed", "run_id": "r1", "task_id": "t1", "action_id": "a1"}
    assert status(server, "/api/v1/events", event, {"Authorization": f"Bearer {ingest}"}) == 200

    async def read():
        async with connect(server, transport, key=viewer) as agent:
            assert (await agent.ask("drill", id="t1"))["actions"][0]["action_id"] == "a1"
        async with connect(server, transport, key=stranger) as agent:
            for tool, name in [("drill", "t1"), ("get_run", "r1"), ("get_action", "a1")]:
                assert "has this id" in await agent.fails(tool, id=name)
            assert await agent.ask("search", id="a1") == {"matches": []}
        if transport == "stdio":
            async with connect(server, transport, key=ingest) as agent:
                assert "role viewer" in await agent.fails("get_run", id="r1")
            async with connect(server, transport) as agent:
                assert "RUNFACTS_API_KEY" in await agent.fails("overview")

    asyncio.run(read())
    if transport == "http":
        listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        assert status(server, "/mcp", listing, {}) == 401
        assert status(server, "/mcp", listing, {"Authorization": f"Bearer {ingest}"}) == 403
        as_viewer = {"Authorization": f"Bearer {viewer}"}
        assert status(server, "/mcp", listing, as_viewer) == 200, "a request needs no session"
        assert status(server, "/mcp", listing, {**as_viewer, "Origin": "https://example.com"}) == 403


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_huge_run_is_cut_to_size_and_captured_content_stays_out(server, transport):
    grant = {
        "fields": ["tool_arguments"],
        "agent": "a",
        "environment": "(none)",
        "purpose": "debugging",
        "expires": "1h",
    }
    server.post("/api/v1/content/grants", grant)
    server.post("/api/v1/content/readers", {"me": True})
    agent_name = {"gen_ai.agent.name": "a"}
    call = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look", **agent_name}
    spans = [span(number, call) for number in range(2, 3000)]
    spans[1500] = span(1502, {**call, "gen_ai.tool.call.arguments": '{"q": "CANARY"}'}, status={"code": 2})
    server.post("/v1/traces", traces([span(1, {"gen_ai.operation.name": "invoke_agent", **agent_name}), *spans]))
    run = "ab" * 16
    assert "CANARY" in json.dumps(server.get(f"/api/v1/runs/{run}/content"))

    async def read():
        async with connect(server, transport) as agent:
            answer = await agent.ask("get_run", id=run)
            (gap,) = [one for one in answer["spans"] if "left_out" in one]
            assert gap["left_out"] + len(answer["spans"]) - 1 == 2999
            assert [one["span_id"] for one in answer["failed_spans"]] == [f"{1502:016x}"]
            await agent.ask("drill", id=run)
            assert "no run has this id" in await agent.fails("get_run", id=f"{run}/content")

    asyncio.run(read())
