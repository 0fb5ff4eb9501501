"""A workload that looks like a product's. programs/mixed.py describes its jobs."""

from benchmarks import contestants, measures
from benchmarks.measures import (
    PICKUP_P50,
    PICKUP_P99,
    PRODUCER_CPU,
    REDIS_CPU,
    ROUND_TRIP,
    TOTAL_CPU,
    WORKER_CPU,
)
from benchmarks.scenario import Scenario, Target
from benchmarks.trial import SYNCED, Entrant

SLOTS = 128  # About 55 jobs run at once.

TOWLINE = [
    Entrant("Towline", contestants.towline_mixed, (kind,), slots=SLOTS) for kind in ("async def", "def")
]
PEERS = [
    Entrant("BullMQ on Node", contestants.bullmq_mixed, slots=SLOTS),
    Entrant("taskiq", contestants.taskiq_mixed, slots=SLOTS),
    Entrant("Celery", contestants.celery_mixed, slots=SLOTS),
]
BARE = Entrant("A bare list, with no guarantee", contestants.bare_mixed, slots=SLOTS)

SCENARIOS = {
    "mixed": Scenario(
        title="500 jobs a second over a 1 ms link, with I/O, retries, results, batches and synced writes",
        measure=measures.mixed,
        jobs=3_000,
        figures=[TOTAL_CPU, PRODUCER_CPU, WORKER_CPU, REDIS_CPU, PICKUP_P50, PICKUP_P99, ROUND_TRIP],
        targets=[
            Target(TOTAL_CPU, TOWLINE, PEERS, 0.5),
            Target(PICKUP_P99, TOWLINE, PEERS, 1),
            Target(TOTAL_CPU, [BARE], PEERS),
        ],
        valkey_options=SYNCED,
        is_remote=True,
    ),
}
