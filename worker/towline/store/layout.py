"""Turns plans into the entries and chunks that the scripts take, in parts of a bounded size."""

import gc
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Required, Self, TypedDict, cast

from towline.model import graphs, ids, plans, units, wire
from towline.model.claims import Amendment, Lineage
from towline.model.members import Member, Tree
from towline.model.outlines import outline_of
from towline.model.parts import MOST_BYTES, MOST_ITEMS, parts
from towline.model.plans import Batch, Call, Chain, Group, Plan, Range
from towline.store.scripts import given

CHUNK_WEIGHT = 2  # where a line weighs 1


class ChunkFields(TypedDict, total=False):
    """A group's definition, callbacks, members or nodes. It takes `items` lines of the blob."""

    items: Required[int]
    define: dict[str, Any]
    group: str
    role: str  # of callbacks
    queue: str  # of members that are not groups
    priority: int
    jobs: int  # that the members stand for
    front: bool  # they go before the members that wait
    blocked: bool  # they depend on others
    hash: Literal["nodes", "outputs", "outline"]  # that takes the lines, each a field, a tab and a value


def entry_for(
    call: Call, job_id: str, group: str, queue: str, scheduled_at: int | None = None, apart: bool = False
) -> bytes:
    """With `apart`, the arguments are left out, for a key of their own."""
    if call.needs:
        graphs.refuse_needs(call)
    headers = _headers_for(call, bool(group), scheduled_at)
    if apart:
        headers["payload"] = len(call.arguments)
    return wire.entry(job_id, group, queue, headers, call.job, b"" if apart else call.arguments)


def _headers_for(
    call: Call, in_group: bool, scheduled_at: int | None, group_priority: int | None = None
) -> wire.Headers:
    route = call.route
    headers: wire.Headers = call.headers.copy() if call.headers else {}
    if scheduled_at is not None:
        headers["scheduled_at"] = scheduled_at
    if priority := route.priority_within(group_priority):
        headers["priority"] = priority
    if in_group and "debounce" in headers:
        del headers["debounce"]  # its group counts on each member running
    if call.unique and not in_group:
        headers["unique"] = call.unique.name
        if call.unique.ttl:
            headers["unique_ttl"] = units.milliseconds(call.unique.ttl)
    if route.delay:
        headers["delay"] = units.milliseconds(route.delay)
    elif route.at:
        headers["at"] = units.instant("at", route.at)
    return headers


class Target(NamedTuple):
    """The group that members are written into."""

    id: str
    queue: str | None
    depth: int
    priority: int | None = None


class Lane(NamedTuple):
    queue: str
    priority: int
    blocked: bool = False


@dataclass(slots=True)
class Chunk:
    fields: ChunkFields
    lines: list[bytes] = field(default_factory=list)


class Part(NamedTuple):
    chunks: list[Chunk]
    offset: int
    next_offset: int | None  # None for the last
    weight: int
    size: int


