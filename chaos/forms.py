"""The short form and the long one. Each has a phase for each topology."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from chaos.faults import KINDS
from chaos.history import Effect
from chaos.topologies import Chart, Replicated, Topology

FAILOVERS = [name for name, kind in KINDS.items() if kind.effect is Effect.REWINDS]
OTHERS = [name for name in KINDS if name not in FAILOVERS]


@dataclass(frozen=True)
class Phase:
    name: str
    topology: Callable[[Path, ExitStack], Topology]
    faults: Mapping[str, int]  # how many of each kind
    jobs_per_second: int
    least_jobs: int = 0  # acknowledged


SHORT: Sequence[Phase] = (
    Phase("chart", Chart, dict.fromkeys(OTHERS, 1), 1500),
    Phase("sentinel", Replicated, dict.fromkeys(FAILOVERS, 1), 1000),
)

_QUICK = ("kill child", "kill supervisor", "kill both", "lose replies", "restart valkey", "fill valkey")

LONG: Sequence[Phase] = (
    Phase("chart", Chart, dict.fromkeys(OTHERS, 7) | dict.fromkeys(_QUICK, 20), 4000, least_jobs=1_000_000),
    Phase(
        "sentinel",
        Replicated,
        {"kill primary": 5, "depose primary": 2, "kill child": 4, "kill both": 2, "freeze both": 2},
        2000,
    ),
)
