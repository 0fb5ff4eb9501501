"""One job at a time for each key, across the fleet."""

from typing import Literal

from towline.define import templates
from towline.define.arguments import Codec
from towline.define.gates import Check, Gate, holds, take_or_wait
from towline.execution.context import RunningJob
from towline.model import limits
from towline.model.claims import Outcome
from towline.model.endings import Ended


class WithoutOverlapping(Gate):
    """The lock lives as long as the claim. Waiters are parked, spend no try, and are woken in order.

    `key` is a template over the arguments or a function of them. With `shared`, jobs of other names that
    use the same key are kept apart too. With `when_busy="skip"`, a job that finds the lock held counts as
    succeeded without running.
    """

    def __init__(
        self, key: templates.Key = "", *, shared: bool = False, when_busy: Literal["wait", "skip"] = "wait"
    ) -> None:
        if when_busy not in ("wait", "skip"):
            raise ValueError(f'when_busy={when_busy!r} is not allowed. Give "wait" or "skip".')
        self._key = key
        self._shared = shared
        self._waits = when_busy == "wait"

    def for_job(self, codec: Codec) -> Check:
        key_of = templates.key_of("WithoutOverlapping key", self._key, codec)
        scope = "overlap" if self._shared else templates.scope("overlap", codec.job)

        async def check(job: RunningJob) -> None:
            lock = limits.lock(f"{scope}|{key_of(job.arguments)}", waits=self._waits)
            if holds(job, lock):
                return
            if self._waits:
                await take_or_wait(job, lock)
            elif not await job.store.limits.take(job.context.worker, job.id, lock):
                raise Ended(Outcome("succeeded"))

        return check
