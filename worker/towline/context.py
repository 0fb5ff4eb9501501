"""What a job can learn about itself while it runs."""

from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from towline.claims import Claim, Lineage
from towline.client import Client
from towline.handles import BatchHandle, ChainHandle
from towline.records import Failure, from_milliseconds


@dataclass(frozen=True, slots=True)
class Site:
    """Where jobs run: one life of a worker, or one drain."""

    client: Client
    worker: str
    pod: str


class RunningJob:
    __slots__ = ("_claim", "_site", "arguments")

    def __init__(self, claim: Claim, site: Site, arguments: dict[str, Any]) -> None:
        self._claim = claim
        self._site = site
        self.arguments = arguments

    def __repr__(self) -> str:
        return f"<RunningJob {self.name} {self.id}>"

    @property
    def id(self) -> str:
        """The same on every attempt, so it can serve as an idempotency key."""
        return self._claim.id.decode()

    @property
    def name(self) -> str:
        return self._claim.job.decode()

    @property
    def queue(self) -> str:
        return self._claim.queue.decode()

    @property
    def attempt(self) -> int:
        """1 at first. Only an exception or a timeout raises it."""
        return self._claim.notes.get("tries", 0) + 1

    @property
    def batch(self) -> BatchHandle | None:
        """The nearest batch around this job, or the one whose callback it is."""
        batch = self._lineage.batch
        return BatchHandle(self._site.client, batch) if batch else None

    @property
    def chain(self) -> ChainHandle | None:
        chain = self._lineage.chain
        return ChainHandle(self._site.client, chain) if chain else None

    @property
    def failure(self) -> Failure | None:
        """In a `catch` callback, the failure that called for it."""
        text = self._claim.notes.get("failure")
        return Failure.from_json(text) if text else None

    @property
    def scheduled_at(self) -> datetime | None:
        """The tick that this job was enqueued for, in UTC."""
        at = self._claim.notes.get("scheduled_at")
        return None if at is None else from_milliseconds(at)

    @property
    def _lineage(self) -> Lineage:
        return self._claim.delivery.lineages.get(self._claim.group, Lineage())


running: ContextVar[RunningJob] = ContextVar("towline.running")


def current() -> RunningJob:
    """The job that this code runs in."""
    try:
        return running.get()
    except LookupError:
        raise LookupError(
            "towline.current() was called outside a job. Enqueue the job and run a worker or app.drain()."
        ) from None
