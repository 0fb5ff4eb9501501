"""`app.schedules`: the schedules that an application makes while it runs. They live in Redis."""

import builtins
import json
from dataclasses import replace
from typing import Any, TypedDict, Unpack, get_args

from towline.admin import schedules
from towline.client.connection import Client
from towline.model import units, wire
from towline.model.plans import Call, Group
from towline.model.schedules import CatchUp, PastRun, ScheduleInfo, SkippedTicks, Timing
from towline.model.units import Duration
from towline.outbox import payload
from towline.store import Store, run_sync
from towline.store.schedules import MOST_SCHEDULES, Definition
from towline.store.ticks import check_size

LONGEST_NAME = 200
LONGEST_TEXTS = {"cron": 500, "time_zone": 100}

History = builtins.list[PastRun | SkippedTicks]


class ScheduleOptions(TypedDict, total=False):
    """As the fields of a Schedule resource. Give either `cron` or `every`."""

    cron: str | None  # five fields, or a name such as @daily
    every: Duration | None  # whole seconds
    time_zone: str  # an IANA name. The default is UTC
    without_overlapping: bool  # skip a tick while the last run has not ended. The default is True
    catch_up: CatchUp  # which missed ticks run: "Latest", which is the default, "All" or "None"
    starting_deadline: Duration | None  # skip a tick that cannot be enqueued within this long
    on_one_server: bool  # with False, a single job runs once on each live worker of its queue
    suspend: bool  # no tick runs


class AppSchedules:
    """The schedules that an application makes while it runs, as `app.schedules`."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def put(self, name: str, plan: Call | Group, **options: Unpack[ScheduleOptions]) -> ScheduleInfo:
        """Creates the schedule, or replaces its plan and options. Repeating it changes nothing."""
        return run_sync(_put(self._client.blocking, name, plan, options))

    async def aput(self, name: str, plan: Call | Group, **options: Unpack[ScheduleOptions]) -> ScheduleInfo:
        return await _put(self._client.asyncio, name, plan, options)

    def get(self, name: str) -> ScheduleInfo | None:
        """The schedule of that name, with its next tick, or None."""
        return run_sync(_get(self._client.blocking, name))

    async def aget(self, name: str) -> ScheduleInfo | None:
        return await _get(self._client.asyncio, name)

    def list(
        self, prefix: str = "", *, after: str | None = None, limit: int | None = None
    ) -> builtins.list[ScheduleInfo]:
        """Those whose names start with `prefix` and sort later than `after`, by name."""
        return run_sync(_list(self._client.blocking, prefix, after, limit))

    async def alist(
        self, prefix: str = "", *, after: str | None = None, limit: int | None = None
    ) -> builtins.list[ScheduleInfo]:
        return await _list(self._client.asyncio, prefix, after, limit)

    def delete(self, name: str) -> bool:
        """Returns whether it existed. A run that has been enqueued goes on."""
        return run_sync(self._client.blocking.schedules.delete(_name(name)))

    async def adelete(self, name: str) -> bool:
        return await self._client.asyncio.schedules.delete(_name(name))

    def history(self, name: str, *, limit: int = 100) -> History:
        """Its runs that have ended and its skipped ticks, the latest first."""
        return run_sync(_history(self._client.blocking, name, limit))

    async def ahistory(self, name: str, *, limit: int = 100) -> History:
        return await _history(self._client.asyncio, name, limit)

    def run_now(self, name: str) -> None:
        """Runs it once, even if it is suspended. If it may not overlap, the run waits its turn."""
        run_sync(_run_now(self._client.blocking, name))

    async def arun_now(self, name: str) -> None:
        await _run_now(self._client.asyncio, name)


async def _put(store: Store, name: str, plan: Call | Group, options: ScheduleOptions) -> ScheduleInfo:
    name, timing = _name(name), _timing(options)
    if not isinstance(plan, Call | Group):
        raise TypeError(f"plan={plan!r:.80} is not a call, a batch or a chain. Make one with job.bind(...).")
    if not timing.on_one_server and (isinstance(plan, Group) or timing.catch_up == "All"):
        raise ValueError('on_one_server=False needs a single job, and catch_up "Latest" or "None".')
    check_size(plan, "The plan")
    text = wire.to_json(json.loads(payload.encode(plan), object_hook=_without_carried))
    definition = Definition.of(timing, payload.decode("schedule", text), text)
    return schedules.describe(await store.schedules.put(name, timing, definition), "application")


async def _get(store: Store, name: str) -> ScheduleInfo | None:
    found = (await store.schedules.named(_name(name))).schedules
    return schedules.describe(found[0], "application") if found else None


async def _list(store: Store, prefix: str, after: str | None, limit: int | None) -> list[ScheduleInfo]:
    most = MOST_SCHEDULES if limit is None else units.count("limit", limit)
    prefix, after = prefix and _name(prefix, "prefix"), after and _name(after, "after")
    return (await schedules.of_application(store, most, after, prefix)).schedules


async def _history(store: Store, name: str, limit: int) -> History:
    return await schedules.history(store, await schedules.find(store, _name(name), "application"), limit)


async def _run_now(store: Store, name: str) -> None:
    await schedules.run_now(store, await schedules.find(store, _name(name), "application"))


def _without_carried(fields: dict[str, Any]) -> dict[str, Any]:
    """What middleware carries, such as a trace, belongs to the caller of `put`, and not to a tick."""
    if fields.get("kind") in ("call", "range"):
        fields.pop("carried", None)
    return fields


def _name(name: str, field: str = "name") -> str:
    if not (isinstance(name, str) and 0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise ValueError(
            f"{field}={name!r:.60} is not allowed. Give 1 to {LONGEST_NAME} printable characters."
        )
    return name


def _timing(options: ScheduleOptions) -> Timing:
    if unknown := options.keys() - ScheduleOptions.__annotations__.keys():
        known = ", ".join(ScheduleOptions.__annotations__)
        raise TypeError(f"A schedule has no option {min(unknown)!r}. It takes: {known}.")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if ("cron" in given) == ("every" in given):
        raise ValueError('Give either cron or every, as in cron="0 8 * * *" or every=300.')
    timing = replace(Timing(), **{name: _option(name, value) for name, value in given.items()})
    timing.clock()
    return timing


def _option(name: str, value: Any) -> Any:
    if name == "starting_deadline":
        return units.seconds(name, value, positive=True)
    if name == "every":
        seconds = units.seconds(name, value, positive=True)
        fits, wanted, checked = seconds.is_integer(), "a whole number of seconds", int(seconds)
    elif name == "catch_up":
        fits, wanted, checked = value in get_args(CatchUp), '"Latest", "All" or "None"', value
    elif longest := LONGEST_TEXTS.get(name):
        fits = isinstance(value, str) and len(value) <= longest
        wanted, checked = f"a string of up to {longest} characters", value
    else:
        fits, wanted, checked = isinstance(value, bool), "True or False", value
    if not fits:
        raise ValueError(f"{name}={value!r:.60} is not allowed. Give {wanted}.")
    return checked
