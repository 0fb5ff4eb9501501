"""Groups the failed jobs by what went wrong, and picks those of one cause."""

import asyncio
import contextlib
import functools
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from towline.errors import NotFound
from towline.model import units
from towline.model.records import FailedJob, from_milliseconds
from towline.store import Store
from towline.store.causes import Chunk, Failed

COMPARED = 200  # characters of an error

# Ids, amounts, addresses and quoted values differ from job to job. A lone status code tells causes apart.
_VALUE = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*"|\S+@\S+|[^\s\d]*\d\S*)""")
_STATUS_CODE = re.compile(
    r"\b(?:HTTP|status|code|error|returned|answered)\W{1,3}([1-5]\d\d)\b", re.IGNORECASE
)


class Kind(NamedTuple):
    """What the jobs of one cause have in common."""

    queue: str
    job: str
    reason: str
    pattern: str

    @classmethod
    def of(cls, chunk: Chunk, failed: Failed) -> Self:
        return cls(chunk.queue, failed.job, failed.reason, _pattern(failed.error))

    @property
    def id(self) -> str:
        return hashlib.blake2s(repr(tuple(self)).encode(), digest_size=8).hexdigest()


class Share(NamedTuple):
    """Some jobs of one cause."""

    jobs: int
    first_time: int
    latest: Failed

    def plus(self, other: Share) -> Share:
        latest = other.latest if other.latest.time >= self.latest.time else self.latest
        return Share(self.jobs + other.jobs, min(self.first_time, other.first_time), latest)


@dataclass(frozen=True)
class Cause:
    id: str
    queue: str
    job: str
    reason: str
    error: str  # of the job that failed last
    jobs: int
    first_failed_at: datetime
    last_failed_at: datetime
    last_job_id: str

    def matches(self, queue: str | None, job: str | None) -> bool:
        return queue in (None, self.queue) and job in (None, self.job)


class Census:
    """Remembers what each chunk of failed jobs holds, so that only its first count reads them all."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._counting = asyncio.Lock()
        self._chunks: dict[Chunk, dict[Kind, Share]] = {}

    async def causes(self) -> list[Cause]:
        """The one with the most jobs first."""
        counted = (await self._count()).values()
        shares = _merged(share for of_chunk in counted for share in of_chunk.items())
        return sorted((_cause(*each) for each in shares.items()), key=lambda cause: (-cause.jobs, cause.id))

    async def newest(self, cause: str, most: int) -> list[FailedJob]:
        chunks = sorted(await self._chunks_with(cause), key=lambda chunk: chunk.id)[-most:]
        latest = (await self._read(chunks, cause))[::-1][:most]
        return list(filter(None, await asyncio.gather(*(self._whole(failed) for failed in latest))))

    async def ids(self, queue: str | None, cause: str | None, until: datetime | None) -> set[str]:
        """Of the jobs with that cause which had failed by then."""
        chunks = [chunk for chunk in await self._chunks_with(cause) if queue in (None, chunk.queue)]
        latest = units.instant("until", until) if until else units.LATEST_TIME
        return {failed.id for failed in await self._read(chunks, cause) if failed.time <= latest}

    async def _whole(self, failed: Failed) -> FailedJob | None:
        with contextlib.suppress(NotFound):  # somebody has just retried it
            return await self._store.failed.find(failed.id)
        return None

    async def _count(self) -> dict[Chunk, dict[Kind, Share]]:
        async with self._counting:
            chunks = await self._store.causes.chunks(await self._store.jobs.queues())
            self._chunks = known = {chunk: self._chunks[chunk] for chunk in chunks if chunk in self._chunks}
            async for chunk, jobs in self._store.causes.read([each for each in chunks if each not in known]):
                known[chunk] = _merged((Kind.of(chunk, each), Share(1, each.time, each)) for each in jobs)
            return known

    async def _chunks_with(self, cause: str | None) -> list[Chunk]:
        counted = await self._count()
        kinds = {kind for kind in set().union(*counted.values()) if cause in (None, kind.id)}
        return [chunk for chunk, shares in counted.items() if not kinds.isdisjoint(shares)]

    async def _read(self, chunks: list[Chunk], cause: str | None) -> list[Failed]:
        is_wanted = functools.cache(lambda kind: cause in (None, kind.id))
        return [
            failed
            async for chunk, jobs in self._store.causes.read(chunks)
            for failed in jobs
            if is_wanted(Kind.of(chunk, failed))
        ]


@functools.lru_cache(maxsize=256)
def _pattern(error: str) -> str:
    line = error.strip()[:COMPARED].partition("\n")[0]
    return " ".join([_VALUE.sub("*", line), *_STATUS_CODE.findall(line)])


def _merged(shares: Iterable[tuple[Kind, Share]]) -> dict[Kind, Share]:
    merged: dict[Kind, Share] = {}
    for kind, share in shares:
        merged[kind] = merged[kind].plus(share) if kind in merged else share
    return merged


def _cause(kind: Kind, share: Share) -> Cause:
    return Cause(
        kind.id,
        kind.queue,
        kind.job,
        kind.reason,
        share.latest.error,
        share.jobs,
        from_milliseconds(share.first_time),
        share.latest.failed_at,
        share.latest.id,
    )
