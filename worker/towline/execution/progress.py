"""Shows Redis when each running job started and how far it has come, a few times a second."""

import contextlib
import threading
import time

from towline.errors import RedisError
from towline.model import wire
from towline.model.claims import Claim
from towline.model.records import Progress
from towline.store import Store, run_sync

INTERVAL = 0.1


class ProgressReporter:
    """A job only writes to a dict, so a quick one costs Redis nothing."""

    def __init__(self, store: Store, worker: str) -> None:
        self.running: dict[Claim, Progress | None] = {}
        self._store = store
        self._worker = worker
        self._shown: dict[Claim, Progress | None] = {}
        self._thread = threading.Lock()  # held while one runs

    def note(self, claim: Claim, progress: Progress | None) -> None:
        self.running[claim] = progress
        if not self._thread.locked():
            self._start()

    def _start(self) -> None:
        if self._thread.acquire(blocking=False):
            threading.Thread(target=self._run, name="towline-progress", daemon=True).start()

    def _run(self) -> None:
        while True:
            time.sleep(INTERVAL)
            with contextlib.suppress(RedisError):
                self._show(self.running.copy())
            if not (self.running or self._shown):
                break
        self._thread.release()
        if self.running:
            self._start()

    def _show(self, running: dict[Claim, Progress | None]) -> None:
        changes: dict[str, str | bool] = {
            claim.id.decode(): False for claim in self._shown.keys() - running.keys()
        }
        for claim, progress in running.items():
            if claim not in self._shown or self._shown[claim] != progress:
                changes[claim.id.decode()] = details_of(claim, progress).decode()
        if changes:
            run_sync(self._store.workers.report_progress(self._worker, changes))
        self._shown = running


def details_of(claim: Claim, progress: Progress | None, pod: bytes = b"") -> bytes:
    """As JSON, which `pod` is too. It is written by hand, since each job with `keep` needs it."""
    more = b',"pod":%b' % pod if pod else b""
    if progress:
        more += b',"progress":%b' % wire.to_json(progress).encode()
    return b'{"started":%d%b}' % (claim.delivery.redis_time_at(claim.started), more)
