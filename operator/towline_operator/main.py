"""The `towline-operator` command: settings, wiring and health."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

from aiohttp import web

from towline_operator import controllers
from towline_operator.cluster import NAMESPACES, Cluster
from towline_operator.control import watch
from towline_operator.control.lease import Lease, Timing
from towline_operator.control.work_queue import WorkQueue
from towline_operator.kube import Kube, KubeError, NotFound
from towline_operator.settings import Settings, SettingsError
from towline_operator.tenants import Tenants


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("kopf").setLevel(logging.ERROR)
    try:
        with suppress(asyncio.CancelledError, KeyboardInterrupt):
            asyncio.run(_operate(Settings.from_environment(os.environ)))
    except (SettingsError, KubeError) as error:
        sys.exit(f"The operator cannot start. {error}")


async def _operate(settings: Settings) -> None:
    _cancel_on_sigterm()
    synced = asyncio.Event()
    async with (
        _serve_health(settings.port, synced),
        aclosing(await Kube.connect(settings.kubeconfig)) as kube,
        # A client of its own, so that a renewal never waits behind a burst of reconciling.
        aclosing(await Kube.connect(settings.kubeconfig)) as lease_kube,
    ):
        cluster, work = Cluster(kube), WorkQueue()
        controllers.connect(
            cluster, Tenants(cluster, settings.redis), work, await _installation(kube, settings)
        )
        await _first_sync(cluster)
        synced.set()
        # Every replica watches, so one that takes over has the work lined up.
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(watch.watch(kube, cluster.caches))
            tasks.create_task(watch.resync_now_and_then(kube, cluster.caches))
            tasks.create_task(Lease(lease_kube, settings.namespace, settings.lease, Timing()).lead(work.run))


def _cancel_on_sigterm() -> None:
    task = asyncio.current_task()
    assert task is not None
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)


async def _installation(kube: Kube, settings: Settings) -> str:
    """A name that outlives `helm uninstall`, and that differs between clusters which share a Redis."""
    namespace = await kube.get(NAMESPACES, None, settings.namespace)
    if namespace is None:
        raise SettingsError(f"TOWLINE_OPERATOR_NAMESPACE is {settings.namespace!r}. Create that namespace.")
    return f"{namespace['metadata']['uid']}/{settings.lease}"


async def _first_sync(cluster: Cluster) -> None:
    try:
        await watch.sync(cluster.kube, cluster.caches)
    except NotFound as error:
        raise SettingsError("Towline's CRDs are missing. Run `kubectl apply -f crds/`.") from error


@asynccontextmanager
async def _serve_health(port: int, synced: asyncio.Event) -> AsyncIterator[None]:
    """Neither probe depends on Redis or on the Lease: a replica that stands by is healthy."""

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok") if synced.is_set() else web.Response(status=503, text="starting")

    application = web.Application()
    application.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz)])
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, port=port).start()
        yield
    finally:
        await runner.cleanup()
