"""Runs due jobs in the calling process, one at a time."""

import asyncio
import contextvars
import os
import threading
import time
from collections.abc import Sequence

from towline.client.connection import Client
from towline.define.registry import Registry
from towline.execution.attempt import aattempt, attempt
from towline.execution.context import WorkerContext
from towline.execution.fetcher import Fetcher
from towline.execution.heartbeat import Heartbeat, pod_name
from towline.execution.hooks import Hooks
from towline.execution.loop import run_on, start_loop, stop_loop
from towline.execution.window import LOOKAHEAD, Window
from towline.model import ids, units
from towline.model.claims import Claim, Outcome
from towline.model.records import WorkerInfo
from towline.store import FetchRequest, FetchResult, HeartbeatReply, run_sync

RETRY_AFTER = 15
SILENCE_CHECK_INTERVAL = 0.2


class Drainer:
    """An application's drains, which share one run of its startup hooks and one event loop."""

    def __init__(self, registry: Registry, client: Client) -> None:
        self._registry = registry
        self._client = client
        self._lock = threading.RLock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._pid = os.getpid()
        self._started = False

    def drain(self, queues: Sequence[str], raise_errors: bool) -> int:
        return self._run(Drain(self._registry, self._client, self._own_loop(), queues, raise_errors))

    async def adrain(self, queues: Sequence[str], raise_errors: bool) -> int:
        drain = Drain(self._registry, self._client, asyncio.get_running_loop(), queues, raise_errors)
        try:
            return await asyncio.to_thread(self._run, drain)
        finally:
            drain.context.stopping = True

    def close(self) -> None:
        if self._started:
            self._shut_down(self._own_loop())
        if loop := self._loop:
            self._loop = None
            stop_loop(loop)

    async def aclose(self) -> None:
        await asyncio.to_thread(self._shut_down, asyncio.get_running_loop())
        self.close()

    def _own_loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._pid != os.getpid():  # the loop's thread did not survive the fork
                self._loop, self._pid = None, os.getpid()
            self._loop = self._loop or start_loop()
            return self._loop

    def _run(self, drain: Drain) -> int:
        with self._lock:
            if not self._started:
                drain.hooks.startup()
                self._started = True
        return drain.run()

    def _shut_down(self, loop: asyncio.AbstractEventLoop) -> None:
        with self._lock:
            if self._started:
                self._started = False
                Hooks(self._registry, loop).shutdown()


class Drain:
    """One drain. To Redis it is a worker with one slot.

    If `adaptive`, it claims short jobs ahead, as a worker does, and so keeps no strict order.
    """

    def __init__(
        self,
        registry: Registry,
        client: Client,
        loop: asyncio.AbstractEventLoop,
        queues: Sequence[str],
        raise_errors: bool,
        adaptive: bool = False,
    ) -> None:
        self.hooks = Hooks(registry, loop)
        self.context = WorkerContext(client, ids.new_id(), pod_name(), self._is_halted, loop)
        self._jobs = registry.jobs
        self._store = client.blocking
        self._queues = tuple(units.key_name("queue", queue) for queue in queues)
        self._raise_errors = raise_errors
        self._adaptive = adaptive
        self._give_up_at = 0.0

    def run(self) -> int:
        """Returns how many attempts it made. It may be called again."""
        worker, info = self.context.worker, WorkerInfo(self.context.pod, self._queues)
        heartbeat = Heartbeat(self._store, worker, info, RETRY_AFTER, self._hear).start()
        try:
            window = Window(adaptive=self._adaptive)
            return self._run_due_jobs(window, Fetcher(window, worker, self._queues or None))
        finally:
            heartbeat.stop()
            run_sync(self._store.workers.retire(worker, {}))  # hands back an interrupted job

    def _run_due_jobs(self, window: Window, fetcher: Fetcher) -> int:
        ran = 0
        while not self.context.stopping:
            result = fetcher.fetch(self._send, wanted=1 + window.ahead(time.monotonic()))
            window.add(result.claims)
            if result.claims:
                ran += self._run_window(window, fetcher)
            elif result.exhausted and not (
                window.has_results or self._maintain() or self._wait_for_silent_workers()
            ):
                return ran
        fetcher.fetch(self._send, wanted=0)
        return ran

    def _run_window(self, window: Window, fetcher: Fetcher) -> int:
        """Hands back the rest as soon as Redis should hear of something, since a failure may cancel them."""
        ran, until = 0, time.monotonic() + LOOKAHEAD
        while window.waiting:
            claim = window.waiting.popleft()
            if outcome := self._attempt(claim):
                window.add_outcome(claim, outcome)
            else:
                window.succeeded.append(claim)
                window.quick_jobs += 1
            ran += claim.job in self._jobs and not (
                outcome and (outcome.kind in ("parked", "debounced") or outcome.too_new)
            )
            if outcome and outcome.error and self._raise_errors:
                fetcher.fetch(self._send, wanted=0)
                raise outcome.error
            if outcome or self._jobs[claim.job].has_gates or time.monotonic() > until:
                window.hand_back()
        return ran

    def _attempt(self, claim: Claim) -> Outcome | None:
        job, now = self._jobs.get(claim.job), time.monotonic()
        claim.started = now
        if job and job.is_async:
            outcome = run_on(self.context.loop, aattempt(claim, job, self.context, now))
        else:
            outcome = contextvars.copy_context().run(attempt, claim, job, self.context, now)
        claim.ended = time.monotonic()
        if outcome:
            if isinstance(outcome.error, KeyboardInterrupt):
                raise outcome.error
            self.hooks.failure(claim, outcome, self.context)
        return outcome

    def _maintain(self) -> bool:
        """Returns whether it did anything, which may have made jobs ready."""
        return run_sync(self._store.maintenance.step())["done"] > 0

    def _wait_for_silent_workers(self) -> bool:
        """Their jobs come back only after an unbroken run of heartbeats, which short drains never give."""
        self._give_up_at = self._give_up_at or time.monotonic() + 2 * RETRY_AFTER
        workers = run_sync(self._store.workers.statuses())
        silent = [each.info.queues for each in workers if each.claims and not each.alive]
        may_hold_ours = any(not (self._queues and theirs) or {*self._queues} & {*theirs} for theirs in silent)
        if waits := may_hold_ours and time.monotonic() < self._give_up_at:
            time.sleep(SILENCE_CHECK_INTERVAL)
        return waits

    def _send(self, request: FetchRequest) -> FetchResult:
        return run_sync(self._store.fetches.fetch(request))

    def _hear(self, reply: HeartbeatReply) -> None:
        self.context.client.hear_interrupt(reply.interrupt)
        self.context.cancels = reply.cancels

    def _is_halted(self, group: bytes) -> bool:
        return run_sync(self._store.groups.status(group.decode())).cancelled
