"""A Queue's pool of workers as observed, and what it says of the Queue and of the runs that wait for it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from towline import records
from towline.manifests import Queue
from towline.manifests.conditions import Verdict, conditions, ready, reconciling, stalled
from towline.manifests.queue import QueueStatus
from towline_operator.desired.deployment import pod_selector
from towline_operator.desired.names import deployment_name, selector
from towline_operator.desired.pods import Pod
from towline_operator.kube import Json

MOST_UNKNOWN_JOBS = 20
# The oldest job's time is worked out from its age, so it wobbles by the length of a round trip.
WOBBLE = timedelta(seconds=2)


@dataclass(frozen=True)
class Limits:
    max_pending: int
    suspended: bool


@dataclass(frozen=True)
class Snapshot:
    """What Redis says of some queues, and of the workers that are taking jobs."""

    queues: Mapping[str, records.QueueStatus]
    workers: Sequence[records.WorkerInfo]
    eviction_policy: str | None


@dataclass(frozen=True)
class Pool:
    """What Kubernetes says of a Queue's pods. With no template, it has none of these."""

    revision: str | None = None
    deployment: Json | None = None
    pods: Sequence[Pod] = ()


def limits(queues: Iterable[Queue]) -> dict[str, Limits]:
    """By queue name. Where several Queues serve one queue, the strictest settings hold."""
    strictest: dict[str, Limits] = {}
    for queue in queues:
        own = Limits(queue.spec.max_pending, queue.spec.suspend)
        for name in queue.served_queues:
            other = strictest.get(name, own)
            strictest[name] = Limits(
                min(own.max_pending, other.max_pending), own.suspended or other.suspended
            )
    return strictest


def workers_of(queue: Queue, workers: Iterable[records.WorkerInfo]) -> list[records.WorkerInfo]:
    if queue.spec.template is None:
        return [worker for worker in workers if set(worker.queues) & set(queue.served_queues)]
    return [worker for worker in workers if worker.pool == queue.metadata.name]


def outdated(queue: Queue, revision: str | None, workers: Iterable[records.WorkerInfo]) -> int:
    """How many workers of an earlier template are taking jobs."""
    return sum(revision not in (None, worker.revision) for worker in workers_of(queue, workers))


def unserved(names: set[str], queues: Iterable[Queue], namespace: str) -> Verdict | None:
    missing = ", ".join(sorted(names.difference(*(queue.served_queues for queue in queues))))
    if not missing:
        return None
    return reconciling(
        "QueueNotFound", f"No Queue in the namespace {namespace} serves {missing}. Create one."
    )


def observed_status(queue: Queue, pool: Pool, snapshot: Snapshot, now: datetime) -> QueueStatus:
    served = [snapshot.queues[name] for name in queue.served_queues]
    old_workers = outdated(queue, pool.revision, snapshot.workers)
    ready_workers = len(workers_of(queue, snapshot.workers)) - old_workers
    verdict = _eviction(snapshot) or _judge(queue, pool, ready_workers, old_workers)
    return QueueStatus(
        observed_generation=queue.metadata.generation,
        conditions=conditions(queue, verdict, now),
        workers=(pool.deployment or {}).get("status", {}).get("replicas", 0),
        ready_workers=ready_workers,
        selector=selector(pod_selector(queue)),
        waiting_jobs=sum(status.runnable for status in served),
        delayed_jobs=sum(status.delayed for status in served),
        running_jobs=sum(status.running for status in served),
        failed_jobs=sum(status.failed for status in served),
        oldest_job_time=_oldest_job_time(served, queue.status.oldest_job_time, now),
        unknown_jobs=sorted({name for status in served for name in status.unknown_jobs})[:MOST_UNKNOWN_JOBS],
    )


def blocked_status(queue: Queue, verdict: Verdict, now: datetime) -> QueueStatus:
    """The job counts are left out: old ones would pass for current."""
    return QueueStatus(
        observed_generation=queue.metadata.generation,
        conditions=conditions(queue, verdict, now),
        workers=queue.status.workers,
        selector=selector(pod_selector(queue)),
    )


def _eviction(snapshot: Snapshot) -> Verdict | None:
    if snapshot.eviction_policy is None:
        return None
    return stalled(
        "RedisEvictsKeys",
        f"Redis has maxmemory-policy {snapshot.eviction_policy}, so it deletes jobs when it is full. "
        "Set the policy to noeviction.",
    )


def _judge(queue: Queue, pool: Pool, ready_workers: int, old_workers: int) -> Verdict:
    wanted = 0 if queue.spec.template is None else queue.spec.num_workers
    if ready_workers < wanted and (trouble := _trouble(pool)):
        return trouble
    if old_workers:
        return reconciling("RollingOut", f"Workers of an earlier template still take jobs: {old_workers}.")
    if ready_workers < wanted:
        return reconciling(
            "WorkersStarting",
            f"Workers taking jobs: {ready_workers} of {wanted}. If this lasts, see "
            f"`kubectl logs deployment/{deployment_name(queue.metadata.name)}`.",
        )
    if queue.spec.suspend:
        return ready("Suspended", "Workers take no jobs. Set spec.suspend to false to resume.")
    if queue.spec.template is None:
        return ready("ExternalWorkers", "There is no spec.template, so the workers run elsewhere.")
    if not wanted:
        return ready("ScaledToZero", "No worker is wanted, so jobs wait. Raise spec.numWorkers to run them.")
    return ready("WorkersReady", "The workers are taking jobs.")


def _trouble(pool: Pool) -> Verdict | None:
    for condition in (pool.deployment or {}).get("status", {}).get("conditions", []):
        if condition["type"] == "ReplicaFailure" and condition["status"] == "True":
            return stalled(
                "PodsRefused",
                "The cluster refuses the worker pods. Correct spec.template, or the quota or the policy "
                f"in the way: {condition.get('message', '')}",
            )
    return next((pod.trouble for pod in pool.pods if pod.revision == pool.revision and pod.trouble), None)


def _oldest_job_time(
    served: Iterable[records.QueueStatus], reported: datetime | None, now: datetime
) -> datetime | None:
    ages = [status.oldest_age for status in served if status.oldest_age is not None]
    if not ages:
        return None
    since = (now - timedelta(seconds=max(ages))).replace(microsecond=0)
    return reported if reported and abs(since - reported) <= WOBBLE else since
