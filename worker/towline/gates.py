"""Middleware that only decides whether an attempt may go on, and so has nothing to undo."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from towline.arguments import Codec
from towline.context import RunningJob

Check = Callable[[RunningJob], Awaitable[None]]


class Gate(ABC):
    @abstractmethod
    def for_job(self, codec: Codec) -> Check:
        """Called when a job is defined. The check raises to stop an attempt, and asks Redis through
        `job.store`, so that it suspends only on the event loop."""
