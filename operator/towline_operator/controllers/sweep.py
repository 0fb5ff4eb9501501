"""Discards the runs, schedules and limits whose resource is gone. So a deletion never has to wait."""

import logging
from collections.abc import Awaitable, Callable, Mapping

from towline.manifests import Run, Schedule
from towline.model.owners import Owner
from towline.store import Store
from towline_operator.cluster import Cluster
from towline_operator.desired import pool, run
from towline_operator.desired.blocked import Blocked
from towline_operator.desired.names import REDIS_SECRET
from towline_operator.tenants import Tenants

log = logging.getLogger(__name__)

SWEEP_SECONDS = 60
BLOCKED_SECONDS = 2


class Sweeper:
    def __init__(self, cluster: Cluster, tenants: Tenants, installation: str) -> None:
        self._cluster = cluster
        self._tenants = tenants
        self._installation = installation
        self._caches = {cache.kind.name: cache for cache in cluster.caches}

    async def sweep(self, namespace: str, _: str) -> float | None:
        if self._cluster.secrets.get(namespace, REDIS_SECRET) is None:
            return None
        try:
            async with self._tenants.store(namespace) as store:
                await self._sweep(namespace, await store.groups.owners(), store.groups.discard)
                await self._sweep(namespace, await store.schedules.owners(), store.schedules.discard)
                await self._lift_limits(namespace, store)
        except Blocked:
            return BLOCKED_SECONDS
        return SWEEP_SECONDS

    async def _sweep(
        self, namespace: str, owners: Mapping[str, str], discard: Callable[[str], Awaitable[None]]
    ) -> None:
        for stored_id, text in owners.items():
            owner = Owner.parse(text)
            if await self._is_orphan(namespace, stored_id, owner):
                log.info("%s %s/%s is gone: discarding it in Redis", owner.kind, namespace, owner.name)
                await discard(stored_id)

    async def _lift_limits(self, namespace: str, store: Store) -> None:
        statuses, workers = await store.queues.statuses(), pool.taking_jobs(await store.workers.statuses())
        for name in pool.left_behind(statuses, self._cluster.queues.within(namespace).values(), workers):
            await store.queues.configure(name)

    async def _is_orphan(self, namespace: str, stored_id: str, owner: Owner) -> bool:
        cache = self._caches.get(owner.kind)
        if owner.installation != self._installation or cache is None:
            return False
        if _holds(cache.get(namespace, owner.name), stored_id):
            return False
        body = await self._cluster.kube.get(cache.kind, namespace, owner.name)
        return body is None or not _holds(cache.read(body), stored_id)


def _holds(resource: Run | Schedule | None, stored_id: str) -> bool:
    if resource is None or resource.metadata.deletion_timestamp:
        return False
    return stored_id == (resource.metadata.uid if isinstance(resource, Schedule) else run.run_id(resource))
