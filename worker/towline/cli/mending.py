"""Picks failed jobs, and retries each in the way that it needs: alone, or through its batch or chain."""

import contextlib
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from towline.cli import output
from towline.cli.exits import ClusterError, TimedOut
from towline.cli.kubectl import Kubectl
from towline.cli.options import Filter
from towline.cli.overview import group_label, resource_of
from towline.errors import NotFound, NotRetryable
from towline.records import FailedJob, GroupStatus
from towline.store import Store
from towline.store.failed import FailedRef

STATUS_PATIENCE = 5  # the operator looks at Redis once a second


@dataclass(frozen=True)
class RetriedGroup:
    id: str
    name: str
    failed: int
    skipped: int


@dataclass
class Retried:
    jobs: int = 0
    groups: list[RetriedGroup] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)


async def newest(store: Store, which: Filter, limit: int) -> list[FailedJob]:
    return await store.failed.newest(which.queue, limit, job=which.job, group=_group(which))


async def find(store: Store, job_id: str) -> tuple[FailedJob, str | None]:
    """The job, and the outermost batch or chain around it."""
    job, root = await store.failed.find(job_id), (await store.failed.locate(job_id)).root
    group = root and (await store.groups.statuses([root])).get(root)
    return job, group_label(group) if group else None


async def forget(store: Store, ids: Sequence[str], which: Filter) -> int:
    return await store.failed.forget_many([job.id for job in await _select(store, ids, which)])


async def retry(store: Store, ids: Sequence[str], which: Filter, kubectl: Kubectl | None) -> Retried:
    jobs = await _select(store, ids, which)
    by_root: dict[str, list[FailedRef]] = {root: [] for root in await _named_roots(store, which)}
    for job in jobs:
        if job.root:
            by_root.setdefault(job.root, []).append(job)
    if which.batch and not (jobs or by_root or which.queue or which.job):
        raise NotFound(
            f"No batch or chain {which.batch!r} has anything to retry. Check the name and the namespace."
        )
    done = Retried(jobs=await store.failed.retry_many([job.id for job in jobs if not job.root]))
    retried = []
    for group in (await store.groups.statuses(list(by_root))).values():
        try:
            _check_retryable(group, kubectl, named=bool(which.batch))
            started = await store.groups.retry(group.id)
        except (NotRetryable, NotFound) as error:
            done.refused.append(str(error))
            continue
        # A member's record goes when it runs again, but each run's callbacks are new jobs.
        await store.failed.forget_many([job.id for job in by_root[group.id] if job.is_callback])
        if started:
            retried.append(group)
            failed = group.failed + group.failed_callbacks
            done.groups.append(RetriedGroup(group.id, group_label(group), failed, group.skipped))
        else:
            output.remark(f"{group_label(group)} is complete, so it has nothing to retry.")
    if kubectl:
        _let_statuses_follow(kubectl, retried)
    return done


def _group(which: Filter) -> str | None:
    return which.batch and re.sub("^(batch|chain)/", "", which.batch)


async def _queues(store: Store, which: Filter) -> list[str]:
    if which.queue:
        return [which.queue]
    return [name for name, queue in (await store.queues.statuses()).items() if queue.failed]


async def _select(store: Store, ids: Sequence[str], which: Filter) -> list[FailedRef]:
    """All are picked before any is acted on, so a job that fails again meanwhile is not retried twice."""
    if ids:
        return [await store.failed.locate(job_id) for job_id in dict.fromkeys(ids)]
    return [
        job
        for queue in await _queues(store, which)
        for job in await store.failed.select(queue, job=which.job, group=_group(which))
    ]


async def _named_roots(store: Store, which: Filter) -> list[str]:
    """Those that --batch alone names. One that was cancelled, or ran out of time, has no failed job."""
    if not (name := _group(which)) or which.queue or which.job:
        return []
    owners = await store.groups.owners()
    owned = [key for key, owner in owners.items() if resource_of(owner).partition("/")[2] == name]
    return [group.id for group in (await store.groups.statuses([name, *owned])).values() if group.depth == 1]


def _check_retryable(group: GroupStatus, kubectl: Kubectl | None, *, named: bool) -> None:
    label = group_label(group)
    if not group.finished:
        raise NotRetryable(f"{label} has not finished, and its jobs are retried together. Retry once it has.")
    if group.cancelled_by == "Cancelled" and not named:
        raise NotRetryable(
            f"{label} was cancelled, so it is left alone. To go on with it, give --batch {group.id}."
        )
    if kubectl and group.owner and not group.complete:
        from towline.cli.watching import Name

        name = Name.parse(label)
        body = None
        with contextlib.suppress(ClusterError):  # the right to read the Secret is enough for a retry
            body = kubectl.get(name.api_resource, name.name)
        if body and body["spec"].get("cancel"):
            raise NotRetryable(
                f"{label} has cancel: true, so the operator would stop it again. Set it to false."
            )


def _let_statuses_follow(kubectl: Kubectl, groups: Sequence[GroupStatus]) -> None:
    """Or a `wait` that comes next would report the failure from before the retry."""
    deadline = time.monotonic() + STATUS_PATIENCE
    for group in groups:
        if group.owner and time.monotonic() < deadline:
            from towline.cli import watching

            with contextlib.suppress(ClusterError, NotFound, TimedOut):
                resource = watching.fetch(kubectl, watching.Name.parse(resource_of(group.owner)))
                watching.follow(kubectl, resource, lambda now: not now.status.holds("Failed"), deadline)
