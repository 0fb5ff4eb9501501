"""Schedules: where each stands in time, the ticks that move it on, and its history."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, NotRequired, Self, TypedDict

from towline.errors import TowlineError
from towline.model import units, wire
from towline.model.plans import Call, Group
from towline.model.records import Failure, ScheduleStatus, from_milliseconds
from towline.model.schedules import PastRun, SkippedTicks, Timing
from towline.store import ticks
from towline.store.scripts import Nothing, Script, given
from towline.store.section import Section, pages, time_of
from towline.store.ticks import Tick, TickFields

MOST_SCHEDULES = 1_000_000  # of one namespace's application
LONGEST_STORED_ENTRY = 2000


@dataclass(frozen=True, slots=True)
class Opening:
    """The settings of a resource's schedule. Times are milliseconds, as in `Tick`."""

    id: str
    owner: str
    clock: str  # names its times; when this changes, it starts from now
    exclusive: bool  # a tick is skipped while the last run has not ended
    run_now: str  # for a new schedule: the request that it takes as already served
    since: int | None = None  # for a new schedule: where it starts, if not now
    timing: str | None = None  # as JSON, for those who list schedules


class Definition(NamedTuple):
    """An application's schedule, which Redis holds as these lines."""

    clock: str  # as in `Opening`
    timing: str  # as JSON
    plan: str = ""  # as text. A read of what is due leaves it out if there is an entry
    entry: bytes = b""  # of a short lone job, so that a tick need not carry it

    @classmethod
    def of(cls, timing: Timing, plan: Call | Group, plan_as_text: str) -> Self:
        clock = _digest(wire.to_json([timing.cron, timing.every, timing.time_zone, timing.suspend]))[:12]
        entry = ticks.template(plan) if isinstance(plan, Call) else b""
        return cls(
            clock, timing.to_json(), plan_as_text, entry if len(entry) <= LONGEST_STORED_ENTRY else b""
        )

    @classmethod
    def parse(cls, stored: bytes) -> Self:
        *texts, entry = [*stored.split(b"\n"), b"", b"", b""][:4]
        clock, timing, plan = (text.decode(errors="replace") for text in texts)
        return cls(clock, timing, plan, entry)

    def __bytes__(self) -> bytes:
        return f"{self.clock}\n{self.timing}\n{self.plan}\n".encode() + self.entry


class Opened(NamedTuple):
    now: int
    schedules: dict[str, ScheduleStatus]
    requested: dict[str, int]  # when a run by hand was asked for, which has yet to be enqueued


class Fired(NamedTuple):
    now: int
    refused: set[str]  # schedules that do not stand where their ticks said


class Listed(NamedTuple):
    name: str
    id: str
    definition: Definition
    status: ScheduleStatus


class Listing(NamedTuple):
    now: int
    schedules: list[Listed]
    has_more: bool
    total: int  # with any name


class DueAlike(NamedTuple):
    """Schedules that stand at the same time, and have the same definition but for a stored job."""

    cursor: int
    definition: Definition
    ids: list[str]


class DuePage(NamedTuple):
    now: int
    due: list[DueAlike]
    next_due: int | None  # of the schedules that are not in this page


class OpenRequest(TypedDict):
    schedules: list[dict[str, Any]]  # the fields of Opening


class PutRequest(TypedDict):
    schedule: str
    name: str
    clock: str
    exclusive: bool
    suspend: bool
    most: int


class TickRequest(TypedDict):
    ticks: list[TickFields]


class TickReply(TypedDict):
    now: int
    refused: dict[str, bool]


class IdsRequest(TypedDict):
    schedules: list[str]


class IdRequest(TypedDict):
    schedule: str
    name: NotRequired[str]  # of an application's schedule


class FoundReply(TypedDict):
    found: bool


class HistoryRequest(TypedDict):
    schedule: str
    limit: int
    skips: bool


class ListRequest(TypedDict):
    start: str
    prefix: str
    limit: int


