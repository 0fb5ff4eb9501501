"""One producer and no worker."""

from benchmarks import measures
from benchmarks.measures import ENQUEUE_CPU, ENQUEUE_RATE
from benchmarks.scenario import Scenario, Target
from benchmarks.scenarios.entrants import bullmq, bullmq_python, dramatiq, taskiq, towline

ACKNOWLEDGING_PEERS = [bullmq_python("add"), dramatiq(), taskiq()]

SCENARIOS = {
    "bulk-enqueue": Scenario(
        title="Bulk enqueue",
        measure=measures.enqueue,
        jobs=50_000,
        figures=[ENQUEUE_RATE, ENQUEUE_CPU],
        targets=[Target(ENQUEUE_RATE, [towline()], [bullmq()], 3)],
    ),
    "single-enqueue": Scenario(
        title="One enqueue at a time",
        measure=measures.enqueue,
        jobs=5_000,
        figures=[ENQUEUE_RATE, ENQUEUE_CPU],
        targets=[Target(ENQUEUE_RATE, [towline("enqueue"), towline("aenqueue")], ACKNOWLEDGING_PEERS, 1)],
    ),
}
