"""Towline: jobs that sleep and write down when they did. Run as a program, it is their producer."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import harness
import redis
from harness import FOLDER, JOBS, VARIANT, report

import towline
from towline.client.groups import BatchHandle
from towline.middleware import WithoutOverlapping
from towline.store import Store, run_sync

LOCKED_SECONDS = 0.005
SLOW_SECONDS = 0.1
NESTED_BATCH_SIZE = 10
WORKERS = int(os.environ["BENCH_WORKERS"])
SLOTS = WORKERS * int(os.environ["BENCH_CONCURRENCY"])

app = towline.App()
journal = os.open(FOLDER / "journal", os.O_WRONLY | os.O_APPEND | os.O_CREAT)


@app.on_startup
def announce() -> None:
    (FOLDER / f"up-{os.getpid()}").touch()


@app.job(middleware=[WithoutOverlapping()] if "one lock" in VARIANT else [])
def nap(seconds: float) -> None:
    started = time.monotonic()
    time.sleep(seconds)
    os.write(journal, f"{started} {time.monotonic()}\n".encode())


@app.job
def no_op() -> None: ...


def read_naps(at_least: int) -> list[tuple[float, ...]]:
    """The start and end of each nap so far, in order."""
    while (text := (FOLDER / "journal").read_text()).count("\n") < at_least:
        time.sleep(SLOW_SECONDS)
    return sorted(tuple(map(float, line.split())) for line in text.split("\n")[:-1])


def wait_for_workers() -> None:
    while len(list(FOLDER.glob("up-*"))) < WORKERS:
        time.sleep(SLOW_SECONDS)
    time.sleep(SLOW_SECONDS)  # The hook runs just before a worker's first claim.


def run_naps(seconds: float) -> tuple[float, list[tuple[float, ...]]]:
    """Return the time from the enqueue to the last nap's end, and the naps."""
    wait_for_workers()
    app.pending_count()  # Connects, which is no part of the run.
    started = time.monotonic()
    app.enqueue_many(nap.bind(seconds) for _ in range(JOBS))
    naps = read_naps(JOBS)
    return max(end for _, end in naps) - started, naps


def greet() -> None:
    """Has Redis load the scripts, which is no part of the cost of a job."""
    wait_for_workers()
    no_op.enqueue()
    time.sleep(SLOW_SECONDS)


def contend() -> None:
    elapsed, naps = run_naps(LOCKED_SECONDS)
    if any(start < end for (_, end), (start, _) in pairwise(naps)):
        raise SystemExit("Two jobs held the lock at once.")
    report("lock-stretch", elapsed / sum(end - start for start, end in naps))


def saturate() -> None:
    elapsed, _ = run_naps(SLOW_SECONDS)
    report("drain-rate", JOBS / elapsed)
    report("ideal-rate", SLOTS / SLOW_SECONDS)


def members() -> list[towline.Plan]:
    call = nap.bind(SLOW_SECONDS)
    if "nested batches of 10" in VARIANT:
        return [towline.Batch([call] * NESTED_BATCH_SIZE) for _ in range(JOBS // NESTED_BATCH_SIZE)]
    if "half delayed" in VARIANT:
        # They come first, so all are in the delayed set by the time that a nap has run.
        return [nap.using(delay=3600).bind(SLOW_SECONDS)] * (JOBS // 2) + [call] * (JOBS // 2)
    return [call] * JOBS


def report_longest_call(phase: str) -> None:
    with redis.Redis.from_url(harness.URL) as server:
        microseconds = [entry["duration"] for entry in server.slowlog_get(-1)]
        server.slowlog_reset()
    report(f"longest-{phase}", max(microseconds, default=0) / 1e6)


def time_cancel(batch: BatchHandle) -> None:
    # `cancel` returns only after it has cleaned up, so another thread watches for its effect.
    with ThreadPoolExecutor() as thread:
        asked_at = time.monotonic()
        cancelling = thread.submit(batch.cancel)
        while not (cancelling.done() or batch.status().cancelled):
            time.sleep(harness.POLL_SECONDS)
        seen_at = time.monotonic()
        cancelling.result()
    batch.wait()
    report("cancel-finished", time.monotonic() - asked_at)
    last_start, _ = read_naps(1)[-1]
    report("cancel-held", max(seen_at, last_start) - asked_at)


def cancel() -> None:
    wait_for_workers()
    batch = app.enqueue(towline.Batch(members()))
    read_naps(1)
    report_longest_call("submit")
    time_cancel(batch)
    report_longest_call("cancel")
    # What the operator does when a resource is deleted; otherwise the purge is a week away.
    store = Store.open(harness.URL, os.environ["TOWLINE_NAMESPACE"], blocking=True)
    run_sync(store.groups.discard(batch.id))
    while run_sync(store.groups.statuses([batch.id])):
        time.sleep(harness.POLL_SECONDS)
    report_longest_call("purge")


if __name__ == "__main__":
    harness.main(greet, contend, saturate, cancel)
