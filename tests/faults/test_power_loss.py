"""The power is cut at every step of a server's life, and nothing that it promised is lost."""

import fnmatch

import pytest
from client import Client
from cuts import breach, cuts, in_parallel, recorded
from machine import Machine, eventually


@pytest.fixture(scope="module")
def life():
    with Machine() as machine:
        client = Client(machine)
        # Each stop flushes a segment, and the fourth is merged with the others. Run 1 has a late part in each.
        for round in range(4):
            machine.start()
            assert client.send(range(10 + 20 * round, 30 + 20 * round)) and client.send([1], part=round)
            assert client.act(100 + round) and client.witness(100 + round)
            assert machine.stop() == 0
        assert len(list(machine.data.glob("telemetry/*.records.parquet"))) == 1

        machine.start('[sampling]\nrate = 0\nafter = "1ms"')
        eventually(lambda: machine.get("runs?sampling=thinned")["runs"])
        for run in (1, 100):
            assert client.send([200 + run]) and client.erase(run)
        client.await_report(1)
        assert machine.call("/api/v1/retention", {"spans": "1s"})[0] == 200
        eventually(lambda: machine.get("retention")["last_applied"])
        assert machine.stop() == 0
        return client, recorded(machine)


def test_a_cut_at_any_point_breaks_no_promise(life):
    client, calls = life
    breaches = in_parallel(lambda cut: breach(client, cut), cuts({}, calls))
    print(f"{len(breaches)} cuts")
    assert not (found := list(filter(None, breaches))), "\n".join(found)


@pytest.mark.parametrize(
    "synced", ["*.log", "*.parquet", "*/manifest.draft", "*/telemetry", "*/control.sqlite*", "var"]
)
def test_a_removed_sync_is_noticed(life, synced):
    client, calls = life
    removed = [call for call in calls if call.name == "sync" and fnmatch.fnmatch(str(call.path), synced)]
    first_reply = next(call.position for call in calls if call.name == "reply")
    left = cuts({}, [call for call in calls if call not in removed], first_reply)
    assert removed and any(breach(client, cut) for cut in left)
