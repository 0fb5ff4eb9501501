"""Memory, in Redis and in a worker."""

from benchmarks import measures
from benchmarks.measures import JOB_SIZE, WORKER_MEMORY
from benchmarks.scenario import Scenario, Target
from benchmarks.scenarios.entrants import bullmq, taskiq, towline

PEERS = [bullmq(), taskiq()]

SCENARIOS = {
    "job-size": Scenario(
        title="Redis memory for a waiting job",
        measure=measures.enqueue,
        jobs=20_000,
        figures=[JOB_SIZE],
        targets=[
            Target(JOB_SIZE, [towline()], bound=110),
            *(Target(JOB_SIZE, [towline()], [peer]) for peer in PEERS),
        ],
    ),
    "idle-memory": Scenario(
        title="Resident memory of an idle worker, all its processes",
        measure=measures.enqueue_and_drain,
        jobs=100,
        figures=[WORKER_MEMORY],
        targets=[Target(WORKER_MEMORY, [towline()], [peer]) for peer in PEERS],
    ),
}
