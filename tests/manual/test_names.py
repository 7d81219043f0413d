"""What the running text points to exists: pages, anchors, files, commands, flags and calls of the API."""

import json
import os
import re
import subprocess

import pytest
from exceptions import LOOKALIKES
from pages import PAGES, ROOT, Page
from terminal import Terminal

FLAG = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=str)


@pytest.fixture(scope="module")
def flags():
    """By the words of each command, as its help gives them."""

    def explore(*words):
        text = subprocess.check_output([os.environ["RUNFACTS"], *words, "--help"], text=True)
        yield words, set(FLAG.findall(" ".join(re.findall(r"^ +((?:-\w, )?--[\w-]+)", text, re.MULTILINE))))
        if "COMMAND" in text.partition("Usage:")[2].partition("\n\n")[0]:
            for word in set(re.findall(r"^  ([a-z][a-z-]*)  ", text, re.MULTILINE)) - {"help"}:
                yield from explore(*words, word)

    return dict(explore())


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    terminal = Terminal(tmp_path_factory.mktemp("api"))
    terminal.type("runfacts serve", "curl --fail --output api.json http://127.0.0.1:4318/api/v1/openapi.json")
    terminal.run()
    paths = json.loads((terminal.folder / "api.json").read_text())["paths"]
    return {call(method.upper(), path) for path, methods in paths.items() for method in methods}


def call(method, path):
    return method, re.sub(r"\{\w+\}", "{}", path.removeprefix("/api/v1"))


@each_page
def test_links_lead_somewhere(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in page.links()
        if not file.exists() or (anchor and anchor not in Page(file).anchors())
    ]
    assert not broken


def test_the_readme_leads_to_every_page_of_the_docs():
    linked = {file for file, _ in PAGES["README.md"].links()}
    assert not [name for name, page in PAGES.items() if name.startswith("docs/") and page.path not in linked]


@each_page
def test_files_that_are_named_exist(page):
    paths = [span for span in page.spans() if re.fullmatch(r"(crates|deploy|docs|examples|sdk|tests)/[\w./-]*", span)]
    assert not [path for path in paths if not (ROOT / path).exists()]


@each_page
def test_commands_and_flags_that_are_named_exist(page, flags):
    for span in set(page.spans()) - LOOKALIKES:
        named = set(FLAG.findall(span))
        if span.startswith("--"):
            assert named <= set().union(*flags.values()), span
        elif span.startswith("runfacts "):
            words = tuple(re.match(r"runfacts((?: [a-z][a-z-]*)*)", span)[1].split())
            command = max((known for known in flags if words[: len(known)] == known), key=len)
            has_subcommands = any(known[:-1] == command for known in flags if known)
            assert words == command or not has_subcommands, span
            assert named <= flags[command], span


@each_page
def test_calls_that_are_named_exist(page, calls):
    named = [re.match(r"(GET|POST) (/[\w/{}.-]*)", span) for span in set(page.spans()) - LOOKALIKES]
    assert not {call(*found.groups()) for found in named if found} - calls
