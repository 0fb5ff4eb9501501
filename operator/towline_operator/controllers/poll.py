"""Stands in for the watch that Redis lacks, with a few calls a second for a whole namespace.

It keeps the queues' limits set, does the store's chores, and wakes each resource whose part of Redis changed.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from towline import records
from towline.manifests import Batch, Queue
from towline.store import Store
from towline_operator.cluster import Cluster
from towline_operator.desired import pool, run
from towline_operator.desired.conditions import Blocked
from towline_operator.desired.names import REDIS_SECRET
from towline_operator.tenants import Tenants, snapshot

POLL_SECONDS = 1
CHORES_SECONDS = 0.05

Wake = Callable[[str, str], None]


class Poller:
    def __init__(self, cluster: Cluster, tenants: Tenants, *, wake_queue: Wake, wake_batch: Wake) -> None:
        self._cluster = cluster
        self._tenants = tenants
        self._wake = {"Queue": wake_queue, "Batch": wake_batch}
        self._last_seen: dict[str, dict[str, object]] = {}

    async def poll(self, namespace: str, _: str) -> float | None:
        if self._cluster.secrets.get(namespace, REDIS_SECRET) is None:
            self._last_seen.pop(namespace, None)
            await self._tenants.forget(namespace)
            return None
        queues = list(self._cluster.queues.within(namespace).values())
        batches = [
            b for b in self._cluster.batches.within(namespace).values() if not b.status.holds("Complete")
        ]
        resources: list[Queue | Batch] = [*queues, *batches]
        try:
            async with self._tenants.store(namespace) as store:
                chores_due = await store.tidy()
                views = await _observe(store, queues, batches)
        except Blocked as blocked:
            chores_due = False
            views = {resource.metadata.uid: blocked.verdict.reason for resource in resources}

        last_seen, seen = self._last_seen.get(namespace, {}), dict[str, object]()
        for resource in resources:
            metadata = resource.metadata
            # The version counts too: a status may have caught a state that came and went between two polls.
            seen[metadata.uid] = metadata.resource_version, views[metadata.uid]
            if seen[metadata.uid] != last_seen.get(metadata.uid):
                self._wake[resource.kind](namespace, metadata.name)
        self._last_seen[namespace] = seen
        return CHORES_SECONDS if chores_due else POLL_SECONDS


async def _observe(store: Store, queues: list[Queue], batches: list[Batch]) -> dict[str, object]:
    """By uid, a value that changes whenever the resource's status might."""
    limits = pool.limits(queues)
    seen = await snapshot(store, list(limits))
    await _configure(store, limits, seen.queues)
    groups = await store.groups.statuses([run.run_id(batch) for batch in batches])

    views: dict[str, object] = {}
    for queue in queues:
        counts = [_timeless(seen.queues[name]) for name in queue.served_queues]
        views[queue.metadata.uid] = counts, pool.workers_of(queue, seen.workers), seen.eviction_policy
    pools = [(queue.metadata.uid, queue.metadata.generation) for queue in queues], seen.workers
    for batch in batches:
        waiting = batch.status.holds("Reconciling")
        views[batch.metadata.uid] = groups.get(run.run_id(batch)), pools if waiting else None
    return views


async def _configure(
    store: Store, wanted: Mapping[str, pool.Limits], statuses: Mapping[str, records.QueueStatus]
) -> None:
    for name, limits in wanted.items():
        if (statuses[name].max_pending, statuses[name].suspended) != (limits.max_pending, limits.suspended):
            await store.queues.configure(name, max_pending=limits.max_pending, suspended=limits.suspended)


def _timeless(status: records.QueueStatus) -> object:
    """The status, without what changes merely because time passes."""
    oldest = None if status.oldest_age is None else round(time.time() - status.oldest_age)
    return replace(status, oldest_age=None, next_due=None), oldest
