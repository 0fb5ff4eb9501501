"""How a manifest names jobs and their arguments."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from towline.manifests.resource import DAY_SECONDS, Model, QueueName, Rule
from towline.model import plans, wire
from towline.model.units import MAX_PRIORITY

# `each` multiplies `args`, so a small manifest could otherwise fill the operator's memory.
MAX_LISTED_JOBS = 50_000
MAX_LISTED_BYTES = 16 << 20

JobName = Annotated[
    str,
    Field(
        max_length=200,
        pattern=r"^[\p{L}\p{N}_.:/<>-]+$",
        description="The job's name: that of its function, unless @app.job gives another.",
    ),
]
Arguments = Annotated[
    dict[str, Any], WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
]


Priority = Annotated[int, Field(ge=-MAX_PRIORITY, le=MAX_PRIORITY)]


class Tally:
    """Counts the calls that one manifest makes, and refuses too many before they are all in memory."""

    def __init__(self) -> None:
        self._jobs = self._bytes = 0

    def count(self, call: plans.Call) -> plans.Call:
        self._jobs += 1
        self._bytes += len(call.arguments)
        if self._jobs > MAX_LISTED_JOBS or self._bytes > MAX_LISTED_BYTES:
            raise ValueError(
                f"The spec lists over {MAX_LISTED_JOBS:,} jobs or over {MAX_LISTED_BYTES >> 20} MiB of "
                "arguments. Use a range, which counts as one job, or split the work."
            )
        return call


class WithArguments(Model):
    args: Arguments = Field(default={})
    """The job's arguments, by name."""
    queue: QueueName | None = None
    """The queue for this entry. The default is spec.queue."""
    timeout_seconds: int | None = Field(default=None, ge=1, le=365 * DAY_SECONDS)
    """How long one attempt may take. The default is the job's own timeout."""
    priority: Priority | None = None
    """From -100 to 100, and higher goes first. The default is that of the batch or chain around it, or 0."""
    expires_seconds: int | None = Field(default=None, ge=1, le=365 * DAY_SECONDS)
    """It fails as Expired if its first attempt has not begun this long after it was due."""
    fair_key: str | None = Field(default=None, max_length=200)
    """Jobs with different keys, such as those of two customers, take turns."""

    def _call(self, job: str, tally: Tally, more_args: Arguments | None = None) -> plans.Call:
        arguments = wire.encode_arguments(job, self.args | (more_args or {}))
        options = plans.call_options(
            timeout=self.timeout_seconds, expires=self.expires_seconds, fair_key=self.fair_key
        )
        route = plans.Route(self.queue, priority=self.priority)
        return tally.count(plans.Call(job, arguments, route, headers=options or None))


class Call(WithArguments):
    """One job."""

    job: JobName

    def to_plan(self, tally: Tally) -> plans.Call:
        return self._call(self.job, tally)


Callbacks = Annotated[list[Call], Field(max_length=plans.MAX_CALLBACKS)]


class Range(Model):
    rules = (
        Rule(
            "self.last >= self.first", lambda it: it.last >= it.first, ".last", "must not be less than first"
        ),
    )

    first: int = Field(ge=-plans.MAX_BOUND, le=plans.MAX_BOUND)
    """The first number."""
    last: int = Field(ge=-plans.MAX_BOUND, le=plans.MAX_BOUND)
    """The last number, which is included."""
    size: int = Field(ge=1, le=10**12)
    """How many numbers each job gets. The last job may get fewer."""


RANGE_OR_EACH = Rule(
    "!(has(self.range) && has(self.each))",
    lambda it: it.range is None or it.each is None,
    ".each",
    "cannot be combined with range: write a separate entry for every range",
)


class WithFanOut(WithArguments):
    range: Range | None = None
    """Makes one job for each chunk of a range of numbers, adding the arguments first and last."""
    each: list[Arguments] | None = Field(default=None, max_length=10_000)
    """Makes one job for each item, whose arguments are laid over args."""

    def _calls(self, job: str, tally: Tally) -> Iterator[plans.Plan]:
        if self.range is not None:
            if self.args.keys() & {"first", "last"}:
                raise ValueError(f"The args of {job} hold first or last, which range sets. Remove them.")
            yield plans.Range(self._call(job, tally), self.range.first, self.range.last, self.range.size)
        else:
            yield from (self._call(job, tally, more) for more in ([{}] if self.each is None else self.each))


class Calls(WithFanOut):
    """One job, or many of the same name."""

    rules = (RANGE_OR_EACH,)

    job: JobName

    def to_plans(self, tally: Tally) -> Iterator[plans.Plan]:
        return self._calls(self.job, tally)
