"""Trades a window's results for new claims, for a worker and a drain alike."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from towline.errors import TowlineError
from towline.execution.heartbeat import pod_name
from towline.execution.window import Window, take_all
from towline.model.claims import Claim
from towline.model.parts import MOST_BYTES, parts
from towline.store import FetchRequest, FetchResult

MOST_SETTLED = 1000  # in one call
MOST_OUTCOMES = 200
MOST_FED = 500  # nodes of graphs that hear of one call's successes


class ClaimsLost(TowlineError):
    """Redis took this worker for dead, and has given its jobs to others."""


class Fetcher:
    def __init__(
        self,
        window: Window,
        worker: str,
        queues: Sequence[str] | None,
        instance: str | None = None,
        running: Callable[[], Iterable[Claim]] = tuple,
    ) -> None:
        self._window = window
        self._worker = worker
        self._queues = queues
        self._instance = instance
        self._running = running
        self._pod = pod_name()
        self._numbers = itertools.count(1)
        self._last_change: int | None = None

    @property
    def is_behind(self) -> bool:
        """There are results enough to fill a call."""
        return len(self._window.succeeded) >= MOST_SETTLED or len(self._window.outcomes) >= MOST_OUTCOMES

    def fetch(
        self, send: Callable[[FetchRequest], FetchResult], wanted: int, watched: Iterable[bytes] = ()
    ) -> FetchResult:
        """The caller adds the claims to the window. `watched` are groups to check for a cancel."""
        window = self._window
        may_be_heavy = window.awaited or bool(window.succeeded and _weight(window.succeeded[0]))
        window.awaited, window.linger_until = False, 0
        succeeded, outcomes = (
            take_all(window.succeeded, MOST_SETTLED),
            take_all(window.outcomes, MOST_OUTCOMES),
        )
        if may_be_heavy and sum(map(_weight, succeeded)) > MOST_BYTES:
            first = next(parts(succeeded, _weight))
            window.succeeded.extendleft(reversed(succeeded[len(first) :]))
            succeeded, window.awaited = first, True
        failed = [claim for claim, _ in outcomes if claim in window.holds]
        groups = {*watched, *window.cancelled}  # a retry undoes a cancel
        if failed:
            groups |= groups_of([*window.waiting.copy(), *failed])
        number = next(self._numbers)
        result = send(
            FetchRequest(
                self._worker,
                number,
                succeeded,
                outcomes,
                self._queues,
                wanted,
                list(groups),
                self._instance,
                self._last_change,
                self._pod,
            )
        )
        if result.lost:
            raise ClaimsLost(
                "This worker was silent for too long, and lost its jobs to another. Run it again."
            )
        if succeeded or outcomes or result.claims:
            self._last_change = number
        window.cancelled = result.halted and result.halted & groups_of(self._running())
        if result.halted:
            window.hand_back(lambda claim: claim.is_member and claim.group in result.halted)
        window.holds.difference_update(failed)
        return result


def _weight(claim: Claim) -> int:
    """What it costs Redis to settle, in bytes. Each node that it feeds counts as many."""
    feeds = claim.headers.get("feeds", "").split()
    return len(claim.report) + len(claim.output) + len(feeds) * (MOST_BYTES // MOST_FED)


def groups_of(claims: Iterable[Claim]) -> set[bytes]:
    return {claim.group for claim in claims if claim.is_member}
