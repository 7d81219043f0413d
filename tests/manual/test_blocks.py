"""Every code block of the manual is run, or else is listed in `exceptions.py`."""

import ast
import json
import re
import shlex
from pathlib import PurePath

import pytest
from exceptions import BLOCKS_LEFT_OUT, COMMANDS_GIVEN, COMMANDS_LEFT_OUT, FILES_GIVEN, NAMED_BY_CONFIGS
from pages import PAGES, blocks
from terminal import Terminal, commands, takes_the_default_port


def commands_of(page):
    return [command for block in page.code("sh") for command in commands(block)]


def to_run(block):
    left_out = tuple(COMMANDS_LEFT_OUT.get(block.page, []))
    return [command for command in commands(block) if not command.startswith(left_out)]


def words(text):
    """Ids, figures and times differ between any two demos."""
    return {word for word in re.findall(r"[\w.$%-]+", text) if not re.search(r"\d", word)}


@pytest.mark.parametrize("page", [page for page in PAGES.values() if any(map(to_run, page.code("sh")))], ids=str)
def test_a_pages_commands_work_in_their_order_and_print_what_it_shows(page, tmp_path):
    terminal = Terminal(tmp_path, PurePath(page.name).parent if page.name.startswith("examples/refund") else ".")
    if not any(map(takes_the_default_port, commands_of(page))):
        terminal.type("runfacts demo &")
    for name, text in FILES_GIVEN.get(page.name, {}).items():
        terminal.save(name, text)
    terminal.type(*COMMANDS_GIVEN.get(page.name, []))
    for block in page.blocks:
        if block.file:
            terminal.save(block.file, block.code)
        elif block.language == "sh":
            terminal.type(*to_run(block))
    printed = terminal.run()

    if "text" not in BLOCKS_LEFT_OUT.get(page.name, {}):
        for sample in page.code("text"):
            assert not words(sample.code) - words(printed), f"{sample} is not in:\n{printed[-6000:]}"


@pytest.mark.parametrize("block", blocks("toml"), ids=str)
def test_a_server_takes_each_config(block, tmp_path):
    terminal = Terminal(tmp_path)
    terminal.save("runfacts.toml", block.code)
    terminal.type(*NAMED_BY_CONFIGS)
    if "clickhouse_url" in block.code:
        # Its hosts are made up. A node that waits for them has accepted the rest.
        terminal.script += ["runfacts serve --config runfacts.toml &", """await 'grep -q WARN "$HOME/output"' node"""]
    else:
        terminal.type("runfacts serve --config runfacts.toml")
    terminal.run()


@pytest.mark.parametrize("block", blocks("sql"), ids=str)
def test_each_query_finds_rows_in_the_demo(block, tmp_path):
    terminal = Terminal(tmp_path)
    terminal.type("runfacts demo", f"runfacts sql --json -- {shlex.quote(block.code)} | jq --exit-status '.rows[0]'")
    terminal.run()


@pytest.mark.parametrize("block", blocks("json", "python"), ids=str)
def test_json_and_python_can_be_parsed(block):
    {"json": json.loads, "python": ast.parse}[block.language](block.code)


@pytest.mark.parametrize("page", PAGES.values(), ids=str)
def test_no_block_is_passed_over_unless_it_is_listed(page):
    tested = {"sh", "toml", "sql", "json"} | ({"text"} if any(map(to_run, page.code("sh"))) else set())
    typed = " ".join(commands_of(page))
    is_run = {block: block.language in tested or bool(block.file and block.file in typed) for block in page.blocks}
    assert {block.language for block in page.blocks if not is_run[block]} <= set(BLOCKS_LEFT_OUT.get(page.name, []))


def test_every_exception_is_still_needed():
    for name, starts in COMMANDS_LEFT_OUT.items():
        typed = commands_of(PAGES[name])
        assert not [start for start in starts if not any(command.startswith(start) for command in typed)], name
    for name, languages in BLOCKS_LEFT_OUT.items():
        assert all(map(PAGES[name].code, languages)), name


@pytest.mark.parametrize(
    "command",
    [
        "runfacts runs | cat",
        "run=$(runfacts runs)",
        "false && true",
        "true    # exits 1 on the demo",
        "runfacts serve --no-such-flag",
        "runfacts tail --no-such-flag",
    ],
)
def test_a_command_that_fails_is_noticed(command, tmp_path):
    terminal = Terminal(tmp_path)
    terminal.type(command, "true")
    with pytest.raises(AssertionError, match="FAILED with"):
        terminal.run()
