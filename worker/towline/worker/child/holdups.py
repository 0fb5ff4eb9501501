"""Measures for how long each job is held up by another one that blocks the event loop or the interpreter.

That time does not count towards its timeout.
"""

import asyncio
import sys
import threading
import traceback
from collections.abc import Iterable
from types import FrameType
from weakref import WeakKeyDictionary

import psutil

from towline.define.registry import Registry
from towline.execution.context import running_job
from towline.model.claims import Claim

STALL = 0.25  # a watchdog that is this late was kept from the interpreter
# Only a block that is longer than this share of a job's timeout counts. Or on a loop that is blocked most of
# the time, a job that hangs would never time out.
NOTICEABLE = 0.01


class LoopMonitor:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.blocked_for = 0.0
        self.blocker: Claim | None = None  # whose code the blocked loop runs
        self.thread = asyncio.run_coroutine_threadsafe(_current_thread(), loop).result()
        self.loop = loop
        self._answered = True

    def check(self, elapsed: float) -> None:
        if self._answered:
            self._answered, self.blocked_for, self.blocker = False, 0, None
            self.loop.call_soon_threadsafe(setattr, self, "_answered", True)
        else:
            self.blocked_for += elapsed
            self.blocker = self.running_claim()

    def running_claim(self) -> Claim | None:
        """Each callback runs in a copy of the context of the job that made it, and so does each task."""
        for frame, _ in traceback.walk_stack(top) if (top := frame_of(self.thread)) else ():
            if frame.f_code.co_qualname == "Handle._run" and (handle := frame.f_locals.get("self")):
                job = handle._context.get(running_job)
                return job.claim if job else None
        return None


class Holdups:
    def __init__(self, registry: Registry, loop: LoopMonitor) -> None:
        self.credit: WeakKeyDictionary[Claim, float] = WeakKeyDictionary()  # seconds
        self._jobs = registry.jobs
        self._loop = loop
        self._cpu_at_last_stall: WeakKeyDictionary[Claim, float] = WeakKeyDictionary()

    def uses_loop(self, claim: Claim) -> bool:
        return (job := self._jobs.get(claim.job)) is not None and job.uses_loop

    def is_held_up(self, claim: Claim) -> bool:
        return self._loop.blocked_for > 0 and claim is not self._loop.blocker and self.uses_loop(claim)

    def count_blocked_loop(self, elapsed: float, running: Iterable[Claim]) -> None:
        for claim in filter(self.is_held_up, running):
            self._add(claim, elapsed, self._loop.blocked_for)

    def count_stall(self, seconds: float, threads: dict[Claim, int]) -> None:
        """`threads` has the system's id of each running job's thread.

        Nobody saw who held the interpreter. But from the second stall on, a thread's own CPU time tells.
        """
        cpu = {thread.id: thread.user_time + thread.system_time for thread in psutil.Process().threads()}
        for claim, thread in threads.items() if len(threads) > 1 else ():
            used = cpu.get(thread, 0)
            own = 0 if self.is_held_up(claim) else used - self._cpu_at_last_stall.get(claim, used)
            self._cpu_at_last_stall[claim] = used
            self._add(claim, max(0, seconds - own), seconds)

    def _add(self, claim: Claim, seconds: float, block: float) -> None:
        if (job := self._jobs.get(claim.job)) and block > NOTICEABLE * job.timeout_of(claim):
            self.credit[claim] = self.credit.get(claim, 0) + seconds


def frame_of(thread: threading.Thread | None) -> FrameType | None:
    return sys._current_frames().get(thread.ident) if thread and thread.ident else None


async def _current_thread() -> threading.Thread:
    return threading.current_thread()
