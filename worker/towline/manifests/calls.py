"""How a manifest names jobs and their arguments."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from towline import plans, wire
from towline.manifests.resource import Model, QueueName, Rule

# `each` multiplies `args`, so a small manifest could otherwise fill the operator's memory.
MAX_LISTED_JOBS = 50_000
MAX_LISTED_BYTES = 16 << 20


Arguments = Annotated[
    dict[str, Any], WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
]


class Call(Model):
    """One job."""

    job: str = Field(max_length=200, pattern=r"^[\p{L}\p{N}_.:/<>-]+$")
    """The job's name: that of its function, unless @app.job gives another."""
    args: Arguments = Field(default={})
    """The job's arguments, by name."""
    queue: QueueName | None = None
    """The queue for this entry. The default is spec.queue."""

    def to_call(self, more_args: Arguments | None = None) -> plans.Call:
        arguments = wire.encode_arguments(self.job, self.args | (more_args or {}))
        return plans.Call(self.job, arguments, plans.Route(self.queue))


class Range(Model):
    rules = (Rule("self.last >= self.first", ".last", "must not be less than first"),)

    first: int = Field(ge=-plans.MAX_BOUND, le=plans.MAX_BOUND)
    """The first number."""
    last: int = Field(ge=-plans.MAX_BOUND, le=plans.MAX_BOUND)
    """The last number, which is included."""
    size: int = Field(ge=1, le=10**12)
    """How many numbers each job gets. The last job may get fewer."""


class Entry(Call):
    """One job, or many of the same name."""

    rules = (
        Rule(
            "!(has(self.range) && has(self.each))",
            ".each",
            "cannot be combined with range: write a separate entry for every range",
        ),
    )

    range: Range | None = None
    """Makes one job for each chunk of a range of numbers, adding the arguments first and last."""
    each: list[Arguments] | None = Field(default=None, max_length=10_000)
    """Makes one job for each item, whose arguments are laid over args."""

    def to_plans(self) -> Iterator[plans.Call | plans.Range]:
        if self.range is not None:
            if self.args.keys() & {"first", "last"}:
                raise ValueError(f"The args of {self.job} hold first or last, which range sets. Remove them.")
            yield plans.Range(self.to_call(), self.range.first, self.range.last, self.range.size)
        elif self.each is not None:
            yield from map(self.to_call, self.each)
        else:
            yield self.to_call()


def members(entries: Iterable[Entry]) -> list[plans.Plan]:
    listed: list[plans.Plan] = []
    size = 0
    for entry in entries:
        for plan in entry.to_plans():
            listed.append(plan)
            size += len((plan.call if isinstance(plan, plans.Range) else plan).arguments)
            if len(listed) > MAX_LISTED_JOBS or size > MAX_LISTED_BYTES:
                raise ValueError(
                    f"spec.jobs lists over {MAX_LISTED_JOBS:,} jobs or over {MAX_LISTED_BYTES >> 20} MiB of "
                    "arguments. Use a range, which counts as one job, or split the work."
                )
    return listed
