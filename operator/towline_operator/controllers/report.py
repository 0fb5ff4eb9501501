"""Writes a status if it differs, and an Event if its reason does."""

import asyncio
import logging
import time
from datetime import UTC, datetime
from typing import Any

from towline.manifests.resource import Condition, Resource, Status
from towline_operator.cluster import EVENTS
from towline_operator.control.cache import Cache
from towline_operator.kube import Json, Kube, KubeError, NotFound

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 1


class Reporter:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._quiet: dict[str, asyncio.TimerHandle] = {}

    async def report(self, cache: Cache[Any], resource: Resource, status: Status) -> float | None:
        """Mere progress is written once a second at most. If it must wait, return for how long."""
        if status.to_json() == resource.status.to_json():
            return None
        metadata = resource.metadata
        before, after = resource.status.condition("Ready"), status.condition("Ready")
        assert after is not None
        transition = before is None or before.reason != after.reason
        only_progress = not transition and status.observed_generation == resource.status.observed_generation
        if only_progress and (quiet := self._quiet.get(metadata.uid)):
            return quiet.when() - asyncio.get_running_loop().time()

        body = {"metadata": as_read(resource), "status": status.to_json()}
        try:
            cache.put(await self._kube.apply(cache.kind, body, "status"))
        except NotFound:
            cache.drop(body)
            return None
        self._keep_quiet(metadata.uid)
        if transition:
            await self._announce(resource, after, warning=status.holds("Stalled"))
        return None

    def _keep_quiet(self, uid: str) -> None:
        if earlier := self._quiet.get(uid):
            earlier.cancel()
        self._quiet[uid] = asyncio.get_running_loop().call_later(PROGRESS_SECONDS, self._quiet.pop, uid)

    async def _announce(self, resource: Resource, ready: Condition, *, warning: bool) -> None:
        metadata = resource.metadata
        log.info(
            "%s %s/%s is %s: %r",
            resource.kind,
            metadata.namespace,
            metadata.name,
            ready.reason,
            ready.message,
            extra={
                "kind": resource.kind,
                "namespace": metadata.namespace,
                "resource": metadata.name,
                "reason": ready.reason,
            },
        )
        try:
            await self._kube.create(EVENTS, _event(resource, ready, warning=warning))
        except KubeError as error:
            log.warning("Could not record that as an Event: %s", error)


def as_read(resource: Resource) -> Json:
    """Metadata for a write that the API server refuses if the resource has changed since it was read."""
    metadata = resource.metadata
    return {
        "namespace": metadata.namespace,
        "name": metadata.name,
        "resourceVersion": metadata.resource_version,
    }


def _event(resource: Resource, ready: Condition, *, warning: bool) -> Json:
    metadata = resource.metadata
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return {
        # kubectl lists Events by name, so the name rises with time.
        "metadata": {"namespace": metadata.namespace, "name": f"{metadata.name}.{time.time_ns():x}"},
        "involvedObject": {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "namespace": metadata.namespace,
            "name": metadata.name,
            "uid": metadata.uid,
        },
        "type": "Warning" if warning else "Normal",
        "reason": ready.reason,
        "message": ready.message,
        "source": {"component": "towline"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
