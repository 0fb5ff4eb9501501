from dataclasses import replace

import pytest
from rich.console import Console

from benchmarks import tables
from benchmarks.measures import DRAIN_RATE, PICKUP_P50
from benchmarks.scenario import Results, Target
from benchmarks.scenarios import SCENARIOS
from benchmarks.scenarios.entrants import bullmq, taskiq, towline


def last_row(table):
    console = Console(width=200)
    with console.capture() as capture:
        console.print(table)
    return [cell.strip() for cell in capture.get().strip().splitlines()[-1].strip("|").split("|")]


def test_a_scenario_runs_on_a_real_worker_and_prints_its_figure():
    scenario = replace(SCENARIOS["drain"], jobs=100, targets=[Target(DRAIN_RATE, [towline("def")])])

    entrant, jobs, rate, *_ = last_row(tables.figures_table(scenario, scenario.run(rounds=1)))

    assert (entrant, jobs) == ("Towline, def", "100")
    assert float(rate.replace(",", "")) > 0


@pytest.mark.parametrize(
    ("figure", "expected"),
    [
        (DRAIN_RATE, ["BullMQ on Node", "2x", "at least 3x", "**missed**"]),
        (PICKUP_P50, ["taskiq", "3x", "at most 3x", "met"]),
    ],
)
def test_a_median_is_judged_against_the_best_rival(figure, expected):
    samples = {towline(): [1, 60, 900], bullmq(): [30], taskiq(): [20]}
    results = Results({entrant: [{figure: each} for each in values] for entrant, values in samples.items()})
    scenario = replace(SCENARIOS["drain"], targets=[Target(figure, [towline()], [bullmq(), taskiq()], 3)])

    assert last_row(tables.targets_table(scenario, results))[2:] == expected
