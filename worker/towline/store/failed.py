"""Jobs that have failed for good."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NotRequired

from typing_extensions import TypedDict

from towline.errors import NotFound, NotRetryable
from towline.model import wire
from towline.model.records import FailedJob, Failure, from_milliseconds
from towline.store.scripts import Script
from towline.store.section import Section

JOBS_PER_CALL = 500


class ReadRequest(TypedDict, total=False):
    id: str  # or else a page:
    queue: str
    offset: int
    count: int
    job: str | None  # only those of this name
    group: str | None  # only those within the group of this id or name
    brief: bool


class ReadReply(TypedDict):
    seen: int


class ResolveRequest(TypedDict):
    ids: Sequence[str]
    retry: bool


class ResolveReply(TypedDict):
    seen: int  # how many of the ids it got to
    resolved: int  # how many of those it acted on
    root: NotRequired[str]  # a group to retry instead


READ_FAILED = Script[ReadRequest, ReadReply]("queue.read_failed")
RESOLVE_FAILED = Script[ResolveRequest, ResolveReply]("queue.resolve_failed")


class FailedRef(NamedTuple):
    """Enough of a failed job to know how it is retried."""

    id: str
    root: str | None  # the outermost batch or chain around it, while that is kept
    is_callback: bool


class FailedJobs(Section):
    async def find(self, job_id: str) -> FailedJob:
        return await self._failed_job(*await self._match({"id": job_id}))

    async def locate(self, job_id: str) -> FailedRef:
        return _ref(*await self._match({"id": job_id, "brief": True}))

    async def newest(
        self, queues: Sequence[str], limit: int, *, job: str | None = None, group: str | None = None
    ) -> list[FailedJob]:
        """`job` is a job's name, and `group` the id or name of a group around it."""
        found = [
            each
            for queue in queues
            for each in await self._matches({"queue": queue, "job": job, "group": group}, limit)
        ]
        found.sort(key=lambda match: int(match[1]), reverse=True)
        return [await self._failed_job(*match) for match in found[:limit]]

    async def select(
        self, queue: str, *, job: str | None = None, group: str | None = None
    ) -> list[FailedRef]:
        """All that match, oldest first, so that a retry keeps their order."""
        found = await self._matches({"queue": queue, "job": job, "group": group, "brief": True}, None)
        return list(dict.fromkeys(_ref(*match) for match in reversed(found)))  # new failures shift the pages

    async def retry(self, job_id: str) -> None:
        reply = await RESOLVE_FAILED.call(self._transport, {"ids": [job_id], "retry": True})
        if "root" in reply:
            raise NotRetryable(f"Job {job_id} belongs to the batch or chain {reply['root']}. Retry that.")
        if not reply["resolved"]:
            raise _not_found(job_id)

    async def forget(self, job_id: str) -> None:
        if not await self.forget_many([job_id]):
            raise _not_found(job_id)

    async def retry_many(self, job_ids: Sequence[str]) -> int:
        """Returns how many it enqueued. It passes over those that are gone, or belong to a group."""
        return await self._resolve(job_ids, retry=True)

    async def forget_many(self, job_ids: Sequence[str]) -> int:
        """Returns how many were still there."""
        return await self._resolve(job_ids, retry=False)

    async def _resolve(self, job_ids: Sequence[str], *, retry: bool) -> int:
        seen = resolved = 0
        while page := job_ids[seen : seen + JOBS_PER_CALL]:
            reply = await RESOLVE_FAILED.call(self._transport, {"ids": page, "retry": retry})
            seen, resolved = seen + reply["seen"], resolved + reply["resolved"]
        return resolved

    async def _match(self, request: ReadRequest) -> Any:
        _, found = await READ_FAILED.call_with(self._transport, request)
        if not found:
            raise _not_found(request["id"])
        return found[0]

    async def _matches(self, request: ReadRequest, limit: int | None) -> list[Any]:
        found: list[Any] = []
        narrowed = limit is None or request["job"] or request["group"]
        request["offset"], request["count"] = 0, JOBS_PER_CALL if narrowed else min(limit or 0, JOBS_PER_CALL)
        while limit is None or len(found) < limit:
            reply, page = await READ_FAILED.call_with(self._transport, request)
            if not reply["seen"]:
                break
            found += page
            request["offset"] += reply["seen"]
        return found[:limit]

    async def _failed_job(self, record: bytes, failed_at: bytes, traceback: bytes | None) -> FailedJob:
        failure, _, text = record.partition(b"\n")
        entry = wire.Entry.parse(text)
        apart = "payload" in wire.read_headers(entry.headers)
        return FailedJob(
            failure=Failure.from_json(failure),
            failed_at=from_milliseconds(int(failed_at)),
            arguments=(await self._payloads([entry.id]))[0] if apart else entry.arguments,
            group=entry.group.decode() or None,
            traceback=traceback.decode() if traceback else None,
        )


def _ref(job_id: bytes, root: bytes, role: bytes) -> FailedRef:
    return FailedRef(job_id.decode(), root.decode() or None, bool(role))


def _not_found(job_id: str) -> NotFound:
    return NotFound(
        f"No failed job has the id {job_id!r}. It was retried or forgotten, or is over 30 days old."
    )
