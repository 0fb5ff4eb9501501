"""Jobs that one can hold: their results, and searches among them."""

from benchmarks import measures
from benchmarks.measures import (
    DRAIN_CPU,
    DRAIN_RATE,
    ENQUEUE_RATE,
    FIND_TIME,
    LONGEST_CALL,
    PICKUP_P50,
    PICKUP_P99,
    PURGE_TIME,
)
from benchmarks.scenario import Scenario, Target
from benchmarks.scenarios.entrants import bullmq, celery, taskiq, towline

KEPT = "kept results"

SCENARIOS = {
    "results": Scenario(
        title="Jobs whose results are kept",
        measure=measures.enqueue_and_drain,
        jobs=100_000,
        figures=[ENQUEUE_RATE, DRAIN_RATE, DRAIN_CPU],
        targets=[
            Target(DRAIN_RATE, [towline(KEPT)], [bullmq(KEPT, scale=0.5)], 2),
            Target(DRAIN_RATE, [towline(KEPT)], [taskiq(KEPT, scale=0.05), celery(KEPT, scale=0.02)], 5),
        ],
    ),
    "round-trip": Scenario(
        title="From the enqueue call to the result, on an idle worker",
        measure=measures.round_trips,
        jobs=200,
        figures=[PICKUP_P50, PICKUP_P99],
        targets=[Target(PICKUP_P50, [towline(KEPT)], [bullmq(KEPT), taskiq(KEPT), celery(KEPT)], 1)],
    ),
    "search": Scenario(
        title="Finding one job, and purging half, among those that wait",
        measure=measures.search,
        jobs=1_000_000,
        figures=[FIND_TIME, PURGE_TIME, LONGEST_CALL],
        targets=[
            Target(figure, [towline()], bound=bound)
            for figure, bound in ((FIND_TIME, 5), (PURGE_TIME, 5), (LONGEST_CALL, 20))
        ],
    ),
}
