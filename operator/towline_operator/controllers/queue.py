"""Keeps a Queue's Deployment as it should be, and its status true."""

from datetime import UTC, datetime
from http import HTTPStatus

from towline.manifests import Queue
from towline.manifests.conditions import reconciling, stalled
from towline_operator.cluster import DEPLOYMENTS, Cluster
from towline_operator.controllers.report import Reporter
from towline_operator.desired import deployment as desired
from towline_operator.desired.blocked import Blocked
from towline_operator.desired.names import deployment_name, digest
from towline_operator.desired.pool import Pool, blocked_status, observed_status
from towline_operator.kube import Json, KubeError
from towline_operator.tenants import Tenants, snapshot

# Nothing announces that a foreign Deployment has gone, or that an admission policy has changed.
BLOCKED_SECONDS = 10


class QueueController:
    def __init__(self, cluster: Cluster, tenants: Tenants, reporter: Reporter) -> None:
        self._cluster = cluster
        self._tenants = tenants
        self._reporter = reporter
        self._applied: dict[tuple[str, str], str] = {}

    async def reconcile(self, namespace: str, name: str) -> float | None:
        queues = self._cluster.queues
        queue = queues.get(namespace, name)
        if queue is None or queue.metadata.deletion_timestamp:
            self._applied.pop((namespace, name), None)
            return None
        try:
            pool = await self._keep_pool(queue)
            async with self._tenants.store(namespace) as store:
                seen = await snapshot(store, queue.served_queues)
        except Blocked as blocked:
            status = blocked_status(queue, blocked.verdict, datetime.now(UTC))
            return await self._reporter.report(queues, queue, status) or BLOCKED_SECONDS
        return await self._reporter.report(
            queues, queue, observed_status(queue, pool, seen, datetime.now(UTC))
        )

    async def _keep_pool(self, queue: Queue) -> Pool:
        namespace, name = queue.metadata.namespace, queue.metadata.name
        cached = self._cluster.deployments.get(namespace, deployment_name(name))
        if queue.spec.template is None:
            if cached and _owner(cached).get("uid") == queue.metadata.uid:
                await self._cluster.kube.delete(DEPLOYMENTS, cached)
            return Pool()

        revision = desired.revision(queue, (await self._tenants.secret(namespace)).digest)
        wanted = desired.deployment(queue, revision)
        deployment = cached
        if cached is None or self._applied.get((namespace, name)) != _fingerprint(wanted, cached):
            deployment = await self._apply(queue, wanted)
            self._applied[namespace, name] = _fingerprint(wanted, deployment)
        pods = sorted(self._cluster.pods.within(namespace).items())
        return Pool(revision, deployment, [pod for _, pod in pods if pod.queue == name])

    async def _apply(self, queue: Queue, wanted: Json) -> Json:
        kube = self._cluster.kube
        if live := await kube.get(DEPLOYMENTS, queue.metadata.namespace, wanted["metadata"]["name"]):
            _check_owned(live, queue)
        try:
            deployment = await kube.apply(DEPLOYMENTS, wanted)
        except KubeError as error:
            if not _is_refusal(error):
                raise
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


def _is_refusal(error: KubeError) -> bool:
    refusals = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)
    # Server-side apply reports an unknown or mistyped field as an internal error.
    return error.status in refusals or "failed to create typed patch object" in str(error)
