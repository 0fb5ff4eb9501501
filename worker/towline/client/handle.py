"""A handle on one job that has been enqueued."""

import asyncio
import contextlib
import json
import math
import time
from typing import Any

from towline.client.connection import Client
from towline.errors import JobFailed, NotKept
from towline.model import units
from towline.model.records import JobStatus
from towline.model.units import Duration
from towline.store import Ending, Store, run_sync

_SHORTEST_POLL, _LONGEST_POLL = 0.005, 0.5


class JobHandle[R = Any]:
    """Holds only an id, so it is cheap to make and always reads the present state.

    `created` is false if the enqueue made no job, because the one with this id stands for it.
    """

    __slots__ = ("_client", "_queue", "created", "id")

    def __init__(
        self, client: Client | None, job_id: str, created: bool = True, queue: str | None = None
    ) -> None:
        self._client = client or Client(None, None, None)
        self._queue = queue if created else None
        self.id = job_id
        self.created = created

    def __repr__(self) -> str:
        return f"<JobHandle {self.id}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JobHandle) and (self.id, self.created) == (other.id, other.created)

    def __hash__(self) -> int:
        return hash(self.id)

    def __reduce__(self) -> tuple[Any, ...]:
        """A URL may hold a password, so a pickled handle finds its Redis in the environment."""
        return JobHandle, (None, self.id, self.created, self._queue)

    def status(self) -> JobStatus:
        """One read with `keep`, and otherwise a search. Raises NotFound."""
        return run_sync(self._client.blocking.jobs.find(self.id, self._queue)).status

    async def astatus(self) -> JobStatus:
        return (await self._client.asyncio.jobs.find(self.id, self._queue)).status

    def result(self, timeout: Duration | None = None) -> R:
        """Waits for what the job returns. Raises JobFailed, TimeoutError, NotFound or NotKept."""
        result: R = run_sync(self._result(self._client.blocking, timeout))
        return result

    async def aresult(self, timeout: Duration | None = None) -> R:
        result: R = await self._result(self._client.asyncio, timeout)
        return result

    def cancel(self, *, force: bool = False) -> bool:
        """False if it had ended. A running job stops at its next checkpoint, or with `force` at once."""
        return run_sync(self._client.blocking.steering.cancel(self.id, self._queue, force=force)) is not None

    async def acancel(self, *, force: bool = False) -> bool:
        return await self._client.asyncio.steering.cancel(self.id, self._queue, force=force) is not None

    def run_now(self) -> bool:
        """Ends its delay. False unless it was delayed."""
        return run_sync(self._client.blocking.steering.run_now(self.id, self._queue))

    async def arun_now(self) -> bool:
        return await self._client.asyncio.steering.run_now(self.id, self._queue)

    async def _result(self, store: Store, timeout: Duration | None) -> Any:
        longest = math.inf if timeout is None else units.seconds("timeout", timeout)
        started = time.monotonic()
        while True:
            heard = await self._hear(store, longest - (time.monotonic() - started))
            ending = heard or await store.jobs.find(self.id, self._queue)
            status, waited = ending.status, time.monotonic() - started
            job = self._client.registry.jobs.get(status.job.encode())
            if status.state in ("failed", "skipped", "cancelled"):
                cause = f": {status.failure.error}" if status.failure else "."
                raise JobFailed(
                    f"The job {status.job} {self.id} has no result. Its state is {status.state}{cause}",
                    status,
                )
            if status.keep is None and (status.has_ended or not (job and "keep" in job.options)):
                raise NotKept(
                    f"The job {status.job} {self.id} keeps no result. Add keep= where it is defined."
                )
            if status.has_ended:
                return self._decode(ending)
            if waited >= longest:
                raise TimeoutError(
                    f"The job {status.job} {self.id} is still {status.state} after {longest:g} s."
                )
            # A member of a group, or a job that was enqueued by name, has no record until it has ended.
            await store.sleep(min(max(waited / 20, _SHORTEST_POLL), _LONGEST_POLL, longest - waited))

    async def _hear(self, store: Store, seconds: float) -> Ending | None:
        if seconds <= 0:
            return None
        future, timeout = self._client.waiter.watch(self.id), None if seconds == math.inf else seconds
        try:
            with contextlib.suppress(TimeoutError):
                if store is self._client.blocking:
                    return future.result(timeout)
                async with asyncio.timeout(timeout):
                    return await asyncio.wrap_future(future)
            return None
        finally:
            future.cancel()

    def _decode(self, ending: Ending) -> Any:
        if not ending.result:  # middleware has left it out
            return None
        if job := self._client.registry.jobs.get(ending.status.job.encode()):
            return job.results.decode(ending.result, ending.hints)
        return json.loads(ending.result)["result"]


Receipt = JobHandle  # what an enqueue returns
