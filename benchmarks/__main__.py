"""`make bench`: run scenarios and reports, and print their figures and verdicts as Markdown."""

import argparse
import os
import platform
from dataclasses import replace

from rich.console import Console

from benchmarks import reports, tables
from benchmarks.scenario import FEWEST_JOBS, Scenario
from benchmarks.scenarios import SCENARIOS
from dev.tools import PINS

QUICK_DIVISOR = 20
# A Markdown row must never wrap.
CONSOLE_WIDTH = 240


def parse_options() -> argparse.Namespace:
    known = [*SCENARIOS, *reports.names()]
    parser = argparse.ArgumentParser(
        prog="make bench ARGS=", description="Measure Towline against its peers."
    )
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=f"{', '.join(known)} (default: all)")
    parser.add_argument("--jobs", type=int, help="a scenario's size (default: its own)")
    parser.add_argument("--rounds", type=int, help="trials for each entrant (default: 3)")
    parser.add_argument("--quick", action="store_true", help="a smoke run: small sizes, one round")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no scenario {min(unknown)!r}; choose from {', '.join(known)}")
    if options.jobs is not None and options.jobs < FEWEST_JOBS:
        parser.error(f"--jobs is {options.jobs}; give {FEWEST_JOBS} or more, to leave room for the warm-up")
    if options.rounds is not None and options.rounds < 1:
        parser.error(f"--rounds is {options.rounds}; give 1 or more")
    options.names = options.names or known
    options.rounds = options.rounds or (1 if options.quick else 3)
    return options


def run_scenario(scenario: Scenario, console: Console, options: argparse.Namespace) -> None:
    own_size = scenario.jobs // QUICK_DIVISOR if options.quick else scenario.jobs
    scenario = replace(scenario, jobs=options.jobs or own_size)
    results = scenario.run(options.rounds)
    console.print(f"### {scenario.title}")
    console.print(tables.figures_table(scenario, results))
    console.print(tables.targets_table(scenario, results))


def main() -> None:
    options = parse_options()
    console = Console(width=CONSOLE_WIDTH, highlight=False)
    console.print(
        f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}, "
        f"Node {PINS['node'][1]}, Valkey {PINS['valkey-server'][1]}; median (range) of {options.rounds}\n"
    )
    for name in options.names:
        if name in SCENARIOS:
            run_scenario(SCENARIOS[name], console, options)
        else:
            reports.run(name, console, options.quick)


if __name__ == "__main__":
    main()
