"""What a fault acts on, and where it is written down."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil
import redis

from chaos.archive import Archive
from chaos.fleet import Producer, Worker
from chaos.history import Effect, Fault
from chaos.topologies.base import LONGEST_WAIT, Topology
from dev.processes import Process, wait_until
from towline import RedisUnavailable

STALL_SECONDS = 1
PROBE_INTERVAL = 0.1


class Aborted(Exception):
    """The run is over, so a fault must not go on and start a process."""


class Stage[Servers: Topology]:
    def __init__(
        self, topology: Servers, workers: Sequence[Worker], producers: Sequence[Producer], archive: Archive
    ) -> None:
        self.archive = archive
        self.topology = topology
        self.workers = workers
        self.producers = producers
        self.store = topology.store(timeout=0)  # `until` does the waiting, since it can be aborted
        self.faults: list[Fault] = []
        self.over = threading.Event()

    def pause(self, seconds: float) -> None:
        if self.over.wait(seconds):
            raise Aborted

    def until[T](self, check: Callable[[], T | None], what: str, interval: float = 0.1) -> T:
        def check_unless_over() -> T | None:
            self.pause(0)
            with suppress(RedisUnavailable):
                return check()
            return None

        return wait_until(check_unless_over, what, timeout=LONGEST_WAIT, interval=interval)

    def busy_child_of(self, worker: Worker) -> psutil.Process:
        def find() -> psutil.Process | None:
            self.check_running(worker, *self.producers)
            return worker.busy_child()

        return self.until(find, f"{worker.name} to run a job")

    def check_running(self, *processes: Process) -> None:
        """Raises, with its log, for one that has exited."""
        for process in processes:
            process.wait_until(lambda: True, "nothing")

    def watch_for_stalls(self) -> None:
        """A machine that stands still is a fault too, though nobody injected it. Returns when all is over."""
        while not self.over.is_set():
            try:
                self._time_pings()
            except redis.RedisError:
                self.over.wait(PROBE_INTERVAL)

    def _time_pings(self) -> None:
        """Raises once the connection breaks, so that a restart of Redis never passes for a stall."""
        with self.topology.admin() as client:
            connection = client.connection_pool.get_connection()
            while not self.over.is_set():
                began = time.monotonic()
                time.sleep(PROBE_INTERVAL)
                connection.send_command("PING")
                connection.can_read(timeout=LONGEST_WAIT)
                connection.read_response()
                if (now := time.monotonic()) - began > STALL_SECONDS:
                    self.faults.append(Fault("stall", Effect.STALLS, began, now))
