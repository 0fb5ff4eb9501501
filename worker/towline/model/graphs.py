"""Turns what a plan's members depend on into nodes, which store/lua/group/nodes.lua counts down.

A node counts the successes that it still waits for. A member that depends on others has one, and each job
names the nodes that it feeds. Other nodes only pass news on: from many jobs to many, or to more than one job
can name. So the nodes and the work grow with the plan, and not with the pairs of jobs in it.
"""

import itertools
import operator
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from towline.errors import InvalidPlan
from towline.model import wire
from towline.model.cycles import Edge, refuse_cycles
from towline.model.members import Member, Members, Tree, jobs_in, leaves, title
from towline.model.plans import Call, Group, Needs, Output, Plan, Range

MOST_FED = 16  # by one job or node
MAX_EDGES = 1_000_000
MAX_OUTPUTS = 1_000_000  # in one list


@dataclass(slots=True, eq=False)
class Node:
    name: str
    left: int = 0
    feeds: list[Node] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Source:
    """What an output stands for. Equal outputs share one."""

    members: Members
    by_parent: list[Members]
    list_name: str | None = None


def check(plan: Plan) -> None:
    """Raises InvalidPlan as an enqueue would."""
    refuse_needs(plan)
    if isinstance(plan, Group) and plan.has_needs:
        Graph(Tree(plan))


def refuse_needs(plan: Plan) -> None:
    if plan.needs:
        raise InvalidPlan(
            f"{title(plan)} depends on other jobs, but is enqueued by itself. "
            "Put it and them in one towline.Batch or towline.Chain."
        )


