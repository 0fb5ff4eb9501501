"""Starts a Batch's run exactly once, passes on its controls, and keeps its status true.

A run starts in three steps, each safe to repeat: reserve an empty group, stamp its id on the resource, and
fill the group. So a stamp with no group means that Redis lost the run, and never that it has yet to start.
"""

from datetime import UTC, datetime

from towline import plans, records
from towline.manifests import Batch, Queue
from towline.manifests.group import RUN_ANNOTATION, GroupStatus
from towline.store import Store
from towline_operator.cluster import BATCHES, QUEUES, Cluster
from towline_operator.controllers.report import Reporter, as_read
from towline_operator.desired import deployment, pool, run, seal
from towline_operator.desired.conditions import Blocked, failed, reconciling, stalled
from towline_operator.desired.run import Owner
from towline_operator.tenants import Tenants, workers_taking_jobs

# Not every obstacle announces its end: a full Redis does not.
BLOCKED_SECONDS = 10

STATE_LOST = failed(
    "StateLost",
    "Redis no longer has this run, so it is unknown which jobs ran. To run them all again, delete the "
    f"resource and create it without the annotation {RUN_ANNOTATION}.",
)


class GroupController:
    def __init__(self, cluster: Cluster, tenants: Tenants, reporter: Reporter, installation: str) -> None:
        self._cluster = cluster
        self._tenants = tenants
        self._reporter = reporter
        self._installation = installation

    async def reconcile(self, namespace: str, name: str) -> float | None:
        batch = self._cluster.batches.get(namespace, name)
        if batch is None or batch.metadata.deletion_timestamp:
            return None
        try:
            status, again = await self._step(batch), None
        except Blocked as blocked:
            status = run.blocked_status(batch, blocked.verdict, datetime.now(UTC))
            again = None if status.holds("Finished") else BLOCKED_SECONDS
        if status is None:
            return None
        return await self._reporter.report(self._cluster.batches, batch, status) or again

    async def _step(self, batch: Batch) -> GroupStatus | None:
        """Each write to the resource wakes this again, for the next step."""
        recorded = run.recorded_run(batch)
        if recorded and recorded != batch.metadata.annotations.get(RUN_ANNOTATION):
            await self._stamp(batch)  # `kubectl replace` drops the stamp, and a backup needs it.
            return None
        if seal.is_edited(batch):
            return run.edited_status(batch, datetime.now(UTC))
        if batch.status.holds("Complete") or (run.is_settled(batch) and not recorded):
            return run.unchanged_status(batch)
        if not recorded:
            await self._reserve(batch)
            await self._stamp(batch)
            return None
        if batch.status.spec_digest is None:
            raise Blocked(run.STARTING)  # Reporting that seals the spec, before any job is written.
        return run.observed_status(batch, await self._follow(batch, recorded), datetime.now(UTC))

    async def _reserve(self, batch: Batch) -> None:
        if batch.spec.cancel:
            raise Blocked(run.CANCELLED)
        _plan(batch)  # A spec that can never run should fail now, and not after waiting for a Queue.
        async with self._tenants.store(batch.metadata.namespace) as store:
            await self._check_queues(batch, store)
            await store.groups.reserve(run.run_id(batch), self._owner(batch), batch.spec.retry_generation)

    async def _stamp(self, batch: Batch) -> None:
        metadata = as_read(batch) | {"annotations": {RUN_ANNOTATION: run.run_id(batch)}}
        self._cluster.batches.put(await self._cluster.kube.merge(BATCHES, {"metadata": metadata}))

    async def _follow(self, batch: Batch, run_id: str) -> records.GroupStatus:
        async with self._tenants.store(batch.metadata.namespace) as store:
            group = await self._find(batch, store, run_id)
            cancel = batch.spec.cancel and not (group.cancelled or group.finished)
            retry = group.finished and run.wants_retry(batch, group.retry_generation)
            if cancel:
                await store.groups.cancel(run_id)
            elif retry or group.filling:
                await self._check_queues(batch, store)
            if group.filling:
                await store.groups.fill(run_id, _plan(batch))
            if retry:
                await store.groups.retry(run_id, batch.spec.retry_generation)
            return await self._find(batch, store, run_id) if cancel or retry or group.filling else group

    async def _find(self, batch: Batch, store: Store, run_id: str) -> records.GroupStatus:
        group = (await store.groups.statuses([run_id])).get(run_id)
        if group is None or group.owner is None:
            raise Blocked(STATE_LOST)
        if group.filling and batch.status.run:  # Redis has gone back to a time before the run started.
            raise Blocked(STATE_LOST)
        if (owner := Owner.parse(group.owner)).name != batch.metadata.name:
            raise Blocked(
                stalled(
                    "RunNotOwned",
                    f"The annotation {RUN_ANNOTATION} was copied from the {owner.kind} {owner.name}. "
                    "Remove it to start a run of this one's own.",
                )
            )
        if owner.installation != self._installation:  # It was restored to another cluster.
            await store.groups.transfer(run_id, self._owner(batch))
        return group

    async def _check_queues(self, batch: Batch, store: Store) -> None:
        """Jobs must not start on the old code when a Queue and a Batch are applied together."""
        namespace = batch.metadata.namespace
        serving = await self._queues_serving(namespace, batch.spec.named_queues)
        if unserved := batch.spec.named_queues.difference(*(queue.served_queues for queue in serving)):
            names = ", ".join(sorted(unserved))
            message = (
                f"No Queue in the namespace {namespace} serves {names}. Create one, and this will start."
            )
            raise Blocked(reconciling("QueueNotFound", message))
        secret, workers = await self._tenants.secret(namespace), await workers_taking_jobs(store)
        for queue in serving:
            if queue.spec.template and pool.outdated(
                queue, deployment.revision(queue, secret.digest), workers
            ):
                message = f"It starts once the old pods of the Queue {queue.metadata.name} stop taking jobs."
                raise Blocked(reconciling("QueueRollingOut", message))

    async def _queues_serving(self, namespace: str, names: set[str]) -> list[Queue]:
        """Read afresh, because news of a Batch can overtake news of the Queue that was applied before it."""
        cached = self._cluster.queues.within(namespace)
        candidates = sorted(name for name, queue in cached.items() if names.intersection(queue.served_queues))
        bodies = [await self._cluster.kube.get(QUEUES, namespace, name) for name in candidates]
        return [Queue.model_validate(body) for body in bodies if body]

    def _owner(self, batch: Batch) -> str:
        return str(Owner(self._installation, batch.kind, batch.metadata.name))


def _plan(batch: Batch) -> plans.Group:
    try:
        return seal.as_written(batch).to_plan()
    except ValueError as error:
        message = f"{error} Then delete the resource and create it again."
        raise Blocked(failed("InvalidSpec", message)) from error
