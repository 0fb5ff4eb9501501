"""A worker's settings, as the command line gives them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from towline import units

WindowStrategy = Literal["Adaptive", "Strict"]

MAX_CONCURRENCY = 10_000
APP_FAILED = 3  # the exit code when the application does not load


@dataclass(frozen=True, slots=True)
class Settings:
    app: str
    queues: tuple[str, ...]
    concurrency: int
    retry_after: float
    drain_seconds: float
    window_strategy: WindowStrategy
    database: str | None = field(default=None, repr=False)
    state_dir: Path | None = None
    probe_port: int | None = None
    pool: str = ""
    revision: str = ""

    def __post_init__(self) -> None:
        for queue in self.queues:
            units.key_name("--queue", queue)
        if not 1 <= self.concurrency <= MAX_CONCURRENCY:
            raise ValueError(
                f"--concurrency={self.concurrency} is out of range. Give 1 to {MAX_CONCURRENCY:,}."
            )
        if units.seconds("--retry-after", self.retry_after) < 1:
            raise ValueError(f"--retry-after={self.retry_after:g} is too short. Give at least 1 second.")
        units.seconds("--drain-seconds", self.drain_seconds)
