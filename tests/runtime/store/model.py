"""What should be true of jobs and groups, kept as plainly as possible."""

import dataclasses
import itertools
from collections import Counter
from dataclasses import dataclass, field

from towline import Batch, Call, Chain, Range
from towline.model.plans import Route


@dataclass(eq=False)
class Job:
    parent: "Group | None"
    state: str = "waiting"  # or claimed, succeeded, failed, duplicate
    call: Call | None = None
    cancelled: bool = False

    def jobs(self):
        return [self]


@dataclass(eq=False)
class Group:
    parent: "Group | None"
    kind: str
    parallelism: int | None
    allow_failures: bool
    members: list = field(default_factory=list)
    callbacks: Counter = field(default_factory=Counter)  # those that have ended in this run

    def jobs(self):
        return [job for member in self.members for job in member.jobs()]

    def groups(self):
        nested = (member.groups() for member in self.members if isinstance(member, Group))
        return [self, *itertools.chain(*nested)]

    def count(self, state):
        return sum(job.state == state for job in self.jobs())


class Model:
    def __init__(self):
        self.things = {}  # jobs and groups, by the number that their calls carry

    def build(self, shape, parent=None):
        """Returns the plan for a shape, and adds its twin to the model."""
        kind, options, *rest = shape
        if kind == "job":
            number = self._add(Job(parent))
            self.things[number].call = self._call("job", number, options)
            return self.things[number].call
        if kind == "range":
            first, last = self._add(Job(parent)), self._add(Job(parent))
            return Range(dataclasses.replace(self._call("job", 0, options), arguments=b"{}"), first, last)
        shapes, parallelism, allow_failures = rest
        group = Group(parent, kind, *((1, False) if kind == "chain" else (parallelism, allow_failures)))
        number = self._add(group)
        members = [self.build(each, group) for each in shapes]
        then, catch, last = (self._call(role, number, {}) for role in ("then", "catch", "finally"))
        shared = {"queue": options.get("queue"), "priority": options.get("priority"), "catch": catch}
        if kind == "chain":
            return Chain(*members, **shared)
        return Batch(
            members,
            then=then,
            finally_=last,
            parallelism=parallelism,
            allow_failures=allow_failures,
            **shared,
        )

    def _add(self, thing):
        self.things[len(self.things)] = thing
        if thing.parent:
            thing.parent.members.append(thing)
        return len(self.things) - 1

    def _call(self, job, number, options):
        headers = dict(options)
        route = Route(headers.pop("queue", None), priority=headers.pop("priority", None))
        return Call(job, b'{"first":%d}' % number, route, headers=headers)
