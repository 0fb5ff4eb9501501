"""Reads the manual's code blocks. Run as a program, it writes the tutorial's files into a folder."""

import functools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
PAGES = sorted(
    [
        *ROOT.glob("*.md"),
        *ROOT.glob("docs/**/*.md"),
        *ROOT.glob("examples/*.md"),
        *ROOT.glob("examples/*/*.md"),
    ]
)
TUTORIAL = ROOT / "docs/tutorial.md"


class Block(NamedTuple):
    language: str
    text: str


class Exchange(NamedTuple):
    """A command, and what a `console` block shows that it prints, in which "..." stands for anything."""

    command: str
    output: str | None = None

    def is_shown_by(self, printed: str) -> bool:
        """An id may differ, and so may a table's rows."""
        if self.output is None:
            return True
        shown = re.sub(r"^([A-Z]+(?: +[A-Z]+){2,})\n(?:.+\n)*", r"\1 ...\n", self.output, flags=re.M)
        words = (".*".join(map(re.escape, word.split("..."))) for word in shown.split())
        pattern = r"\s*".join(r"\S*\d\S*" if re.search(r"[0-9a-f]{10}", word) else word for word in words)
        return bool(re.fullmatch(pattern, printed.strip(), re.S))


def blocks_of(text: str) -> list[Block]:
    return [Block(*found) for found in re.findall(r"^```(\w*)\n(.*?)^```", text, re.S | re.M)]


def exchanges_of(text: str) -> Iterator[Exchange]:
    for block in blocks_of(text):
        if block.language == "sh":
            yield from map(Exchange, re.findall(r"^(?:.*\\\n)*.+", block.text, re.M))
        elif block.language == "console":
            for found in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text, re.M):
                yield Exchange(*found)


def anchor_of(heading: str) -> str:
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


@functools.cache
def sections() -> dict[str, str]:
    """The text under each heading, by its link from the root, as in "README.md#try-it"."""
    found = defaultdict[str, str](str)
    for page in PAGES:
        link = ""
        for piece in re.findall(r"^```.*?^```\n|[^\n]*\n", page.read_text(), re.S | re.M):
            if heading := re.match(r"#+ (.*)", piece):
                link = f"{page.relative_to(ROOT)}#{anchor_of(heading[1])}"
            found[link] += piece
    return dict(found)


def write_tutorial(folder: Path) -> None:
    """A block whose first line is a comment with one word is the file of that name."""
    folder.mkdir(parents=True, exist_ok=True)
    for block in blocks_of(TUTORIAL.read_text()):
        if name := re.match(r"# (\S+)\n", block.text):
            (folder / name[1]).write_text(block.text)


if __name__ == "__main__":
    write_tutorial(Path(sys.argv[1]))
