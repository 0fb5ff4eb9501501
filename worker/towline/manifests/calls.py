"""How a manifest names jobs and their arguments."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from towline.manifests.names import EntryName, Names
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
        self.names = Names()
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


class WithInputs(WithArguments):
    inputs: dict[str, EntryName] = Field(default={}, max_length=100)
    """For a parameter, the entry whose output it gets. An entry of several jobs gives a list."""

    def _call(self, job: str, tally: Tally, more_args: Arguments | None = None) -> plans.Call:
        call = super()._call(job, tally, more_args)
        for parameter in self.inputs:
            if parameter in self.args or parameter in (more_args or {}):
                raise ValueError(f"{job} gets {parameter!r} both as an argument and from inputs. Remove one.")
        return call.with_needs(needs) if (needs := self._needs(job, tally)) else call

    def _needs(self, dependent: str, tally: Tally) -> plans.Needs | None:
        inputs = {parameter: tally.names.use(name, dependent) for parameter, name in self.inputs.items()}
        return plans.Needs(inputs) if inputs else None


class Callback(WithInputs):
    """One job."""

    job: JobName

    def to_plan(self, tally: Tally) -> plans.Call:
        return self._call(self.job, tally)


Callbacks = Annotated[list[Callback], Field(max_length=plans.MAX_CALLBACKS)]


class Member(WithInputs):
    name: EntryName | None = None
    """What other entries call it in inputs and after. The status shows the state of each named entry."""
    after: list[EntryName] = Field(default=[], max_length=100)
    """The entries that must succeed before it starts, besides those in inputs."""

    def _needs(self, dependent: str, tally: Tally) -> plans.Needs | None:
        dependent = self.name or dependent
        needs = super()._needs(dependent, tally)
        after = tuple(tally.names.use(name, dependent) for name in self.after)
        return (needs or plans.Needs())._replace(after=after) if after else needs

    def _named[P: plans.Plan](self, plan: P, tally: Tally) -> P:
        """For an entry that makes one call, or one group."""
        if isinstance(plan, plans.Group) and (needs := self._needs(f"A {plan.kind}", tally)):
            plan = plan.with_needs(needs)
        if self.name:
            tally.names.define(self.name, [plan], is_list=not isinstance(plan, plans.Call))
        return plan


class Call(Member):
    """One job."""

    job: JobName

    def to_plan(self, tally: Tally) -> plans.Call:
        return self._named(self._call(self.job, tally), tally)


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


class WithFanOut(Member):
    range: Range | None = None
    """Makes one job for each chunk of a range of numbers, adding the arguments first and last."""
    each: list[Arguments] | None = Field(default=None, max_length=10_000)
    """Makes one job for each item, whose arguments are laid over args."""

    def _calls(self, job: str, tally: Tally) -> Sequence[plans.Plan]:
        if self.range is not None:
            for field, given in {"args": self.args, "inputs": self.inputs}.items():
                if given.keys() & {"first", "last"}:
                    raise ValueError(
                        f"The {field} of {job} hold first or last, which range sets. Remove them."
                    )
            bounds = self.range.first, self.range.last, self.range.size
            return [self._named(plans.Range(self._call(job, tally), *bounds), tally)]
        if self.each is None:
            return [self._named(self._call(job, tally), tally)]
        if self.name and not self.each:  # what comes after it must still wait for what comes before it
            return [self._named(plans.Batch(), tally)]
        calls = [self._call(job, tally, more) for more in self.each]
        if self.name:
            tally.names.define(self.name, calls, is_list=True)
        return calls


class Calls(WithFanOut):
    """One job, or many of the same name."""

    rules = (RANGE_OR_EACH,)

    job: JobName

    def to_plans(self, tally: Tally) -> Sequence[plans.Plan]:
        return self._calls(self.job, tally)