class Layout:
    """A plan as chunks. The same plan and token always give the same chunks and ids, so a fill can resume."""

    def __init__(self, token: str, scheduled_at: int | None = None) -> None:
        self.chunks: list[Chunk] = []
        self.listed: Counter[str] = Counter()  # listed jobs for each queue
        self._token = token
        self._scheduled_at = scheduled_at
        self._fair_keys: set[str | None] = set()

    @classmethod
    def of(cls, group: Group, group_id: str, scheduled_at: int | None = None) -> Self:
        layout = cls(group_id, scheduled_at)
        graphs.refuse_needs(group)
        with _without_collections() if group.listed > MOST_ITEMS else nullcontext():
            layout._add_plan(Tree(group), group_id, has_graph=group.has_needs or bool(group.entries))
        if len(layout._fair_keys) == 1 and (fair_key := layout._fair_keys.pop()):
            layout.chunks[0].fields["define"]["fair_key"] = fair_key
        return layout

    @property
    def fits_one_call(self) -> bool:
        return self.part_at(0).next_offset is None

    def join(self, members: Sequence[Plan], *, as_steps: bool) -> Sequence[Member]:
        """For members that join a group. They may depend on each other, and on nothing else in it."""
        group = Chain(*members) if as_steps and members else Batch(members)
        tree = Tree(group)
        tree.root.is_limited = not as_steps  # as the batch that they join may be
        if group.has_needs:
            graph = graphs.Graph(tree, self._token[-16:])
            graph.wire()
            self._add_graph(graph, position=0)
        return _in_order(tree.root)

    def add_members(self, members: Iterable[Member], target: Target) -> int:
        """Returns how many jobs they stand for."""
        jobs, like, lane, middle, lines = 0, None, Lane("", 0), b"", list[bytes]()
        for member in members:
            call = member.plan
            if not isinstance(call, Call):
                jobs += self._add_calls(target, lane, lines) + self._add_compound(member, target)
                lines = []
                continue
            # A call mostly differs from the one before it only in its arguments.
            if (own := (call.job, call.route, call.headers, member.wiring)) != like:
                like, middle = own, self._middle(call, member, target)
                self._fair_keys.add(_fair_key(call))
                if (own_lane := _lane_of(call, member, target)) != lane:
                    jobs += self._add_calls(target, lane, lines)
                    lane, lines = own_lane, []
            lines.append(self._entry(call, member, target, middle))
        return jobs + self._add_calls(target, lane, lines)

    def part_at(self, offset: int) -> Part:
        """The chunks from `offset` that fit one call, and at least one."""
        weight = size = 0
        for end in range(offset, len(self.chunks)):
            lines = self.chunks[end].lines
            heavier, larger = weight + CHUNK_WEIGHT + len(lines), size + sum(map(len, lines))
            if end > offset and (heavier > MOST_ITEMS or larger > MOST_BYTES):
                return Part(self.chunks[offset:end], offset, end, weight, size)
            weight, size = heavier, larger
        return Part(self.chunks[offset:], offset, None, weight, size)

    def _add_plan(self, tree: Tree, group_id: str, *, has_graph: bool) -> None:
        if not has_graph:
            self._add_group(tree.root, group_id)
            return
        graph = graphs.Graph(tree)
        outline = {str(number): wire.to_json(each) for number, each in enumerate(outline_of(graph))}
        graph.wire()
        self._add_group(tree.root, group_id)
        self._add_graph(graph, position=1)
        self._add_fields("outline", outline, len(self.chunks))

    def _add_group(self, member: Member, group_id: str, parent: Target | None = None) -> int:
        group, outer = cast(Group, member.plan), parent or Target("", None, 0)
        priority = outer.priority if group.priority is None else group.priority
        target = Target(group_id, group.queue or outer.queue, outer.depth + 1, priority)
        definition = {
            "id": group_id,
            "kind": group.kind,
            "name": group.name,
            "queue": target.queue,
            "priority": priority,
            "parent": parent and parent.id,
            "depth": target.depth,
            "parallelism": group.parallelism,
            "allow_failures": group.allow_failures,
            "max_failures": group.max_failures,
            "scheduled_at": self._scheduled_at,
            "deadline": group.deadline and units.milliseconds(group.deadline),
            **member.wiring,
        }
        self.chunks.append(Chunk({"items": 0, "define": given(definition)}))
        for callback in member.callbacks:
            line = self._entry(cast(Call, callback.plan), callback, target)
            self.chunks.append(Chunk({"items": 1, "group": group_id, "role": callback.role or ""}, [line]))
        members = _in_order(member)
        member.members = member.callbacks = ()  # which leaves no cycle for the garbage collector
        return self.add_members(members, target)

    def _add_calls(self, target: Target, lane: Lane, lines: list[bytes]) -> int:
        for part in parts(lines, len):
            self._add_to_lane(target, lane, part, len(part))
            self.listed[lane.queue] += len(part)
        return len(lines)

    def _add_to_lane(self, target: Target, lane: Lane, lines: list[bytes], jobs: int) -> None:
        fields: ChunkFields = {"items": len(lines), "group": target.id, "queue": lane.queue, "jobs": jobs}
        if lane.priority:
            fields["priority"] = lane.priority
        if lane.blocked:
            fields["blocked"] = True
        self.chunks.append(Chunk(fields, lines))

    def _add_graph(self, graph: graphs.Graph, position: int) -> None:
        """It goes before the members, which may start as soon as they are written."""
        nodes = {
            node.name: f'{{"left":{node.left},"feeds":"{graphs.names_of(node.feeds)}"}}'
            for node in graph.nodes
        }
        self._add_fields("nodes", nodes, position)
        self._add_fields("outputs", graph.lists, position)

    def _add_fields(
        self, name: Literal["nodes", "outputs", "outline"], values: dict[str, str], position: int
    ) -> None:
        lines = [f"{field}\t{value}".encode() for field, value in values.items()]
        self.chunks[position:position] = [
            Chunk({"items": len(part), "hash": name}, part) for part in parts(lines, len)
        ]

    def _add_compound(self, member: Member, target: Target) -> int:
        plan = member.plan
        if isinstance(plan, Range):
            self._fair_keys.add(_fair_key(plan))
            # Lua ends the arguments with each member's own first and last.
            opened = self._entry(plan.call, member, target)[:-1]
            separator = b"" if opened.endswith(b"\t{") else b","
            line = f"#{plan.first} {plan.last} {plan.size}".encode() + opened + separator
            self._add_to_lane(target, _lane_of(plan.call, member, target), [line], plan.length)
            return plan.length
        group_id = self._id_of(member)
        jobs = self._add_group(member, group_id, target)
        self.chunks.append(Chunk({"items": 1, "group": target.id, "jobs": jobs}, [f">{group_id}".encode()]))
        return jobs

    def _entry(self, call: Call, member: Member, target: Target, middle: bytes = b"") -> bytes:
        middle = middle or self._middle(call, member, target)
        return b"\t%b%b%b" % (self._id_of(member).encode(), middle, call.arguments)

    def _middle(self, call: Call, member: Member, target: Target) -> bytes:
        """What an entry has between its id and its arguments."""
        headers = _headers_for(call, True, self._scheduled_at, target.priority)
        headers.update(cast(wire.Headers, member.wiring))
        return wire.entry("", target.id, call.route.queue_within(target.queue), headers, call.job, b"")[1:]

    def _id_of(self, member: Member) -> str:
        return ids.member_id(self._token, member.position)


