"""The queues' settings and counts."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from towline.model import units
from towline.model.records import QueueStatus
from towline.store.scripts import Nothing, Script
from towline.store.section import Section, seconds_of


class ConfigureRequest(TypedDict):
    queue: str
    settings: dict[str, int]  # any of max_pending, suspended and paused, where False removes one


class ReadRequest(TypedDict):
    queues: Sequence[str] | None  # None for all that are in use


class StoredQueue(TypedDict):
    runnable: int
    delayed: int
    parked: int
    running: int
    failed: int
    oldest_age: NotRequired[int]
    next_due: NotRequired[int]
    idle_for: NotRequired[int]
    suspended: NotRequired[bool]
    paused: NotRequired[bool]
    max_pending: NotRequired[int]
    unknown: dict[str, int]
    needs_newer_worker: bool


class ReadReply(TypedDict):
    queues: dict[str, StoredQueue]


CONFIGURE = Script[ConfigureRequest, Nothing]("queue.configure")
READ_QUEUES = Script[ReadRequest, ReadReply]("queue.read_queues")


class Queues(Section):
    async def configure(self, queue: str, *, max_pending: int | None = None, suspended: bool = False) -> None:
        """Replaces what a Queue resource sets. With none given, it is back to its defaults."""
        await self._set(queue, max_pending=max_pending or False, suspended=suspended)

    async def pause(self, queue: str, paused: bool = True) -> None:
        """Stops claims, as suspending does. It is a person's switch, which `configure` leaves alone."""
        await self._set(queue, paused=paused)

    async def statuses(self, queues: Sequence[str] | None = None) -> dict[str, QueueStatus]:
        """Of the named queues, or of all that hold anything."""
        found = (await READ_QUEUES.call(self._transport, {"queues": queues}))["queues"]
        return {name: _status(name, found[name]) for name in sorted(found)}

    async def _set(self, queue: str, **settings: int) -> None:
        await CONFIGURE.call(self._transport, {"queue": units.key_name("queue", queue), "settings": settings})


def _status(name: str, stored: StoredQueue) -> QueueStatus:
    return QueueStatus(
        name=name,
        runnable=stored["runnable"],
        delayed=stored["delayed"],
        parked=stored["parked"],
        running=stored["running"],
        failed=stored["failed"],
        oldest_age=seconds_of(stored.get("oldest_age")),
        next_due=seconds_of(stored.get("next_due")),
        idle_for=seconds_of(stored.get("idle_for")),
        paused=stored.get("paused", False),
        suspended=stored.get("suspended", False),
        max_pending=stored.get("max_pending"),
        unknown_jobs=tuple(sorted(stored["unknown"])),
        needs_newer_worker=stored["needs_newer_worker"],
    )
