"""Looks for work for the pools that are at zero, more often and more cheaply than the poll."""

from collections.abc import Callable

from towline.manifests import Queue
from towline_operator.cluster import Cluster
from towline_operator.desired import replicas
from towline_operator.desired.blocked import Blocked
from towline_operator.tenants import Tenants

# Blocking on the wake-up key would take tokens from other pools' workers, and would miss a dead one's jobs.
LOOK_SECONDS = 0.3
BLOCKED_SECONDS = 1


def is_asleep(queue: Queue) -> bool:
    return queue.spec.autoscale is not None and queue.status.wanted_workers == 0


class Waker:
    def __init__(self, cluster: Cluster, tenants: Tenants, wake: Callable[[Queue], None]) -> None:
        self._cluster = cluster
        self._tenants = tenants
        self._wake = wake

    async def look(self, namespace: str, _: str) -> float | None:
        sleepers = list(filter(is_asleep, self._cluster.queues.within(namespace).values()))
        if not sleepers:
            return None
        try:
            async with self._tenants.store(namespace) as store:
                statuses = await store.queues.statuses([name for it in sleepers for name in it.served_queues])
        except Blocked:
            return BLOCKED_SECONDS
        for queue in sleepers:
            if replicas.demand(statuses[name] for name in queue.served_queues):
                self._wake(queue)
        return LOOK_SECONDS
