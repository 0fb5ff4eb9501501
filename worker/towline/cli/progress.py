"""How far runs have got, on standard error: bars on a terminal, and a line now and then in a log."""

import sys
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Self

import rich.progress
from rich.console import Console
from rich.table import Column

from towline.cli import output
from towline.cli.outcomes import label, summary
from towline.diagnostics import wording
from towline.manifests.resource import Resource
from towline.manifests.run_status import RunStatus

RATE_WINDOW = 30
LOG_INTERVAL = 10


class Pace:
    """The rate over the last half minute."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque()

    def describe(self, ended: int, total: int, now: float) -> str:
        samples = self._samples
        if samples and ended < samples[-1][1]:  # it was retried
            samples.clear()
        samples.append((now, ended))
        while len(samples) > 2 and now - samples[1][0] > RATE_WINDOW:
            samples.popleft()
        since, ended_then = samples[0]
        if ended == ended_then or now == since:
            return ""
        rate = (ended - ended_then) / (now - since)
        speed = f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"
        return f", {speed}/s, {wording.duration((total - ended) / rate)} left"


@dataclass
class _Row:
    task: rich.progress.TaskID
    pace: Pace = field(default_factory=Pace)
    reason: str | None = None
    logged_at: float = 0


class Progress:
    def __init__(self) -> None:
        self.on_terminal = sys.stderr.isatty()
        self._rows: dict[str, _Row] = {}
        self._bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(20),
            rich.progress.TextColumn("{task.fields[text]}", markup=False, table_column=Column()),
            console=Console(stderr=True, markup=False, emoji=False, highlight=False),
            transient=True,
        )

    def __enter__(self) -> Self:
        if self.on_terminal:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.on_terminal:
            self._bars.stop()

    def show(self, resource: Resource) -> None:
        name, now = label(resource), time.monotonic()
        if name not in self._rows:
            self._rows[name] = _Row(self._bars.add_task(name, total=None, text=""))
        row, status = self._rows[name], resource.status
        reason, message = summary(resource)
        text = f"{reason}. {message}"
        if isinstance(status, RunStatus) and status.total_jobs:
            ended = status.total_jobs - (status.pending_jobs or 0)
            self._bars.update(row.task, total=status.total_jobs, completed=ended)
            if reason == "Running" or status.holds("Finished"):
                failed = f", {status.failed_jobs:,} failed" if status.failed_jobs else ""
                pace = row.pace.describe(ended, status.total_jobs, now)
                text = f"{ended:,}/{status.total_jobs:,}{failed}{pace}"
        self._bars.update(row.task, text=output.plain(text))
        if not self.on_terminal and (reason != row.reason or now - row.logged_at >= LOG_INTERVAL):
            row.reason, row.logged_at = reason, now
            output.remark(f"{name}: {text}")
