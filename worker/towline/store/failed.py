"""Jobs that have failed for good."""

import json
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

from towline.diagnostics.tracebacks import failure_of
from towline.errors import NotFound, NotRetryable
from towline.model import wire
from towline.model.records import FailedJob, Failure, from_milliseconds, known_fields
from towline.store.scripts import Script, given
from towline.store.section import Section

JOBS_PER_CALL = 500

_FROM_ENTRY = dict.fromkeys(("id", "job", "queue", "arguments"))


class ReadRequest(TypedDict, total=False):
    id: str  # or else a page:
    queue: str
    offset: int  # in chunks
    count: int  # of matches, after which it may stop
    job: str | None  # only those of this name
    group: str | None  # only those within the group of this id or name
    text: str | None  # only those whose arguments may hold it
    brief: bool


class ReadReply(TypedDict):
    seen: int  # chunks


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
        found.sort(key=lambda match: int(match[1].partition(b"\t")[0]), reverse=True)
        return [await self._failed_job(*match) for match in found[:limit]]

    async def each(
        self, queue: str, *, job: str | None = None, text: str | None = None
    ) -> AsyncIterator[FailedJob]:
        """The newest first, read a page at a time."""
        request: ReadRequest = {"queue": queue, "job": job, "text": text, "offset": 0, "count": 100}
        while True:
            reply, page = await READ_FAILED.call_with(self._transport, request)
            if not reply["seen"]:
                return
            for match in page:
                yield await self._failed_job(*match)
            request["offset"] += reply["seen"]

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
        if not (found := (await READ_FAILED.call_with(self._transport, request))[1]):
            raise _not_found(request["id"])
        return found[0]

    async def _matches(self, request: ReadRequest, limit: int | None) -> list[Any]:
        found: list[Any] = []
        request["offset"] = 0
        while limit is None or len(found) < limit:
            request["count"] = JOBS_PER_CALL if limit is None else min(limit - len(found), JOBS_PER_CALL)
            reply, page = await READ_FAILED.call_with(self._transport, request)
            if not reply["seen"]:
                break
            found += page
            request["offset"] += reply["seen"]
        return found[:limit]

    async def _failed_job(self, cause: bytes, record: bytes, traceback: bytes | None) -> FailedJob:
        failed_at, differences, text = record.split(b"\t", 2)
        entry = wire.Entry.parse(text)
        apart = "payload" in wire.read_headers(entry.headers)
        arguments = (await self._payloads([entry.id]))[0] if apart else entry.arguments
        fields = given(json.loads(cause) | json.loads(differences or b"{}") | _FROM_ENTRY)
        return FailedJob(
            failure=failure_of(entry.id, entry.job, entry.queue, arguments, **known_fields(Failure, fields)),
            failed_at=from_milliseconds(int(failed_at)),
            arguments=arguments,
            group=entry.group.decode() or None,
            traceback=traceback.decode() if traceback else None,
        )


def _ref(job_id: bytes, root: bytes, role: bytes) -> FailedRef:
    return FailedRef(job_id.decode(), root.decode() or None, bool(role))


def _not_found(job_id: str) -> NotFound:
    return NotFound(f"No failed job has the id {job_id!r}. `towline jobs show` finds a job in any state.")