class StoredSchedule(TypedDict):
    cursor: int
    run_now: str
    active: dict[str, int]
    queued: int
    skips: dict[str, int]
    timing: NotRequired[str]
    requested: NotRequired[int]
    last_tick: NotRequired[int]
    outcome: NotRequired[str]
    last_run: NotRequired[str]
    failure: NotRequired[str]
    succeeded_at: NotRequired[int]


class SchedulesReply(TypedDict):
    schedules: dict[str, StoredSchedule]
    now: NotRequired[int]


class PutReply(TypedDict):
    schedule: NotRequired[StoredSchedule]  # unless there are too many


class ListReply(TypedDict):
    now: int
    schedules: dict[str, StoredSchedule]
    has_more: bool
    total: int


class DueReply(TypedDict):
    now: int
    next_due: NotRequired[int]


OPEN = Script[OpenRequest, SchedulesReply]("schedule.open")
PUT = Script[PutRequest, PutReply]("schedule.put")
TICK = Script[TickRequest, TickReply]("schedule.tick")
REQUEST_RUN = Script[IdRequest, FoundReply]("schedule.request_run")
READ_SCHEDULES = Script[IdsRequest, SchedulesReply]("schedule.read_schedules")
READ_BY_NAME = Script[ListRequest, ListReply]("schedule.read_by_name")
READ_DUE = Script[Nothing, DueReply]("schedule.read_due")
READ_HISTORY = Script[HistoryRequest, Nothing]("schedule.read_history")
DISCARD = Script[IdRequest, FoundReply]("schedule.discard")


class Schedules(Section):
    async def open(self, openings: Sequence[Opening]) -> Opened:
        now, found = 0, dict[str, StoredSchedule]()
        for page in pages(openings):
            reply = await OPEN.call(self._transport, {"schedules": [given(asdict(each)) for each in page]})
            now, found = reply["now"], found | reply["schedules"]
        requested = {key: fields["requested"] for key, fields in found.items() if "requested" in fields}
        return Opened(now, _statuses(found), requested)

    async def put(self, name: str, timing: Timing, definition: Definition) -> Listed:
        request: PutRequest = {
            "schedule": _id_of(name),
            "name": name,
            "clock": definition.clock,
            "exclusive": timing.without_overlapping,
            "suspend": timing.suspend,
            "most": MOST_SCHEDULES,
        }
        reply = await PUT.call(self._transport, request, bytes(definition))
        if "schedule" not in reply:
            raise TowlineError(
                f"The schedule {name!r} was not added, since a namespace may have {MOST_SCHEDULES:,}. "
                "Delete some, or let one schedule's job enqueue the work of many."
            )
        return Listed(name, request["schedule"], definition, _status(reply["schedule"]))

    async def fire(self, due: Iterable[Tick]) -> Fired:
        now, refused = 0, set[str]()
        for requests, lines in ticks.calls(due):
            reply = await TICK.call(self._transport, {"ticks": requests}, b"\n".join(lines))
            now, refused = reply["now"], refused.union(reply["refused"])
        return Fired(now, refused)

    async def request_run(self, schedule_id: str) -> bool:
        """For a resource, whose work only the operator knows. Returns whether the schedule exists."""
        return (await REQUEST_RUN.call(self._transport, {"schedule": schedule_id}))["found"]

    async def due(self) -> DuePage:
        """A page of the application's schedules whose time has come, the most overdue first."""
        reply, found = await READ_DUE.call_with(self._transport, {})
        due = [
            DueAlike(int(cursor), Definition.parse(definition), ids.decode().split())
            for cursor, definition, ids in zip(found[::3], found[1::3], found[2::3], strict=True)
        ]
        return DuePage(reply["now"], due, reply.get("next_due"))

    async def statuses(self, schedule_ids: Sequence[str]) -> dict[str, ScheduleStatus]:
        """Leaves out those that do not exist."""
        return _statuses(await self._read(schedule_ids))

    async def of_resources(self, names: Mapping[str, str]) -> list[Listed]:
        """`names` gives the id for each name."""
        found = await self._read(list(names.values()))
        return [
            Listed(name, key, Definition("", found[key].get("timing", "")), _status(found[key]))
            for name, key in names.items()
            if key in found
        ]

    async def of_application(self, prefix: str, after: str | None, limit: int) -> Listing:
        """In the order of their names. A page of large plans may end before `limit`."""
        start = prefix if after is None else max(prefix, after + "\n")  # names are stored with a tab
        request: ListRequest = {"start": start, "prefix": prefix, "limit": limit}
        reply, found = await READ_BY_NAME.call_with(self._transport, request)
        listed = []
        for member, definition in zip(found[::2], found[1::2], strict=True):
            name, _, key = member.decode(errors="replace").rpartition("\t")
            listed.append(Listed(name, key, Definition.parse(definition), _status(reply["schedules"][key])))
        return Listing(reply["now"], listed, reply["has_more"], reply["total"])

    async def named(self, name: str) -> Listing:
        """With the application's schedule of this name, if there is one."""
        return await self.of_application(name + "\t", None, 1)

    async def history(self, schedule_id: str, limit: int, *, skips: bool) -> list[PastRun | SkippedTicks]:
        """The latest, with the latest tick first."""
        request: HistoryRequest = {"schedule": schedule_id, "limit": limit, "skips": skips}
        _, items = await READ_HISTORY.call_with(self._transport, request)
        return sorted(map(_past, items), key=lambda each: each.scheduled_at, reverse=True)

    async def owners(self) -> dict[str, str]:
        return await self._index("schedules")

    async def discard(self, schedule_id: str) -> None:
        await DISCARD.call(self._transport, {"schedule": schedule_id})

    async def delete(self, name: str) -> bool:
        return (await DISCARD.call(self._transport, {"schedule": _id_of(name), "name": name}))["found"]

    async def _read(self, schedule_ids: Sequence[str]) -> dict[str, StoredSchedule]:
        found = dict[str, StoredSchedule]()
        for page in pages(schedule_ids):
            found |= (await READ_SCHEDULES.call(self._transport, {"schedules": page}))["schedules"]
        return found


