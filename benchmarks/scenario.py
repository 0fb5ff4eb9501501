"""What a scenario is, and how its rounds are run."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from benchmarks.measures import Figure, Readings
from benchmarks.trial import Entrant, Trial, new_trial

FEWEST_JOBS = 10  # Leaves room for a warm-up.


@dataclass(frozen=True)
class Target:
    """A bound on a figure of each entrant, or on its ratio to the best of `rivals` if there are any.

    With no bound, the ratio is only shown.
    """

    figure: Figure
    entrants: Sequence[Entrant]
    rivals: Sequence[Entrant] = ()
    bound: float | None = None


@dataclass(frozen=True)
class Scenario:
    title: str
    measure: Callable[[Trial], Readings]
    jobs: int
    figures: Sequence[Figure]
    targets: Sequence[Target]
    valkey_options: Mapping[str, str | int] = field(default_factory=dict)
    is_remote: bool = False
    """Whether the contestants reach Valkey over a link with a round trip of 1 ms."""

    @property
    def entrants(self) -> list[Entrant]:
        """Everyone that a target names, Towline first."""
        named = [entrant for target in self.targets for entrant in [*target.rivals, *target.entrants]]
        return sorted(dict.fromkeys(named), key=lambda entrant: entrant.name != "Towline")

    def jobs_of(self, entrant: Entrant) -> int:
        return max(round(self.jobs * entrant.scale), FEWEST_JOBS)

    def run(self, rounds: int) -> Results:
        trials: dict[Entrant, list[Readings]] = {entrant: [] for entrant in self.entrants}
        for number in range(1, rounds + 1):
            # Entrants take turns, so that a slow spell of the machine falls on all of them.
            for entrant, readings in trials.items():
                print(f"  round {number}: {entrant}", file=sys.stderr)
                with new_trial(entrant, self.jobs_of(entrant), self.valkey_options, self.is_remote) as trial:
                    readings.append(self.measure(trial))
        return Results(trials)


@dataclass(frozen=True)
class Results:
    trials: Mapping[Entrant, Sequence[Readings]]

    def samples(self, entrant: Entrant, figure: Figure) -> list[float]:
        return [readings[figure] for readings in self.trials[entrant]]

    def median(self, entrant: Entrant, figure: Figure) -> float:
        return median(self.samples(entrant, figure))

    def best(self, entrants: Sequence[Entrant], figure: Figure) -> Entrant:
        choose = max if figure.more_is_better else min
        return choose(entrants, key=lambda entrant: self.median(entrant, figure))
