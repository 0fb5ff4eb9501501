"""Cancels and purges jobs, and runs delayed ones now."""

from collections.abc import Collection, Sequence
from typing import NotRequired, TypedDict

from towline.errors import TowlineError
from towline.model.records import JobState
from towline.store.jobs import UNSTARTED, Filter, Jobs, SearchRequest, search_of
from towline.store.places import Place, Places
from towline.store.scripts import Script, given
from towline.store.section import MAINTAIN, Section

MOST_CHASES = 100


class SteerRequest(SearchRequest, total=False):
    queue: str | None
    group: str | None
    lane: str | None
    run_now: bool


class SteerReply(TypedDict):
    count: str
    offset: NotRequired[int]
    is_sifting: NotRequired[bool]  # a purge of its queue must finish first


class SiftRequest(TypedDict):
    queue: str
    start: dict[str, object] | None  # a filter, and for a lane its group and its name


class SiftReply(TypedDict):
    started: bool
    is_over: bool
    count: str


class RunningRequest(TypedDict):
    id: str
    force: bool


class RunningReply(TypedDict):
    is_running: bool


STEER = Script[SteerRequest, SteerReply]("job.steer")
SIFT = Script[SiftRequest, SiftReply]("job.sift")
CANCEL_RUNNING = Script[RunningRequest, RunningReply]("job.cancel_running")


class Steering(Section):
    async def cancel(self, job_id: str, queue: str | None = None, *, force: bool = False) -> JobState | None:
        """Returns its state now: "cancelled", or "running" if it is asked to stop. None if it had ended."""
        jobs = Jobs(self._transport)
        for _ in range(MOST_CHASES):
            if (await CANCEL_RUNNING.call(self._transport, {"id": job_id, "force": force}))["is_running"]:
                return "running"
            known = await jobs.look_up(job_id, queue)
            if known and known.status.has_ended:
                return None
            queue = known.status.queue if known else queue
            if await self._steer_one(job_id, [queue] if queue else await jobs.queues(), UNSTARTED):
                return "cancelled"
            status = (await jobs.find(job_id, queue)).status  # it may have moved meanwhile
            if status.has_ended:
                return None
            queue = status.queue
        raise TowlineError(
            f"The job {job_id} kept moving, and was not cancelled. Pause its queue and try again."
        )

    async def run_now(self, job_id: str, queue: str | None = None) -> bool:
        """False unless it was delayed."""
        queues = [queue] if queue else await Jobs(self._transport).queues()
        if await self._steer_one(job_id, queues, ["delayed"], run_now=True):
            return True
        await Jobs(self._transport).find(job_id, queue)
        return False

    async def purge(
        self, queue: str, job: str | None = None, states: Collection[JobState] = UNSTARTED
    ) -> int:
        """Returns how many it has cancelled."""
        which, count = Filter(queue=queue, job=job), 0
        async for place in Places(self._transport).of([queue], states):
            if place.state not in states or place.key == self._key("sifted", queue):
                continue
            is_sifted = place.is_list and place.state == "waiting"
            count += await (self._sift(queue, place, which) if is_sifted else self._steer(place, which))
        # A claim moves a job the other way, into the line of a full limit.
        async for place in Places(self._transport).of(
            [queue], [each for each in states if each == "blocked"]
        ):
            count += await self._steer(place, which)
        await self._finish_groups()
        return count

    async def _steer_one(
        self, job_id: str, queues: Sequence[str], states: Collection[JobState], run_now: bool = False
    ) -> bool:
        async for place in Places(self._transport).of(queues, states):
            if await self._steer(place, {"id": job_id}, run_now):
                await self._finish_groups()
                return True
        return False

    async def _steer(self, place: Place, which: Filter, run_now: bool = False) -> int:
        request = SteerRequest(
            **search_of(place, which), queue=place.queue, group=place.group, lane=place.lane, run_now=run_now
        )
        count = 0
        while True:
            reply = await STEER.call(self._transport, request)
            count += int(reply["count"])
            if "is_sifting" in reply and place.queue:
                await SIFT.call(self._transport, {"queue": place.queue, "start": None})
            elif "offset" not in reply or (count and "id" in which):
                return count
            else:
                request["offset"] = reply["offset"]

    async def _sift(self, queue: str, place: Place, which: Filter) -> int:
        start, count = given({"filter": given(which), "group": place.group, "lane": place.lane}), 0
        started = False
        while True:
            reply = await SIFT.call(self._transport, {"queue": queue, "start": None if started else start})
            started |= reply["started"]
            count += int(reply["count"]) if started else 0
            if started and reply["is_over"]:
                return count

    async def _finish_groups(self) -> None:
        while (await MAINTAIN.call(self._transport, {}))["maintenance_due"]:
            pass
