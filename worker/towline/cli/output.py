"""Prints text as text. Names, arguments and errors come from users, so no escape in them may take effect."""

import dataclasses
import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

lazy from rich.cells import cell_len, set_cell_size

from towline.diagnostics.wording import duration
lazy from towline.diagnostics.masking import mask

Cell = str | int | None

_NARROWEST_LAST_COLUMN = 30


def plain(text: str) -> str:
    """On one line, with whatever a terminal would act on or hide written as an escape."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def indented(text: str, indent: str = "  ") -> str:
    """Keeps the line breaks, but no line can pass for one of the command's own."""
    return f"\n{indent}".join(map(plain, text.rstrip().expandtabs().split("\n")))


def say(text: str) -> None:
    print(indented(text))


def remark(text: str) -> None:
    """For people, so it stays out of what a script reads."""
    sys.stdout.flush()  # so that a log of both keeps their order
    print(indented(text), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    remark(f"towline: {mask(text)}")


def print_json(value: object, *, one_line: bool = False) -> None:
    print(json.dumps(value, indent=None if one_line else 2, default=_as_json), flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Columns as kubectl's, for grep and awk. Only a terminal has the last one cut to fit."""
    lines = [[heading.upper() for heading in headings], *([_cell(value) for value in row] for row in rows)]
    widths = [max(cell_len(line[column]) for line in lines) + 3 for column in range(len(headings) - 1)]
    if sys.stdout.isatty():
        room = max(shutil.get_terminal_size().columns - sum(widths), _NARROWEST_LAST_COLUMN)
        for line in lines:
            if cell_len(line[-1]) > room:
                line[-1] = set_cell_size(line[-1], room - 1) + "…"
    return "\n".join(
        "".join([*map(set_cell_size, line[:-1], widths, strict=True), line[-1]]) for line in lines
    )


def fields(pairs: Iterable[tuple[str, Cell]], indent: str = "") -> str:
    """A name and a value on each line, leaving out those with none."""
    given = [(f"{indent}{name}:", str(value)) for name, value in pairs if value not in (None, "")]
    width = max(len(name) for name, _ in given) + 1
    return "\n".join(name.ljust(width) + indented(value, " " * width) for name, value in given)


def age(moment: datetime | None) -> str | None:
    return duration((datetime.now(moment.tzinfo) - moment).total_seconds()) if moment else None


def _cell(value: Cell) -> str:
    return "-" if value in (None, "") else plain(str(value))


def _as_json(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else dataclasses.asdict(value)
