"""How many pods an autoscaled pool should have. Times are seconds on any one clock."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from towline.manifests.queue import Autoscale
from towline.model import records


@dataclass(frozen=True)
class Load:
    demand: int  # jobs
    busy_pods: int = 0
    idle_for: float | None = None  # since a job last ended


@dataclass(frozen=True)
class Size:
    """A decision, with what the next one must know of the past."""

    pods: int
    needed: int = 0  # for the demand at that moment
    peaks: Mapping[int, float] = field(default_factory=dict)  # when each greater need was last felt


def demand(queues: Iterable[records.QueueStatus]) -> int:
    """A dead worker's jobs count as running, so they wake a worker that gives them back."""
    return sum(queue.runnable + queue.running for queue in queues if not (queue.suspended or queue.paused))


def load(queues: list[records.QueueStatus], busy_pods: int) -> Load:
    idle_for = min((queue.idle_for for queue in queues if queue.idle_for is not None), default=None)
    return Load(demand(queues), busy_pods, idle_for)


def found(pods: int, load: Load, now: float) -> Size:
    """A pool whose past is unknown, as after a restart. Its pods were needed for as long as it had work."""
    return Size(pods, peaks={pods: now if load.demand else now - (load.idle_for or 0)})


def resize(before: Size, load: Load, autoscale: Autoscale, concurrency: int, now: float) -> Size:
    """Grows at once, and shrinks to the greatest need of the last `idleSeconds`."""
    needed = within_bounds(math.ceil(load.demand / concurrency), autoscale)
    felt = {**before.peaks, before.needed: now}
    if load.idle_for is not None:  # Jobs that come and go between two looks are work too.
        felt[1] = max(felt.get(1, -math.inf), now - load.idle_for)
    peaks = {pods: at for pods, at in felt.items() if pods > needed and now < at + autoscale.idle_seconds}
    kept = min(before.pods, max([load.busy_pods, *peaks]))
    return Size(within_bounds(max(needed, kept), autoscale), needed, peaks)


def seconds_to_shrink(size: Size, autoscale: Autoscale, now: float) -> float | None:
    """When the pool may shrink although nothing else has changed."""
    holding = [at for pods, at in size.peaks.items() if pods >= size.pods > size.needed]
    return max(holding) + autoscale.idle_seconds - now if holding else None


def within_bounds(pods: int, autoscale: Autoscale) -> int:
    return max(autoscale.min_workers, min(pods, autoscale.max_workers))
