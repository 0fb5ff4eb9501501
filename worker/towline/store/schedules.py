"""Schedules: where each stands in time, and the ticks that move it on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, NotRequired

from typing_extensions import TypedDict

from towline.model import ids
from towline.model.parts import MOST_BYTES, MOST_ITEMS
from towline.model.plans import Call, Group
from towline.model.records import Failure, ScheduleStatus
from towline.store.layout import ChunkFields, Layout
from towline.store.scripts import Nothing, Script, given
from towline.store.section import Section, pages, time_of

TICK_WEIGHT = 5


@dataclass(frozen=True, slots=True)
class Opening:
    """A schedule's settings. Times are milliseconds, as in `Tick`."""

    id: str
    owner: str
    clock: str  # names its times; when this changes, it starts from now
    exclusive: bool  # a tick is skipped while the last run has not ended
    run_now: str  # for a new schedule: the request that it takes as already served
    since: int | None = None  # for a new schedule: where it starts, if not now


@dataclass(frozen=True, slots=True)
class Tick:
    """It counts only if the schedule stands at `after`, or for a run by hand, at `after_run_now`."""

    schedule: str
    clock: str
    at: int
    plan: Call | Group | None  # None only moves the cursor
    after: int | None = None
    run_now: str | None = None
    after_run_now: str | None = None
    late: bool = False  # a missed tick, which waits for the one before
    everywhere: bool = False  # the call runs once on each live worker of its queue
    skips: Mapping[str, int] = field(default_factory=dict)  # ticks passed over before this one, by reason


class Opened(NamedTuple):
    now: int
    schedules: dict[str, ScheduleStatus]


class Fired(NamedTuple):
    now: int
    refused: set[str]  # schedules that do not stand where their ticks said


class OpenRequest(TypedDict):
    schedules: list[dict[str, Any]]  # the fields of Opening


class RunFields(TypedDict):
    group: str
    listed: Mapping[str, int]
    chunks: list[ChunkFields]
    items: int
    everywhere: bool


class TickRequest(TypedDict):
    ticks: list[dict[str, Any]]  # the fields of Tick, with RunFields as `run` in place of the plan


class TickReply(TypedDict):
    now: int
    refused: dict[str, bool]


class IdsRequest(TypedDict):
    schedules: list[str]


class DiscardRequest(TypedDict):
    schedule: str


class StoredSchedule(TypedDict):
    cursor: int
    run_now: str
    active: dict[str, int]
    queued: int
    skips: dict[str, int]
    last_tick: NotRequired[int]
    outcome: NotRequired[str]
    last_run: NotRequired[str]
    failure: NotRequired[str]
    succeeded_at: NotRequired[int]


class SchedulesReply(TypedDict):
    schedules: dict[str, StoredSchedule]
    now: NotRequired[int]


OPEN = Script[OpenRequest, SchedulesReply]("schedule.open")
TICK = Script[TickRequest, TickReply]("schedule.tick")
READ_SCHEDULES = Script[IdsRequest, SchedulesReply]("schedule.read_schedules")
DISCARD = Script[DiscardRequest, Nothing]("schedule.discard")


class _Single(Group):
    """A lone job's run. Nothing of it is kept, so a failed job is retried like any other."""

    kind = "single"

    def __init__(self, call: Call) -> None:
        super().__init__([call], None, None, None, None, {})


class Schedules(Section):
    async def open(self, openings: Sequence[Opening]) -> Opened:
        now, found = 0, dict[str, StoredSchedule]()
        for page in pages(openings):
            reply = await OPEN.call(self._transport, {"schedules": [given(asdict(each)) for each in page]})
            now, found = reply["now"], found | reply["schedules"]
        return Opened(now, _statuses(found))

    async def fire(self, ticks: Iterable[Tick]) -> Fired:
        now, refused = 0, set[str]()
        for requests, lines in _calls(ticks):
            reply = await TICK.call(self._transport, {"ticks": requests}, b"\n".join(lines))
            now, refused = reply["now"], refused.union(reply["refused"])
        return Fired(now, refused)

    async def statuses(self, schedule_ids: Sequence[str]) -> dict[str, ScheduleStatus]:
        """Leaves out those that do not exist."""
        found = dict[str, StoredSchedule]()
        for page in pages(schedule_ids):
            found |= (await READ_SCHEDULES.call(self._transport, {"schedules": page}))["schedules"]
        return _statuses(found)

    async def owners(self) -> dict[str, str]:
        return await self._index("schedules")

    async def discard(self, schedule_id: str) -> None:
        await DISCARD.call(self._transport, {"schedule": schedule_id})


def check_size(plan: Call | Group) -> None:
    """A tick and its run are one atomic change, so the run must fit one call."""
    if not _layout(plan, ids.new_id(), 0).fits_one_call:
        raise ValueError(
            "spec.run lists more than about 900 jobs or 4 MiB of arguments. Use a range, which counts as one "
            "job, or a job that enqueues the rest."
        )


def _layout(plan: Call | Group, group_id: str, at: int) -> Layout:
    return Layout.of(_Single(plan) if isinstance(plan, Call) else plan, group_id, at)


def _request(tick: Tick) -> tuple[dict[str, Any], list[bytes]]:
    names = "schedule", "clock", "at", "after", "run_now", "after_run_now", "late", "skips"
    request = given({name: getattr(tick, name) for name in names})
    if tick.plan is None:
        return request, []
    group_id = ids.new_id()
    layout = _layout(tick.plan, group_id, tick.at)
    lines = [line for chunk in layout.chunks for line in chunk.lines]
    run: RunFields = {
        "group": group_id,
        "listed": layout.listed,
        "chunks": [chunk.fields for chunk in layout.chunks],
        "items": len(lines),
        "everywhere": tick.everywhere,
    }
    return request | {"run": run}, lines


def _calls(ticks: Iterable[Tick]) -> Iterator[tuple[list[dict[str, Any]], list[bytes]]]:
    requests, lines, weight, size = list[dict[str, Any]](), list[bytes](), 0, 0
    for request, more in map(_request, ticks):
        own_weight, own_size = TICK_WEIGHT * (1 + len(more)), sum(map(len, more))
        if requests and (weight + own_weight > MOST_ITEMS or size + own_size > MOST_BYTES):
            yield requests, lines
            requests, lines, weight, size = [], [], 0, 0
        requests.append(request)
        lines += more
        weight, size = weight + own_weight, size + own_size
    if requests:
        yield requests, lines


def _statuses(found: Mapping[str, StoredSchedule]) -> dict[str, ScheduleStatus]:
    return {
        schedule_id: ScheduleStatus(
            cursor=fields["cursor"],
            run_now=fields["run_now"],
            last_tick=time_of(fields.get("last_tick")),
            active=sum(fields["active"].values()),
            waiting=fields["queued"],
            skips=fields["skips"],
            outcome=fields.get("outcome"),
            run=fields.get("last_run"),
            failure=Failure.from_json(fields["failure"]) if "failure" in fields else None,
            succeeded_at=time_of(fields.get("succeeded_at")),
        )
        for schedule_id, fields in found.items()
    }
