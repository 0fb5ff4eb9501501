"""Measurements that bring their own servers and tables.

A module here is a report if it defines `TITLE: str` and `run(console: Console, quick: bool) -> None`.
"""

import ast
import importlib
from pathlib import Path

from rich.console import Console


def names() -> list[str]:
    """Read the sources, so that listing a report imports nothing that it needs."""
    return [path.stem for path in sorted(Path(__file__).parent.glob("*.py")) if _is_report(path)]


def run(name: str, console: Console, quick: bool) -> None:
    report = importlib.import_module(f"{__name__}.{name}")
    console.print(f"### {report.TITLE}\n")
    report.run(console, quick)


def _is_report(path: Path) -> bool:
    defined = set()
    for statement in ast.parse(path.read_text()).body:
        match statement:
            case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                defined.add(name)
    return {"TITLE", "run"} <= defined
