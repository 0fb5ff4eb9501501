"""`make bench`: run scenarios, and print medians and their ratios as Markdown."""

import argparse
import os
import platform
import sys
from statistics import median

from rich import box
from rich.console import Console
from rich.table import Column, Table

from benchmarks import reports
from benchmarks.scenarios import SCENARIOS, Entrant, Scenario
from benchmarks.trial import new_trial
from dev.tools import PINS

Samples = dict[Entrant, list[float]]


def run(scenario: Scenario, jobs: int, rounds: int) -> Samples:
    samples: Samples = {entrant: [] for entrant in [*scenario.ours, *scenario.peers]}
    for number in range(1, rounds + 1):
        # Entrants take turns, so that a slow spell of the machine falls on all of them.
        for entrant, figures in samples.items():
            with new_trial(entrant.contestant(), entrant.variant, jobs) as trial:
                figures.append(scenario.measure(trial))
            print(f"  round {number}: {entrant}: {figures[-1]:,.0f} {scenario.unit}", file=sys.stderr)
    return samples


def tabulate(scenario: Scenario, samples: Samples) -> Table:
    headings = [scenario.unit, "Range", *(f"Ratio to {peer}" for peer in scenario.peers)]
    table = Table("", *(Column(heading, justify="right") for heading in headings), box=box.MARKDOWN)
    for entrant, figures in samples.items():
        ratios = (f"{median(figures) / median(samples[peer]):.2f}x" for peer in scenario.peers)
        spread = f"{min(figures):,.0f} to {max(figures):,.0f}"
        table.add_row(str(entrant), f"{median(figures):,.0f}", spread, *ratios)
    return table


def main() -> None:
    known = [*SCENARIOS, *reports.names()]
    parser = argparse.ArgumentParser(
        prog="make bench ARGS=", description="Measure Towline against its peers."
    )
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(known)} (default: all)")
    parser.add_argument("--jobs", type=int, help="jobs in each trial (default: the scenario's own number)")
    parser.add_argument("--rounds", type=int, default=3, help="trials for each contestant (default: 3)")
    parser.add_argument("--quick", action="store_true", help="a smoke run: small sizes, one round")
    options = parser.parse_args()
    if options.quick:
        options.rounds = 1
    if unknown := set(options.scenarios) - set(known):
        parser.error(f"there is no scenario {min(unknown)!r}; choose from {', '.join(known)}")
    if options.jobs is not None and options.jobs < 10:
        parser.error(f"--jobs is {options.jobs}; give 10 or more, to leave room for the warm-up")
    if options.rounds < 1:
        parser.error(f"--rounds is {options.rounds}; give 1 or more")

    console = Console(width=120, highlight=False)
    console.print(
        f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}, "
        f"Node {PINS['node'][1]}, Valkey {PINS['valkey-server'][1]}\n"
    )
    for name in options.scenarios or known:
        if name not in SCENARIOS:
            reports.run(name, console, options.quick)
            continue
        scenario = SCENARIOS[name]
        jobs = options.jobs or (max(scenario.jobs // 50, 100) if options.quick else scenario.jobs)
        console.print(f"{scenario.title}: {jobs:,} jobs, median of {options.rounds}")
        console.print(tabulate(scenario, run(scenario, jobs, options.rounds)))


if __name__ == "__main__":
    main()
