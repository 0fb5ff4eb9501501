"""The process that `towline worker` starts. It answers signals and probes for the whole worker."""

import dataclasses
import signal
import time

from towline.diagnostics.logs import logger
from towline.execution.heartbeat import pod_name
from towline.model import ids
from towline.model.records import Trouble, WorkerInfo
from towline.outbox.relay import Relay
from towline.worker.settings import Settings
from towline.worker.supervisor import probes, process
from towline.worker.supervisor.incarnation import HUNG_AFTER
from towline.worker.supervisor.metrics import Metrics
from towline.worker.supervisor.processes import JobProcesses
from towline.worker.supervisor.state import State


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        state = State(settings.state_dir, settings.most_processes)
        self._settings = settings
        self._info = WorkerInfo(
            pod_name(),
            settings.queues,
            settings.concurrency,
            settings.pool,
            settings.revision,
            instance=ids.new_id(),
            relays=settings.database is not None,
            processes=settings.processes,
        )
        self._metrics = Metrics(lambda: state.crashes)
        self._processes = JobProcesses(settings, self._info, state, self._metrics)
        self._relay: Relay | None = None
        self._signals = 0
        self._last_tick = time.monotonic()

    def run(self) -> None:
        """Raises AppFailed, once the other job processes have drained."""
        process.adopt_orphans()
        signal.signal(signal.SIGTERM, self._on_signal)
        signal.signal(signal.SIGINT, self._on_signal)
        if self._settings.probe_port is not None:
            checks = {"/healthz": self._is_healthy, "/readyz": self._is_ready}
            probes.serve(self._settings.probe_port, checks, self._metrics.text)
        while not self._is_stopping:
            self._processes.keep_running()
            self._tick()
        self._drain()
        if self._relay:
            self._relay.stop()
        if self._processes.error:
            raise self._processes.error

    @property
    def _is_stopping(self) -> bool:
        return bool(self._signals or self._processes.error)

    def _tick(self) -> None:
        self._last_tick = time.monotonic()
        trouble = self._relay_trouble() or self._processes.trouble
        self._processes.say(
            dataclasses.replace(self._info, trouble=trouble, taking_jobs=not self._is_stopping)
        )
        self._processes.watch()

    def _drain(self) -> None:
        if self._processes.alive:
            logger.info("Stopping. Running jobs have %g s to finish.", self._settings.drain_seconds)
        while self._processes.alive:
            seconds = 0 if self._signals > 1 else max(self._settings.drain_seconds, 1)  # time to settle
            for each in self._processes.alive:
                each.stop(interrupt=True, within=seconds)
            self._tick()

    def _relay_trouble(self) -> Trouble | None:
        settings, store = self._settings, self._processes.store
        if self._relay is None and store and settings.database is not None:
            adaptive = settings.window_strategy == "Adaptive"
            self._relay = Relay(settings.database, store, retry_after=settings.retry_after, adaptive=adaptive)
            self._relay.start()
        return self._relay.trouble if self._relay else None

    def _on_signal(self, number: int, _: object) -> None:
        # Kubernetes may send SIGTERM twice, so only a second Ctrl-C means "now".
        self._signals = self._signals + 1 if number == signal.SIGINT else max(self._signals, 1)

    def _is_ready(self) -> bool:
        return self._processes.has_started and not self._is_stopping

    def _is_healthy(self) -> bool:
        is_hung = time.monotonic() - self._last_tick > HUNG_AFTER
        return not (is_hung or any(each.is_hung for each in self._processes.alive))
