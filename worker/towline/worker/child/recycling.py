"""Ends a job process's claiming once it has run enough jobs, or has grown too large."""

import itertools
import time
from collections.abc import Callable

import psutil

from towline.diagnostics import wording

MEMORY_INTERVAL = 0.001  # reading it takes longer than a quick job does


class Recycler:
    def __init__(self, after_jobs: int | None, above_memory: int | None, stop: Callable[[str], None]) -> None:
        self._after_jobs = after_jobs
        self._above_memory = above_memory
        self._stop = stop
        self._numbers = itertools.count(1)
        self._process = psutil.Process()
        self._has_run = False  # a process that is too large from the start still runs one job
        self._read_at = 0.0

    def admits(self) -> bool:
        """Whether one more job may start. Any thread may ask."""
        if self.check_memory():
            return False
        number, self._has_run = next(self._numbers), True
        if number == self._after_jobs:
            self._stop(f"it has run {wording.count(number, 'job')}")
        return number <= (self._after_jobs or number)

    def check_memory(self) -> bool:
        """Returns whether it is found to be too large."""
        now = time.monotonic()
        if not (self._above_memory and self._has_run and now > self._read_at + MEMORY_INTERVAL):
            return False
        self._read_at, used = now, self._process.memory_info().rss
        if used > self._above_memory:
            self._stop(f"it takes {used >> 20:,} MiB of memory")
        return used > self._above_memory
