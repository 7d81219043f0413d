"""Each file call in turn fails, or is the process's last. The server goes on, and then the power is cut."""

import itertools
import math
import signal

import pytest
from client import Client
from cuts import THOROUGH, Cut, breach, cuts, in_parallel, recorded
from machine import Fault, Machine, eventually


@pytest.fixture(scope="module")
def prepared():
    """Three small segments, so that the next flush is followed by a merge."""
    with Machine() as machine:
        client = Client(machine)
        for run in (1, 2, 3):
            machine.start()
            assert client.send([run, 10 + run]) and client.act(100 + run)
            assert machine.stop() == 0
        return client, machine.files()


def suffer(prepared, fault: Fault, call: int) -> list[str] | None:
    """The breaches, or None if the work has fewer calls."""
    with Machine(prepared[1]) as machine:
        client = Client(machine.start(), prepared[0])
        machine.arm(fault, call)
        # An append of several pages, a seal, and an erasure, which flushes and merges first.
        _ = client.send(range(20, 40)), client.act(104), client.witness(104), client.send([2], part=1), client.erase(1)
        if machine.control.countdown > 0:
            eventually(lambda: machine.control.countdown == 0 or is_reported(machine))
        if machine.control.countdown > 0:
            return None
        struck = machine.record.stat().st_size
        if fault in (Fault.KILL, Fault.IO_ERROR_THEN_KILL):
            eventually(lambda: not machine.is_running())
            machine.start()
        machine.arm(Fault.NONE)
        eventually(lambda: client.send(range(40, 60)))
        assert client.act(105) and client.witness(105)
        middle = machine.record.stat().st_size
        assert client.erase(3) and client.send([2], part=2), machine.log()
        machine.stop(signal.SIGKILL)
        assert "panicked" not in machine.log()

        calls = recorded(machine)
        early = next(cuts(prepared[1], [made for made in calls if made.position < middle], math.inf))
        late = list(cuts(prepared[1], calls, struck if THOROUGH else math.inf))
        all_cuts = [Cut("a cut before the next flush", early.files, middle), *(late if THOROUGH else late[-1:])]
        return [f"{fault.name} at call {call}, then {found}" for cut in all_cuts if (found := breach(client, cut))]


def is_reported(machine: Machine) -> bool:
    status, answer = machine.call("/api/v1/erasures")
    return status == 200 and all(erasure["report"] for erasure in answer["erasures"])


@pytest.mark.parametrize("fault", list(Fault)[1:], ids=lambda fault: fault.name)
def test_a_fault_at_any_call_breaks_no_promise(prepared, fault):
    outcomes = []
    for first in itertools.count(1, 8):
        outcomes += in_parallel(lambda call: suffer(prepared, fault, call), range(first, first + 8))
        if outcomes[-1] is None:
            break
    suffered = [breaches for breaches in outcomes if breaches is not None]
    print(f"{len(suffered)} calls")
    assert len(suffered) > 10
    assert not any(suffered), "\n".join(itertools.chain(*suffered))
