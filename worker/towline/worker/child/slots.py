"""The slots that run jobs. A slot runs `def` jobs on its own thread, and each `async def` job as a task of
its own on the loop. It goes from one job to the next for as long as claims wait."""

import asyncio
import contextlib
import contextvars
import ctypes
import functools
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from time import monotonic

from towline.define.registry import Definition, Registry
from towline.diagnostics import tracebacks
from towline.execution.attempt import aattempt, attempt
from towline.execution.context import WorkerContext
from towline.execution.hooks import Hooks
from towline.execution.window import LONGEST_WAIT, LOOKAHEAD, Window
from towline.model.claims import Claim, Outcome, Stack
from towline.worker.child.doorbell import Doorbell
from towline.worker.child.tallies import Tallies
from towline.worker.table import SlotTable

HOOK_TIMEOUT = 60
UNWIND_SECONDS = 1  # for a timed-out job's `finally` blocks
MOST_UNANSWERED = 80  # checks of the loop, which come four times a second


class TimedOut(BaseException):
    """Raised inside a `def` job that has run past its timeout."""


class LoopHung(Exception):
    """The event loop is blocked by something that no running job answers for."""


class Slot:
    def __init__(self, table: SlotTable, index: int) -> None:
        self.write_row = table.row_writer(index)
        self.claim: Claim | None = None  # whose job, or whose failure hooks, it runs
        self.handed: Claim | None = None  # given to the loop, and not started yet
        self.timed_out_at: float | None = None
        self.task: asyncio.Task[None] | None = None
        self.thread: threading.Thread | None = None
        self.inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()


