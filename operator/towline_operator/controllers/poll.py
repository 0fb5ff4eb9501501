"""Stands in for the watch that Redis lacks, with a few calls a second for a whole namespace.

It keeps the queues' limits set, does the store's chores, and wakes each resource whose part of Redis changed.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from towline import records
from towline.manifests import Queue, Run, Schedule
from towline.manifests.resource import Resource
from towline.store import Store
from towline_operator.cluster import Cluster
from towline_operator.desired import pool, run
from towline_operator.desired.blocked import Blocked
from towline_operator.desired.names import REDIS_SECRET
from towline_operator.tenants import Tenants, snapshot

POLL_SECONDS = 1
CHORES_SECONDS = 0.05


class Poller:
    def __init__(self, cluster: Cluster, tenants: Tenants, wake: Callable[[Resource], None]) -> None:
        self._cluster = cluster
        self._tenants = tenants
        self._wake = wake
        self._last_seen: dict[str, dict[str, object]] = {}

    async def poll(self, namespace: str, _: str) -> float | None:
        if self._cluster.secrets.get(namespace, REDIS_SECRET) is None:
            self._last_seen.pop(namespace, None)
            await self._tenants.forget(namespace)
            return None
        queues = list(self._cluster.queues.within(namespace).values())
        every_run = (each for cache in self._cluster.runs for each in cache.within(namespace).values())
        runs = [each for each in every_run if not each.status.holds("Complete")]
        schedules = list(self._cluster.schedules.within(namespace).values())
        resources: list[Resource] = [*queues, *runs, *schedules]
        try:
            async with self._tenants.store(namespace) as store:
                chores_due = await store.tidy()
                views = await _observe(store, queues, runs, schedules)
        except Blocked as blocked:
            chores_due = False
            views = {resource.metadata.uid: blocked.verdict.reason for resource in resources}

        last_seen, seen = self._last_seen.get(namespace, {}), dict[str, object]()
        for resource in resources:
            metadata = resource.metadata
            # The version counts too: a status may have caught a state that came and went between two polls.
            seen[metadata.uid] = metadata.resource_version, views[metadata.uid]
            if seen[metadata.uid] != last_seen.get(metadata.uid):
                self._wake(resource)
        self._last_seen[namespace] = seen
        return CHORES_SECONDS if chores_due else POLL_SECONDS


async def _observe(
    store: Store, queues: list[Queue], runs: list[Run], schedules: list[Schedule]
) -> dict[str, object]:
    """By uid, a value that changes whenever the resource's status might."""
    limits = pool.limits(queues)
    seen = await snapshot(store, list(limits))
    await _configure(store, limits, seen.queues)
    groups = await store.groups.statuses([run.run_id(each) for each in runs])
    timetables = await store.schedules.statuses([schedule.metadata.uid for schedule in schedules])

    views: dict[str, object] = {}
    for queue in queues:
        counts = [_timeless(seen.queues[name]) for name in queue.served_queues]
        views[queue.metadata.uid] = counts, pool.workers_of(queue, seen.workers), seen.eviction_policy
    pools = [(queue.metadata.uid, queue.metadata.generation) for queue in queues], seen.workers
    for each in runs:
        waiting = each.status.holds("Reconciling")
        views[each.metadata.uid] = groups.get(run.run_id(each)), pools if waiting else None
    served = set(limits)
    for schedule in schedules:
        views[schedule.metadata.uid] = timetables.get(schedule.metadata.uid), served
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
    return replace(status, oldest_age=None, next_due=None, idle_for=None), oldest
