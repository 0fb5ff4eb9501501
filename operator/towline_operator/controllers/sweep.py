"""Cancels the runs whose resource is gone. With no finalizers, deleting never waits for the operator."""

import logging

from towline.manifests import Batch
from towline_operator.cluster import BATCHES, Cluster
from towline_operator.desired import run
from towline_operator.desired.conditions import Blocked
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

    async def sweep(self, namespace: str, _: str) -> float | None:
        if self._cluster.secrets.get(namespace, REDIS_SECRET) is None:
            return None
        try:
            async with self._tenants.store(namespace) as store:
                for run_id, text in (await store.groups.owners()).items():
                    owner = run.Owner.parse(text)
                    if await self._is_orphan(namespace, run_id, owner):
                        log.info("%s %s/%s is gone: discarding its run", owner.kind, namespace, owner.name)
                        await store.groups.discard(run_id)
        except Blocked:
            return BLOCKED_SECONDS
        return SWEEP_SECONDS

    async def _is_orphan(self, namespace: str, run_id: str, owner: run.Owner) -> bool:
        if (owner.installation, owner.kind) != (self._installation, BATCHES.name):
            return False
        if _holds(self._cluster.batches.get(namespace, owner.name), run_id):
            return False
        body = await self._cluster.kube.get(BATCHES, namespace, owner.name)
        return body is None or not _holds(Batch.model_validate(body), run_id)


def _holds(batch: Batch | None, run_id: str) -> bool:
    return batch is not None and not batch.metadata.deletion_timestamp and run.run_id(batch) == run_id
