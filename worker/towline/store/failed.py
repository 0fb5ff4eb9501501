"""Jobs that have failed for good."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from towline.errors import NotFound, NotRetryable
from towline.records import FailedJob, Failure, from_milliseconds
from towline.store.section import Section, encode

JOBS_PER_CALL = 500


class FailedRef(NamedTuple):
    """Enough of a failed job to know how it is retried."""

    id: str
    root: str | None  # the outermost batch or chain around it, while that is kept
    is_callback: bool


class FailedJobs(Section):
    async def find(self, job_id: str) -> FailedJob:
        return _failed_job(*await self._row(job_id))

    async def locate(self, job_id: str) -> FailedRef:
        return _ref(*await self._row(job_id, brief=True))

    async def newest(
        self, queue: str | None, limit: int, *, job: str | None = None, group: str | None = None
    ) -> list[FailedJob]:
        """Of one queue or of all. `job` is a job's name, and `group` the id or name of a group around it."""
        found = [
            _failed_job(*row)
            for name in ([queue] if queue else await self._ask("read_queues"))
            for row in await self._rows(name, limit, job=job, group=group)
        ]
        return sorted(found, key=lambda each: each.failed_at, reverse=True)[:limit]

    async def select(
        self, queue: str, *, job: str | None = None, group: str | None = None
    ) -> list[FailedRef]:
        """All that match, oldest first, so that a retry keeps their order."""
        rows = await self._rows(queue, None, job=job, group=group, brief=True)
        return list(dict.fromkeys(_ref(*row) for row in reversed(rows)))  # new failures shift the pages

    async def retry(self, job_id: str) -> None:
        answer = await self._ask("resolve_failed", ids=[job_id], retry=True)
        if "root" in answer:
            raise NotRetryable(f"Job {job_id} belongs to the batch or chain {answer['root']}. Retry that.")
        if not answer["resolved"]:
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
            answer = await self._ask("resolve_failed", ids=page, retry=retry)
            seen, resolved = seen + answer["seen"], resolved + answer["resolved"]
        return resolved

    async def _row(self, job_id: str, **options: Any) -> Any:
        _, rows = await self._transport.script("read_failed", encode({"id": job_id, **options}))
        if not rows:
            raise _not_found(job_id)
        return rows[0]

    async def _rows(self, queue: str, limit: int | None, **options: Any) -> list[Any]:
        found: list[Any] = []
        offset = 0
        count = JOBS_PER_CALL if limit is None or any(options.values()) else min(limit, JOBS_PER_CALL)
        while limit is None or len(found) < limit:
            request = {"queue": queue, "offset": offset, "count": count, **options}
            seen, rows = await self._transport.script("read_failed", encode(request))
            if not seen:
                break
            found += rows
            offset += seen
        return found[:limit]


def _ref(job_id: bytes, root: bytes, role: bytes) -> FailedRef:
    return FailedRef(job_id.decode(), root.decode() or None, bool(role))


def _not_found(job_id: str) -> NotFound:
    return NotFound(
        f"No failed job has the id {job_id!r}. It was retried or forgotten, or is over 30 days old."
    )


def _failed_job(record: bytes, failed_at: bytes, traceback: bytes | None) -> FailedJob:
    failure, _, entry = record.partition(b"\n")
    _, _, group, _, _, _, arguments = entry.split(b"\t", 6)
    return FailedJob(
        failure=Failure.from_json(failure),
        failed_at=from_milliseconds(int(failed_at)),
        arguments=arguments,
        group=group.decode() or None,
        traceback=traceback.decode() if traceback else None,
    )
