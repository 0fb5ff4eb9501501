"""Jobs that have failed for good."""

from towline.errors import NotFound, NotRetryable
from towline.records import FailedJob, Failure, from_milliseconds
from towline.store.section import Section, encode


class FailedJobs(Section):
    async def find(self, job_id: str) -> FailedJob:
        for row in await self._transport.script("read_failed", encode({"id": job_id})):
            return _failed_job(*row)
        raise _not_found(job_id)

    async def newest(self, queue: str, limit: int, offset: int = 0) -> list[FailedJob]:
        found: list[FailedJob] = []
        while len(found) < limit:
            request = {"queue": queue, "offset": offset + len(found), "count": min(200, limit - len(found))}
            page = await self._transport.script("read_failed", encode(request))
            if not page:
                break
            found += (_failed_job(*row) for row in page)
        return found

    async def retry(self, job_id: str) -> None:
        await self._resolve(job_id, retry=True)

    async def forget(self, job_id: str) -> None:
        await self._resolve(job_id, retry=False)

    async def _resolve(self, job_id: str, *, retry: bool) -> None:
        answer = await self._ask("resolve_failed", id=job_id, retry=retry)
        if "missing" in answer:
            raise _not_found(job_id)
        if "root" in answer:
            raise NotRetryable(f"Job {job_id} belongs to the batch or chain {answer['root']}. Retry that.")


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
