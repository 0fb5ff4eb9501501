"""Types the manual's commands into bash, as a reader does."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from dev.manual import Exchange, exchanges_of, sections
from dev.processes import Process
from dev.tools import script

NEED_DOCKER = "docker ", "kind "  # the tests bring their own servers, images and cluster
# What a command exports, or its `cd`, holds for the next.
_SESSION = "exec 2>&1; trap 'env -0 >\"$0\"' EXIT; set -a -o pipefail\n"


class Reader(ExitStack):
    """What it has started in the background ends with its `with` block."""

    def __init__(self, home: Path, folder: Path, *programs: Path, **variables: str) -> None:
        super().__init__()
        self.home = home
        path = [*(each.parent for each in (script("towline"), *programs)), os.defpath]
        self.env = {
            "HOME": str(home),
            "PWD": str(folder),
            "PATH": os.pathsep.join(map(str, path)),
        } | variables

    def steps(self, section: str, own: Mapping[str, str] | None = None) -> list[Step]:
        """`own` has what this reader types in place of the manual's examples, such as an id or a URL."""
        text = sections()[section]
        for example, value in (own or {}).items():
            assert example in text, f"{section} no longer has {example!r}."
            text = text.replace(example, value)
        return [Step(self, each) for each in exchanges_of(text) if not each.command.startswith(NEED_DOCKER)]

    def follow(self, section: str, own: Mapping[str, str] | None = None) -> list[str]:
        """Returns what each command has printed."""
        return [step.run() for step in self.steps(section, own)]


@dataclass(frozen=True)
class Step:
    reader: Reader
    exchange: Exchange

    def run(self, code: int = 0) -> str:
        """Raises AssertionError unless it exits with `code`, and prints what the manual shows."""
        command, env = self.exchange.command, self.reader.env
        saved = self.reader.home / "environment"
        argv: list[str | Path] = ["bash", "-c", _SESSION + command, saved]
        done = subprocess.run(
            argv, env=env, cwd=env["PWD"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        )
        env.update(each.partition("=")[::2] for each in saved.read_text().split("\0")[:-1])
        assert done.returncode == code, f"$ {command}\n{done.stdout}It exited with {done.returncode}."
        assert self.exchange.is_shown_by(done.stdout), f"$ {command}\n{done.stdout}The manual differs."
        return done.stdout

    def start(self) -> Process:
        """For a command that goes on until it is stopped."""
        env = self.reader.env
        argv = ["env", "-i", *map("=".join, env.items()), "bash", "-c", self.exchange.command.rstrip("&")]
        log = self.reader.home / f"{id(self)}.log"
        return self.reader.enter_context(Process(argv, log=log, cwd=Path(env["PWD"])))
