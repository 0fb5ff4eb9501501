"""Each controller observes, lets `desired` decide, and writes the difference."""

from towline.manifests import Batch, Queue
from towline_operator.cluster import Cluster
from towline_operator.control.cache import Change
from towline_operator.control.work_queue import WorkQueue
from towline_operator.controllers.group import GroupController
from towline_operator.controllers.poll import Poller
from towline_operator.controllers.queue import QueueController
from towline_operator.controllers.report import Reporter
from towline_operator.controllers.sweep import Sweeper
from towline_operator.desired.names import queue_of_deployment
from towline_operator.desired.pods import Pod
from towline_operator.desired.secret import RedisSecret
from towline_operator.kube import Json
from towline_operator.tenants import Tenants


def connect(cluster: Cluster, tenants: Tenants, work: WorkQueue, installation: str) -> None:
    """Say which change wakes which controller."""
    reporter = Reporter(cluster.kube)
    queues = QueueController(cluster, tenants, reporter).reconcile
    batches = GroupController(cluster, tenants, reporter, installation).reconcile
    sweep = Sweeper(cluster, tenants, installation).sweep
    poll = Poller(
        cluster,
        tenants,
        wake_queue=lambda namespace, name: work.wake(queues, namespace, name),
        wake_batch=lambda namespace, name: work.wake(batches, namespace, name),
    ).poll

    def on_queue(change: Change[Queue]) -> None:
        work.wake(queues, change.namespace, change.name)
        if change.deleted or change.value.metadata.generation != change.value.status.observed_generation:
            work.wake(poll, change.namespace)

    def on_batch(change: Change[Batch]) -> None:
        work.wake(batches, change.namespace, change.name)
        if change.deleted or change.value.metadata.deletion_timestamp:
            work.wake(sweep, change.namespace)

    def on_deployment(change: Change[Json]) -> None:
        work.wake(queues, change.namespace, queue_of_deployment(change.name))

    def on_pod(change: Change[Pod]) -> None:
        work.wake(queues, change.namespace, change.value.queue)

    def on_secret(change: Change[RedisSecret]) -> None:
        work.wake(poll, change.namespace)
        work.wake(sweep, change.namespace)
        for name in cluster.queues.within(change.namespace):
            work.wake(queues, change.namespace, name)
        for name in cluster.batches.within(change.namespace):
            work.wake(batches, change.namespace, name)

    cluster.queues.subscribe(on_queue)
    cluster.batches.subscribe(on_batch)
    cluster.deployments.subscribe(on_deployment)
    cluster.pods.subscribe(on_pod)
    cluster.secrets.subscribe(on_secret)
