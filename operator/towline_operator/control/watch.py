"""Keeps caches current, with kopf as the watch and nothing more."""

import asyncio
import logging
import ssl
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

import kopf
from kopf._cogs.structs.references import Insights  # `kopf.run` takes one, and has no public name for it

from towline_operator.control.cache import Cache
from towline_operator.kube import (
    NAMESPACES,
    PAGE_SIZE,
    REQUEST_SECONDS,
    Credentials,
    Kube,
    KubeError,
    Refused,
)

log = logging.getLogger(__name__)

RESYNC_SECONDS = 300
# Well within the minute for which kopf puts up with being refused.
RIGHTS_SECONDS = 5


class WatchEnded(Exception):
    """The caches can no longer be trusted."""


class Watch:
    """Of every namespace, or of the named ones for as long as the operator may read them.

    Deleting a namespace deletes the operator's rights in it, and that must not stop the work in the others.
    """

    def __init__(self, kube: Kube, caches: Sequence[Cache[Any]], named: frozenset[str] | None) -> None:
        self._kube = kube
        self._caches = caches
        self._named = named
        self._namespaces = named

    async def sync(self) -> None:
        await self._list(await self._readable())

    async def run(self) -> NoReturn:
        while True:
            insights = Insights()
            async with asyncio.TaskGroup() as tasks:
                watching = tasks.create_task(_watch(self._kube, self._caches, self._namespaces, insights))
                await self._resync_until_outdated(insights)
                watching.cancel()

    async def _resync_until_outdated(self, insights: Insights) -> None:
        watched, listed_at = self._namespaces, time.monotonic()
        while True:
            await asyncio.sleep(RIGHTS_SECONDS)
            try:
                readable = await self._readable()
                is_outdated = readable != watched or self._lacks_a_kind(insights)
                if is_outdated or time.monotonic() > listed_at + RESYNC_SECONDS:
                    await self._list(readable)
                    listed_at = time.monotonic()
                if is_outdated:
                    return
            except KubeError as error:
                log.warning("Could not list the watched objects again: %s", error)

    def _lacks_a_kind(self, insights: Insights) -> bool:
        """kopf asks for the kinds only once, and a starting API server leaves out the custom ones."""
        return insights.ready_resources.is_set() and len(insights.watched_resources) < len(self._caches)

    async def _list(self, namespaces: frozenset[str] | None) -> None:
        if namespaces is not None:
            for cache in self._caches:  # All at once, or a lost namespace would look like an emptied one.
                cache.keep_only(namespaces)
        for cache in self._caches:
            for scope in [None] if namespaces is None else namespaces:
                await cache.resync(self._kube.pages(cache.kind, scope), scope)
        for namespace in (self._namespaces or frozenset()).difference(namespaces or ()):
            log.warning(
                "The namespace %s is missing or closed. Create it and upgrade the release.", namespace
            )
        self._namespaces = namespaces

    async def _readable(self) -> frozenset[str] | None:
        if self._named is None:
            return None
        readable = set()
        for namespace in self._named:
            with suppress(Refused):
                if await self._kube.get(NAMESPACES, None, namespace):
                    readable.add(namespace)
        return frozenset(readable)


async def _watch(
    kube: Kube, caches: Sequence[Cache[Any]], namespaces: frozenset[str] | None, insights: Insights
) -> None:
    """kopf gets a thread and a loop of its own, or it would take over our signals and cancel our tasks."""
    if namespaces == frozenset():
        return
    registry, settings = _configure(kube, caches, asyncio.get_running_loop())
    stop = threading.Event()
    try:
        await asyncio.to_thread(
            kopf.run,
            registry=registry,
            settings=settings,
            insights=insights,
            standalone=True,
            clusterwide=namespaces is None,
            namespaces=sorted(namespaces or ()),
            stop_flag=stop,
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
    # An idle task holds its object's JSON, and a list starts one for each.
    settings.queueing.idle_timeout = 0.1
    # As long in all as kopf's own pauses, which grow until it would miss 21 s of an API server that is back.
    settings.networking.error_backoffs = [1, 1, 1, *[3] * 17]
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


class _ConnectionInfo(kopf.ConnectionInfo):
    def as_ssl_context(self) -> ssl.SSLContext:
        """It takes the same certificates as Kube does."""
        context = super().as_ssl_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context


def _connection(credentials: Credentials) -> kopf.ConnectionInfo:
    scheme, _, token = (credentials.authorization or "").partition(" ")
    return _ConnectionInfo(
        server=credentials.server,
        insecure=not credentials.verify,
        ca_path=credentials.ca_path,
        certificate_path=credentials.certificate_path,
        private_key_path=credentials.key_path,
        scheme=scheme or None,
        token=token or None,
    )
