"""Waits for the ends of any number of jobs, for a whole process, on two connections."""

import contextlib
import os
import threading
import time
from concurrent.futures import Future, InvalidStateError
from queue import Empty, SimpleQueue

from towline.errors import RedisError
from towline.model import ids
from towline.model.parts import parts
from towline.store import Ending, Store, run_sync

BLOCK_SECONDS = 5
RENEW_SECONDS = 30  # a failover may have lost a subscription
RETRY_PAUSE = 0.25

Awaited = Future[Ending | None]


class Waiter:
    """One thread subscribes and one listens. Both end once nothing has been awaited for a while."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._pid, self._lock = os.getpid(), threading.Lock()
        self._awaited: dict[str, set[Awaited]] = {}
        self._new: SimpleQueue[str] | None = None  # None while the threads are not running

    def watch(self, job_id: str) -> Awaited:
        """Its result is None if Redis cannot tell of that job's end. Cancel it once it is of no more use."""
        if self._pid != os.getpid():
            self._start_afresh()
        future = Awaited()
        future.add_done_callback(lambda _: self._forget(job_id, future))
        with self._lock:
            self._awaited.setdefault(job_id, set()).add(future)
            if self._new is None:
                self._new, name = SimpleQueue(), ids.new_id()
                for work in (self._subscribe, self._listen):
                    threading.Thread(
                        target=work, args=(name, self._new), name="towline-waiter", daemon=True
                    ).start()
            self._new.put(job_id)
        return future

    def _forget(self, job_id: str, future: Awaited) -> None:
        with self._lock:
            self._awaited.get(job_id, set()).discard(future)
            if not self._awaited.get(job_id):
                self._awaited.pop(job_id, None)

    def _answer(self, job_id: str, ending: Ending | None) -> None:
        with self._lock:
            futures = list(self._awaited.get(job_id, ()))
        for future in futures:
            with contextlib.suppress(InvalidStateError):
                future.set_result(ending)

    def _subscribe(self, name: str, new: SimpleQueue[str]) -> None:
        renew_at = time.monotonic() + RENEW_SECONDS
        while True:
            try:
                job_ids = [new.get(timeout=max(0, renew_at - time.monotonic()))]
                job_ids += [new.get() for _ in range(new.qsize())]
            except Empty:
                with self._lock:
                    job_ids, renew_at = list(self._awaited), time.monotonic() + RENEW_SECONDS
                    if not job_ids and new.empty():
                        self._new = None
                        return
            for part in parts(job_ids):
                try:
                    refused = run_sync(self._store.results.subscribe(name, part))
                except RedisError:  # each caller then asks for itself, and gets the error
                    refused = part
                for job_id in refused:
                    self._answer(job_id, None)

    def _listen(self, name: str, new: SimpleQueue[str]) -> None:
        seen, has_more = list[str](), False
        while self._new is new:
            try:
                endings, has_more = run_sync(
                    self._store.results.collect(name, seen, 0 if has_more else BLOCK_SECONDS)
                )
            except RedisError:
                time.sleep(RETRY_PAUSE)
                continue
            seen = list(endings)
            for job_id, ending in endings.items():
                self._answer(job_id, ending)
