"""The manual's pages, taken apart into code blocks and running text."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATTERNS = ["*.md", "docs/**/*.md", "examples/*.md", "examples/*/*.md", "sdk/*.md", "sdk/*/*.md"]
PATTERNS += ["tests/fixtures/*/*.md"]
FENCE = re.compile(r"^```(\w*).*\n((?:.*\n)*?)```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    code: str

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"

    @property
    def file(self) -> str | None:
        """A first line such as `# agent.py` tells the reader to save the block under that name."""
        named = re.match(r"(?:#|--) ([\w-]+\.\w+)\n", self.code)
        return named and named[1]


class Page:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.relative_to(ROOT).as_posix()
        text = path.read_text("utf-8")
        self.blocks = [
            Block(self.name, text.count("\n", 0, fence.start()) + 1, fence[1], fence[2])
            for fence in FENCE.finditer(text)
        ]
        self.prose = FENCE.sub("", text)

    def __str__(self) -> str:
        return self.name

    def code(self, language: str) -> list[Block]:
        return [block for block in self.blocks if block.language == language]

    def spans(self) -> list[str]:
        """The code in running text."""
        return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", self.prose)]

    def links(self) -> list[tuple[Path, str]]:
        """The file and the anchor of each relative link."""
        targets = [target.partition("#") for target in re.findall(r"\]\((?!https?:)([^)]+)\)", self.prose)]
        return [((self.path.parent / file).resolve() if file else self.path, anchor) for file, _, anchor in targets]

    def anchors(self) -> set[str]:
        """As GitHub makes them."""
        headings = re.findall(r"^#+ (.+)$", self.prose, re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


PAGES = {page.name: page for pattern in PATTERNS for page in map(Page, sorted(ROOT.glob(pattern)))}


def blocks(*languages: str) -> list[Block]:
    return [block for page in PAGES.values() for block in page.blocks if block.language in languages]
