"""Decides how many pods a pool has, and sees to it that idle ones are the first to go."""

import asyncio
import logging
import time
from collections.abc import Sequence

from towline.manifests import Queue
from towline_operator.cluster import PODS, Cluster
from towline_operator.desired import replicas
from towline_operator.desired.pods import DELETION_COST, Pod
from towline_operator.desired.pool import Snapshot, busy_pods
from towline_operator.kube import NotFound, Refused

log = logging.getLogger(__name__)


class Scaler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._sizes: dict[tuple[str, str], replicas.Size] = {}

    def decide(
        self, queue: Queue, current: int, pods: Sequence[Pod], seen: Snapshot | None
    ) -> tuple[int, float | None]:
        """The pods that are wanted, and the seconds after which to ask again."""
        key, autoscale = (queue.metadata.namespace, queue.metadata.name), queue.spec.autoscale
        if autoscale is None:
            self.forget(*key)
            return queue.spec.num_workers, None
        before = self._sizes.get(key)
        if seen is None:  # While Redis is away, nobody can tell which pods are busy.
            return replicas.within_bounds(before.pods if before else current, autoscale), None
        now, load = time.monotonic(), replicas.load(seen.served_by(queue), len(busy_pods(pods, seen)))
        size = self._sizes[key] = replicas.resize(
            before or replicas.found(current, load, now), load, autoscale, queue.spec.concurrency, now
        )
        return size.pods, replicas.seconds_to_shrink(size, autoscale, now)

    async def spare_busy_pods(self, namespace: str, pods: Sequence[Pod], seen: Snapshot) -> None:
        """For just before a scale-in. A pod that takes a job after this still gets to finish it."""
        costs = ((pod, str(seen.claims.get(pod.name, 0))) for pod in pods if not pod.leaving)
        await asyncio.gather(
            *(self._set_cost(namespace, pod, cost) for pod, cost in costs if cost != pod.deletion_cost)
        )

    def forget(self, namespace: str, name: str) -> None:
        self._sizes.pop((namespace, name), None)

    def forget_all(self) -> None:
        self._sizes.clear()

    async def _set_cost(self, namespace: str, pod: Pod, cost: str) -> None:
        metadata = {"namespace": namespace, "name": pod.name, "annotations": {DELETION_COST: cost}}
        try:
            self._cluster.pods.put(await self._cluster.kube.merge(PODS, {"metadata": metadata}))
        except NotFound:
            pass
        except Refused as error:
            log.warning("Scale-in may take the pod %s/%s, busy or not: %s", namespace, pod.name, error)
