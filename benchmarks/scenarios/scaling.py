"""Towline against itself, with more workers or more jobs."""

from benchmarks import measures
from benchmarks.measures import (
    DRAIN_CPU,
    DRAIN_RATE,
    DRAIN_TIME,
    ENQUEUE_TIME,
    SHARE_OF_IDEAL,
    WORKER_MEMORY,
    WORKERS_FED,
)
from benchmarks.scenario import Scenario, Target
from benchmarks.scenarios.entrants import towline, towline_napping

FLEETS = [towline_napping(scale=workers, workers=workers) for workers in (1, 4, 16)]
GROWTH_BOUNDS = {ENQUEUE_TIME: 1.2, DRAIN_TIME: 1.2, WORKER_MEMORY: 1.1}

SCENARIOS = {
    "workers": Scenario(
        title="Jobs of 100 ms on 1, 4 and 16 workers",
        measure=measures.saturate,
        jobs=320,
        figures=[DRAIN_RATE, SHARE_OF_IDEAL, DRAIN_CPU, WORKERS_FED],
        targets=[Target(SHARE_OF_IDEAL, FLEETS, bound=95), Target(WORKERS_FED, FLEETS[-1:], bound=400)],
    ),
    "ten-times": Scenario(
        title="Ten times the backlog, the batch and the delayed set",
        measure=measures.enqueue_and_drain,
        jobs=30_000,
        figures=list(GROWTH_BOUNDS),
        targets=[
            Target(figure, [towline(kind, "ten times", scale=10)], [towline(kind)], bound)
            for kind in ("backlog", "in a batch", "delayed")
            for figure, bound in GROWTH_BOUNDS.items()
        ],
    ),
}
