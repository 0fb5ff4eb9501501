"""The `towline-operator` command: settings and wiring."""

import asyncio
import logging
import os
import signal
import sys
from contextlib import aclosing, suppress

from towline.diagnostics import logs
from towline_operator import controllers, endpoints
from towline_operator.accounts import Accounts
from towline_operator.cluster import Cluster, installation_of
from towline_operator.control.lease import Lease, Timing
from towline_operator.control.watch import Watch
from towline_operator.control.work_queue import WorkQueue
from towline_operator.kube import Kube, KubeError, NotFound
from towline_operator.metrics import Metrics
from towline_operator.settings import Settings, SettingsError, in_pod


def main() -> None:
    logs.configure("json" if in_pod(os.environ) else "text")
    logging.getLogger("kopf").setLevel(logging.ERROR)
    try:
        with suppress(asyncio.CancelledError, KeyboardInterrupt):
            asyncio.run(_operate(Settings.from_environment(os.environ)))
    except (SettingsError, KubeError) as error:
        sys.exit(f"The operator cannot start. {error}")


async def _operate(settings: Settings) -> None:
    _cancel_on_sigterm()
    async with (
        aclosing(await Kube.connect(settings.kubeconfig)) as kube,
        # A client of its own, so that a renewal never waits behind a burst of reconciling.
        aclosing(await Kube.connect(settings.kubeconfig)) as lease_kube,
    ):
        cluster, work, synced = Cluster(kube), WorkQueue(), asyncio.Event()
        metrics, watch = Metrics(cluster, work), Watch(kube, cluster.caches, settings.watched)
        async with endpoints.serve(settings.port, synced, metrics):
            installation = await _installation(kube, settings)
            accounts = Accounts(kube, settings.redis, settings, installation) if settings.redis else None
            lead = controllers.connect(cluster, accounts, work, metrics, installation)
            await _first_sync(watch)
            synced.set()
            # Every replica watches, so one that takes over has the work lined up.
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(watch.run())
                tasks.create_task(Lease(lease_kube, settings.namespace, settings.lease, Timing()).lead(lead))


def _cancel_on_sigterm() -> None:
    task = asyncio.current_task()
    assert task is not None
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)


async def _installation(kube: Kube, settings: Settings) -> str:
    if installation := await installation_of(kube, settings):
        return installation
    raise SettingsError(f"TOWLINE_OPERATOR_NAMESPACE is {settings.namespace!r}. Create that namespace.")


async def _first_sync(watch: Watch) -> None:
    try:
        await watch.sync()
    except NotFound as error:
        raise SettingsError("Towline's CRDs are missing. Run `kubectl apply -f crds/`.") from error
