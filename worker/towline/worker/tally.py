"""What a job process tells its supervisor of the attempts that it has made, for the metrics."""

import math
from collections.abc import Mapping
from typing import NamedTuple

BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 1800, math.inf)
UNKNOWN = "(unknown)"


class Tally(NamedTuple):
    queue: str
    job: str
    outcomes: Mapping[str, int]
    within: list[int]  # how many attempts took no longer than each of BUCKETS
    seconds: float
