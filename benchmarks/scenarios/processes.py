"""A worker's job processes: its cores, its timeouts and its memory."""

from dataclasses import replace

from benchmarks import measures
from benchmarks.measures import DRAIN_RATE, MEMORY_SHARE, PEAK_MEMORY, RECYCLE_MIB
from benchmarks.scenario import Scenario, Target
from benchmarks.scenarios.entrants import celery, towline, towline_troubled

ONE, TWO = (replace(towline(), slots=8, options=(f"--processes={count}",)) for count in (1, 2))
PREFORK = replace(celery("prefork"), options=("--pool=prefork", "--concurrency=2"))

SCENARIOS = {
    "cores": Scenario(
        title="Jobs of 10 ms of pure Python",
        measure=measures.compute,
        jobs=1_000,
        figures=[DRAIN_RATE],
        targets=[Target(DRAIN_RATE, [TWO], [ONE], 1.8), Target(DRAIN_RATE, [TWO], [PREFORK], 1)],
    ),
    "timeouts": Scenario(
        title="Jobs of 100 ms, of which some hang until their timeout of 500 ms",
        measure=measures.hang,
        jobs=1_000,
        figures=[DRAIN_RATE],
        targets=[
            Target(DRAIN_RATE, [towline_troubled(kind, "1% time out")], [towline_troubled(kind)], 0.9)
            for kind in ("def", "async def")
        ],
    ),
    "leak": Scenario(
        title="A job that leaks 10 MB each time",
        measure=measures.leak,
        jobs=1_000,
        figures=[PEAK_MEMORY, MEMORY_SHARE],
        targets=[
            Target(
                MEMORY_SHARE,
                [towline_troubled(options=(f"--recycle-above-memory={RECYCLE_MIB}Mi",))],
                bound=1,
            )
        ],
    ),
}
