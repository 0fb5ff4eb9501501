"""The claims that a worker holds and has not started, and the results that it has not settled.

The pump and the slots share it without a lock: each change is one atomic operation on a deque or a set.
"""

import contextlib
import itertools
import math
import sys
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TypeVar

from towline.claims import UNSTARTED, Claim, Outcome

T = TypeVar("T")

LOOKAHEAD = 0.02  # seconds of work to hold ready
MOST_AHEAD = 2000
LONGEST_WAIT = 1.0  # for a slot, after which a claim goes back


class Window:
    def __init__(self, *, adaptive: bool) -> None:
        self.waiting: deque[Claim] = deque()
        self.succeeded: deque[bytes] = deque()
        self.outcomes: deque[tuple[Claim, Outcome]] = deque()
        self.holds: set[object] = set()  # while there is any, no job starts
        self.cancelled: frozenset[bytes] = frozenset()  # among the groups of the jobs here, as last heard
        self.low_water = -1  # a slot that leaves this many waiting calls the pump
        self.quick_jobs = 0  # a lost update only makes the window a little smaller
        self._adaptive = adaptive
        self._recent = 0.0
        self._measured_at = 0.0
        self._calls: SimpleQueue[None] = SimpleQueue()

    def call_pump(self) -> None:
        self._calls.put(None)

    def wait_for_call(self, timeout: float) -> None:
        with contextlib.suppress(Empty):
            self._calls.get(timeout=max(0, timeout))
        while not self._calls.empty():
            self._calls.get()

    def ahead(self, now: float) -> int:
        """How many jobs to hold beyond the free slots: as many as ended in about the last `LOOKAHEAD`.

        Only quick jobs count, so slow ones are never hoarded, even when several end together.
        """
        ended, self.quick_jobs = self.quick_jobs, 0
        periods = max(now - self._measured_at, 1e-6) / LOOKAHEAD
        kept = math.exp(-periods)
        self._recent = self._recent * kept + ended * (1 - kept) / periods
        self._measured_at = now
        return min(int(self._recent), MOST_AHEAD) if self._adaptive else 0

    def add(self, claims: list[Claim]) -> None:
        """Claims that were handed a lock lead a haul. They go first here too, since others wait on them."""
        urgent = list(itertools.takewhile(lambda claim: "locks" in claim.notes, claims))
        self.waiting.extendleft(reversed(urgent))
        self.waiting.extend(claims[len(urgent) :])

    def hand_back(self, unwanted: Callable[[Claim], bool]) -> None:
        claims = take_all(self.waiting)
        kept = [claim for claim in claims if not unwanted(claim)]
        # Each goes to the head of its queue, so the last must go first.
        self.outcomes.extend((claim, UNSTARTED) for claim in reversed(claims) if unwanted(claim))
        self.waiting.extend(kept)

    def hand_back_stale(self, now: float) -> None:
        def is_stale(claim: Claim) -> bool:
            return now - claim.delivery.local_time > LONGEST_WAIT

        with contextlib.suppress(IndexError):
            if is_stale(self.waiting[0]) or is_stale(self.waiting[-1]):
                self.hand_back(is_stale)


def take_all(source: deque[T], most: int = sys.maxsize) -> list[T]:
    taken = []
    with contextlib.suppress(IndexError):
        for _ in range(min(most, len(source))):
            taken.append(source.popleft())
    return taken
