"""A plan as a tree, in which each member knows its place."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType

from towline.errors import InvalidPlan
from towline.model.plans import Call, Group, Output, Plan, Range

MOST_CHILDREN = 1000  # nested groups of one batch that are under way at once


class Member:
    """A call, a range or a group at one place in a plan. With a `role`, it is a callback."""

    members: Sequence[Member] = ()
    callbacks: Sequence[Member] = ()
    position = 0  # in the whole plan, where a group comes after all that is in it. Its id starts with that
    is_limited = False  # a batch whose members may have to wait for room
    wiring: Mapping[str, str] = MappingProxyType({})  # the headers that stand for its part in a graph

    def __init__(self, plan: Plan, parent: Member | None = None, role: str | None = None) -> None:
        self.plan, self.parent, self.role = plan, parent, role
        if isinstance(plan, Group):
            self.members = [Member(each, self) for each in plan.members]
            self.callbacks = [
                Member(each, self, role) for role, calls in plan.callbacks.items() for each in calls
            ]
            nested = sum(isinstance(each, Group) for each in plan.members)
            self.is_limited = plan.kind == "batch" and (bool(plan.parallelism) or nested >= MOST_CHILDREN)

    @property
    def is_chain(self) -> bool:
        return isinstance(self.plan, Group) and self.plan.kind == "chain"

    def lineage(self) -> list[Member]:
        """Itself, and then the groups around it."""
        return [self, *self.parent.lineage()] if self.parent else [self]

    def walk(self) -> Iterator[Member]:
        """All that is in it, callbacks too. A group comes after its members."""
        for member in itertools.chain(self.members, self.callbacks):
            if member.members or member.callbacks:
                yield from member.walk()
            yield member

    def start(self) -> int:
        """The lowest position in it."""
        return self.members[0].start() if self.members else self.position - len(self.callbacks)


Members = tuple[Member, ...]


def leaves(members: Iterable[Member]) -> Iterator[Member]:
    """The calls and the ranges, in order, those of groups too."""
    for member in members:
        if isinstance(member.plan, Group):
            yield from leaves(member.members)
        else:
            yield member


def jobs_in(members: Iterable[Member]) -> int:
    return sum([each.plan.length if isinstance(each.plan, Range) else 1 for each in leaves(members)])


class Tree:
    def __init__(self, group: Group) -> None:
        self.root = Member(group)
        self.all = list(self.root.walk())
        self.root_entries = group.entries
        for position, member in enumerate(self.all):
            member.position = position

    @cached_property
    def names(self) -> dict[Member | None, str | None]:
        """Of the entries that its manifest names."""
        entries = self.root_entries
        return {self._places.get(id(plan.origin)): each.name for each in entries for plan in each.members}

    @cached_property
    def _places(self) -> dict[int, Member | None]:
        """By the id of a plan, and None for one that is there twice."""
        places: dict[int, Member | None] = {}
        for member in self.all:
            origin = id(member.plan.origin)
            places[origin] = None if origin in places else member
        return places

    def find(self, output: Output, dependent: Member) -> Members:
        """The members that the output stands for."""
        found, places = [], self._places
        for plan in output.members:
            member = places.get(id(plan.origin))
            if member is None or member.role:
                name = output.name or title(plan)
                raise InvalidPlan(f"{self.label(dependent)} depends on {name}, {self._fault(plan)}")
            found.append(member)
        return tuple(found)

    def label(self, member: Member) -> str:
        """How an error names it. Arguments may hold passwords, so its place tells it from its like."""
        if name := self.names.get(member):
            return name
        place = [
            each.role or str(each.parent.members.index(each)) for each in member.lineage() if each.parent
        ]
        return f"{title(member.plan)} (at {'.'.join(reversed(place))})" if place else title(member.plan)

    def _fault(self, plan: Plan) -> str:
        if id(plan.origin) not in self._places:
            return "which is not in the same plan. Add that very call to the batch or the chain."
        if self._places[id(plan.origin)]:
            return "which is a callback. Make that a member."
        return "which is in the plan twice. Keep one, or bind it again for the other."


def title(plan: Plan) -> str:
    """Its job's name, or its group's."""
    if isinstance(plan, Group):
        return plan.name or plan.kind
    assert isinstance(plan, Call | Range)
    return plan.job if isinstance(plan, Call) else plan.call.job
