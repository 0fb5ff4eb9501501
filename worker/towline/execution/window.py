"""The claims that a worker holds and has not started, and the results that it has not settled.

The fetching thread and the slots share it without a lock: each change is one atomic operation on a deque or
a set.
"""

import contextlib
import itertools
import math
import sys
import time
from collections import deque
from collections.abc import Callable

from towline.model.claims import UNSTARTED, Claim, Outcome

LOOKAHEAD = 0.02  # seconds of work to hold ready
MOST_AHEAD = 2000
LINGER_SHARE, LONGEST_LINGER = 0.02, 0.005
LONGEST_WAIT = 1.0  # for a slot, after which a claim goes back


class Window:
    def __init__(self, *, adaptive: bool) -> None:
        self.adaptive = adaptive
        self.waiting: deque[Claim] = deque()
        self.succeeded: deque[Claim] = deque()
        self.outcomes: deque[tuple[Claim, Outcome]] = deque()
        self.awaited = False  # a group, a line or a caller waits for one of the successes
        self.holds: set[object] = set()  # while there is any, no job starts
        self.cancelled: frozenset[bytes] = frozenset()  # among the groups of the jobs here, as last heard
        self.quick_jobs = 0  # a lost update only makes the window a little smaller
        self.linger_until = 0.0  # no fetch is due before then
        self._recent = 0.0
        self._measured_at = 0.0

    @property
    def has_results(self) -> bool:
        return bool(self.succeeded or self.outcomes)

    def ahead(self, now: float) -> int:
        """How many jobs to hold beyond the free slots: as many as ended in about the last `LOOKAHEAD`.

        Only quick jobs count, so slow ones are never hoarded, even when several end together.
        """
        ended, self.quick_jobs = self.quick_jobs, 0
        periods = max(now - self._measured_at, 1e-6) / LOOKAHEAD
        kept = math.exp(-periods)
        self._recent = self._recent * kept + ended * (1 - kept) / periods
        self._measured_at = now
        return min(int(self._recent), MOST_AHEAD) if self.adaptive else 0

    def add(self, claims: list[Claim]) -> None:
        """Claims from a line come first from Redis. They go first here too, since others wait."""
        if claims and "parked" in claims[0].headers:
            urgent = list(itertools.takewhile(lambda claim: "parked" in claim.headers, claims))
            self.waiting.extendleft(reversed(urgent))
            claims = claims[len(urgent) :]
        self.waiting.extend(claims)

    def add_outcome(self, claim: Claim, outcome: Outcome) -> None:
        if outcome.failure and claim.group:
            self.holds.add(claim)  # until Redis has said whether this cancels the group
        self.outcomes.append((claim, outcome))

    def end_slow_job(self, claim: Claim, ran_for: float) -> None:
        """Jobs that began together often end together, so a short wait lets them share the next call."""
        claim.delivery.unfinished -= 1
        if not claim.delivery.unfinished:
            self.linger_until = 0
        elif self.adaptive and not self.linger_until:
            self.linger_until = time.monotonic() + min(LINGER_SHARE * ran_for, LONGEST_LINGER)

    def hand_back(self, unwanted: Callable[[Claim], bool] = lambda _: True) -> None:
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


def take_all[T](source: deque[T], most: int = sys.maxsize) -> list[T]:
    taken = []
    try:
        for _ in range(min(most, len(source))):
            taken.append(source.popleft())
    except IndexError:  # another thread took the rest
        pass
    return taken
