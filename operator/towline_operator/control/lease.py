"""Leader election on a coordination.k8s.io Lease.

Clocks differ between machines, so the times in the Lease are never read. A candidate notes, on its own
monotonic clock, when the Lease last changed, and takes over a full duration after that. The leader stops
sooner, counting from before it sent its last good renewal.
"""

import asyncio
import logging
import secrets
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from time import monotonic
from typing import Any, NoReturn

from towline_operator.kube import Conflict, Json, Kind, Kube, KubeError

log = logging.getLogger(__name__)

LEASES = Kind("Lease", "coordination.k8s.io", "v1", "leases")

Work = Callable[[], Coroutine[Any, Any, NoReturn]]


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    duration: int = 10
    renew_deadline: float = 7
    renew_every: float = 2
    retry_every: float = 0.5
    request: float = 3


class Lease:
    def __init__(self, kube: Kube, namespace: str, name: str, timing: Timing) -> None:
        self.identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._kube = kube
        self._metadata = {"namespace": namespace, "name": name}
        self._timing = timing
        self._record: Json = {}
        self._changed_at = monotonic()

    async def lead(self, work: Work) -> NoReturn:
        """Run `work` whenever this process holds the Lease. When cancelled, stop it and then let go."""
        try:
            while True:
                asked_at = monotonic()
                if await self._claim():
                    log.info("Leading as %s", self.identity)
                    await self._serve_term(work, asked_at)
                    log.warning("Stopped leading: the Lease could not be renewed")
                await asyncio.sleep(self._timing.retry_every)
        finally:
            await self._release()

    async def _serve_term(self, work: Work, renewed_at: float) -> None:
        async with asyncio.TaskGroup() as tasks:
            working = tasks.create_task(work())
            await self._keep_renewing(renewed_at)
            working.cancel()

    async def _keep_renewing(self, renewed_at: float) -> None:
        timing = self._timing
        pause = timing.renew_every
        with suppress(TimeoutError):
            async with asyncio.timeout_at(renewed_at + timing.renew_deadline) as term:
                while self._holder == self.identity:
                    await asyncio.sleep(pause)
                    asked_at = monotonic()
                    if renewed := await self._claim():
                        term.reschedule(asked_at + timing.renew_deadline)
                    pause = timing.renew_every if renewed else timing.retry_every

    async def _claim(self) -> bool:
        """Take or renew the Lease, unless another holds it."""
        try:
            async with asyncio.timeout(self._timing.request):
                lease = await self._observe()
                if self._held_by_another():
                    return False
                await self._write(lease, self._claimed_record())
        except Conflict:
            return False
        except (KubeError, TimeoutError) as error:
            log.warning("Could not claim the Lease: %r", error)
            return False
        return True

    async def _release(self) -> None:
        try:
            async with asyncio.timeout(self._timing.request):
                lease = await self._observe()
                if self._holder == self.identity:
                    await self._write(lease, self._record | {"holderIdentity": ""})
        except (KubeError, TimeoutError) as error:
            log.warning("Could not release the Lease, so it will have to expire: %r", error)

    async def _observe(self) -> Json | None:
        lease = await self._kube.get(LEASES, **self._metadata)
        # Deleting the Lease does not stop its holder, so the last record stands until it expires.
        if lease is not None:
            self._note(lease["spec"])
        return lease

    async def _write(self, lease: Json | None, record: Json) -> None:
        if lease is None:
            written = await self._kube.create(LEASES, {"metadata": self._metadata, "spec": record})
        else:
            written = await self._kube.replace(LEASES, lease | {"spec": record})
        self._note(written["spec"])

    def _note(self, record: Json) -> None:
        if record != self._record:
            self._record, self._changed_at = record, monotonic()

    @property
    def _holder(self) -> str:
        return str(self._record.get("holderIdentity", ""))

    def _held_by_another(self) -> bool:
        duration: int = self._record.get("leaseDurationSeconds", self._timing.duration)
        return self._holder not in ("", self.identity) and monotonic() < self._changed_at + duration

    def _claimed_record(self) -> Json:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        record = self._record | {"leaseDurationSeconds": self._timing.duration, "renewTime": now}
        if self._holder != self.identity:
            transitions = self._record.get("leaseTransitions", -1) + 1
            record |= {"holderIdentity": self.identity, "acquireTime": now, "leaseTransitions": transitions}
        return record
