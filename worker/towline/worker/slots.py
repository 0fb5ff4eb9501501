"""The slots that run jobs. A slot runs `def` jobs on its own thread and `async def` ones on the loop, and
stays where it is for as long as the next job is of the same kind."""

import asyncio
import contextlib
import contextvars
import ctypes
import threading
from queue import SimpleQueue
from time import monotonic

from towline.claims import Claim, Outcome
from towline.context import Site
from towline.execution.attempt import attempt
from towline.execution.hooks import Hooks
from towline.execution.loop import in_context
from towline.registry import Registry
from towline.store import run_sync
from towline.worker.table import SlotTable
from towline.worker.tallies import Tallies
from towline.worker.window import LONGEST_WAIT, LOOKAHEAD, Window

HOOK_TIMEOUT = 60
LONGEST_TURN = 0.002  # on the loop, for jobs that never suspend
UNWIND_SECONDS = 1  # for a timed-out job's `finally` blocks


class TimedOut(BaseException):
    """Raised inside a `def` job that has run past its timeout."""


class Slot:
    def __init__(self, table: SlotTable, index: int) -> None:
        self.write_row = table.row_writer(index)
        self.claim: Claim | None = None
        self.timed_out_at: float | None = None
        self.task: asyncio.Task[None] | None = None
        self.thread: threading.Thread | None = None
        self.inbox: SimpleQueue[Claim] = SimpleQueue()


class Slots:
    def __init__(
        self,
        count: int,
        window: Window,
        table: SlotTable,
        registry: Registry,
        site: Site,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        self.tallies = Tallies(registry)
        self._all = [Slot(table, index) for index in range(count)]
        self._free = self._all[::-1]
        self._window = window
        self._jobs = registry.jobs
        self._hooks = Hooks(registry, loop)
        self._site = site
        self._loop = loop
        self._context = contextvars.copy_context()

    @property
    def free(self) -> int:
        return len(self._free)

    @property
    def idle(self) -> bool:
        """No job runs, but for timed-out ones that did not stop when told to."""
        if len(self._free) == len(self._all):
            return True
        now = monotonic()
        busy = set(self._all).difference(self._free)
        return all(slot.timed_out_at and now - slot.timed_out_at > UNWIND_SECONDS for slot in busy)

    @property
    def claims(self) -> list[Claim]:
        return [claim for slot in self._all if (claim := slot.claim)]

    def fill(self) -> None:
        """Gives waiting claims to free slots. Only the pump calls this."""
        with contextlib.suppress(IndexError):
            while self._free and not self._window.holds:
                claim = self._window.waiting.popleft()
                self._dispatch(self._free.pop(), claim)

    def time_out(self, job_id: bytes) -> None:
        """Interrupts the job. Its claim stays unsettled until the supervisor has killed this process."""
        for slot in self._all:
            if (claim := slot.claim) and claim.id == job_id:
                slot.timed_out_at = monotonic()
                if task := slot.task:
                    self._loop.call_soon_threadsafe(task.cancel)
                elif slot.thread:
                    thread = ctypes.c_ulong(slot.thread.ident or 0)
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(TimedOut))

    def _dispatch(self, slot: Slot, claim: Claim) -> None:
        job = self._jobs.get(claim.job)
        if job and job.is_async:
            self._loop.call_soon_threadsafe(self._start_task, slot, claim)
            return
        if slot.thread is None:
            slot.thread = threading.Thread(
                target=self._serve_inbox, args=(slot,), name="towline-slot", daemon=True
            )
            slot.thread.start()
        slot.inbox.put(claim)

    def _start_task(self, slot: Slot, claim: Claim) -> None:
        slot.task = self._loop.create_task(self._serve(slot, claim, on_loop=True))

    def _serve_inbox(self, slot: Slot) -> None:
        with contextlib.suppress(TimedOut):
            while True:
                run_sync(self._serve(slot, slot.inbox.get(), on_loop=False))

    async def _serve(self, slot: Slot, claim: Claim, *, on_loop: bool) -> None:
        next_claim = None
        try:
            next_claim = await self._run_jobs(slot, claim, on_loop)
        finally:
            slot.claim = slot.task = None
            slot.write_row(0, 0, b"")
            if next_claim:
                self._dispatch(slot, next_claim)
            else:
                self._free.append(slot)
                self._window.call_pump()

    async def _run_jobs(self, slot: Slot, claim: Claim, on_loop: bool) -> Claim | None:
        """The hot loop. Returns a claim of the other kind, if that is what ended it."""
        window, waiting, jobs, series = self._window, self._window.waiting, self._jobs, self.tallies.series
        now = turn_started = monotonic()
        while True:
            job = jobs.get(claim.job)
            if (job is not None and job.is_async) != on_loop:
                return claim
            if window.holds or now - claim.delivery.local_time > LONGEST_WAIT:
                waiting.appendleft(claim)
                return None

            slot.claim = claim
            slot.write_row(now, now + (job.timeout if job else HOOK_TIMEOUT), claim.id)
            outcome = await in_context(self._context.copy(), attempt(claim, job, self._site, now))
            if slot.timed_out_at:
                return None
            if outcome:
                await self._report(slot, claim, outcome, now, on_loop)
                return None
            window.succeeded.append(claim.id)

            started, now = now, monotonic()
            series[claim.queue, claim.job].successes.append(now - started)
            if now - started < LOOKAHEAD:
                window.quick_jobs += 1
            if on_loop and now - turn_started > LONGEST_TURN and waiting:
                slot.write_row(0, 0, b"")
                await asyncio.sleep(0)
                now = turn_started = monotonic()
            try:
                claim = waiting.popleft()
            except IndexError:
                return None
            if len(waiting) == window.low_water:
                window.call_pump()

    async def _report(
        self, slot: Slot, claim: Claim, outcome: Outcome, started: float, on_loop: bool
    ) -> None:
        self.tallies.add(claim, outcome, monotonic() - started)
        slot.write_row(started, monotonic() + HOOK_TIMEOUT, claim.id)
        if on_loop and outcome.failure:
            await asyncio.to_thread(self._hooks.report, claim, outcome)
        else:
            self._hooks.report(claim, outcome)
        if outcome.failure and claim.group:
            self._window.holds.add(claim)  # until Redis has said whether this cancels the group
        self._window.outcomes.append((claim, outcome))
