"""Keeps a Queue's Deployment as it should be, and its status true."""

from dataclasses import replace
from datetime import UTC, datetime

from towline.manifests import Queue
from towline.manifests.conditions import Summary, reconciling, stalled
from towline_operator.cluster import DEPLOYMENTS, Cluster
from towline_operator.controllers.report import Reporter
from towline_operator.controllers.scaler import Scaler
from towline_operator.desired import deployment as desired
from towline_operator.desired.blocked import Blocked
from towline_operator.desired.names import deployment_name, digest
from towline_operator.desired.pool import Pool, Snapshot
from towline_operator.desired.queue import MOST_KEYS, blocked_status, observed_status
from towline_operator.kube import Json, Refused
from towline_operator.tenants import Tenants, snapshot

# Nothing announces that a foreign Deployment has gone, or that an admission policy has changed.
BLOCKED_SECONDS = 10


class QueueController:
    def __init__(self, cluster: Cluster, tenants: Tenants, reporter: Reporter, scaler: Scaler) -> None:
        self._cluster = cluster
        self._tenants = tenants
        self._reporter = reporter
        self._scaler = scaler
        self._applied: dict[tuple[str, str], str] = {}

    async def reconcile(self, namespace: str, name: str) -> float | None:
        queues = self._cluster.queues
        queue = queues.get(namespace, name)
        if queue is None or queue.metadata.deletion_timestamp:
            self._applied.pop((namespace, name), None)
            self._scaler.forget(namespace, name)
            return None
        seen, pool = await self._look(queue), Pool()
        try:
            pool, again = await self._keep_pool(queue, seen if isinstance(seen, Snapshot) else None)
        except Blocked as blocked:
            seen = blocked.summary
        if isinstance(seen, Snapshot):
            status = observed_status(queue, pool, seen, datetime.now(UTC))
        else:
            status, again = blocked_status(queue, pool, seen, datetime.now(UTC)), BLOCKED_SECONDS
        return await self._reporter.report(queues, queue, status) or again

    async def _look(self, queue: Queue) -> Snapshot | Summary:
        """It does not raise, because an edit must reach the Deployment while Redis is away."""
        try:
            async with self._tenants.store(queue.metadata.namespace) as store:
                seen = await snapshot(store, queue.served_queues)
                waiting = [name for name, status in seen.queues.items() if status.runnable + status.parked]
                busiest = [key for name in waiting for key in await store.limits.busiest(name, MOST_KEYS)]
                return replace(seen, busiest=busiest)
        except Blocked as blocked:
            return blocked.summary

    async def _keep_pool(self, queue: Queue, seen: Snapshot | None) -> tuple[Pool, float | None]:
        namespace, name = queue.metadata.namespace, queue.metadata.name
        deployment = self._cluster.deployments.get(namespace, deployment_name(name))
        owned = deployment if deployment and _owner(deployment).get("uid") == queue.metadata.uid else None
        if queue.spec.template is None:
            self._scaler.forget(namespace, name)
            if owned:
                await self._cluster.kube.delete(DEPLOYMENTS, owned)
            return Pool(), None

        pods, current = self._cluster.pods_of(queue), owned["spec"]["replicas"] if owned else 0
        replicas, again = self._scaler.decide(queue, current, pods, seen)
        if seen and 0 < replicas < current:
            await self._scaler.spare_busy_pods(namespace, pods, seen)
        revision = desired.revision(queue, (await self._tenants.secret(namespace)).digest)
        wanted = desired.deployment(queue, revision, replicas)
        if deployment is None or self._applied.get((namespace, name)) != _fingerprint(wanted, deployment):
            deployment = await self._apply(queue, wanted)
            self._applied[namespace, name] = _fingerprint(wanted, deployment)
        return Pool(revision, deployment, pods, replicas), again

    async def _apply(self, queue: Queue, wanted: Json) -> Json:
        kube = self._cluster.kube
        if live := await kube.get(DEPLOYMENTS, queue.metadata.namespace, wanted["metadata"]["name"]):
            _check_owned(live, queue)
        try:
            deployment = await kube.apply(DEPLOYMENTS, wanted)
        except Refused as error:
            message = f"The Deployment is refused. Correct spec.template, or the policy in the way: {error}"
            raise Blocked(stalled("DeploymentRefused", message)) from error
        self._cluster.deployments.put(deployment)
        return deployment


def _fingerprint(wanted: Json, live: Json) -> str:
    """While this stays as the last apply left it, another would change nothing.

    The specs cannot simply be compared, since the server rewrites values: a cpu of 0.5 reads back as 500m.
    """
    marks = [live["metadata"].get(field) for field in ("uid", "generation", "labels", "ownerReferences")]
    return digest([wanted, marks])


def _owner(deployment: Json) -> Json:
    owners = deployment["metadata"].get("ownerReferences", [])
    return next((owner for owner in owners if owner.get("controller")), {})


def _check_owned(deployment: Json, queue: Queue) -> None:
    owner, name = _owner(deployment), deployment["metadata"]["name"]
    if owner.get("uid") == queue.metadata.uid:
        return
    if (owner.get("kind"), owner.get("name")) == (queue.kind, queue.metadata.name):
        message = f"The Deployment {name} of an earlier Queue of this name is about to be deleted."
        raise Blocked(reconciling("RollingOut", message))
    message = f"The Deployment {name} exists, and this Queue does not own it. Delete it, or rename the Queue."
    raise Blocked(stalled("DeploymentNotOwned", message))
