"""One job at a time for each key, across the fleet."""

from typing import Literal

from towline.define import templates
from towline.define.arguments import Codec
from towline.define.gates import Check, Gate
from towline.execution.context import RunningJob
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
            name = f"{scope}|{key_of(job.arguments)}"
            if not await job.store.locks.take(job.context.worker, job.id, name):
                raise Ended(Outcome("parked", lock=name) if self._waits else Outcome("succeeded"))

        return check
