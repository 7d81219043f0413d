"""Each file of a data folder is damaged in turn. The answers stay right, or an error names the file."""

import json
import signal

import pytest
from client import Client, trace_id
from cuts import in_parallel
from machine import Machine, Refused

QUESTIONS = ["runs?limit=1000", "stats", "actions", "runs?from=7d", "erasures", "holds", "evidence/log", "evidence/key"]
QUESTIONS += [f"runs/{trace_id(run)}" for run in (1, 10, 50)]


def answers(machine: Machine) -> list:
    replies = [machine.call(f"/api/v1/{question}") for question in QUESTIONS]
    return [*replies, machine.command("evidence", "audit").returncode]


@pytest.fixture(scope="module")
def folder():
    """Two segments with a replaced row, an erasure, and a log."""
    with Machine() as machine:
        client = Client(machine.start())
        assert client.send(range(1, 30)) and client.act(100) and client.erase(2)
        client.await_report(2)
        assert client.send([1], part=1) and machine.stop() == 0
        files = machine.files()
        machine.start()
        assert client.send([50]) and client.send([51]) and client.send([52])
        machine.stop(signal.SIGKILL)
        files |= {path: content for path, content in machine.files().items() if path.endswith(".log")}
    with Machine(files) as machine:
        return files, answers(machine.start())


def flip(content: bytes, at: int) -> bytes:
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def damages(path: str, content: bytes) -> dict[str, bytes | None]:
    found = {"removed": None, "with a new start": bytes(16) + content[16:]}
    if path.endswith(".sqlite"):
        # SQLite has no checksums, and notices only what breaks its structure.
        found["with its second half zeroed"] = content[: len(content) // 2].ljust(len(content), b"\0")
    else:
        found["with a bit flipped"] = flip(content, len(content) // 3)
    if not path.endswith(".log"):
        # The end of the log is where a crash cuts it too.
        found |= {"emptied": b"", "cut": content[: len(content) // 2]}
    if path.endswith("manifest.json"):
        found |= {f"with byte {at} changed": flip(content, at) for at in range(0, len(content), 17)}
    return found


def test_damage_is_named_or_harmless(folder):
    files, expected = folder

    def outcome(case: tuple[str, str, bytes | None]) -> str | None:
        path, how, content = case
        damaged = {other: old for other, old in files.items() if other != path}
        with Machine(damaged if content is None else damaged | {path: content}) as machine:
            try:
                pairs = zip(answers(machine.start())[:-1], expected, strict=False)
                said = [json.dumps(reply) for reply, right in pairs if reply != right]
            except Refused as refusal:
                said = [str(refusal)]
        unnamed = [text[:300] for text in said if path.rsplit("/")[-1] not in text or "panicked" in text]
        return f"{path} {how}: {unnamed[0]}" if unnamed else None

    cases = [(path, *damage) for path, content in files.items() if content for damage in damages(path, content).items()]
    assert not (found := list(filter(None, in_parallel(outcome, cases)))), "\n".join(found)


def test_the_rest_is_served_once_a_segment_is_taken_out_of_the_manifest(folder):
    path = "var/data/telemetry/manifest.json"
    manifest = json.loads(folder[0][path])
    manifest["segments"].pop(0)
    with Machine(folder[0] | {path: json.dumps(manifest, indent=2, sort_keys=True).encode()}) as machine:
        assert {run["id"] for run in machine.start().get("runs")["runs"]} == set(map(trace_id, (1, 50, 51, 52)))
