"""Enforces timeouts from a thread of the job process, so that each costs only its own job."""

import time
from collections.abc import Mapping

from towline.define.registry import Registry
from towline.diagnostics import tracebacks
from towline.diagnostics.logs import logger
from towline.execution.context import WorkerContext
from towline.model import wire
from towline.model.claims import Claim
from towline.worker.channel import Channel
from towline.worker.child.holdups import STALL, Holdups, LoopMonitor, frame_of
from towline.worker.child.overrun import UNWIND_SECONDS, Overrun
from towline.worker.child.slots import Slot, Slots

INTERVAL = 0.05
UNWIND_INTERVAL = 0.005
SPARE_AFTER = 0.1  # a spare slot stands in for one whose job takes longer than this to unwind
LONGEST_STRAY_BLOCK = 20  # a job has its timeout, but a task that it left behind has none


class Watchdog:
    def __init__(
        self, slots: Slots, loop: LoopMonitor, registry: Registry, context: WorkerContext, channel: Channel
    ) -> None:
        self._slots = slots
        self._loop = loop
        self._holdups = Holdups(registry, loop)
        self._context = context
        self._timed_out = context.timed_out
        self._channel = channel
        self._overruns: list[Overrun] = []
        self._checked_at = time.monotonic()
        self._loop_is_lost = False

    def check(self) -> float:
        """Returns the seconds until the next check."""
        now = time.monotonic()
        elapsed, self._checked_at = now - self._checked_at, now
        deadlines = self._slots.deadlines.copy()
        if elapsed > INTERVAL + STALL:
            slots = self._slots.by_claim()
            threads = {claim: self._thread_of(slots[claim]) for claim in deadlines if claim in slots}
            self._holdups.count_stall(elapsed - INTERVAL, threads)
            elapsed = 0
        self._loop.check(elapsed)
        if self._loop.blocked_for:
            self._holdups.count_blocked_loop(elapsed, deadlines)
        self._slots.take_back_unstarted(now)
        self._follow_overruns(elapsed)
        credit = self._holdups.credit
        overdue = [each for each, due in deadlines.items() if due < now and due + credit.get(each, 0) < now]
        if cancels := self._context.cancels:
            overdue += (each for each in deadlines if _is_forced(each, cancels))
        if overdue:
            self._time_out(overdue, now)
        self._give_up_on_stuck_slots()
        return UNWIND_INTERVAL if any(each.age < SPARE_AFTER for each in self._overruns) else INTERVAL

    def _thread_of(self, slot: Slot) -> int:
        thread = self._loop.thread if slot.task else slot.thread
        return (thread and thread.native_id) or 0

    def _time_out(self, overdue: list[Claim], now: float) -> None:
        slots = self._slots.by_claim()
        for claim in overdue:
            if self._slots.deadlines.pop(claim, None) is None:
                continue  # it has just ended
            self._timed_out.add(claim)
            overrun = Overrun(slots[claim], claim, now - claim.started, self._loop)
            self._channel.send("timed_out", job=claim.id.decode(), stack=wire.to_json(overrun.stack))
            overrun.interrupt()
            self._overruns.append(overrun)

    def _follow_overruns(self, elapsed: float) -> None:
        unfinished = []
        for overrun in self._overruns:
            claim, was_stuck = overrun.claim, overrun.is_stuck
            if overrun.has_unwound(0 if self._holdups.is_held_up(claim) else elapsed):
                self._timed_out.remove(claim)
                self._channel.send("unwound", job=claim.id.decode())
                self._slots.conclude(overrun.slot, claim, overrun.stack)
                continue
            unfinished.append(overrun)
            if overrun.is_stuck and not was_stuck:
                name = tracebacks.printable(claim.job, 200)
                cause = f"the job {name} {claim.id.decode()} did not stop at its timeout"
                self._channel.send("replace", cause=cause)
        self._overruns = unfinished
        self._slots.use_spares(sum(each.age >= SPARE_AFTER for each in unfinished))

    def _give_up_on_stuck_slots(self) -> None:
        stuck = {each.slot for each in self._overruns if each.is_stuck}
        if self._is_loop_lost():
            stuck.update(
                slot for claim, slot in self._slots.by_claim().items() if self._holdups.uses_loop(claim)
            )
        self._slots.stuck = stuck

    def _is_loop_lost(self) -> bool:
        """Whether it is no use waiting for the jobs on the event loop."""
        blocker, blocked_for = self._loop.blocker, self._loop.blocked_for
        if not blocked_for or blocker in self._slots.deadlines:
            return False
        if blocker in self._timed_out:
            return any(each.claim is blocker and each.age > UNWIND_SECONDS for each in self._overruns)
        if blocked_for > LONGEST_STRAY_BLOCK and not self._loop_is_lost:
            self._loop_is_lost = True
            stack = tracebacks.stack_of_thread(frame_of(self._loop.thread))
            logger.error(
                "%s", tracebacks.of_stack(stack, "The event loop is blocked, and not by a running job.")
            )
            self._channel.send("replace", cause="its event loop is blocked")
        return blocked_for > LONGEST_STRAY_BLOCK


def _is_forced(claim: Claim, cancels: Mapping[str, str]) -> bool:
    """One with a cause has been stopped already, and is only being judged."""
    return cancels.get(claim.id.decode()) == "force" and "cause" not in claim.headers
