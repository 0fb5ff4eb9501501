"""Which of a Schedule's ticks run, given where it stands and what time it is."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import takewhile

from towline.manifests.clocks import Clock
from towline.manifests.schedule import ScheduleSpec

MOST_CAUGHT_UP = 1000
MOST_COUNTED = 10_000
# A tick is on time for this long, which covers a failover.
GRACE = timedelta(seconds=15)


@dataclass(frozen=True)
class Due:
    until: datetime  # the last tick that has come
    runs: list[datetime]
    late: bool = False  # they were missed, and run one after another
    skips: Counter[str] = field(default_factory=Counter)


def due(spec: ScheduleSpec, clock: Clock, cursor: datetime, now: datetime) -> Due | None:
    ticks = _between(clock, cursor, now)
    if not ticks:
        return None
    deadline = spec.starting_deadline_seconds and timedelta(seconds=spec.starting_deadline_seconds)
    in_time = [tick for tick in ticks if not deadline or now - tick <= deadline]
    on_time = now - ticks[-1] <= (deadline or GRACE)
    most = {"All": MOST_CAUGHT_UP, "Latest": 1, "None": int(on_time)}[spec.catch_up]
    runs = in_time[max(0, len(in_time) - most) :]
    return Due(
        until=ticks[-1],
        runs=runs,
        late=spec.catch_up == "All" and (len(runs) > 1 or not on_time),
        skips=+Counter(TooLate=len(ticks) - len(in_time), Missed=len(in_time) - len(runs)),
    )


def _between(clock: Clock, cursor: datetime, now: datetime) -> list[datetime]:
    """It looks back ever further, so that years of downtime cost no more than a few hours."""
    span = timedelta(hours=1)
    while True:
        start = max(cursor, now - span)
        ticks = list(takewhile(lambda tick: tick <= now, clock.after(start)))
        if start == cursor or len(ticks) >= MOST_COUNTED:
            return ticks
        span *= 4
