"""One worker and a full queue, or an empty one."""

from collections.abc import Sequence
from dataclasses import replace

from benchmarks import measures
from benchmarks.measures import (
    DRAIN_CPU,
    DRAIN_RATE,
    ENQUEUE_CPU,
    ENQUEUE_RATE,
    JOB_CPU,
    PICKUP_P50,
    PICKUP_P99,
    WORKERS_FED,
)
from benchmarks.scenario import Scenario, Target
from benchmarks.scenarios.entrants import (
    bullmq,
    bullmq_python,
    taskiq,
    towline,
    towline_both_ways,
    towline_uncounted,
)
from benchmarks.trial import SYNCED, Entrant

RATES = [ENQUEUE_RATE, DRAIN_RATE]
PERCENTILES = [PICKUP_P50, PICKUP_P99]
PLAIN = towline_both_ways()
BULLMQ = bullmq(scale=0.5)
TASKIQ = taskiq(scale=0.1)


def with_feature(title: str, feature: str, rival: Entrant) -> Scenario:
    target = Target(DRAIN_RATE, towline_both_ways(feature), [rival], 2)
    return Scenario(title, measures.enqueue_and_drain, 50_000, RATES, [target])


def both_rates(ours: Sequence[Entrant], *rivals: Entrant) -> list[Target]:
    return [Target(figure, ours, [rival]) for figure in RATES for rival in rivals]


SCENARIOS = {
    "drain": Scenario(
        title="One worker drains no-op jobs",
        measure=measures.enqueue_and_drain,
        jobs=100_000,
        figures=[DRAIN_RATE, DRAIN_CPU, ENQUEUE_CPU, WORKERS_FED],
        targets=[
            Target(DRAIN_RATE, [towline("def")], [BULLMQ], 5),
            Target(DRAIN_RATE, [towline("async def")], [BULLMQ], 3),
            Target(DRAIN_RATE, PLAIN, [TASKIQ], 10),
            Target(DRAIN_CPU, PLAIN, [TASKIQ], 1 / 3),
            Target(DRAIN_RATE, towline_both_ways("in a batch"), [BULLMQ]),
        ],
    ),
    "metrics": Scenario(
        title="What counting each job costs",
        measure=measures.enqueue_and_drain,
        jobs=300_000,
        figures=[DRAIN_RATE],
        targets=[Target(DRAIN_RATE, [towline()], [towline_uncounted()], 0.9)],
    ),
    "middleware": with_feature("One middleware", "middleware", taskiq("middleware", scale=0.2)),
    "delayed": with_feature("Delayed jobs, all due", "delayed", bullmq_python("delayed", scale=0.1)),
    "unique": with_feature("Unique jobs", "unique", bullmq_python("unique", scale=0.1)),
    "large-arguments": Scenario(
        title="An argument of 100 KB",
        measure=measures.enqueue_and_drain,
        jobs=2_000,
        figures=RATES,
        targets=[
            Target(ENQUEUE_RATE, [towline("100 KB")], [bullmq("100 KB"), taskiq("100 KB")]),
            *(
                Target(
                    DRAIN_RATE,
                    [replace(towline("100 KB"), slots=slots)],
                    [replace(taskiq("100 KB"), slots=slots)],
                    2,
                )
                for slots in (8, 32)
            ),
        ],
    ),
    "strict": Scenario(
        title="A worker that claims only into a free slot",
        measure=measures.enqueue_and_drain,
        jobs=50_000,
        figures=[DRAIN_RATE, DRAIN_CPU],
        targets=[
            Target(
                DRAIN_RATE,
                [replace(each, options=("--window-strategy=Strict",)) for each in PLAIN],
                [bullmq()],
                1.5,
            )
        ],
    ),
    "retries": Scenario(
        title="Jobs that fail once and then succeed",
        measure=measures.enqueue_and_drain,
        jobs=20_000,
        figures=[DRAIN_RATE, DRAIN_CPU],
        targets=[
            Target(
                DRAIN_RATE,
                towline_both_ways("failing once"),
                [bullmq("failing once"), taskiq("failing once", scale=0.1)],
                2,
            )
        ],
    ),
    "stream": Scenario(
        title="One job every 2 ms",
        measure=measures.stream,
        jobs=2_000,
        figures=[JOB_CPU],
        targets=[Target(JOB_CPU, PLAIN, [taskiq()], 1)],
    ),
    "models": Scenario(
        title="A pydantic model as the argument",
        measure=measures.enqueue_and_drain,
        jobs=30_000,
        figures=RATES,
        targets=both_rates([towline("model")], taskiq("model", scale=0.2)),
    ),
    "fsync": Scenario(
        title="Valkey syncs every write to disk, as the chart's does",
        measure=measures.enqueue_and_drain,
        jobs=50_000,
        figures=RATES,
        targets=[
            *both_rates([towline()], bullmq(scale=0.2)),
            Target(DRAIN_RATE, [towline()], [taskiq(scale=0.04)]),
            Target(ENQUEUE_RATE, [towline("enqueue", scale=0.04)], [taskiq(scale=0.04)]),
        ],
        valkey_options=SYNCED,
    ),
    "pickup": Scenario(
        title="From the enqueue call to the job's start, on an idle worker",
        measure=measures.pickup,
        jobs=200,
        figures=PERCENTILES,
        targets=[Target(figure, PLAIN, [taskiq()], 1) for figure in PERCENTILES],
    ),
}
