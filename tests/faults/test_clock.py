"""A clock that jumps by years, while the server runs or while it is off, removes nothing."""

import pytest
from client import Client, trace_id
from machine import Machine, eventually

YEAR = 366 * 86400
THINNING = '[sampling]\nrate = 0\nafter = "30d"'


def apply_retention(machine: Machine, audit_years: int) -> None:
    """A change of any period makes a pass due, and by the report of a second erasure it is over."""
    assert machine.call("/api/v1/retention", {"audit": f"{audit_years}y"})[0] == 200
    client = Client(machine)
    for run in (900 + audit_years, 950 + audit_years):
        assert client.erase(run)
        client.await_report(run)


def assert_whole(machine: Machine, runs: range) -> None:
    assert {run["id"] for run in machine.get("runs?limit=1000")["runs"]} == set(map(trace_id, runs))
    assert all(len(machine.get(f"runs/{trace_id(run)}")["spans"]) == 7 for run in runs)


@pytest.mark.parametrize("is_off", [False, True], ids=["running", "off"])
@pytest.mark.parametrize("years", [10, -10])
def test_a_jump_and_its_correction_remove_nothing(years, is_off):
    with Machine() as machine:
        client = Client(machine.start(THINNING))
        assert client.send(range(1, 41))
        for last, offset in ((42, years * YEAR), (43, 0)):
            assert not is_off or machine.stop() == 0
            machine.control.clock_seconds = offset
            if is_off:
                machine.start(THINNING)
            assert client.send([last - 1])
            apply_retention(machine, last)
            assert_whole(machine, range(1, last))
            assert not offset or "In case it is wrong" in machine.log()


def test_time_that_passes_is_still_believed():
    with Machine() as machine:
        assert Client(machine.start('[retention]\nruns = "1d"')).send([1])
        assert machine.stop() == 0
        machine.control.clock_seconds = 2 * 86400
        machine.start('[retention]\nruns = "1d"')
        eventually(lambda: not machine.get("runs")["runs"])
