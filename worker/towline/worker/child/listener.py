"""Waits for new jobs on a connection of its own, while the dispatcher must stay free to settle."""

import threading
import time
from collections.abc import Callable

from towline.errors import RedisError
from towline.worker.child.doorbell import Doorbell

RETRY_PAUSE = 0.25


class Listener:
    def __init__(self, wait_for_work: Callable[[], bool], doorbell: Doorbell) -> None:
        self.heard = False  # a queue may have a job. The dispatcher clears it
        self._wait_for_work = wait_for_work
        self._doorbell = doorbell
        self._asked = threading.Event()
        threading.Thread(target=self._run, name="towline-listener", daemon=True).start()

    @property
    def is_idle(self) -> bool:
        return not (self._asked.is_set() or self.heard)

    def listen(self) -> None:
        """Waits once, and then rings the doorbell."""
        self._asked.set()

    def _run(self) -> None:
        while self._asked.wait():
            try:
                self.heard |= self._wait_for_work()
            except RedisError:
                time.sleep(RETRY_PAUSE)
            else:
                self._asked.clear()
                self._doorbell.ring()
