"""The names and labels by which people and tools find what the operator makes."""

import hashlib
import json
from collections.abc import Mapping

from towline.manifests.resource import GROUP

REDIS_SECRET = "towline-redis"

MANAGED = {"app.kubernetes.io/managed-by": "towline"}
QUEUE_LABEL = f"{GROUP}/queue"
REVISION_LABEL = f"{GROUP}/revision"


def deployment_name(queue_name: str) -> str:
    return f"{queue_name}-workers"


def queue_of_deployment(name: str) -> str:
    return name.removesuffix(deployment_name(""))


def selector(labels: Mapping[str, str]) -> str:
    return ",".join(f"{name}={value}" for name, value in labels.items())


def digest(value: object) -> str:
    """A name for a JSON value that is short enough for a label."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
