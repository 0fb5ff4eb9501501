"""A worker's settings, as the command line gives them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from towline.diagnostics import logs
from towline.model import units

WindowStrategy = Literal["Adaptive", "Strict"]

MAX_CONCURRENCY = 10_000
MAX_PROCESSES = 256
APP_FAILED = 3  # the exit code when the application does not load


_COMMAND_FIELDS = {
    *("argv", "timeoutSeconds", "tries", "backoff", "retryOnExitCodes"),
    *("expiresSeconds", "concurrency", "debounce"),
}


def read_commands(text: str) -> dict[str, dict[str, Any]]:
    """Reads JSON in the shape of a Queue's `commands`."""
    try:
        return {name: _command(fields) for name, fields in json.loads(text).items()}
    except AttributeError, TypeError, ValueError:
        raise ValueError(
            f"--commands={text!r:.80} cannot be read. Write it as in "
            """{"send-report": {"argv": ["php", "artisan", "report:send"], "timeoutSeconds": 600}}."""
        ) from None


def _command(fields: dict[str, Any]) -> dict[str, Any]:
    argv = fields.get("argv")
    is_argv = isinstance(argv, list) and argv and all(isinstance(word, str) for word in argv)
    if not (is_argv and fields.keys() <= _COMMAND_FIELDS):
        raise ValueError
    return fields


@dataclass(frozen=True, slots=True)
class Settings:
    app: str | None
    commands: dict[str, dict[str, Any]]
    queues: tuple[str, ...]
    concurrency: int
    retry_after: float
    drain_seconds: float
    window_strategy: WindowStrategy
    processes: int = 1
    recycle_after_jobs: int | None = None
    recycle_above_memory: int | None = None  # bytes
    database: str | None = field(default=None, repr=False)
    log_format: logs.Format = "text"
    log_level: logs.Level | None = None
    state_dir: Path | None = None
    probe_port: int | None = None
    pool: str = ""
    revision: str = ""

    def __post_init__(self) -> None:
        if not (self.app or self.commands):
            raise ValueError(
                "There is nothing to run. Name an application, as in shop.jobs:app, or give --commands."
            )
        for queue in self.queues:
            units.key_name("--queue", queue)
        if not 1 <= self.concurrency <= MAX_CONCURRENCY:
            raise ValueError(
                f"--concurrency={self.concurrency} is out of range. Give 1 to {MAX_CONCURRENCY:,}."
            )
        if not 1 <= self.processes <= min(self.concurrency, MAX_PROCESSES):
            raise ValueError(
                f"--processes={self.processes} is out of range. Give 1 to {MAX_PROCESSES}, and no more than "
                f"--concurrency={self.concurrency}, which they share."
            )
        if self.recycle_after_jobs is not None:
            units.count("--recycle-after-jobs", self.recycle_after_jobs)
        if units.seconds("--retry-after", self.retry_after) < 1:
            raise ValueError(f"--retry-after={self.retry_after:g} is too short. Give at least 1 second.")
        units.seconds("--drain-seconds", self.drain_seconds)

    @property
    def most_processes(self) -> int:
        """With those that are being replaced, which share the pod's memory with the rest."""
        return self.processes + max(self.processes, 3)

    def share_of(self, position: int) -> int:
        """How many of the slots fall to one of the processes."""
        return len(range(position, self.concurrency, self.processes))
