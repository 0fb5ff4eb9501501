"""What every contestant's program shares: the trial's settings, its clocks and how figures leave it.

harness.js does the same on Node. The monotonic clock is the machine's, so processes can compare its readings.
"""

import itertools
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

URL = os.environ["BENCH_URL"]
FOLDER = Path(os.environ["BENCH_FOLDER"])
JOBS = int(os.environ["BENCH_JOBS"])
WARM_UP = int(os.environ["BENCH_WARM_UP"])
VARIANT = os.environ["BENCH_VARIANT"].split(",")
DELAY_SECONDS = 1 if "delayed" in VARIANT else 0

# Long enough for a worker to settle its last job and block again.
IDLE_SECONDS = 0.02
POLL_SECONDS = 0.01

_ticks = itertools.count(1)  # Unlike `+= 1`, safe among threads.
_warm_at: list[float] = []
_pickups: list[float] = []


def main(*commands: Callable[[], object]) -> None:
    {command.__name__: command for command in commands}[sys.argv[1]]()


def report(name: str, value: float) -> None:
    (FOLDER / name).write_text(str(value))


def tick() -> None:
    """In the worker: count a job, and after the last, report the rate of all that followed the warm-up."""
    count = next(_ticks)
    if count == WARM_UP:
        _warm_at.append(time.monotonic())
    elif count == WARM_UP + JOBS:
        report("drain-rate", JOBS / (time.monotonic() - _warm_at[0]))


def call_back() -> None:
    """In the worker: tell the producer when this job ran."""
    report("called-back", time.monotonic())


def pick_up(sent_at: float) -> None:
    """In the worker: note how long a job took to arrive, and after the last, report the percentiles."""
    _pickups.append(time.monotonic() - sent_at)
    if len(_pickups) == WARM_UP + JOBS:
        percentiles = statistics.quantiles(_pickups[WARM_UP:], n=100, method="inclusive")
        report("pickup-p50", percentiles[49])
        report("pickup-p99", percentiles[98])


def time_enqueue(enqueue: Callable[[range], object]) -> None:
    enqueue(range(WARM_UP))
    started = time.monotonic()
    enqueue(range(WARM_UP, WARM_UP + JOBS))
    report("enqueue-rate", JOBS / (time.monotonic() - started))
    time.sleep(DELAY_SECONDS)  # So that the drain finds every job due.


def time_group(submit: Callable[[int], object]) -> None:
    """`submit` takes a number of jobs, and must have `call_back` run after the last of them."""
    submit(WARM_UP)
    _wait_for_callback()
    started = time.monotonic()
    submit(JOBS)
    report("group-rate", JOBS / (_wait_for_callback() - started))


def trickle(send_callback: Callable[[], object], send_timed: Callable[[], object]) -> None:
    """Send jobs to an idle worker, once it has shown that it is up."""
    send_callback()
    _wait_for_callback()
    for _ in range(WARM_UP + JOBS):
        time.sleep(IDLE_SECONDS)
        send_timed()


def _wait_for_callback() -> float:
    mark = FOLDER / "called-back"
    while not (mark.exists() and (called_at := mark.read_text())):
        time.sleep(POLL_SECONDS)
    mark.unlink()
    return float(called_at)