class Slots:
    def __init__(
        self, count: int, window: Window, table: SlotTable, registry: Registry, context: WorkerContext
    ) -> None:
        self.tallies = Tallies(registry)
        self.doorbell = Doorbell()
        self.low_water = -1  # a slot that leaves this many claims waiting rings the doorbell
        self._filling = threading.Lock()
        self._starting: Slot | None = None
        self._all = [Slot(table, index) for index in range(count)]
        self._free = self._all[::-1]
        self._window = window
        self._jobs = registry.jobs
        self._hooks = Hooks(registry, context.loop)
        self._worker = context
        self._loop = context.loop
        self._variables = contextvars.copy_context()
        self._unanswered = 0
        self._loop_thread = 0
        self._loop.call_soon_threadsafe(self._see_loop)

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

    def fill(self, on_loop: bool = False) -> None:
        """Gives waiting claims to free slots, from any thread.

        It wakes one thread at a time, which calls this again once it has the GIL. So jobs that block soon
        fill every slot, while a run of quick ones stays on one thread.
        """
        with self._filling:
            while self._free and not (self._starting or self._window.holds):
                try:
                    claim = self._window.waiting.popleft()
                except IndexError:
                    return
                slot = self._free.pop()
                if on_loop and self._is_async(claim):
                    self._start_task(slot, claim)
                else:
                    self._starting = slot
                    self._dispatch(slot, claim)

    def check_loop(self) -> None:
        """Raises if async jobs cannot run. A job has its timeout, but a task that it left has none."""
        tasks = [task for slot in self._all if slot.claim and (task := slot.task)]
        for task in tasks:
            if task.done() and not task.cancelled():
                task.result()
        # Checks are counted, and not seconds, since the whole process may have been held up.
        self._unanswered = 0 if tasks else self._unanswered + 1
        if self._unanswered > MOST_UNANSWERED:
            stack = tracebacks.stack_of_thread(sys._current_frames().get(self._loop_thread))
            raise LoopHung(tracebacks.of_stack(stack, "The event loop is blocked, and no job runs on it."))
        self._loop.call_soon_threadsafe(self._see_loop)

    def time_out(self, job_id: bytes) -> Stack:
        """Interrupts the job. Its claim stays unsettled until the supervisor has killed this process."""
        for slot in self._all:
            if (claim := slot.claim) and claim.id == job_id:
                slot.timed_out_at = monotonic()
                stack = self._worker.timed_out[job_id] = self._stack_of(slot)
                if task := slot.task:
                    self._loop.call_soon_threadsafe(task.cancel)
                elif slot.thread:
                    thread = ctypes.c_ulong(slot.thread.ident or 0)
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(TimedOut))
                return stack
        return ()

    def _stack_of(self, slot: Slot) -> Stack:
        task = slot.task
        if task and not getattr(task.get_coro(), "cr_running", False):
            return tracebacks.stack_of_coroutine(task.get_coro())
        thread = self._loop_thread if task else slot.thread and slot.thread.ident
        return tracebacks.stack_of_thread(sys._current_frames().get(thread or 0))

    def _see_loop(self) -> None:
        self._unanswered, self._loop_thread = 0, threading.get_ident()
        for slot in self._all:
            if slot.handed and slot.task and slot.task.done():  # a job cancelled it before its first step
                self._start_task(slot, slot.handed)

    def _is_async(self, claim: Claim) -> bool:
        return (job := self._jobs.get(claim.job)) is not None and job.is_async

    def _dispatch(self, slot: Slot, claim: Claim) -> None:
        if self._is_async(claim):
            self._loop.call_soon_threadsafe(self._enter_loop, slot, claim)
        else:
            self._on_thread(slot, functools.partial(self._run_on_thread, slot, claim))

    def _wake_next(self, slot: Slot, *, on_loop: bool) -> None:
        if self._starting is slot:
            self._starting = None
            self.fill(on_loop)

    def _on_thread(self, slot: Slot, work: Callable[[], None]) -> None:
        if slot.thread is None:
            slot.thread = threading.Thread(
                target=self._serve_inbox, args=(slot,), name="towline-slot", daemon=True
            )
            slot.thread.start()
        slot.inbox.put(work)

    def _serve_inbox(self, slot: Slot) -> None:
        with contextlib.suppress(TimedOut):
            while True:
                slot.inbox.get()()

    def _run_on_thread(self, slot: Slot, claim: Claim | None) -> None:
        self._wake_next(slot, on_loop=False)
        while claim:
            job = self._jobs.get(claim.job)
            if job and job.is_async:
                self._clear(slot)
                self._dispatch(slot, claim)
                return
            if not (started := self._begin(slot, claim, job)):
                return
            outcome = self._variables.copy().run(attempt, claim, job, self._worker, started)
            claim = self._end(slot, claim, job, outcome, started)

    def _enter_loop(self, slot: Slot, claim: Claim) -> None:
        self._start_task(slot, claim)
        self._wake_next(slot, on_loop=True)

    def _start_task(self, slot: Slot, claim: Claim) -> None:
        # A task for each job, since a job may hand its task to others, who may cancel it much later.
        slot.handed = claim
        slot.task = self._loop.create_task(self._run_as_task(slot, claim), context=self._variables.copy())

    async def _run_as_task(self, slot: Slot, claim: Claim) -> None:
        slot.handed, job = None, self._jobs[claim.job]
        if not (started := self._begin(slot, claim, job)):
            return
        outcome = await aattempt(claim, job, self._worker, started)
        slot.task = None
        if not (following := self._end(slot, claim, job, outcome, started)):
            return
        if following.job == claim.job or self._is_async(following):
            self._start_task(slot, following)
        else:
            self._dispatch(slot, following)

    def _begin(self, slot: Slot, claim: Claim, job: Definition | None) -> float | None:
        """When the job starts, or None if it must not."""
        now = monotonic()
        if self._window.holds or now - claim.delivery.local_time > LONGEST_WAIT:
            self._window.waiting.appendleft(claim)
            self._release(slot)
            return None
        slot.claim = claim
        slot.write_row(now, now + (job.timeout if job else HOOK_TIMEOUT), claim.id)
        return now

    def _end(
        self, slot: Slot, claim: Claim, job: Definition | None, outcome: Outcome | None, started: float
    ) -> Claim | None:
        """Returns the slot's next claim, if one waits."""
        window, ran_for = self._window, monotonic() - started
        if slot.timed_out_at:
            self._release(slot)
            return None
        if outcome is None:
            window.succeeded.append(claim.id)
            if claim.group or (job and job.has_gates):
                window.awaited = True
            self.tallies.series[claim.queue, claim.job].successes.append(ran_for)
        else:
            self.tallies.add(claim, outcome, ran_for)
            if outcome.failure and self._hooks.hear_of_failures:
                slot.write_row(started, monotonic() + HOOK_TIMEOUT, claim.id)
                self._on_thread(slot, functools.partial(self._run_failure_hooks, slot, claim, outcome))
                return None
            window.add_outcome(claim, outcome)
            if outcome.kind != "delayed":
                self.doorbell.ring()
        if ran_for < LOOKAHEAD:
            window.quick_jobs += 1
        else:
            window.end_slow_job(claim, ran_for)
        try:
            following = window.waiting.popleft()
        except IndexError:
            self._release(slot)
            return None
        if len(window.waiting) == self.low_water:
            self.doorbell.ring()
        if job and job.is_async:  # other jobs may run on the loop before its next one starts
            self._clear(slot)
        return following

    def _run_failure_hooks(self, slot: Slot, claim: Claim, outcome: Outcome) -> None:
        self._variables.copy().run(self._hooks.failure, claim, outcome, self._worker)
        self._window.add_outcome(claim, outcome)
        self._release(slot)

    def _clear(self, slot: Slot) -> None:
        slot.claim = slot.task = None
        slot.write_row(0, 0, b"")

    def _release(self, slot: Slot) -> None:
        self._clear(slot)
        self._free.append(slot)
        self.doorbell.ring()
