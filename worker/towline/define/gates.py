"""Middleware that only decides whether an attempt may go on, and so has nothing to undo."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from towline.define.arguments import Codec
from towline.define.templates import OfArguments
from towline.model.claims import Outcome
from towline.model.endings import Ended

if TYPE_CHECKING:
    from towline.execution.context import RunningJob

type Check = Callable[[RunningJob], Awaitable[None]]


class Gate(ABC):
    @abstractmethod
    def for_job(self, codec: Codec) -> Check:
        """Called when a job is defined. The check raises to stop an attempt, and asks Redis through
        `job.store`, so that it suspends only on the event loop."""

    def limit_for_claim(self, codec: Codec) -> OfArguments[str] | None:
        """A limit that the producer names in the entry, so that the job gets it with its claim."""
        return None


def holds(job: RunningJob, limit: str) -> bool:
    return limit in job.claim.headers.get("limits", "").split()


async def take_or_wait(job: RunningJob, limit: str) -> None:
    if not await job.store.limits.take(job.context.worker, job.id, limit):
        raise Ended(Outcome("parked", limit=limit))
