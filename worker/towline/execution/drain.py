"""Runs due jobs in the calling process, one at a time."""

import asyncio
import contextvars
import itertools
import os
import threading
import time
from collections.abc import Sequence

from towline import ids, units
from towline.claims import UNSTARTED, Claim, Outcome
from towline.client import Client
from towline.context import Site
from towline.errors import TowlineError
from towline.execution.attempt import attempt
from towline.execution.hooks import Hooks
from towline.execution.loop import run_on, start_loop, stop_loop
from towline.heartbeat import Heartbeat, pod_name
from towline.records import WorkerInfo
from towline.registry import Registry
from towline.store import Haul, Offer, Pulse, run_sync

RETRY_AFTER = 15
WINDOW_SECONDS = 0.02
SILENCE_CHECK_INTERVAL = 0.2

Ending = tuple[Claim, Outcome | None]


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
            drain.site.stopping = True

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

    def _run(self, drain: "Drain") -> int:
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

    With `widest` above 1 it claims short jobs ahead, as a worker does, and so keeps no strict order.
    """

    def __init__(
        self,
        registry: Registry,
        client: Client,
        loop: asyncio.AbstractEventLoop,
        queues: Sequence[str],
        raise_errors: bool,
        widest: int = 1,
    ) -> None:
        self.hooks = Hooks(registry, loop)
        self.site = Site(client, ids.new_id(), pod_name(), self._is_cancelled, loop)
        self._jobs = registry.jobs
        self._store = client.blocking
        self._loop = loop
        self._queues = tuple(units.key_name("queue", queue) for queue in queues)
        self._raise_errors = raise_errors
        self._widest = widest
        self._numbers = itertools.count(1)
        self._give_up_at = 0.0

    def run(self) -> int:
        info = WorkerInfo(self.site.pod, self._queues)
        heartbeat = Heartbeat(self._store, self.site.worker, info, RETRY_AFTER, self._hear).start()
        try:
            return self._run_due_jobs()
        finally:
            heartbeat.stop()
            run_sync(self._store.workers.retire(self.site.worker, {}))  # hands back an interrupted job

    def _hear(self, pulse: Pulse) -> None:
        self.site.client.hear_interrupt(pulse.interrupt)

    def _is_cancelled(self, group: bytes) -> bool:
        return run_sync(self._store.groups.status(group.decode())).cancelled

    def _run_due_jobs(self) -> int:
        ran, wanted, ended = 0, 1, list[Ending]()
        while not self.site.stopping:
            haul = self._exchange(ended, wanted)
            if not haul.claims and haul.chores_due:
                run_sync(self._store.tidy())
            elif not haul.claims and haul.exhausted and not self._wait_for_silent_workers():
                return ran
            ended = self._work_through(haul.claims)
            ran += sum(claim.job in self._jobs and not _only_waited(outcome) for claim, outcome in ended)
            went_smoothly = not any(outcome for _, outcome in ended)
            wanted = min(2 * wanted, self._widest) if went_smoothly else max(1, wanted // 4)
        self._exchange(ended, 0)
        return ran

    def _wait_for_silent_workers(self) -> bool:
        """Their jobs come back only after an unbroken run of heartbeats, which short drains never give."""
        self._give_up_at = self._give_up_at or time.monotonic() + 2 * RETRY_AFTER
        holding = (
            each for each in run_sync(self._store.workers.statuses()) if each.claims and not each.alive
        )
        shared = (
            not (self._queues and each.info.queues) or {*self._queues} & {*each.info.queues}
            for each in holding
        )
        if waits := any(shared) and time.monotonic() < self._give_up_at:
            time.sleep(SILENCE_CHECK_INTERVAL)
        return waits

    def _work_through(self, claims: Sequence[Claim]) -> list[Ending]:
        """Hands back the rest as soon as Redis should hear of something: a failure may cancel them."""
        ended, until = list[Ending](), time.monotonic() + WINDOW_SECONDS
        for claim in claims:
            ended.append((claim, outcome := self._attempt(claim)))
            if outcome and outcome.error and self._raise_errors:
                self._exchange(ended, 0)
                raise outcome.error
            if outcome or self._may_hold_a_lock(claim) or time.monotonic() > until:
                break
        return ended + [(claim, UNSTARTED) for claim in reversed(claims[len(ended) :])]  # each goes in front

    def _may_hold_a_lock(self, claim: Claim) -> bool:
        return any(layer.is_gate for layer in self._jobs[claim.job].layers)

    def _attempt(self, claim: Claim) -> Outcome | None:
        job = self._jobs.get(claim.job)
        work = attempt(claim, job, self.site, time.monotonic())
        if job and job.is_async:
            outcome = run_on(self._loop, work)
        else:
            outcome = contextvars.copy_context().run(run_sync, work)
        if outcome:
            if isinstance(outcome.error, KeyboardInterrupt):
                raise outcome.error
            self.hooks.failure(claim, outcome, self.site)
        return outcome

    def _exchange(self, ended: Sequence[Ending], wanted: int) -> Haul:
        offer = Offer(
            self.site.worker,
            next(self._numbers),
            succeeded=[claim.id for claim, outcome in ended if not outcome],
            outcomes=[(claim, outcome) for claim, outcome in ended if outcome],
            queues=self._queues or None,
            wanted=wanted,
        )
        haul = run_sync(self._store.workers.exchange(offer))
        if haul.lost:
            raise TowlineError(
                "This drain was silent for too long and lost its job to another. Run it again."
            )
        return haul


def _only_waited(outcome: Outcome | None) -> bool:
    return outcome is not None and outcome.kind in ("parked", "unstarted")
