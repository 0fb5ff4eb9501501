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
    "concurrent-enqueue": Scenario(
        title="Enqueues from the tasks or threads of one process",
        measure=measures.enqueue,
        jobs=20_000,
        figures=[ENQUEUE_RATE, ENQUEUE_CPU],
        targets=[
            Target(
                ENQUEUE_RATE,
                [towline("aenqueue", "64 tasks")],
                [bullmq_python("add", "64 tasks"), taskiq("64 tasks")],
                3,
            ),
            Target(ENQUEUE_RATE, [towline("16 threads")], [dramatiq("16 threads")], 3),
        ],
    ),
}
