"""How late the last of many ticks is enqueued, and how soon another operator takes over.

Two operator processes run against a real API server, and a Valkey that syncs every write, like the chart's.

Takeover is the time from the signal to the leader until the other replica says that it holds the Lease.

For the ticks, every Schedule is in one namespace, is due each ten seconds and enqueues one job. No worker
runs. From just before a tick, this process reads the queue's length every 5 ms. The figure is how long after
the tick's own time the queue held all of its jobs. Between ticks, the operator writes each Schedule's status.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from rich.console import Console

from benchmarks import tables
from benchmarks.reports.operator_scale import Testbed, local_testbed, resource
from dev.chart import Operator
from dev.processes import wait_until
from towline.store import run_sync
from towline_operator.cluster import QUEUES, SCHEDULES

TITLE = "Schedules that are due together, and failover"

SIZES, QUICK_SIZES = (100, 1000), (100,)
ROUNDS = 3
PERIOD_SECONDS = 10
NAMESPACE, QUEUE = "default", "reports"
MOST_LATE_SECONDS, MOST_STOP_SECONDS, MOST_KILL_SECONDS = 1, 2, 12


def run(console: Console, quick: bool) -> None:
    sizes, rounds = (QUICK_SIZES, 1) if quick else (SIZES, ROUNDS)
    rows = []
    with local_testbed() as testbed, testbed.operator() as leader:
        wait_until(leader.terms, "a leader")
        with testbed.operator() as standby:
            for name, fault, bound in (
                ("Takeover after a clean stop", Operator.stop, MOST_STOP_SECONDS),
                ("Takeover after SIGKILL", Operator.kill, MOST_KILL_SECONDS),
            ):
                samples = []
                for _ in range(rounds):
                    samples.append(time_takeover(leader, standby, fault))
                    leader, standby = standby, leader
                rows.append((name, samples, bound))

            testbed.create([resource(QUEUES, NAMESPACE, QUEUE)])
            for start, size in zip((0, *sizes), sizes, strict=False):
                add_schedules(testbed, range(start, size))
                samples = [time_ticks(testbed, size) for _ in range(rounds)]
                rows.append((f"Last of {size:,} ticks enqueued", samples, MOST_LATE_SECONDS))

    table = tables.markdown_table([""], ["Seconds", "Target for the slowest", "Verdict"])
    for name, samples, bound in rows:
        judged = tables.verdict(max(samples), bound, more_is_better=False, unit=" s")
        table.add_row(name, tables.median_and_range(samples), *judged)
    console.print(table)


def time_takeover(leader: Operator, standby: Operator, fault: Callable[[Operator], None]) -> float:
    """It ends with the old leader standing by."""
    terms, signalled = standby.terms(), time.monotonic()
    with ThreadPoolExecutor() as thread:  # Stopping waits for the exit, which may come after the takeover.
        thread.submit(fault, leader)
        standby.wait_until(lambda: standby.terms() > terms, "the takeover")
        seconds = time.monotonic() - signalled
    leader.start()
    return seconds


def add_schedules(testbed: Testbed, numbers: range) -> None:
    spec = {
        "queue": QUEUE,
        "everySeconds": PERIOD_SECONDS,
        "withoutOverlapping": False,
        "run": {"job": "report"},
    }
    testbed.create(resource(SCHEDULES, NAMESPACE, f"report-{number}", **spec) for number in numbers)
    schedules = testbed.store(NAMESPACE, blocking=True).schedules
    wait_until(lambda: len(run_sync(schedules.owners())) == numbers.stop, "Redis to have them", interval=0.5)


def time_ticks(testbed: Testbed, size: int) -> float:
    queues = testbed.store(NAMESPACE, blocking=True).queues

    def length() -> int:
        return run_sync(queues.statuses([QUEUE]))[QUEUE].runnable

    tick = ((time.time() + 1) // PERIOD_SECONDS + 1) * PERIOD_SECONDS
    time.sleep(tick - 0.2 - time.time())
    full = length() + size
    wait_until(lambda: length() >= full, "the ticks", interval=0.005)
    return time.time() - tick
