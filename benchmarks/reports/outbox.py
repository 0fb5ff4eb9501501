"""How fast rows of a SQL table become jobs that have run, and how far their order changes.

Ten worker processes start and wait on an empty table. One transaction then commits numbered no-op jobs, and
the clock runs from just before that commit until the last job has run, so the wait for the first poll counts.
A trial fails unless every job ran exactly once. A job's displacement is how many places from its own number
it ran. Each figure is the median of the rounds, in which the contestants take turns.

- Towline is `towline worker --database`: each row is claimed, moved into Valkey, claimed from there and run.
  The window strategy governs both claims.
- The baseline reads the ten oldest rows, claims one of them at random with a version-guarded UPDATE, runs it
  and deletes it. It uses the same SQLAlchemy and drivers as Towline.
- procrastinate runs the same number of jobs at once as Towline, and deletes finished jobs.

Each trial has a new database, on a server whose commits wait for the disk, and a new Valkey that syncs each
write as the chart's does. On PostgreSQL every table is analyzed before the commit. All share one machine.
A quick run is too short to judge the targets by: the first poll takes much of its time.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Column, Table

from benchmarks.contestants import python_environment
from benchmarks.outbox.logbook import Logbook
from dev.databases import MySql, Postgres, SqlServer
from dev.processes import Process
from dev.servers import Valkey
from dev.tools import PINS, script

TITLE = "The SQL table"

PROGRAMS = Path(__file__).parent.parent / "outbox"
WORKERS = 10
CONCURRENCY = 8
ROWS, QUICK_ROWS = 20_000, 2_000
ROUNDS = 3
DRAIN_SECONDS = 900

ADAPTIVE, BASELINE, PROCRASTINATE = "Towline, Adaptive", "One row at a time", "procrastinate"
TARGETS = {BASELINE: 5, PROCRASTINATE: 2}  # Adaptive's rate, as a multiple of theirs


class Contestant(NamedTuple):
    program: Sequence[str | Path]  # takes `create` or `fill`
    work: Sequence[str | Path]


class Figures(NamedTuple):
    rate: float
    median_displacement: float
    largest_displacement: float


def run(console: Console, quick: bool) -> None:
    rows, rounds = (QUICK_ROWS, 1) if quick else (ROWS, ROUNDS)
    everywhere = {
        ADAPTIVE: _towline("Adaptive"),
        "Towline, Strict": _towline("Strict"),
        BASELINE: _program(sys.executable, "one_by_one.py"),
    }
    procrastinate = {
        PROCRASTINATE: _program(python_environment("procrastinate") / "python", "procrastinate_rows.py")
    }
    for name, kind, contestants in [
        ("PostgreSQL", Postgres, everywhere | procrastinate),
        ("MySQL", MySql, everywhere),
    ]:
        samples: dict[str, list[Figures]] = {label: [] for label in contestants}
        with kind(durable=True) as server:
            for number in range(1, rounds + 1):
                for label, contestant in contestants.items():
                    samples[label].append(_trial(contestant, server, rows))
                    print(
                        f"  round {number}: {label}: {samples[label][-1].rate:,.0f} rows/s", file=sys.stderr
                    )
            deadlocks = server.deadlocks()
        console.print(
            f"{name} {PINS[kind.program_name][1]}: {rows:,} rows, {WORKERS} workers, median of {rounds}, "
            f"{deadlocks} deadlocks"
        )
        console.print(_tabulate(samples))


def _towline(strategy: str) -> Contestant:
    options = [f"--concurrency={CONCURRENCY}", f"--window-strategy={strategy}"]
    work: list[str | Path] = [script("towline"), "worker", "towline_rows:app", *options]
    return Contestant([sys.executable, "towline_rows.py"], work)


def _program(python: str | Path, file: str) -> Contestant:
    return Contestant([python, file], [python, file, "work"])


def _trial(contestant: Contestant, server: SqlServer, rows: int) -> Figures:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="towline-bench-")))
        valkey = stack.enter_context(Valkey(folder, appendonly="yes", appendfsync="always"))
        logbook = Logbook(folder)
        env = os.environ | {
            "BENCH_FOLDER": str(folder),
            "BENCH_JOBS": str(rows),
            "BENCH_WORKERS": str(WORKERS),
            "BENCH_CONCURRENCY": str(CONCURRENCY),
            "TOWLINE_DATABASE": server.new_database(),
            "TOWLINE_URL": valkey.url,
            "TOWLINE_NAMESPACE": "default",
        }
        subprocess.run([*contestant.program, "create"], cwd=PROGRAMS, env=env, check=True)
        for _ in range(WORKERS):
            worker = stack.enter_context(
                Process(contestant.work, log=folder / "workers.log", env=env, cwd=PROGRAMS)
            )
        worker.wait_until(lambda: logbook.workers() == WORKERS, "the workers to start")
        subprocess.run([*contestant.program, "fill"], cwd=PROGRAMS, env=env, check=True)
        worker.wait_until(lambda: logbook.count() >= rows, "every job to run", timeout=DRAIN_SECONDS)
        return _figures(logbook.runs(), rows)


def _figures(runs: list[tuple[float, int]], rows: int) -> Figures:
    if sorted(number for _, number in runs) != list(range(rows)):
        raise RuntimeError(f"The {len(runs):,} runs are not each of the {rows:,} jobs once.")
    displacements = [abs(place - number) for place, (_, number) in enumerate(runs)]
    return Figures(rows / runs[-1][0], median(displacements), max(displacements))


def _tabulate(samples: dict[str, list[Figures]]) -> Table:
    medians = {label: Figures(*map(median, zip(*rounds, strict=True))) for label, rounds in samples.items()}
    headings = ["rows/s", "Range", "Median displacement", "Largest", "Adaptive's ratio"]
    table = Table("", *(Column(heading, justify="right") for heading in headings), "Target", box=box.MARKDOWN)
    for label, figures in medians.items():
        rates = [each.rate for each in samples[label]]
        ratio, target = medians[ADAPTIVE].rate / figures.rate, TARGETS.get(label)
        table.add_row(
            label,
            f"{figures.rate:,.0f}",
            f"{min(rates):,.0f} to {max(rates):,.0f}",
            f"{figures.median_displacement:,.0f}",
            f"{figures.largest_displacement:,.0f}",
            f"{ratio:.2f}x",
            f"{target}x: {'met' if ratio >= target else 'missed'}" if target else "",
        )
    return table
