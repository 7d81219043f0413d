"""All that is not run just as it stands, and why. Anything else in a page is, and an entry that is not needed fails."""

from pages import PAGES

AGENT = next(block.code for block in PAGES["docs/quickstart.md"].blocks if block.file == "agent.py")

BUILDS = "It builds the workspace, as .ci/run does"
ROOT_ONLY = "It needs root and systemd. The page says that it has never been run"
NO_DOCKER = "It needs Docker. The page says that it has never been run"
IN_PYTHON_SDK = "sdk/python/check installs the wheel, and runs the page's code"
IN_TYPESCRIPT_SDK = "sdk/typescript/check installs the packed package, and runs the page's code and the example"
IN_RUST_SDK = "sdk/rust/check runs the page's code against the packaged crate, and the README's as a doctest"
INSTALLED = "It needs a registry. The commands after it run with these packages"

#: By page, how each command starts.
COMMANDS_LEFT_OUT = {
    "README.md": {"cargo run --release": BUILDS, "cargo test": BUILDS, "cargo install": BUILDS},
    "CONTRIBUTING.md": {"cargo test": BUILDS, ".ci/run": "It runs this test"},
    "docs/quickstart.md": {"pip install": INSTALLED},
    "docs/operations.md": dict.fromkeys(["useradd", "mkdir -p /etc", "cp deploy/", "systemctl"], ROOT_ONLY),
    "docs/cluster.md": {"docker compose": NO_DOCKER},
    "docs/performance.md": {
        "bench.py": "It needs the peers, and a quiet machine",
        "python bench/wide.py": ".ci/run runs it on small inputs",
    },
    "docs/reference/cli.md": dict.fromkeys(
        ["source <(runfacts completions zsh)", "runfacts completions fish"],
        "It is for another shell. The binary's tests check the script",
    ),
    "docs/sdk/python.md": {"pip install": IN_PYTHON_SDK},
    "docs/sdk/typescript.md": dict.fromkeys(["(cd sdk/typescript", "mkdir ~/refunds", "npm init"], IN_TYPESCRIPT_SDK),
    "docs/sdk/rust.md": dict.fromkeys(["cargo new", "cargo add"], IN_RUST_SDK),
    "examples/README.md": {"pip install": INSTALLED},
    "examples/refund-python/README.md": {"pip install": INSTALLED},
    "examples/refund-typescript/README.md": dict.fromkeys(
        ["(cd ../../sdk/typescript", "npm ci", "token=$(npm start", "npm start"], IN_TYPESCRIPT_SDK
    ),
}

FRAGMENT = "A fragment, of calls that the SDK's tests make"
FRAMEWORKS = "It needs each framework. tests/fixtures/corpus has requests that such setups sent"

#: Blocks that no command of their page runs, by page and language. Those in Python are still parsed.
BLOCKS_LEFT_OUT = {
    "docs/alerts.md": {"python": FRAGMENT, "ts": FRAGMENT, "rust": FRAGMENT},
    "docs/architecture.md": {"text": "A diagram"},
    "docs/frameworks.md": {"python": FRAMEWORKS, "ts": FRAMEWORKS},
    "docs/health.md": {"yaml": "It is for Prometheus. tests/interop reads /metrics with its client"},
    "docs/sdk/python.md": {"python": IN_PYTHON_SDK},
    "docs/sdk/typescript.md": {"ts": IN_TYPESCRIPT_SDK},
    "docs/sdk/rust.md": {"rust": IN_RUST_SDK},
    "sdk/python/README.md": {"python": FRAGMENT},
    "sdk/typescript/README.md": {"ts": FRAGMENT},
    "sdk/rust/README.md": {"rust": IN_RUST_SDK},
}

#: Files that a page's text says the reader has.
FILES_GIVEN = {"README.md": {"agent.py": AGENT}}

A_DATA_FOLDER = ["runfacts serve --listen 127.0.0.1:0 --grpc-listen 127.0.0.1:0 &", "kill $! && wait $!"]
TWO_EMPTY_CLUSTERS = """python - <<'PYTHON'
from pathlib import Path
from databases import Databases

databases = Databases(Path.home() / "databases", shards=1)
databases.start()
Path("cluster.toml").write_text(databases.config("first"))
Path("empty-cluster.toml").write_text(databases.config("second"))
PYTHON"""

#: Commands that bring about what a page's text says the reader has.
COMMANDS_GIVEN = {
    "docs/lifecycle.md": A_DATA_FOLDER,
    "docs/cluster.md": [*A_DATA_FOLDER, TWO_EMPTY_CLUSTERS],
    "examples/refund-python/README.md": ["../payments/server.py &"],
}

#: The tenant, the folders and the variables that the configs name.
NAMED_BY_CONFIGS = [
    "runfacts key create --tenant acme --role admin",
    "mkdir -p /mnt/other-disk /mnt/write-once/runfacts",
    "export SLACK_WEBHOOK_URL=http://127.0.0.1:9/slack HOOK_SECRET=$(openssl rand -base64 32)",
]

#: Code in running text that only looks like a command, a flag or a call of runfacts.
LOOKALIKES = {
    "runfacts latest entry v1",
    "runfacts key handover v1",
    "--workspace",
    "--check",
    "--seed",
    "--scale",
    "--exclude-table-data='content_*'",
    "POST /refunds",
}
