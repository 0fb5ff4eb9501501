"""Wakes the dispatcher from another thread."""

from queue import Empty, SimpleQueue


class Doorbell:
    """Like a threading.Event that clears itself, at a tenth of the cost. A ring before the wait is kept."""

    def __init__(self) -> None:
        self._rings: SimpleQueue[None] = SimpleQueue()

    def ring(self) -> None:
        if self._rings.empty():
            self._rings.put(None)

    def wait(self, timeout: float) -> None:
        try:
            self._rings.get(timeout=max(0, timeout))
        except Empty:
            return
