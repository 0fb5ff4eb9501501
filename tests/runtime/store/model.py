"""What should be true of jobs and groups, kept as plainly as possible."""

import dataclasses
import itertools
from collections import Counter
from dataclasses import dataclass, field

from towline import Batch, Call, Chain, Range
from towline.model.plans import Needs, Output, Route


@dataclass(eq=False)
class Job:
    parent: Group | None
    state: str = "waiting"  # or claimed, succeeded, failed, duplicate
    call: Call | None = None
    cancelled: bool = False
    needs: list = field(default_factory=list)  # the jobs whose outputs it takes, in order
    output: int | None = None  # that of the attempt that was counted

    def jobs(self):
        return [self]


@dataclass(eq=False)
class Group:
    parent: Group | None
    kind: str
    parallelism: int | None
    allow_failures: bool
    members: list = field(default_factory=list)
    needs: list = field(default_factory=list)  # the jobs that must succeed before it starts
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

    def build(self, shape, parent=None, earlier=None):
        """Returns the plan for a shape, and adds its twin to the model.

        A member may depend on any that is complete before it is begun, so there is no cycle.
        """
        kind, options, *rest = shape
        options, earlier = dict(options), [] if earlier is None else earlier
        picked = [earlier[index % len(earlier)] for index in options.pop("needs", ()) if earlier]
        needs, awaited = (
            [job for _, jobs in picked for job in jobs],
            Output([plan for plan, _ in picked], True),
        )
        if kind in ("job", "range"):
            plan, things = self._leaf(kind, options, parent)
            links = Needs({"inputs": awaited})
        else:
            plan, things = self._group(kind, options, parent, earlier, *rest)
            links = Needs(after=(awaited,))
        for thing in things:
            thing.needs = needs
        plan = plan.with_needs(links) if picked else plan
        earlier.append((plan, [job for thing in things for job in thing.jobs()]))
        return plan

    def _leaf(self, kind, options, parent):
        jobs = [Job(parent) for _ in range(1 if kind == "job" else 2)]
        first, *last = map(self._add, jobs)
        call = jobs[0].call = self._call("job", first, options)
        return Range(dataclasses.replace(call, arguments=b"{}"), first, *last) if last else call, jobs

    def _group(self, kind, options, parent, earlier, shapes, parallelism, allow_failures):
        group = Group(parent, kind, *((1, False) if kind == "chain" else (parallelism, allow_failures)))
        number = self._add(group)
        members, twins = [], []
        for shape in shapes:
            members.append(self.build(shape, group, earlier))
            twins.append(group.members[sum(map(len, twins)) :])
        then, catch, last = (self._call(role, number, {}) for role in ("then", "catch", "finally"))
        shared = {"queue": options.get("queue"), "priority": options.get("priority"), "catch": catch}
        if kind == "chain":
            return Chain(*members, **shared), [group]
        if number % 2:  # so that members also come before those that they depend on
            members.reverse()
            group.members = [twin for each in reversed(twins) for twin in each]
        options = {"parallelism": parallelism, "allow_failures": allow_failures}
        return Batch(members, then=then, finally_=last, **options, **shared), [group]

    def _add(self, thing):
        self.things[len(self.things)] = thing
        if thing.parent:
            thing.parent.members.append(thing)
        return len(self.things) - 1

    def _call(self, job, number, options):
        headers = dict(options)
        route = Route(headers.pop("queue", None), priority=headers.pop("priority", None))
        return Call(job, b'{"first":%d}' % number, route, headers=headers)
