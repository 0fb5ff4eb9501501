"""Flow control: turns, limits and debounce."""

from benchmarks import measures
from benchmarks.measures import DRAIN_CPU, DRAIN_RATE, DRAIN_TIME, ENQUEUE_CPU, ENQUEUE_RATE
from benchmarks.scenario import Scenario, Target
from benchmarks.scenarios.entrants import bullmq, towline

FAIR = towline("fair and limited")
CONCURRENT = "debounced", "aenqueue", "64 tasks"

SCENARIOS = {
    "fairness": Scenario(
        title="fair_by with Concurrency, over 1,000 keys",
        measure=measures.enqueue_and_drain,
        jobs=100_000,
        figures=[ENQUEUE_RATE, DRAIN_RATE, DRAIN_TIME, DRAIN_CPU],
        targets=[
            Target(DRAIN_RATE, [FAIR], [bullmq(scale=0.5)], 1),
            Target(DRAIN_TIME, [towline("fair and limited", "100000 keys")], [FAIR], 1.2),
        ],
    ),
    "priorities": Scenario(
        title="Jobs of ten priorities",
        measure=measures.enqueue_and_drain,
        jobs=100_000,
        figures=[ENQUEUE_RATE, DRAIN_RATE, DRAIN_CPU],
        targets=[Target(DRAIN_RATE, [towline("prioritised")], [bullmq("prioritised", scale=0.5)], 3)],
    ),
    "debounce": Scenario(
        title="Debounced calls, over 1,000 keys",
        measure=measures.enqueue,
        jobs=50_000,
        figures=[ENQUEUE_RATE, ENQUEUE_CPU],
        targets=[
            Target(ENQUEUE_RATE, [towline("debounced")], [bullmq("debounced")], 2),
            Target(ENQUEUE_RATE, [towline(*CONCURRENT)], [bullmq(*CONCURRENT)]),
        ],
    ),
}
