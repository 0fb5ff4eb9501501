"""Ticks, and the calls of a bounded size that carry them to Redis."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import NotRequired, TypedDict

from towline.model import ids, units
from towline.model.parts import MOST_BYTES, MOST_ITEMS, parts
from towline.model.plans import Call, Group
from towline.model.schedules import SkippedTicks
from towline.model.ticks import Due
from towline.store.layout import ChunkFields, Layout, entry_for

JOB_WEIGHT = 2  # of a lone job that goes straight to its queue
MEMBER_WEIGHT = 5


class Stored(Enum):
    JOB = "the lone job whose entry Redis holds with the schedule"


@dataclass(frozen=True, slots=True)
class Tick:
    """It counts only if the schedule stands at `after`, or for a run by hand, at `after_run_now`.

    Times are milliseconds.
    """

    schedule: str
    clock: str
    at: int
    plan: Call | Group | Stored | None  # None only moves the cursor
    after: int | None = None
    run_now: str | None = None
    after_run_now: str | None = None
    requested: bool = False  # a run by hand that counts only if it was requested at `at`
    late: bool = False  # a missed tick, which waits for the one before
    everywhere: bool = False  # the call runs once on each live worker of its queue
    skips: Sequence[SkippedTicks] = ()  # ticks passed over before this one
    until: int | None = None  # for an application's schedule: where its cursor and its index move to
    others: Sequence[str] = ()  # more schedules that get the same tick

    def for_each(self, due: Due, cursor: int) -> list[Tick]:
        """Copies of this tick that take the schedule from `cursor` past all that is due."""
        ticks, plan, skips = [], self.plan if due.runs else None, due.skips
        for moment in due.runs or [due.until]:
            at = units.instant("tick", moment)
            ticks.append(replace(self, at=at, after=cursor, late=due.late, skips=skips, plan=plan))
            cursor, skips = at, []
        return ticks


class GroupFields(TypedDict):
    listed: Mapping[str, int]
    chunks: list[ChunkFields]


class RunFields(TypedDict):
    id: str  # a group's. A lone job's id is derived from it
    items: int  # its lines of the blob, and none for a stored job
    group: NotRequired[GroupFields]


class SkipFields(TypedDict):
    reason: str
    count: int
    first: int
    last: int


class TickFields(TypedDict):
    schedules: list[str]
    clock: str
    at: int
    late: bool
    everywhere: bool
    requested: bool
    skips: list[SkipFields]
    run: NotRequired[RunFields]
    after: NotRequired[int]
    cursor: NotRequired[int]
    run_now: NotRequired[str]
    after_run_now: NotRequired[str]


def check_size(plan: Call | Group, field: str) -> None:
    """A tick and its run are one atomic change, so the run must fit one call."""
    if isinstance(plan, Group) and not Layout.of(plan, ids.new_id(), 0).fits_one_call:
        raise ValueError(
            f"{field} lists more than about 900 jobs or 4 MiB of arguments. Use a range, which counts as one "
            "job, or a job that enqueues the rest."
        )


def template(call: Call) -> bytes:
    """A lone job's entry, which each tick completes. Like a member's, it takes no lock when enqueued."""
    return entry_for(call, "id", "group", call.route.queue_within(None))


def calls(ticks: Iterable[Tick]) -> Iterator[tuple[list[TickFields], list[bytes]]]:
    requests, lines, weight, size = list[TickFields](), list[bytes](), 0, 0
    for tick in ticks:
        run, more = _run(tick)
        is_plain = not (tick.late or tick.everywhere or isinstance(tick.plan, Group))
        each = JOB_WEIGHT if is_plain else MEMBER_WEIGHT * (1 + max(1, len(more)))
        for schedules in parts([tick.schedule, *tick.others], most=max(1, MOST_ITEMS // each)):
            own_weight, own_size = each * len(schedules), sum(map(len, more))
            if requests and (weight + own_weight > MOST_ITEMS or size + own_size > MOST_BYTES):
                yield requests, lines
                requests, lines, weight, size = [], [], 0, 0
            requests.append(_fields(tick, schedules, run))
            lines += more
            weight, size = weight + own_weight, size + own_size
    if requests:
        yield requests, lines


def _run(tick: Tick) -> tuple[RunFields | None, list[bytes]]:
    if tick.plan is None:
        return None, []
    run_id = ids.new_id()
    if not isinstance(tick.plan, Group):
        lines = [template(tick.plan)] if isinstance(tick.plan, Call) else []
        return {"id": run_id, "items": len(lines)}, lines
    layout = Layout.of(tick.plan, run_id, tick.at)
    lines = [line for chunk in layout.chunks for line in chunk.lines]
    group: GroupFields = {"listed": layout.listed, "chunks": [chunk.fields for chunk in layout.chunks]}
    return {"id": run_id, "items": len(lines), "group": group}, lines


def _fields(tick: Tick, schedules: list[str], run: RunFields | None) -> TickFields:
    fields: TickFields = {
        "schedules": schedules,
        "clock": tick.clock,
        "at": tick.at,
        "late": tick.late,
        "everywhere": tick.everywhere,
        "requested": tick.requested,
        "skips": list(map(_skip, tick.skips)),
    }
    if run:
        fields["run"] = run
    if tick.after is not None:
        fields["after"] = tick.after
    if tick.until is not None:
        fields["cursor"] = tick.until
    if tick.run_now is not None:
        fields["run_now"], fields["after_run_now"] = tick.run_now, tick.after_run_now or ""
    return fields


def _skip(skipped: SkippedTicks) -> SkipFields:
    first, last = (units.instant("tick", moment) for moment in (skipped.scheduled_at, skipped.until))
    return {"reason": skipped.reason, "count": skipped.count, "first": first, "last": last}
