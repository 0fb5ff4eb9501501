"""One job from its timeout until it has unwound. A job that does not is stuck, and goes with its process."""

import asyncio
import ctypes
import signal
import threading

from towline.diagnostics import tracebacks
from towline.execution.loop import awaited_from
from towline.model.claims import Claim, Stack
from towline.model.endings import TimedOut
from towline.worker import trees
from towline.worker.child.helpers import helpers_of
from towline.worker.child.holdups import LoopMonitor, frame_of
from towline.worker.child.slots import Slot

KILL_INTERVAL = 0.5  # from SIGTERM to SIGKILL, and between looks for new subprocesses
UNMOVED_SECONDS = 1  # if it is still where it hung by then, it is in a call that cannot be interrupted
UNWIND_SECONDS = 5  # for its `finally` blocks


class Overrun:
    def __init__(self, slot: Slot, claim: Claim, ran_for: float, loop: LoopMonitor) -> None:
        self.slot = slot
        self.claim = claim
        self.age = 0.0  # seconds that it has had to unwind
        self.is_stuck = False
        self._loop = loop
        self._ran_for = ran_for
        self._task = slot.task if slot.task and not slot.task.done() else None
        self._thread = None if self._task else slot.thread
        self._helpers = helpers_of(claim)
        self._kill_at = KILL_INTERVAL
        self.stack = self._stack_now()

    def interrupt(self) -> None:
        self._find_children()
        processes = self._helpers.processes(self.claim)
        blocking_task = None
        if self._blocks_loop:
            blocking_task = asyncio.current_task(self._loop.loop)
            _raise_in(self._loop.thread)
        if self._thread:
            _raise_in(self._thread)
            self.slot.leave_thread()
        elif (
            self._task and self._task is not blocking_task
        ):  # a second interrupt would cut its `finally` short
            self._loop.loop.call_soon_threadsafe(self._task.cancel)
        for process in processes:
            self._helpers.add_process(process.pid)  # its parent may die first
        trees.signal_all(processes, signal.SIGTERM)

    def has_unwound(self, elapsed: float) -> bool:
        """True once nothing works for it any more. Until then, it sets `is_stuck` when that is due."""
        self.age += elapsed
        runs = not self._task.done() if self._task else self._thread and self._thread.is_alive()
        has_ended = not (runs or self._helpers.calls)
        if has_ended and not self._helpers.processes(self.claim):
            self._helpers.reap()
            return True
        if self.age >= self._kill_at:
            self._kill_at = self.age + KILL_INTERVAL
            self._find_children()
            trees.signal_all(self._helpers.processes(self.claim), signal.SIGKILL)
        if not self.is_stuck and self.age > UNMOVED_SECONDS:
            self.is_stuck = self.age > UNWIND_SECONDS or self._stack_now() == self.stack
        return False

    @property
    def _blocks_loop(self) -> bool:
        return self._loop.running_claim() is self.claim

    def _find_children(self) -> None:
        if self._thread:
            self._helpers.add_children_of(self._thread.native_id or 0, self._ran_for + self.age)
        if self._blocks_loop:
            self._helpers.add_children_of(self._loop.thread.native_id or 0, self._loop.blocked_for + 0.1)

    def _stack_now(self) -> Stack:
        if self._blocks_loop:
            return tracebacks.stack_of_thread(frame_of(self._loop.thread))
        if self._task:
            return tracebacks.stack_of_coroutine(self._task.get_coro())
        frame = frame_of(self._thread)
        return tracebacks.stack_of_coroutine(awaited_from(frame)) or tracebacks.stack_of_thread(frame)


def _raise_in(thread: threading.Thread) -> None:
    """The thread gets it at its next line of Python."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(TimedOut))
