"""A disk that promises only what POSIX does, rebuilt from the calls that `preload.c` recorded.

A file's bytes are durable once the file is synced, and a creation, rename or removal once its folder is. Of the rest,
any part may survive a power cut. A failed sync leaves its pages clean, as on Linux: they can be read, and are never
written.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

PAGE, SECTOR = 4096, 512

Files = dict[str, bytes | None]
"""By path. A folder is None."""

Survives = Callable[[str], bool]
"""Decides on one unsynced "name", "size" or "sector"."""


@dataclass
class Call:
    position: int
    name: str
    number: int
    path: PurePath
    data: bytes


def calls(record: bytes) -> Iterator[Call]:
    at = 0
    while at < len(record):
        data = record.index(b"\n", at) + 1
        name, number, length, path = record[at : data - 1].decode().split(" ", 3)
        yield Call(at, name, int(number), PurePath(path), record[data : data + int(length)])
        at = data + int(length)


class File:
    def __init__(self, content: bytes = b"") -> None:
        self.cached, self.stored = bytearray(content), content
        self.dirty: set[int] = set()
        self.shortest = len(content)

    def write(self, at: int, data: bytes) -> None:
        self.cached.extend(bytes(max(0, at - len(self.cached))))
        self.cached[at : at + len(data)] = data
        self.dirty.update(range(at // PAGE, (at + len(data) - 1) // PAGE + 1))

    def truncate(self, length: int) -> None:
        self.cached = self.cached[:length].ljust(length, b"\0")
        self.shortest = min(self.shortest, length)

    def sync(self, failed: bool) -> None:
        if not failed:
            self.stored, self.shortest = self.after_cut(lambda _: True), len(self.cached)
        self.dirty.clear()

    def after_cut(self, survives: Survives) -> bytes:
        content = bytearray(self.stored)
        if survives("size"):
            content = content[: self.shortest].ljust(len(self.cached), b"\0")
        for page in sorted(self.dirty):
            for at in range(page * PAGE, min((page + 1) * PAGE, len(content), len(self.cached)), SECTOR):
                if survives("sector"):
                    end = min(at + SECTOR, len(content), len(self.cached))
                    content[at:end] = self.cached[at:end]
        return bytes(content)


class Folder:
    def __init__(self) -> None:
        self.cached: dict[str, File | Folder | None] = {}
        self.stored = dict(self.cached)
        self.unsynced: list[dict[str, File | Folder | None]] = []

    def change(self, names: dict[str, "File | Folder | None"]) -> None:
        self.cached |= names
        self.unsynced.append(names)

    def sync(self, failed: bool) -> None:
        if not failed:
            self.stored, self.unsynced = dict(self.cached), []

    def after_cut(self, survives: Survives, prefix: str = "") -> Files:
        names, files = dict(self.stored), {}
        for change in self.unsynced:
            names |= change if survives("name") else {}
        for name, node in sorted(names.items()):
            if isinstance(node, Folder):
                files |= {prefix + name: None} | node.after_cut(survives, f"{prefix}{name}/")
            elif node:
                files[prefix + name] = node.after_cut(survives)
        return files


class Disk:
    def __init__(self, files: Files) -> None:
        self.root = Folder()
        for path, content in sorted(files.items()):
            folder = self.find(PurePath(path).parent)
            folder.change({PurePath(path).name: Folder() if content is None else File(content)})
            folder.sync(failed=False)

    def find(self, path: PurePath):
        node = self.root
        for name in path.parts:
            node = node.cached[name]
        return node

    def apply(self, call: Call) -> None:
        folder, name = self.find(call.path.parent), call.path.name
        match call.name:
            case "create" | "mkdir":
                folder.change({name: File() if call.name == "create" else Folder()})
            case "remove":
                folder.change({name: None})
            case "rename":
                folder.change({name: None, call.data.decode(): folder.cached[name]})
            case "write":
                self.find(call.path).write(call.number, call.data)
            case "truncate":
                self.find(call.path).truncate(call.number)
            case "sync" | "failed-sync":
                self.find(call.path).sync(failed=call.name != "sync")

    def after_cuts(self, seed: int, tears: int) -> Iterator[tuple[str, Files]]:
        """What a power cut could leave now."""
        yield "all unsynced is lost", self.root.after_cut(lambda _: False)
        yield "only names and sizes survive", self.root.after_cut(lambda what: what != "sector")
        chance = random.Random(seed)
        for tear in range(tears):
            yield f"tear {tear}", self.root.after_cut(lambda _: chance.random() < 0.5)

    def as_seen(self, path: str) -> bytes | None:
        node = self.find(PurePath(path))
        return None if isinstance(node, Folder) else bytes(node.cached)


def read(folder: Path) -> Files:
    paths = [path for path in folder.rglob("*") if not path.name.endswith("-shm")]
    return {str(path.relative_to(folder)): None if path.is_dir() else path.read_bytes() for path in paths}


def write(folder: Path, files: Files) -> None:
    folder.mkdir()
    for path, content in sorted(files.items()):
        if content is None:
            (folder / path).mkdir(0o700)
        else:
            (folder / path).touch(0o600)
            (folder / path).write_bytes(content)
