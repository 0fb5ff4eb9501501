"""Lets a process hear when jobs with `keep` end."""

from collections.abc import Sequence
from typing import TypedDict

from towline.store import statuses
from towline.store.scripts import Script
from towline.store.section import Section
from towline.store.statuses import Ending


class AwaitRequest(TypedDict):
    waiter: str
    ids: Sequence[str]


class AwaitReply(TypedDict):
    refused: dict[str, bool]


class CollectRequest(TypedDict):
    waiter: str
    seen: Sequence[str] | None


class CollectReply(TypedDict):
    has_more: bool


AWAIT_RESULTS = Script[AwaitRequest, AwaitReply]("job.await_results")
COLLECT_RESULTS = Script[CollectRequest, CollectReply]("job.collect_results")


class Results(Section):
    async def subscribe(self, waiter: str, job_ids: Sequence[str]) -> list[str]:
        """Returns those that it will not hear of, as they have ended or have no record."""
        return list(
            (await AWAIT_RESULTS.call(self._transport, {"waiter": waiter, "ids": job_ids}))["refused"]
        )

    async def collect(
        self, waiter: str, seen: Sequence[str], wait: float
    ) -> tuple[dict[str, Ending | None], bool]:
        """Blocks for up to `wait`. Returns jobs that have ended, and whether there are more. Each comes again
        until it is among the `seen`."""
        before = [(b"BLPOP", self._key("wake_waiter", waiter), wait)] if wait else []
        reply, found = await COLLECT_RESULTS.call_with(
            self._transport, {"waiter": waiter, "seen": seen or None}, before=before, extra_seconds=wait
        )
        endings = {job_id.decode(): statuses.of_ended(record) if record else None for job_id, record in found}
        return endings, reply["has_more"]
