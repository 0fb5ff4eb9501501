"""How long a job waits after a failed attempt."""

import random
from collections.abc import Callable, Sequence

from towline.model import units
from towline.model.units import Duration

Backoff = Duration | Sequence[Duration] | Callable[[int], Duration]

_dice = random.SystemRandom()  # a job may seed the shared one


class Exponential:
    """Waits `first` after the first attempt, and twice as long after each further one, up to `cap`.

    Each wait is then cut by a random part of up to a half, so jobs that failed together do not return
    together.
    """

    def __init__(self, first: Duration = 1, *, cap: Duration | None = None) -> None:
        self.first = units.seconds("first", first, positive=True)
        self.cap = max(self.first, 3600) if cap is None else units.seconds("cap", cap)
        if self.cap < self.first:
            raise ValueError(f"cap={cap!r} is below the first wait of {first!r}. Raise it.")

    def __repr__(self) -> str:
        return f"Exponential({self.first:g}, cap={self.cap:g})"

    def __call__(self, attempt: int) -> float:
        return min(self.cap, self.first * 2.0 ** min(attempt - 1, 100)) * _dice.uniform(0.5, 1)


def as_function(backoff: Backoff) -> Callable[[int], Duration]:
    if callable(backoff):
        return backoff
    given = backoff if isinstance(backoff, Sequence) else [backoff]
    waits = [units.seconds("backoff", wait) for wait in given] or [0.0]
    return lambda attempt: waits[min(attempt, len(waits)) - 1]
