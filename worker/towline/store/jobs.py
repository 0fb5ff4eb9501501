"""Finds and lists jobs, wherever they are."""

import dataclasses
import json
import re
from collections.abc import AsyncIterator, Collection, Sequence
from typing import Literal, NamedTuple, NotRequired, TypedDict, cast

from towline.errors import NotFound
from towline.model.records import JobState, JobStatus
from towline.store import recent, statuses
from towline.store.checks import Checks
from towline.store.failed import FailedJobs
from towline.store.places import Place, Places
from towline.store.scripts import Nothing, Script, given
from towline.store.section import Section
from towline.store.statuses import Ending

UNSTARTED: tuple[JobState, ...] = ("delayed", "blocked", "waiting")
SEARCHED: tuple[JobState, ...] = (*UNSTARTED, "skipped")
PAGE_JOBS, LISTED_BYTES, WHOLE_BYTES = 200, 1000, 2 << 20
MOST_SEARCHES = 2  # a job may move from where the first has yet to look to where it has been

_ID = re.compile(r"[A-Za-z0-9.-]{1,88}")


class Filter(TypedDict, total=False):
    id: str | None
    queue: str | None
    job: str | None
    text: str | None  # in its arguments


class SearchRequest(TypedDict):
    key: str
    is_list: bool
    offset: int  # from the back
    filter: Filter
    most: NotRequired[int]
    bytes: NotRequired[int]


class SearchReply(TypedDict):
    now: int
    count: str
    offset: NotRequired[int]  # to go on from


class JobRequest(TypedDict):
    id: str


class JobReply(TypedDict):
    now: int
    place: Literal["ended", "claims", "records", "elsewhere"]
    pod: NotRequired[str]
    details: NotRequired[str]
    running_for: NotRequired[float]


class NextRequest(TypedDict):
    queue: str


class Next(NamedTuple):
    """What has waited longest in a queue: a job, or a batch or a chain for its members."""

    id: str
    job: str | None  # None for a group


SEARCH = Script[SearchRequest, SearchReply]("job.search")
READ_JOB = Script[JobRequest, JobReply]("job.read_job")
READ_NEXT = Script[NextRequest, Nothing]("job.read_next")


class Jobs(Section):
    async def find(self, job_id: str, queue: str | None = None) -> Ending:
        """`queue` is where it was enqueued, if that is known."""
        for _ in range(MOST_SEARCHES if _ID.fullmatch(job_id) else 0):
            if found := await self.look_up(job_id, queue):
                return found
            async for status in self.waiting(
                [queue] if queue else await self.queues(), SEARCHED, {"id": job_id}
            ):
                return Ending(status)
            queue = None
        if _ID.fullmatch(job_id) and (found := await self.look_up(job_id, queue)):
            return found
        raise NotFound(
            f"No job with the id {job_id!r:.100} is waiting, running, failed or in the recent history. "
            "If there was one, it has ended or was purged. A job with keep= stays for longer."
        )

    async def look_up(self, job_id: str, queue: str | None = None) -> Ending | None:
        """Looks only where that needs no search."""
        reply, found = await READ_JOB.call_with(self._transport, {"id": job_id})
        match reply["place"]:
            case "ended":
                return statuses.of_ended(found[0])
            case "records":
                return Ending(await self._whole(statuses.of_record(found[0], reply["now"])))
            case "claims":
                details = {"pod": reply["pod"]} | json.loads(reply.get("details", "{}"))
                if "running_for" in reply:
                    details.setdefault("started", reply["now"] - 1000 * reply["running_for"])
                running = statuses.with_details(statuses.of_entry(found[0], "running", reply["now"]), details)
                return Ending(await self._whole(running))
        try:
            return Ending(statuses.of_failed(await FailedJobs(self._transport).find(job_id)))
        except NotFound:
            async for status in self.recent([queue] if queue else None, job_id):
                if status.group:  # a retry of its group undoes a cancel
                    async for waiting in self.waiting([status.queue], UNSTARTED, {"id": job_id}):
                        return Ending(waiting)
                # If it has ended only since the first read, it may have a record now, with its result.
                reply, found = await READ_JOB.call_with(self._transport, {"id": job_id})
                return statuses.of_ended(found[0]) if reply["place"] == "ended" else Ending(status)
        return None

    async def waiting(
        self, queues: Sequence[str], states: Collection[JobState], which: Filter
    ) -> AsyncIterator[JobStatus]:
        """Jobs that have not started, or are skipped members. A range has no jobs until they are claimed."""
        seen: set[str] = set()
        async for place in Places(self._transport).of(queues, states):
            async for reply, entries in self._pages(place, which, PAGE_JOBS):
                for entry in entries:
                    status = statuses.of_entry(entry, place.state, reply["now"], place.start)
                    is_wanted = status.queue in queues and (status.state in states or "id" in which)
                    if is_wanted and status.id not in seen:
                        seen.add(status.id)
                        yield await self._whole(status) if "id" in which else status

    async def count(self, queue: str, states: Collection[JobState], job: str | None = None) -> int:
        """It takes in the members that a range stands for."""
        total = 0
        async for place in Places(self._transport).of([queue], states):
            if place.state in states:
                total += sum(
                    [int(it["count"]) async for it, _ in self._pages(place, {"queue": queue, "job": job}, 0)]
                )
        return total

    async def oldest(self, queue: str) -> Next | None:
        heads = (await READ_NEXT.call_with(self._transport, {"queue": queue}))[1]
        for head in sorted(heads):  # each begins with its time
            match head.decode(errors="replace").split("\t"):
                case [_, group_id, "@", *_]:
                    return Next(group_id, None)
                case [_, job_id, _, _, _, job, _]:
                    return Next(job_id, job)
        return None

    async def recent(self, queues: Sequence[str] | None, job_id: str = "") -> AsyncIterator[JobStatus]:
        """The recent successes and cancels of each queue, the newest first."""
        for queue in await self.recent_queues() if queues is None else queues:
            texts = await self._transport.command(
                "MGET", self._key("less_recent", queue), self._key("recent", queue)
            )
            for status in recent.statuses(queue, b"".join(filter(None, texts)), job_id):
                yield status

    async def queues(self) -> list[str]:
        return await Checks(self._transport).queue_names()

    async def recent_queues(self) -> list[str]:
        names = await self._transport.command("ZREVRANGE", self._key("recent_queues"), 0, -1)
        return list(map(bytes.decode, names))

    async def _pages(
        self, place: Place, which: Filter, most: int
    ) -> AsyncIterator[tuple[SearchReply, list[bytes]]]:
        request = search_of(place, which)
        request["most"], request["bytes"] = most, WHOLE_BYTES if "id" in which else LISTED_BYTES
        while True:
            reply, entries = await SEARCH.call_with(self._transport, request)
            yield reply, entries
            if "offset" not in reply:
                return
            request["offset"] = reply["offset"]

    async def _whole(self, status: JobStatus) -> JobStatus:
        if status.arguments is not None:
            return status
        (payload,) = await self._payloads([status.id.encode()])
        return dataclasses.replace(status, arguments=payload.decode(errors="replace") or None)


def search_of(place: Place, which: Filter) -> SearchRequest:
    return {"key": place.key, "is_list": place.is_list, "offset": 0, "filter": cast(Filter, given(which))}
