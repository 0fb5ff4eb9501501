"""The kinds of object that the operator deals in, and its view of them."""

from typing import Any

from towline.manifests import Batch, Chain, Queue, Run, Schedule
from towline.manifests.resource import GROUP, VERSION
from towline_operator.control.cache import Cache
from towline_operator.desired.names import MANAGED, REDIS_SECRET, selector
from towline_operator.desired.pods import read_pod
from towline_operator.desired.secret import read_secret
from towline_operator.kube import Json, Kind, Kube

QUEUES = Kind("Queue", GROUP, VERSION, Queue.plural)
BATCHES = Kind("Batch", GROUP, VERSION, Batch.plural)
CHAINS = Kind("Chain", GROUP, VERSION, Chain.plural)
SCHEDULES = Kind("Schedule", GROUP, VERSION, Schedule.plural)
DEPLOYMENTS = Kind("Deployment", "apps", "v1", "deployments", label_selector=selector(MANAGED))
PODS = Kind("Pod", "", "v1", "pods", label_selector=selector(MANAGED))
SECRETS = Kind("Secret", "", "v1", "secrets", field_selector=f"metadata.name={REDIS_SECRET}")
EVENTS = Kind("Event", "", "v1", "events")
NAMESPACES = Kind("Namespace", "", "v1", "namespaces")


class Cluster:
    def __init__(self, kube: Kube) -> None:
        self.kube = kube
        self.queues = Cache(QUEUES, Queue.model_validate)
        self.runs = Cache[Run](BATCHES, Batch.model_validate), Cache[Run](CHAINS, Chain.model_validate)
        self.schedules = Cache(SCHEDULES, Schedule.model_validate)
        self.deployments = Cache(DEPLOYMENTS, _without_bulk)
        self.pods = Cache(PODS, read_pod)
        self.secrets = Cache(SECRETS, read_secret)

    @property
    def caches(self) -> list[Cache[Any]]:
        return [self.queues, *self.runs, self.schedules, self.deployments, self.pods, self.secrets]


def _without_bulk(deployment: Json) -> Json:
    metadata = {name: value for name, value in deployment["metadata"].items() if name != "managedFields"}
    return {"metadata": metadata, "status": deployment.get("status", {})}
