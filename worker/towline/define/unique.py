"""Unique jobs: one lock, taken when the job is enqueued or else in its slot."""

from typing import TYPE_CHECKING, Any, Literal

from towline.define import templates
from towline.define.arguments import Codec
from towline.define.gates import take_or_wait
from towline.model import limits, units
from towline.model.plans import UniqueLock
from towline.model.units import Duration

if TYPE_CHECKING:
    from towline.execution.context import RunningJob

UniqueUntil = Literal["finished", "processing"]


class Uniqueness:
    def __init__(
        self, key: templates.Key | bool, ttl: Duration | None, until: UniqueUntil, codec: Codec
    ) -> None:
        if until not in ("finished", "processing"):
            raise ValueError(f'unique_until={until!r} is not allowed. Give "finished" or "processing".')
        self.until_processing = until == "processing"
        self._key_of = templates.key_of("unique", key, codec)
        self._scope = templates.scope("unique", codec.job)
        self._ttl = None if ttl is None else units.seconds("unique_for", ttl, positive=True)

    def lock_for(self, arguments: dict[str, Any]) -> UniqueLock:
        return UniqueLock(self._name(arguments), self._ttl)

    async def take(self, job: RunningJob) -> None:
        """For a job of a manifest, a batch or a chain. A duplicate waits, so that "done" stays true."""
        if "unique" in job.claim.headers:
            return
        await take_or_wait(job, limits.unique(self._name(job.arguments), self._ttl))

    async def free(self, job: RunningJob) -> None:
        name = job.claim.headers.get("unique") or self._name(job.arguments)
        await job.store.limits.free_unique(job.context.worker, job.id, name)

    def _name(self, arguments: dict[str, Any]) -> str:
        return f"{self._scope}|{self._key_of(arguments)}"
