"""How long the `towline` command makes a person wait."""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from rich.console import Console

from benchmarks import tables
from dev.servers import Valkey
from dev.tools import script
from towline.execution import policy
from towline.model.claims import Claim
from towline.model.plans import Call
from towline.model.records import WorkerInfo
from towline.store import FetchRequest, Store, run_sync

TITLE = "The command line"

HELP_TARGET = 3
START_ROUNDS, ROUNDS = 15, 3
SMALL, LARGE, QUICK_LARGE = 10, 10_000, 1000
FAILED, QUICK_FAILED = (10_000, 100_000), (100, 1000)

APP = """
import towline

app = towline.App()


@app.job
def thumbnail(path: str, width: int) -> None:
    pass
"""

Argv = Sequence[str | Path]


def run(console: Console, quick: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch, Valkey(Path(scratch) / "valkey") as valkey:
        folder = Path(scratch)
        (folder / "jobs.py").write_text(APP)
        report_start(console, folder, 3 if quick else START_ROUNDS)
        report_manifests(console, folder, valkey.url, quick)
        report_failed_jobs(console, folder, valkey.url, quick)


def report_start(console: Console, folder: Path, rounds: int) -> None:
    contestants: list[Argv] = [[script("towline"), "--help"], [sys.executable, "-c", "import redis"]]
    # In turns, so that a busy machine slows both alike.
    ours, theirs = zip(*([seconds(argv, folder) for argv in contestants] for _ in range(rounds)), strict=True)
    ratio = median(ours) / median(theirs)
    table = tables.markdown_table([""], ["Seconds", "This run", "Target", "Verdict"])
    judged = tables.verdict(ratio, HELP_TARGET, more_is_better=False, unit="x")
    table.add_row("`towline --help`", tables.median_and_range(ours), f"{tables.number(ratio)}x", *judged)
    table.add_row('`python -c "import redis"`', tables.median_and_range(theirs))
    console.print(table)


def report_manifests(console: Console, folder: Path, url: str, quick: bool) -> None:
    sizes = SMALL, QUICK_LARGE if quick else LARGE
    files = [write_batch(folder, jobs) for jobs in sizes]
    commands = {
        "`validate`": ["validate"],
        "`validate --app`": ["validate", "--app=jobs:app"],
        "`run`": ["run", "--app=jobs:app"],
        "`run --url`, on Valkey": ["run", "--app=jobs:app", f"--url={url}"],
    }
    table = tables.markdown_table([""], [f"Seconds for {jobs:,} jobs" for jobs in sizes])
    for label, words in commands.items():
        rounds = range(1 if quick else ROUNDS)
        samples = ([seconds([script("towline"), *words, file], folder) for _ in rounds] for file in files)
        table.add_row(label, *map(tables.median_and_range, samples))
    console.print(table)


def report_failed_jobs(console: Console, folder: Path, url: str, quick: bool) -> None:
    sizes = QUICK_FAILED if quick else FAILED
    table = tables.markdown_table([""], [f"Seconds for {jobs:,} jobs" for jobs in sizes])

    def measure(action: str, jobs: int) -> str:
        store = Store.open(url, f"{action}-{jobs}", blocking=True)
        fail_jobs(store, ["thumbnail"] * jobs)
        run_sync(store.close())
        argv = script("towline"), "failed", action, "--all", f"--url={url}", f"--namespace={store.namespace}"
        return tables.number(seconds(argv, folder))

    for action in "retry", "forget":
        table.add_row(f"`failed {action} --all`", *(measure(action, jobs) for jobs in sizes))
    console.print(table)


def fail_jobs(store: Store, names: Sequence[str]) -> None:
    """Speaks for a worker whose every job fails, hundreds in the same millisecond."""
    run_sync(store.intake.enqueue([Call(name) for name in names]))
    run_sync(store.workers.heartbeat("failing", WorkerInfo("pod"), retry_after=600, joining=True))
    claims: list[Claim] = []
    for number in itertools.count(1):
        outcomes = [(claim, policy.fail(claim, "pod", "Failed", "It is meant to.")) for claim in claims]
        offer = FetchRequest("failing", number, outcomes=outcomes, wanted=500)
        if not (claims := run_sync(store.fetches.fetch(offer)).claims):
            break
    run_sync(store.workers.retire("failing", {}))


def write_batch(folder: Path, jobs: int) -> Path:
    head = {"apiVersion": "towline.dev/v1alpha1", "kind": "Batch", "metadata": {"name": "thumbnails"}}
    lines = [f"{name}: {json.dumps(value)}" for name, value in head.items()]
    lines += "spec:", "  queue: images", "  jobs:", "    - job: thumbnail", "      each:"
    lines += (f"        - {{path: photos/{number}.png, width: 200}}" for number in range(jobs))
    path = folder / f"{jobs}.yaml"
    path.write_text("\n".join(lines))
    return path


def seconds(argv: Argv, folder: Path) -> float:
    started = time.monotonic()
    subprocess.run(argv, cwd=folder, check=True, capture_output=True)
    return time.monotonic() - started
