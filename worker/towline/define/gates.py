"""Middleware that only decides whether an attempt may go on, and so has nothing to undo."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from towline.define.arguments import Codec

if TYPE_CHECKING:
    from towline.execution.context import RunningJob

Check = Callable[["RunningJob"], Awaitable[None]]


class Gate(ABC):
    @abstractmethod
    def for_job(self, codec: Codec) -> Check:
        """Called when a job is defined. The check raises to stop an attempt, and asks Redis through
        `job.store`, so that it suspends only on the event loop."""
