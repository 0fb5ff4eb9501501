"""What a job, or its middleware, raises to say how its attempt ends."""

import threading
from collections.abc import Iterator

from towline.model.claims import HANDED_BACK, Outcome
from towline.model.units import Duration, seconds


class Ended(BaseException):
    """Ends the attempt with this outcome. It is no Exception, so that a job's own handlers let it pass."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class TimedOut(Ended):
    """Raised inside a job that has run past its timeout. If it hits another by chance, that one goes back."""

    def __init__(self) -> None:
        super().__init__(HANDED_BACK)


class Release(Exception):
    """Raise in a job to run it again after `delay`, without spending a try."""

    delay: float = 0

    def __init__(self, delay: Duration = 0) -> None:
        self.delay = seconds("delay", delay)
        super().__init__(self.delay)


class Retry(Exception):
    """Raise in a job to spend a try and run it again, after `delay` or else after its backoff."""

    delay: float | None = None

    def __init__(self, delay: Duration | None = None) -> None:
        self.delay = None if delay is None else seconds("delay", delay)
        super().__init__(self.delay)

    def __str__(self) -> str:
        return "The job asked for another try."


class Fail(Exception):
    """Raise in a job to fail it for good, whatever tries it has left."""


def leaves(error: BaseException) -> Iterator[BaseException]:
    """The error itself, or those in it if it is a group."""
    if isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            yield from leaves(each)
    else:
        yield error


def is_ctrl_c(error: BaseException) -> bool:
    """On any other thread, it was a job that raised it."""
    return isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread()
