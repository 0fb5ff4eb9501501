"""What every contestant's program shares: the trial's settings, its clocks and how figures leave it.

harness.js does the same on Node. The monotonic clock is the machine's, so processes can compare its readings.
"""

import asyncio
import importlib
import itertools
import os
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

URL = os.environ["BENCH_URL"]
FOLDER = Path(os.environ["BENCH_FOLDER"])
JOBS = int(os.environ["BENCH_JOBS"])
WARM_UP = int(os.environ["BENCH_WARM_UP"])
VARIANT = os.environ["BENCH_VARIANT"].split(",")
ATTEMPTS = 2 if "failing once" in VARIANT else 1  # for each job, and each ticks
DELAY_SECONDS = 1 if "delayed" in VARIANT else 0

# Long enough for a worker to settle its last job and block again.
IDLE_SECONDS = 0.02
POLL_SECONDS = 0.01
STREAM_SECONDS = 0.002
BURN_SECONDS = 0.01
TASKS, THREADS = 64, 16

_ticks = itertools.count(1)  # Unlike `+= 1`, safe among threads.
_groups = itertools.count(1)
_warm_at: list[float] = []
_pickups: list[float] = []


def main(*commands: Callable[[], object]) -> None:
    {command.__name__: command for command in commands}[sys.argv[1]]()


def new_runner() -> asyncio.Runner:
    """Every producer runs on uvloop, as under uvicorn. A worker that only imports this does not load it."""
    return asyncio.Runner(loop_factory=lambda: importlib.import_module("uvloop").new_event_loop())


def report(name: str, value: float) -> None:
    (FOLDER / name).write_text(str(value))


def report_percentiles(seconds: list[float]) -> None:
    percentiles = statistics.quantiles(seconds, n=100, method="inclusive")
    report("pickup-p50", percentiles[49])
    report("pickup-p99", percentiles[98])


def tick() -> None:
    """In the worker: count a job, and after the last, report the rate of all that followed the warm-up."""
    count = next(_ticks)
    if count == WARM_UP * ATTEMPTS:
        _warm_at.append(time.monotonic())
    elif count == (WARM_UP + JOBS) * ATTEMPTS:
        report("drain-rate", JOBS / (time.monotonic() - _warm_at[0]))


def call_back() -> None:
    """In the worker: tell the producer when this job ran."""
    report("called-back", time.monotonic())


def end_group() -> None:
    """In the worker: count a group, and tell the producer of the warm-up's last and the trial's last."""
    if next(_groups) in (WARM_UP, WARM_UP + JOBS):
        call_back()


def pick_up(sent_at: float) -> None:
    """In the worker: note how long a job took to arrive, and after the last, report the percentiles."""
    _pickups.append(time.monotonic() - sent_at)
    if len(_pickups) == WARM_UP + JOBS:
        report_percentiles(_pickups[WARM_UP:])


def burn() -> None:
    """In the worker: run pure Python for a fixed CPU time, and note the end where any process can."""
    until = time.thread_time() + BURN_SECONDS
    while time.thread_time() < until:
        sum(number * number for number in range(1000))
    with (FOLDER / "burnt").open("a") as journal:
        journal.write(f"{time.monotonic()}\n")


def time_burning(send: Callable[[], object]) -> None:
    for _ in range(WARM_UP + JOBS):
        send()
    journal = FOLDER / "burnt"
    while not (journal.exists() and (text := journal.read_text()).count("\n") == WARM_UP + JOBS):
        time.sleep(10 * POLL_SECONDS)
    ends = sorted(map(float, text.split()))
    report("drain-rate", JOBS / (ends[-1] - ends[WARM_UP - 1]))


def time_enqueue(enqueue: Callable[[range], object]) -> None:
    enqueue(range(WARM_UP))
    started = time.monotonic()
    enqueue(range(WARM_UP, WARM_UP + JOBS))
    report("enqueue-rate", JOBS / (time.monotonic() - started))
    time.sleep(DELAY_SECONDS)  # So that the drain finds every job due.


def time_group(submit: Callable[[int], object]) -> None:
    """`submit` takes a number of jobs, and must have `call_back` run after the last of them."""
    submit(WARM_UP)
    wait_for_callback()
    started = time.monotonic()
    submit(JOBS)
    report("group-rate", JOBS / (wait_for_callback() - started))


def greet(send_callback: Callable[[], object]) -> None:
    """Wait until a worker is up."""
    send_callback()
    wait_for_callback()


def trickle(send_callback: Callable[[], object], send_timed: Callable[[], object]) -> None:
    """Send jobs to an idle worker."""
    greet(send_callback)
    for _ in range(WARM_UP + JOBS):
        time.sleep(IDLE_SECONDS)
        send_timed()


def time_round_trips(ask: Callable[[int], object]) -> None:
    """`ask` enqueues a job on an idle worker, and waits for its result."""
    seconds = []
    for number in range(WARM_UP + JOBS):
        time.sleep(IDLE_SECONDS)
        started = time.monotonic()
        assert ask(number) == number
        seconds.append(time.monotonic() - started)
    report_percentiles(seconds[WARM_UP:])


def stream(send: Callable[[int], object]) -> None:
    started = time.monotonic()
    for number in range(WARM_UP + JOBS):
        time.sleep(max(0, started + number * STREAM_SECONDS - time.monotonic()))
        send(number)


async def from_tasks(send: Callable[[int], Awaitable[object]], numbers: range, tasks: int = TASKS) -> None:
    """Each task waits for one answer before it sends again, as a request's handler does."""

    async def send_each(share: range) -> None:
        for number in share:
            await send(number)

    await asyncio.gather(*(send_each(numbers[first::tasks]) for first in range(tasks)))


def from_threads(send: Callable[[int], object], numbers: range) -> None:
    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(lambda first: list(map(send, numbers[first::THREADS])), range(THREADS)))


def wait_for_start() -> None:
    """Lets the trial read its clocks between the warm-up and the rest."""
    report("warm", 1)
    while (FOLDER / "warm").exists():
        time.sleep(POLL_SECONDS)


def wait_for_callback() -> float:
    mark = FOLDER / "called-back"
    while not (mark.exists() and (called_at := mark.read_text())):
        time.sleep(POLL_SECONDS)
    mark.unlink()
    return float(called_at)
