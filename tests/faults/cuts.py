"""Cutting the power at each point of a record."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import disk
from client import Client
from machine import Machine, Refused, preload

THOROUGH = bool(os.environ.get("FAULTS_THOROUGH"))
"""More tears at each point, and a cut at every point after a fault instead of only the last."""


class Cut(NamedTuple):
    description: str
    files: disk.Files
    position: float


def recorded(machine: Machine) -> list[disk.Call]:
    """Replayed, the record must give the real folder. Otherwise the binary made a call that it does not have."""
    calls, model = list(disk.calls(machine.record.read_bytes())), disk.Disk(machine.first_files)
    for call in calls:
        model.apply(call)
    files = machine.files()
    assert model.root.after_cut(lambda _: True).keys() == files.keys()
    assert not [path for path, content in files.items() if model.as_seen(path) != content]
    return calls


def cuts(files: disk.Files, calls: list[disk.Call], first: float = 0) -> Iterator[Cut]:
    """A cut just before a sync has the most to lose, and has been promised the most, of all since the sync before."""
    model = disk.Disk(files)
    for number, call in enumerate([*calls, None]):
        if not call or (call.name == "sync" and call.position >= first):
            where, seen = f"call {number}, the sync of {call.path}" if call else "the end", []
            for how, left in model.after_cuts(number, tears=4 if THOROUGH else 1):
                if left not in seen:
                    seen.append(left)
                    yield Cut(f"a cut before {where} ({how})", left, call.position if call else math.inf)
        if call:
            model.apply(call)


def breach(client: Client, cut: Cut) -> str | None:
    try:
        client.verify(cut.files, cut.position)
    except (AssertionError, Refused) as error:
        return f"{cut.description}: {error}"
    return None


def in_parallel(work: Callable[[Any], Any], items: Iterable) -> list:
    preload()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return list(pool.map(work, items))
