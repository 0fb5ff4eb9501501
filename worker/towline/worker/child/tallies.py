"""What the child has run since it last told the supervisor. A plain success costs one append."""

import bisect
import itertools
from collections import Counter, defaultdict, deque
from typing import NamedTuple

from towline.define.registry import Registry
from towline.execution.window import take_all
from towline.model.claims import Claim, Outcome
from towline.worker.tally import BUCKETS, UNKNOWN, Tally


class _Series(NamedTuple):
    successes: deque[float]  # their run times
    others: deque[tuple[str, float]]


class Tallies:
    def __init__(self, registry: Registry) -> None:
        self._jobs = registry.jobs
        self.series: defaultdict[tuple[bytes, bytes], _Series] = defaultdict(
            lambda: _Series(deque(), deque())
        )

    def add(self, claim: Claim, outcome: Outcome, seconds: float) -> None:
        # A name that the application does not define could be anything, and labels must stay few.
        job = self._jobs.get(claim.job)
        if job and claim.headers.get("cause") == "Timeout":
            seconds = job.timeout_of(claim)  # it is judged after it has run
        self.series[claim.queue, claim.job if job else UNKNOWN.encode()].others.append(
            (_word(outcome), seconds)
        )

    def take(self) -> list[Tally]:
        return [
            _tally(queue.decode(), job.decode(), series)
            for (queue, job), series in self.series.copy().items()
            if series.successes or series.others
        ]


def _word(outcome: Outcome) -> str:
    if outcome.kind in ("delayed", "debounced", "parked"):
        return "retried" if "tries" in outcome.headers else "waited"
    return outcome.kind


def _tally(queue: str, job: str, series: _Series) -> Tally:
    times, others = take_all(series.successes), take_all(series.others)
    outcomes = Counter(succeeded=len(times)) + Counter(word for word, _ in others)
    times = sorted(itertools.chain(times, (seconds for word, seconds in others if word != "waited")))
    return Tally(queue, job, outcomes, [bisect.bisect(times, bound) for bound in BUCKETS], sum(times))
