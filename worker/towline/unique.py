"""Unique jobs: one lock, taken when the job is enqueued or else in its slot."""

from typing import Any, Literal

from towline import templates, units
from towline.arguments import Codec
from towline.claims import Outcome
from towline.context import Ended, RunningJob
from towline.plans import UniqueLock
from towline.units import Duration

UniqueUntil = Literal["finished", "processing"]


class Uniqueness:
    def __init__(
        self, key: templates.Key | bool, ceiling: Duration | None, until: UniqueUntil, codec: Codec
    ) -> None:
        if until not in ("finished", "processing"):
            raise ValueError(f'unique_until={until!r} is not allowed. Give "finished" or "processing".')
        self.until_processing = until == "processing"
        self._key_of = templates.key_of("unique", key, codec)
        self._scope = templates.scope("unique", codec.job)
        self._ceiling = None if ceiling is None else units.seconds("unique_for", ceiling, positive=True)

    def lock_for(self, arguments: dict[str, Any]) -> UniqueLock:
        return UniqueLock(self._name(arguments), self._ceiling)

    async def take(self, job: RunningJob) -> None:
        """For a job of a manifest, a batch or a chain. A duplicate waits, so that "done" stays true."""
        if "unique" in job.claim.notes:
            return
        name = self._name(job.arguments)
        if not await job.store.locks.take(job.site.worker, job.id, name, unique=True, ceiling=self._ceiling):
            raise Ended(Outcome("parked", lock=name))

    async def free(self, job: RunningJob) -> None:
        name = job.claim.notes.get("unique") or self._name(job.arguments)
        await job.store.locks.free_unique(job.site.worker, job.id, name)

    def _name(self, arguments: dict[str, Any]) -> str:
        return f"{self._scope}|{self._key_of(arguments)}"
