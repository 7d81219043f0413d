"""Every way to read a store: the routes, the pages and the commands."""

import html
import re
from collections.abc import Callable
from functools import partial

from server import Server
from traffic import Traffic

Operations = dict[str, Callable[[], object]]

COHORTS = "baseline.agent_version=2.3.0&candidate.agent_version=2.4.0"


def _subjects(traffic: Traffic) -> dict[str, str]:
    return {"runs": traffic.runs[0].hex(), "tasks": "task-0", "conversations": "chat-0", "actions": traffic.actions[0]}


def _two_runs(traffic: Traffic) -> str:
    return f"baseline={traffic.runs[0].hex()}&candidate={traffic.runs[-1].hex()}"


def prepare(server: Server, traffic: Traffic) -> None:
    """Gives the permissions that some routes need, and a stop request and an erasure to show."""
    server.await_totals(traffic.totals)
    server.api(f"actions/{traffic.actions[0]}/evidence")
    server.command("uses", "allow", "evaluation")
    server.command("content", "allow", "--me")
    server.command("stop", "--task", "task-0")
    server.command("erase", "--person", "nobody", "--yes", "--wait")


def routes(server: Server, traffic: Traffic) -> Operations:
    """Each GET of the OpenAPI document, and each named question. An alert is read only if one has fired."""
    subjects = _subjects(traffic)
    subjects |= {kind: item["id"] for kind in ("alerts", "stops", "erasures") for item in server.api(kind)[kind]}
    queries = {
        "/api/v1/search": "?q=nothing-0",
        "/api/v1/compare": f"?{COHORTS}",
        "/api/v1/compare/runs": f"?{_two_runs(traffic)}",
        "/api/v1/evidence": "?from=7d",
        "/api/v1/evidence/consistency": "?from=1",
        "/api/v1/export/{table}": "?purpose=operations&limit=100",
    }
    paths = [path for path, methods in server.api("openapi.json")["paths"].items() if "get" in methods]
    paths += [f"/api/v1/questions/{question['name']}" for question in server.api("questions")["questions"]]
    found: Operations = {}
    for path in paths:
        kind = path.partition("/{id}")[0].rpartition("/")[2]
        if "{name}" not in path and ("{id}" not in path or kind in subjects):
            found[path] = partial(server.read, path.format(id=subjects.get(kind), table="runs") + queries.get(path, ""))
    return found


def pages(server: Server, traffic: Traffic) -> Operations:
    """Each page that links lead to, once whatever its id and its filters. Finding them warms the caches."""
    waiting = ["/", "/search?q=nothing-0", f"/compare?{COHORTS}", f"/compare/runs?{_two_runs(traffic)}"]
    found: Operations = {}
    for address in waiting:
        page = re.sub(r"/[^/]*\d[^/]*", "/{id}", address.partition("?")[0])
        if page not in found:
            found[page] = partial(server.read, address)
            links = re.findall(r'<a [^>]*href="(/(?!api/|metrics)[^"#]*)', server.read(address).decode())
            waiting += map(html.unescape, links)
    return found


def commands(server: Server, traffic: Traffic) -> Operations:
    plain = "overview runs actions receipts stats ask map releases sql alerts objectives silence stop health doctor"
    plain += " sampling uses retention hold erasures audit"
    lines = [*plain.split(), "review list", "key list --url {url}", "audit verify", "evidence checkpoint"]
    lines += ["search {actions}", "run {runs}", "task {tasks}", "drill {tasks}", "conversation {conversations}"]
    lines += ["action {actions}", "ask success", "compare agent_version=2.3.0 agent_version=2.4.0"]
    subjects = _subjects(traffic) | {"url": server.url}
    return {line.partition(" {")[0]: partial(server.command, *line.format(**subjects).split()) for line in lines}
