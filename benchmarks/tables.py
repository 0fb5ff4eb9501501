"""Figures and verdicts as Markdown tables."""

from collections.abc import Sequence
from statistics import median

from rich import box
from rich.table import Column, Table

from benchmarks.scenario import Results, Scenario, Target
from benchmarks.trial import Entrant


def markdown_table(labels: Sequence[str], numbers: Sequence[str]) -> Table:
    return Table(*labels, *(Column(heading, justify="right") for heading in numbers), box=box.MARKDOWN)


def number(value: float) -> str:
    """About three digits, which is all that a run can tell."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


def median_and_range(samples: Sequence[float]) -> str:
    spread = f" ({number(min(samples))} to {number(max(samples))})" if len(samples) > 1 else ""
    return number(median(samples)) + spread


def verdict(value: float, bound: float, *, more_is_better: bool, unit: str = "") -> tuple[str, str]:
    """The target in words, and whether the value met it."""
    met = value >= bound if more_is_better else value <= bound
    return f"at {'least' if more_is_better else 'most'} {number(bound)}{unit}", "met" if met else "**missed**"


def figures_table(scenario: Scenario, results: Results) -> Table:
    table = markdown_table([""], ["Jobs", *(figure.heading for figure in scenario.figures)])
    for entrant in scenario.entrants:
        cells = (median_and_range(results.samples(entrant, figure)) for figure in scenario.figures)
        table.add_row(str(entrant), f"{scenario.jobs_of(entrant):,}", *cells)
    return table


def targets_table(scenario: Scenario, results: Results) -> Table:
    table = markdown_table(["", "Figure", "Against"], ["This run", "Target", "Verdict"])
    for target in scenario.targets:
        for entrant in target.entrants:
            table.add_row(str(entrant), target.figure.heading, *_judge(target, entrant, results))
    return table


def _judge(target: Target, entrant: Entrant, results: Results) -> tuple[str, ...]:
    value, against, unit = results.median(entrant, target.figure), "", ""
    if target.rivals:
        rival = results.best(target.rivals, target.figure)
        value, against, unit = value / results.median(rival, target.figure), str(rival), "x"
    if target.bound is None:
        return against, number(value) + unit, "none", ""
    judged = verdict(value, target.bound, more_is_better=target.figure.more_is_better, unit=unit)
    return against, number(value) + unit, *judged
