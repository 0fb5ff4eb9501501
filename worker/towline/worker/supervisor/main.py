"""Runs one incarnation of the child after another, until it is told to stop."""

import signal
import time
from collections.abc import Callable

from towline.diagnostics.logs import logger
from towline.errors import RedisError
from towline.model import ids
from towline.outbox.relay import Relay
from towline.store import Blame, Store, run_sync
from towline.worker.settings import Settings
from towline.worker.supervisor import probes, process
from towline.worker.supervisor.incarnation import EXIT_GRACE, Incarnation
from towline.worker.supervisor.metrics import Metrics
from towline.worker.table import SlotTable

RETRY_PAUSE = 0.5
HUNG_AFTER = 30


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._table = SlotTable.open(settings.state_dir, settings.concurrency)
        self._instance = ids.new_id()
        self._metrics = Metrics()
        self._relay: Relay | None = None
        self._signals = 0
        self._incarnation: Incarnation | None = None
        self._has_started = False
        self._last_tick = time.monotonic()
        self._last_complaint = ""
        # Dead incarnations whose claims have yet to go back. The first may be from before a container
        # restart.
        self._dead: dict[str, dict[str, Blame]] = {}
        if self._table.worker:
            self._dead[self._table.worker] = {job: Blame(cause="Crash") for job in self._table.running()}

    def run(self) -> None:
        process.adopt_orphans()
        signal.signal(signal.SIGTERM, self._on_signal)
        signal.signal(signal.SIGINT, self._on_signal)
        if self._settings.probe_port is not None:
            checks = {"/healthz": self._is_healthy, "/readyz": self._is_ready}
            probes.serve(self._settings.probe_port, checks, self._metrics.text)
        while not self._signals:
            self._live()
        if self._relay:
            self._relay.stop()

    def _live(self) -> None:
        incarnation = self._incarnation = Incarnation(
            self._settings, self._table, self._instance, self._metrics
        )
        try:
            while not incarnation.over:
                self._last_tick = time.monotonic()
                if self._signals:
                    self._stop(incarnation)
                elif incarnation.store and not incarnation.started and self._retire_dead(incarnation.store):
                    self._has_started |= self._try(incarnation.start)
                if incarnation.store and self._settings.database is not None:
                    incarnation.report(self._relay_from(self._settings.database, incarnation.store).trouble)
                incarnation.watch()
        finally:
            blamed = incarnation.end()
        if incarnation.store and incarnation.started:
            self._dead[incarnation.worker] = blamed
            self._retire_dead(incarnation.store)

    def _relay_from(self, database: str, store: Store) -> Relay:
        if self._relay is None:
            adaptive = self._settings.window_strategy == "Adaptive"
            self._relay = Relay(database, store, retry_after=self._settings.retry_after, adaptive=adaptive)
            self._relay.start()
        return self._relay

    def _stop(self, incarnation: Incarnation) -> None:
        if not incarnation.stopping:
            logger.info("Stopping. Running jobs have %g s to finish.", self._settings.drain_seconds)
        if self._signals > 1:
            incarnation.stop(0)
        elif not incarnation.started:
            incarnation.stop(EXIT_GRACE if incarnation.store else 0)
        else:
            incarnation.drain()

    def _retire_dead(self, store: Store) -> bool:
        def retire() -> None:
            for worker, blamed in list(self._dead.items()):
                run_sync(store.workers.retire(worker, blamed))
                del self._dead[worker]

        return self._try(retire)

    def _try(self, step: Callable[[], None]) -> bool:
        try:
            step()
        except RedisError as error:
            if str(error) != self._last_complaint:
                logger.warning("%s", error)
            self._last_complaint = str(error)
            time.sleep(RETRY_PAUSE)
            return False
        return True

    def _on_signal(self, number: int, _: object) -> None:
        # Kubernetes may send SIGTERM twice, so only a second Ctrl-C means "now".
        self._signals = self._signals + 1 if number == signal.SIGINT else max(self._signals, 1)

    def _is_ready(self) -> bool:
        return self._has_started and not self._signals

    def _is_healthy(self) -> bool:
        """A running job may stall the child for as long as its timeout allows. Nothing else may."""
        now, incarnation = time.monotonic(), self._incarnation
        should_turn = (
            incarnation and incarnation.started and not incarnation.stopping and not self._table.running()
        )
        return now - self._last_tick < HUNG_AFTER and not (
            should_turn and now - self._table.last_tick > HUNG_AFTER
        )