def _id_of(name: str) -> str:
    """Short, and safe in a key and a header, whatever the name."""
    units.check_unicode("name", name)
    return _digest(name)


def _digest(text: str) -> str:
    return hashlib.blake2s(text.encode(), digest_size=12).hexdigest()


def _statuses(found: Mapping[str, StoredSchedule]) -> dict[str, ScheduleStatus]:
    return {schedule_id: _status(fields) for schedule_id, fields in found.items()}


def _status(fields: StoredSchedule) -> ScheduleStatus:
    return ScheduleStatus(
        cursor=fields["cursor"],
        run_now=fields["run_now"],
        last_tick=time_of(fields.get("last_tick")),
        active=sum(fields["active"].values()),
        waiting=fields["queued"] + ("requested" in fields),
        skips=fields["skips"],
        outcome=fields.get("outcome"),
        run=fields.get("last_run"),
        failure=Failure.from_json(fields["failure"]) if "failure" in fields else None,
        succeeded_at=time_of(fields.get("succeeded_at")),
    )


def _past(item: bytes) -> PastRun | SkippedTicks:
    """lua/schedule/history.lua describes the item."""
    outcome, at, ended, *rest = item.decode(errors="replace").split("\t", 5)
    scheduled_at, ended_at = from_milliseconds(int(at)), from_milliseconds(int(ended))
    if outcome == "Skipped":
        return SkippedTicks(scheduled_at, ended_at, count=int(rest[0]), reason=rest[1])
    started, run, error = rest
    return PastRun(
        scheduled_at, outcome, run, time_of(int(started) if started else None), ended_at, error or None
    )
