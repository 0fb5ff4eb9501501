"""Keeps caches current, with kopf as the watch and nothing more."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from typing import Any, NoReturn

import kopf

from towline_operator.control.cache import Cache
from towline_operator.kube import PAGE_SIZE, REQUEST_SECONDS, Credentials, Kube, KubeError

log = logging.getLogger(__name__)

RESYNC_SECONDS = 300


class WatchEnded(Exception):
    """The caches can no longer be trusted."""


async def sync(kube: Kube, caches: Sequence[Cache[Any]]) -> None:
    for cache in caches:
        cache.resync(await kube.list(cache.kind))


async def resync_now_and_then(kube: Kube, caches: Sequence[Cache[Any]]) -> NoReturn:
    while True:
        await asyncio.sleep(RESYNC_SECONDS)
        try:
            await sync(kube, caches)
        except KubeError as error:
            log.warning("Could not list the watched objects again: %s", error)


async def watch(kube: Kube, caches: Sequence[Cache[Any]]) -> NoReturn:
    """kopf gets a thread and a loop of its own, or it would take over our signals and cancel our tasks."""
    registry, settings = _configure(kube, caches, asyncio.get_running_loop())
    stop = threading.Event()
    try:
        await asyncio.to_thread(
            kopf.run, registry=registry, settings=settings, standalone=True, clusterwide=True, stop_flag=stop
        )
    finally:
        stop.set()
    raise WatchEnded("The watch on the Kubernetes API ended.")


def _configure(
    kube: Kube, caches: Sequence[Cache[Any]], loop: asyncio.AbstractEventLoop
) -> tuple[kopf.OperatorRegistry, kopf.OperatorSettings]:
    registry = kopf.OperatorRegistry()
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # Scanning needs the right to list every CRD and namespace.
    settings.posting.enabled = False
    settings.persistence.finalizer = "towline.dev/unused"  # kopf strips its finalizer from what it sees.
    settings.process.ultimate_exiting_timeout = None
    settings.networking.connect_timeout = 10
    settings.networking.request_timeout = REQUEST_SECONDS
    settings.watching.chunk_size = PAGE_SIZE
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.ConnectionInfo:
        credentials = asyncio.run_coroutine_threadsafe(kube.credentials(), loop)
        return _connection(await asyncio.wrap_future(credentials))

    for cache in caches:
        _feed(cache, registry, settings, loop)
    return registry, settings


def _feed(
    cache: Cache[Any],
    registry: kopf.OperatorRegistry,
    settings: kopf.OperatorSettings,
    loop: asyncio.AbstractEventLoop,
) -> None:
    kind = cache.kind
    resource = kind.group, kind.version, kind.plural
    if kind.label_selector:
        settings.watching.label_selectors[resource] = kind.label_selector
    if kind.field_selector:
        settings.watching.field_selectors[resource] = kind.field_selector

    @kopf.on.event(*resource, id=kind.plural, registry=registry)
    async def forward(event: kopf.RawEvent, **_: Any) -> None:
        update = cache.drop if event["type"] == "DELETED" else cache.put
        loop.call_soon_threadsafe(update, dict(event["object"]))


def _connection(credentials: Credentials) -> kopf.ConnectionInfo:
    scheme, _, token = (credentials.authorization or "").partition(" ")
    return kopf.ConnectionInfo(
        server=credentials.server,
        insecure=not credentials.verify,
        ca_path=credentials.ca_path,
        certificate_path=credentials.certificate_path,
        private_key_path=credentials.key_path,
        scheme=scheme or None,
        token=token or None,
    )
