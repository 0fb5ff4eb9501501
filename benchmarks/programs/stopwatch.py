"""Times a drain from inside the worker. bullmq_jobs.js does the same on Node."""

import itertools
import os
import time
from pathlib import Path


class Stopwatch:
    """Counts jobs as they run, and writes down the rate of all that follow the warm-up."""

    def __init__(self) -> None:
        self._first = int(os.environ["BENCH_WARM_UP"])
        self._last = int(os.environ["BENCH_JOBS"])
        self._counter = itertools.count(1)  # Unlike `+= 1`, safe among threads.

    def tick(self) -> None:
        count = next(self._counter)
        if count == self._first:
            self._started = time.perf_counter()
        elif count == self._last:
            rate = (self._last - self._first) / (time.perf_counter() - self._started)
            Path(os.environ["BENCH_RESULT"]).write_text(str(rate))
