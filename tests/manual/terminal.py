"""Types commands into one shell, as a reader would. RUNFACTS names the binary."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from pages import ROOT, Block

HERE = Path(__file__).parent
NAMESPACES = ["--map-root-user", "--net", "--mount", "--pid", "--mount-proc", "--fork", "--kill-child"]
SERVER = re.compile(r"runfacts (serve|demo|relay)\b")
FOLLOWER = re.compile(r"runfacts tail\b(?!.*--count)")
COMMENT = re.compile(r" +# .*$")
EXIT_CODE = re.compile(r"# .*exits (\d) on the demo")
#: What of the checkout the pages' commands read.
COPIED = ["deploy", "examples", "tests/fixtures/corpus"]
SECONDS = 120


def commands(block: Block) -> list[str]:
    """A command ends at the first line after which bash wants no more."""
    found, pending = [], ""
    for line in block.code.splitlines(keepends=True):
        pending += line
        complaint = subprocess.run(["bash", "-n"], input=pending, text=True, capture_output=True).stderr
        if not complaint and not line.endswith("\\\n"):
            found.append(pending.strip())
            pending = ""
    assert not pending, f"{block} ends in the middle of a command"
    return [command for command in found if command and not command.startswith("#")]


def takes_the_default_port(command: str) -> bool:
    return bool(SERVER.match(command)) and not re.search(r"--listen \S+:(?!4318)", command)


def typed(command: str) -> str:
    """The lines of a script that run the command, and end the script unless it does what the page says."""
    bare, name = COMMENT.sub("", command), shlex.quote(command)
    is_ready = "has_loaded" if bare.startswith("runfacts demo") else "listens"
    if bare.endswith("&"):
        return f"{bare}\nawait {is_ready} {name}"
    if SERVER.match(bare):
        return f"interrupt\n{bare} &\nforeground=$!\nawait {is_ready} {name}"
    if FOLLOWER.match(bare):
        return f"timeout 1 bash -o pipefail -c {name}\nexited $? 124 {name}"
    stated = EXIT_CODE.search(command)
    return f"{command}\nexited $? {stated[1] if stated else 0} {name}"


class Terminal:
    def __init__(self, home: Path, folder: str = ".") -> None:
        self.home, self.folder, self.script = home, home / "checkout" / folder, []
        for part in COPIED:
            shutil.copytree(ROOT / part, home / "checkout" / part, ignore=shutil.ignore_patterns("node_modules"))
        self.folder.mkdir(parents=True, exist_ok=True)
        (home / "bin").mkdir()
        (home / "bin/runfacts").symlink_to(Path(os.environ["RUNFACTS"]).resolve())

    def type(self, *lines: str) -> None:
        self.script += map(typed, lines)

    def save(self, name: str, text: str) -> None:
        self.script.append(f"printf %s {shlex.quote(text)} > {name}")

    def run(self) -> str:
        """Gives all that was printed."""
        start = [f"source {shlex.quote(str(HERE / 'terminal.sh'))}", f"cd {shlex.quote(str(self.folder))}"]
        (self.home / "script").write_text("\n".join([*start, *self.script, "interrupt", ""]))
        variables = {
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
            "PATH": os.pathsep.join([str(self.home / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
            "LANG": "C.UTF-8",
            "COLUMNS": "200",
            "PYTHONPATH": os.pathsep.join([str(ROOT / "sdk/python/src"), str(ROOT / "tests/cluster")]),
            "RUNFACTS_CACHE": os.environ.get("RUNFACTS_CACHE", str(Path.home() / ".cache/runfacts")),
        }
        with open(self.home / "output", "a") as output:
            command = ["unshare", *NAMESPACES, HERE / "sandbox.sh", self.home / "script"]
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            try:
                code = subprocess.run(command, env=variables, timeout=SECONDS, **streams).returncode
            except subprocess.TimeoutExpired:
                code = f"no end in {SECONDS} s"
        printed = (self.home / "output").read_text("utf-8", errors="replace")
        assert code == 0, printed[-3000:]
        return printed
