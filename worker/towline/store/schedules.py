"""Schedules: where each stands in time, and the ticks that move it on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from towline import ids
from towline.plans import Call, Group
from towline.records import Failure, ScheduleStatus
from towline.store.rows import MAX_PART_BYTES, MAX_PART_WEIGHT, Layout
from towline.store.section import Answer, Section, given, pages, time_in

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


class _Run(Group):
    """A lone job's run. Nothing of it is kept, so a failed job is retried like any other."""

    kind = "run"

    def __init__(self, call: Call) -> None:
        super().__init__([call], None, None, None, {})


class Schedules(Section):
    async def open(self, openings: Sequence[Opening]) -> Opened:
        now, found = 0, Answer()
        for page in pages(openings):
            answer = await self._ask("open_schedules", schedules=[given(asdict(each)) for each in page])
            now, found = answer["now"], found | answer["schedules"]
        return Opened(now, _statuses(found))

    async def fire(self, ticks: Iterable[Tick]) -> Fired:
        now, refused = 0, set[str]()
        for requests, lines in _calls(ticks):
            answer = await self._ask("tick", b"\n".join(lines), ticks=requests)
            now, refused = answer["now"], refused.union(answer["refused"])
        return Fired(now, refused)

    async def statuses(self, schedule_ids: Sequence[str]) -> dict[str, ScheduleStatus]:
        """Leaves out those that do not exist."""
        found = Answer()
        for page in pages(schedule_ids):
            found |= await self._ask("read_schedules", schedules=page)
        return _statuses(found)

    async def owners(self) -> dict[str, str]:
        return await self._index("schedules")

    async def discard(self, schedule_id: str) -> None:
        await self._ask("discard_schedule", schedule=schedule_id)


def check_size(plan: Call | Group) -> None:
    """A tick and its run are one atomic change, so the run must fit one call."""
    if not _layout(plan, ids.new_id(), 0).fits_one_call:
        raise ValueError(
            "spec.run lists more than about 900 jobs or 4 MiB of arguments. Use a range, which counts as one "
            "job, or a job that enqueues the rest."
        )


def _layout(plan: Call | Group, group_id: str, at: int) -> Layout:
    return Layout.of(_Run(plan) if isinstance(plan, Call) else plan, group_id, at)


def _request(tick: Tick) -> tuple[Answer, list[bytes]]:
    names = "schedule", "clock", "at", "after", "run_now", "after_run_now", "late", "skips"
    request = given({name: getattr(tick, name) for name in names})
    if tick.plan is None:
        return request, []
    group_id = ids.new_id()
    layout = _layout(tick.plan, group_id, tick.at)
    lines = [line for row in layout.rows for line in row.lines]
    request["run"] = {
        "group": group_id,
        "charges": layout.charges,
        "rows": [row.request() for row in layout.rows],
        "items": len(lines),
        "everywhere": tick.everywhere,
    }
    return request, lines


def _calls(ticks: Iterable[Tick]) -> Iterator[tuple[list[Answer], list[bytes]]]:
    requests, lines, weight, size = list[Answer](), list[bytes](), 0, 0
    for request, more in map(_request, ticks):
        own_weight, own_size = TICK_WEIGHT * (1 + len(more)), sum(map(len, more))
        if requests and (weight + own_weight > MAX_PART_WEIGHT or size + own_size > MAX_PART_BYTES):
            yield requests, lines
            requests, lines, weight, size = [], [], 0, 0
        requests.append(request)
        lines += more
        weight, size = weight + own_weight, size + own_size
    if requests:
        yield requests, lines


def _statuses(found: Answer) -> dict[str, ScheduleStatus]:
    return {
        schedule_id: ScheduleStatus(
            cursor=fields["cursor"],
            run_now=fields["run_now"],
            last_tick=time_in(fields, "last_tick"),
            active=sum(dict(fields["active"]).values()),
            waiting=fields["lined"],
            skips=dict(fields["skips"]),
            outcome=fields.get("outcome"),
            run=fields.get("run"),
            failure=Failure.from_json(fields["failure"]) if "failure" in fields else None,
            succeeded_at=time_in(fields, "succeeded_at"),
        )
        for schedule_id, fields in found.items()
    }