@contextmanager
def _without_collections() -> Iterator[None]:
    """A large plan has many short-lived objects, which would set off collections of the whole heap."""
    if not gc.isenabled():  # perhaps for another thread's plan, which then enables it again
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _in_order(group: Member) -> Sequence[Member]:
    """A lane is first in, first out, so the fairness keys of a batch's members take their turns here."""
    keyed = (each for each in group.members if type(each.plan) is Call and each.plan.headers)
    if group.is_chain or not any(_fair_key(member.plan) for member in keyed):
        return group.members
    by_key: defaultdict[str | None, itertools.count[int]] = defaultdict(itertools.count)
    return sorted(group.members, key=lambda member: next(by_key[_fair_key(member.plan)]))


def _fair_key(member: Plan) -> str | None:
    call = member.call if isinstance(member, Range) else member
    return call.headers.get("fair_key") if isinstance(call, Call) and call.headers else None


def _lane_of(call: Call, member: Member, target: Target) -> Lane:
    route, is_blocked = call.route, "node" in member.wiring
    return Lane(route.queue_within(target.queue), route.priority_within(target.priority), is_blocked)


def amendment(
    lineage: Lineage, before: Sequence[Plan], after: Sequence[Plan], scheduled_at: int | None
) -> Amendment:
    """Steps that go in with a job's success. That is one atomic change, so they must fit one call."""
    assert lineage.chain
    plans.check_depth([*before, *after], lineage.chain_depth)
    target = Target(lineage.chain, lineage.chain_queue, lineage.chain_depth, lineage.chain_priority)
    layout = Layout(ids.new_id(), scheduled_at)
    steps = layout.join([*before, *after], as_steps=True)
    for step in reversed(steps[: len(before)]):
        layout.add_members([step], target)
        layout.chunks[-1].fields["front"] = True
    layout.add_members(steps[len(before) :], target)
    if not layout.fits_one_call:
        raise ValueError(
            "One job may add about 300 steps or 4 MiB to its chain, counting the members of nested batches. "
            "Add a batch with one job, and let that job call current().batch.add(...)."
        )
    lines = [line.decode() for chunk in layout.chunks for line in chunk.lines]
    return Amendment(lineage.chain, [chunk.fields for chunk in layout.chunks], lines)
