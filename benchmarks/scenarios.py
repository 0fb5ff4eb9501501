"""What is measured, and who takes part. To add a scenario, write its measure and list it in SCENARIOS."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import psutil

from benchmarks import contestants
from benchmarks.contestants import Contestant
from benchmarks.trial import Trial


@dataclass(frozen=True)
class Entrant:
    name: str
    contestant: Callable[[], Contestant]
    variant: tuple[str, ...] = ()
    """Words that tell the contestant's program what to fill the queue with."""

    def __str__(self) -> str:
        return ", ".join([self.name, *self.variant])


@dataclass(frozen=True)
class Scenario:
    title: str
    unit: str
    measure: Callable[[Trial], float]
    jobs: int
    ours: Sequence[Entrant]
    peers: Sequence[Entrant]


def towline(*variant: str) -> Entrant:
    return Entrant("Towline", contestants.towline, variant)


BULLMQ = Entrant("BullMQ on Node", contestants.bullmq)
TASKIQ = Entrant("taskiq", contestants.taskiq)


def drain_rate(trial: Trial) -> float:
    trial.fill()
    with trial.worker() as worker:
        return trial.wait_for_rate(worker)


def bytes_per_waiting_job(trial: Trial) -> float:
    empty = trial.redis_bytes()
    trial.fill()
    return (trial.redis_bytes() - empty) / trial.jobs


def idle_mebibytes(trial: Trial) -> float:
    trial.fill()
    with trial.worker() as worker:
        trial.wait_for_rate(worker)
        return resident_bytes(psutil.Process(worker.pid)) / 2**20


def resident_bytes(parent: psutil.Process) -> int:
    """What a pod of these processes holds: the memory of each, and once the files that they map."""
    anonymous = 0
    files: Counter[str] = Counter()
    for process in [parent, *parent.children(recursive=True)]:
        for mapping in process.memory_maps():
            anonymous += mapping.anonymous
            files[mapping.path] = max(files[mapping.path], mapping.rss - mapping.anonymous)
    return anonymous + files.total()


SCENARIOS = {
    "drain": Scenario(
        title="One worker drains no-op jobs (more is better)",
        unit="jobs/s",
        measure=drain_rate,
        jobs=100_000,
        ours=[
            towline("def"),
            towline("async def"),
            towline("def", "in a batch"),
            towline("async def", "in a batch"),
        ],
        peers=[BULLMQ, TASKIQ],
    ),
    "job-size": Scenario(
        title="Redis memory for a waiting job (less is better)",
        unit="bytes",
        measure=bytes_per_waiting_job,
        jobs=50_000,
        ours=[towline()],
        peers=[BULLMQ, TASKIQ],
    ),
    "idle-memory": Scenario(
        title="Resident memory of an idle worker, all its processes (less is better)",
        unit="MiB",
        measure=idle_mebibytes,
        jobs=100,
        ours=[towline()],
        peers=[BULLMQ, TASKIQ],
    ),
}
