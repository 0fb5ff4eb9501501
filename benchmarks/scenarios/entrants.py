"""The contestants by name. The words of a variant are read in benchmarks/programs/."""

from benchmarks import contestants
from benchmarks.trial import Entrant


def towline(*variant: str, scale: float = 1) -> Entrant:
    return Entrant("Towline", contestants.towline, variant, scale)


def towline_both_ways(*variant: str) -> list[Entrant]:
    return [towline("def", *variant), towline("async def", *variant)]


def towline_uncounted() -> Entrant:
    return Entrant("Towline without metrics", contestants.towline_uncounted)


def towline_napping(*variant: str, scale: float = 1, workers: int = 1) -> Entrant:
    return Entrant("Towline", contestants.towline_napping, variant, scale, workers, slots=8)


def towline_troubled(*variant: str, options: tuple[str, ...] = ()) -> Entrant:
    return Entrant("Towline", contestants.towline_troubled, variant, slots=8, options=options)


def bullmq(*variant: str, scale: float = 1) -> Entrant:
    return Entrant("BullMQ on Node", contestants.bullmq, variant, scale)


def bullmq_python(*variant: str, scale: float = 1) -> Entrant:
    return Entrant("BullMQ for Python", contestants.bullmq_python, variant, scale)


def celery(*variant: str, scale: float = 1) -> Entrant:
    return Entrant("Celery", contestants.celery, variant, scale)


def dramatiq(*variant: str) -> Entrant:
    return Entrant("Dramatiq", contestants.dramatiq, variant)


def taskiq(*variant: str, scale: float = 1) -> Entrant:
    return Entrant("taskiq", contestants.taskiq, variant, scale)