class Graph:
    def __init__(self, tree: Tree, scope: str = "") -> None:
        """`scope` starts every name, to set it apart from those of earlier plans in the same group."""
        self.tree = tree
        self.nodes: list[Node] = []
        self.lists: dict[str, str] = {}  # each names its outputs. A range's is name:first:last:size
        self.sources_of: defaultdict[Member, list[Source]] = defaultdict(list)
        self._names = (f"{scope}{number:x}" for number in itertools.count())
        self._sources: dict[Hashable, Source] = {}  # by output, and by members
        self._gates: dict[Member, Node] = {}
        self._joins: dict[int, Node] = {}  # by the id of their members
        self._feeds: defaultdict[Member, list[Node]] = defaultdict(list)
        self._watches: dict[Member, Node] = {}
        self._exits: defaultdict[Member, dict[Node, None]] = defaultdict(dict)
        self._output_prefix = f"{scope}-"
        self._edges: list[Edge] = []
        for member in self.tree.all:
            if member.plan.needs:
                self._add_needs(member, member.plan.needs)
        refuse_cycles(self.tree, self._edges)

    def watch(self, members: Members) -> Node:
        """A node that follows how some members of one group end."""
        node = self._new_node(sum(map(_successes, members)))
        self._watches.update(dict.fromkeys(members, node))
        self._add_exit(node, members[0], self.tree.root)
        return node

    def wire(self) -> None:
        """Completes each member's wiring. Call it once."""
        for node in self.nodes:
            node.feeds = self._narrowed(node.feeds, 1)
        for member, gate in self._gates.items():
            _set(member, "node", gate.name)
        for member in self._feeds | self._watches:
            fed = self._narrowed(self._feeds.get(member, []), _successes(member))
            _set(member, "feeds", names_of([*fed, self._watches[member]] if member in self._watches else fed))
        for group, exits in self._exits.items():
            # These nodes pass on only bad news, so their counts do not matter.
            _set(group, "exits", names_of(self._narrowed(list(exits), 1)))

    def _add_needs(self, member: Member, needs: Needs) -> None:
        if needs.after and member.role in ("catch", "finally"):
            raise InvalidPlan(
                f"{self.tree.label(member)} runs whatever fails, so it takes no after. Remove that."
            )
        sources = {name: self._source(output, member) for name, output in needs.inputs.items()}
        if sources:
            inputs = {
                name: self._input(source, needs.inputs[name].is_list, member)
                for name, source in sources.items()
            }
            _set(member, "inputs", wire.to_json(inputs))
        for source in dict.fromkeys(
            [*sources.values(), *(self._source(each, member) for each in needs.after)]
        ):
            self.sources_of[member].append(source)
            for siblings in source.by_parent:
                self._add_edge(siblings, member)

    def _source(self, output: Output, dependent: Member) -> Source:
        if output not in self._sources:
            members = self.tree.find(output, dependent)
            if members not in self._sources:
                self._sources[members] = Source(members, _by_parent(members))
            self._sources[output] = self._sources[members]
        return self._sources[output]

    def _input(self, source: Source, is_list: bool, dependent: Member) -> object:
        """The name of an output, or that of a list in brackets."""
        if not is_list and len(source.members) == 1 and isinstance(source.members[0].plan, Call):
            return self._output(source.members[0])
        if source.list_name is None:
            if (count := jobs_in(source.members)) > MAX_OUTPUTS:
                raise InvalidPlan(
                    f"{self.tree.label(dependent)} would receive {count:,} outputs, over the limit of "
                    f"{MAX_OUTPUTS:,}. Give the range a larger size, or reduce in several steps."
                )
            source.list_name = next(self._names)
            self.lists[source.list_name] = " ".join(map(self._output, leaves(source.members)))
        return [source.list_name]

    def _output(self, member: Member) -> str:
        """Its id has the rest of the name, so that all the members of a map have the same headers."""
        name, plan = f"{self._output_prefix}{member.position:06x}", member.plan
        _set(member, "output", self._output_prefix)
        return f"{name}:{plan.first}:{plan.last}:{plan.size}" if isinstance(plan, Range) else name

    def _add_edge(self, siblings: Members, dependent: Member) -> None:
        if len(self._edges) >= MAX_EDGES:
            raise InvalidPlan(
                f"This plan has over {MAX_EDGES:,} dependencies. "
                "Let its members depend on a nested batch, or on the same towline.outputs(...)."
            )
        parent = siblings[0].parent
        assert parent
        assert dependent.parent
        around = parent.lineage()
        if dependent.role and dependent.parent in around:
            return  # a callback comes after its group's members anyway
        waiter, common = _waiter(dependent.parent if dependent.role else dependent, around)
        self._edges.append(Edge(siblings, waiter))
        if (
            common is parent
            and parent.is_chain
            and not any(isinstance(each.plan, Group) for each in siblings)
        ):
            return  # the chain stops unless they succeed
        if waiter not in self._gates:
            self._gates[waiter] = self._new_node()
        gate = self._gates[waiter]
        if len(siblings) <= MOST_FED and common is parent:
            for member in siblings:
                self._feed(member, gate)
            return
        if id(siblings) not in self._joins:
            self._joins[id(siblings)] = self._new_node()
            for member in siblings:
                self._feed(member, self._joins[id(siblings)])
        join = self._joins[id(siblings)]
        join.feeds.append(gate)
        gate.left += 1
        self._add_exit(join, siblings[0], common)

    def _add_exit(self, node: Node, member: Member, common: Member) -> None:
        """A cancel skips a group's members without visiting them, so the group's end must tell the node."""
        around = member.lineage()
        for group in around[1 : around.index(common)]:
            self._exits[group][node] = None

    def _feed(self, member: Member, node: Node) -> None:
        self._feeds[member].append(node)
        node.left += _successes(member)

    def _new_node(self, left: int = 0, feeds: Iterable[Node] = ()) -> Node:
        self.nodes.append(node := Node(next(self._names), left, list(feeds)))
        return node

    def _narrowed(self, fed: list[Node], successes: int) -> list[Node]:
        """At most MOST_FED nodes, through which the news of `successes` jobs reaches them all."""
        if len(fed) <= MOST_FED:
            return fed
        for node in fed:
            node.left -= successes - 1
        relays = [
            self._new_node(successes, fed[start : start + MOST_FED]) for start in range(0, len(fed), MOST_FED)
        ]
        return self._narrowed(relays, successes)


def names_of(nodes: Iterable[Node]) -> str:
    return " ".join([node.name for node in nodes])


def _successes(member: Member) -> int:
    """How often it reports one. A group does so once, for all that is in it."""
    return member.plan.length if isinstance(member.plan, Range) else 1


def _by_parent(members: Members) -> list[Members]:
    """Each once, and in the order of the plan."""
    siblings: defaultdict[Member | None, list[Member]] = defaultdict(list)
    for member in sorted(set(members), key=operator.attrgetter("position")):
        siblings[member.parent].append(member)
    return list(map(tuple, siblings.values()))


def _waiter(dependent: Member, around: list[Member]) -> tuple[Member, Member]:
    """What waits for a member of `around[0]`, and the innermost group that has both.

    A nested group that waited while it held a place in a batch could keep out what it waits for. So where
    places are limited, the whole group waits before it takes one.
    """
    waiter = member = dependent
    while True:
        assert member.parent
        waiter = member if member.parent.is_limited else waiter
        if member.parent in around:
            return waiter, member.parent
        member = member.parent


def _set(member: Member, header: str, value: str) -> None:
    member.wiring = {**member.wiring, header: value} if member.wiring else {header: value}
