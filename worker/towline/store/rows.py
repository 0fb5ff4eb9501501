"""Turns plans into the lines and rows that enqueue.lua and fill.lua take, in parts of a bounded size."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from towline import ids, plans, units, wire
from towline.claims import Amendment, Lineage
from towline.plans import Call, Group, Plan, Range
from towline.store.section import given

MAX_PART_BYTES = 4 << 20
MAX_PART_WEIGHT = 1000  # a line weighs 1
ROW_WEIGHT = 2


def entry_for(call: Call, job_id: str, group: str, queue: str, scheduled_at: int | None = None) -> bytes:
    route = call.route
    notes: wire.Notes = {} if scheduled_at is None else {"scheduled_at": scheduled_at}
    if call.unique and not group:
        notes["unique"] = call.unique.name
        if call.unique.ceiling:
            notes["ceiling"] = units.milliseconds(call.unique.ceiling)
    if call.carried:
        notes["carried"] = call.carried
    if call.hints:
        notes["hints"] = call.hints
    if route.delay:
        notes["delay"] = units.milliseconds(route.delay)
    elif route.at:
        notes["at"] = units.instant("at", route.at)
    return wire.entry(job_id, group, queue, notes, call.job, call.arguments)


def parts(lines: list[bytes]) -> Iterator[list[bytes]]:
    """The lines, in parts that each fit one call."""
    start = 0
    while part := lines[start : start + MAX_PART_WEIGHT]:
        while len(part) > 1 and sum(map(len, part)) > MAX_PART_BYTES:
            del part[len(part) // 2 :]
        yield part
        start += len(part)


class Target(NamedTuple):
    """The group that members are written into."""

    id: str
    queue: str | None
    depth: int


@dataclass(slots=True)
class Row:
    fields: dict[str, Any]
    lines: list[bytes] = field(default_factory=list)

    def request(self) -> dict[str, Any]:
        return self.fields | {"items": len(self.lines)}


class Layout:
    """A plan as rows. The same plan and token always give the same rows and ids, so a fill can resume."""

    def __init__(self, token: str, scheduled_at: int | None = None) -> None:
        self.rows: list[Row] = []
        self.charges: Counter[str] = Counter()  # listed jobs for each queue
        self._token = token
        self._scheduled_at = scheduled_at
        self._ids = 0

    @classmethod
    def of(cls, group: Group, group_id: str, scheduled_at: int | None = None) -> Self:
        layout = cls(group_id, scheduled_at)
        layout.add_group(group, group_id)
        return layout

    @property
    def fits_one_call(self) -> bool:
        return len(self.part_at(0)) == len(self.rows)

    def add_group(self, group: Group, group_id: str, parent: Target | None = None) -> int:
        """Returns how many jobs it holds, as `add_members` does."""
        target = Target(
            group_id, group.queue or (parent.queue if parent else None), parent.depth + 1 if parent else 1
        )
        definition = {
            "id": group_id,
            "kind": group.kind,
            "name": group.name,
            "queue": target.queue,
            "parent": parent and parent.id,
            "depth": target.depth,
            "parallelism": group.parallelism,
            "allow_failures": group.allow_failures,
            "max_failures": group.max_failures,
            "scheduled_at": self._scheduled_at,
            "deadline": group.deadline and units.milliseconds(group.deadline),
        }
        self.rows.append(Row({"define": given(definition)}))
        for role, calls in group.callbacks.items():
            for call in calls:
                line = self._entry(call, self._new_id(), target)
                self.rows.append(Row({"group": group_id, "role": role}, [line]))
        return self.add_members(group.members, target)

    def add_members(self, members: Iterable[Plan], target: Target) -> int:
        jobs = 0
        queue, lines = "", list[bytes]()
        for member in members:
            if isinstance(member, Call):
                member_queue = member.route.queue_within(target.queue)
                if member_queue != queue:
                    jobs += self._add_calls(target, queue, lines)
                    queue, lines = member_queue, []
                lines.append(entry_for(member, self._new_id(), target.id, queue, self._scheduled_at))
            else:
                jobs += self._add_calls(target, queue, lines)
                lines = []
                jobs += self._add_compound(member, target)
        return jobs + self._add_calls(target, queue, lines)

    def part_at(self, offset: int) -> list[Row]:
        """The rows from `offset` that fit one call, and at least one."""
        end, weight, size = offset, 0, 0
        while end < len(self.rows):
            weight += ROW_WEIGHT + len(self.rows[end].lines)
            size += sum(map(len, self.rows[end].lines))
            if end > offset and (weight > MAX_PART_WEIGHT or size > MAX_PART_BYTES):
                break
            end += 1
        return self.rows[offset:end]

    def _add_calls(self, target: Target, queue: str, lines: list[bytes]) -> int:
        for part in parts(lines):
            self.rows.append(Row({"group": target.id, "queue": queue, "jobs": len(part)}, part))
            self.charges[queue] += len(part)
        return len(lines)

    def _add_compound(self, member: Plan, target: Target) -> int:
        member_id = self._new_id()
        if isinstance(member, Range):
            queue = member.call.route.queue_within(target.queue)
            # Lua ends the arguments with each member's own first and last.
            opened = self._entry(member.call, member_id, target)[:-1]
            separator = b"" if opened.endswith(b"\t{") else b","
            line = f"#{member.first} {member.last} {member.size}".encode() + opened + separator
            self.rows.append(Row({"group": target.id, "queue": queue, "jobs": member.length}, [line]))
            return member.length
        assert isinstance(member, Group)
        jobs = self.add_group(member, member_id, target)
        self.rows.append(Row({"group": target.id, "jobs": jobs}, [f">{member_id}".encode()]))
        return jobs

    def _entry(self, call: Call, job_id: str, target: Target) -> bytes:
        return entry_for(call, job_id, target.id, call.route.queue_within(target.queue), self._scheduled_at)

    def _new_id(self) -> str:
        self._ids += 1
        return ids.member_id(self._token, self._ids)


def amendment(
    lineage: Lineage, before: Sequence[Plan], after: Sequence[Plan], scheduled_at: int | None
) -> Amendment:
    """Steps that go in with a job's success. That is one atomic change, so they must fit one call."""
    assert lineage.chain
    plans.check_depth([*before, *after], lineage.chain_depth)
    target = Target(lineage.chain, lineage.chain_queue, lineage.chain_depth)
    layout = Layout(ids.new_id(), scheduled_at)
    for step in reversed(before):
        layout.add_members([step], target)
        layout.rows[-1].fields["front"] = True
    layout.add_members(after, target)
    if not layout.fits_one_call:
        raise ValueError(
            "One job may add about 300 steps or 4 MiB to its chain, counting the members of nested batches. "
            "Add a batch with one job, and let that job call current().batch.add(...)."
        )
    lines = [line.decode() for row in layout.rows for line in row.lines]
    return Amendment(lineage.chain, [row.request() for row in layout.rows], lines)
