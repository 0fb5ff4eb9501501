"""What a job can learn about itself while it runs, and what it can ask for."""

import asyncio
import json
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from towline.client.connection import Client
from towline.client.groups import BatchHandle, ChainHandle
from towline.execution import forks
from towline.model import plans
from towline.model.claims import HANDED_BACK, SKIPPED, Amendment, Claim, Lineage, Outcome
from towline.model.endings import Ended
from towline.model.plans import Plan
from towline.model.records import Failure, from_milliseconds
from towline.store import Store, amendment


@dataclass(slots=True)
class WorkerContext:
    """Where jobs run: one job process of a worker, or one drain."""

    client: Client
    worker: str
    pod: str
    is_cancelled: Callable[[bytes], bool]  # of the group of a running job
    loop: asyncio.AbstractEventLoop
    stopping: bool = False
    timed_out: set[Claim] = field(default_factory=set)  # and still unwinding
    pid: int = field(default_factory=lambda: forks.pid)


class RunningChain(ChainHandle):
    """A chain as one of its jobs sees it. New steps take effect if, and when, that job succeeds."""

    def __init__(self, client: Client, lineage: Lineage, scheduled_at: int | None) -> None:
        assert lineage.chain
        super().__init__(client, lineage.chain)
        self.amendment: Amendment | None = None
        self._lineage = lineage
        self._scheduled_at = scheduled_at
        self._before: tuple[Plan, ...] = ()
        self._after: tuple[Plan, ...] = ()

    def prepend(self, *steps: Plan) -> None:
        """Runs these next."""
        self._amend(plans.as_members(steps) + self._before, self._after)

    def append(self, *steps: Plan) -> None:
        """Runs these last."""
        self._amend(self._before, self._after + plans.as_members(steps))

    def _amend(self, before: tuple[Plan, ...], after: tuple[Plan, ...]) -> None:
        self.amendment = amendment(self._lineage, before, after, self._scheduled_at)
        self._before, self._after = before, after


class RunningJob:
    __slots__ = ("_chain", "_last_interrupt", "arguments", "claim", "context", "on_loop", "reached_body")

    def __init__(
        self, claim: Claim, context: WorkerContext, arguments: dict[str, Any], on_loop: bool
    ) -> None:
        self.claim = claim
        self.context = context
        self.arguments = arguments
        self.on_loop = on_loop
        self.reached_body = False  # kept only for a job with middleware
        self._last_interrupt = context.client.last_interrupt
        self._chain: RunningChain | None = None

    def __repr__(self) -> str:
        return f"<RunningJob {self.name} {self.id}>"

    @property
    def id(self) -> str:
        """The same on every attempt, so it can serve as an idempotency key."""
        return self.claim.id.decode()

    @property
    def name(self) -> str:
        return self.claim.job.decode()

    @property
    def queue(self) -> str:
        return self.claim.queue.decode()

    @property
    def attempt(self) -> int:
        """1 at first. Only an exception or a timeout raises it."""
        return self.claim.headers.get("tries", 0) + 1

    @property
    def batch(self) -> BatchHandle | None:
        """The nearest batch around this job, or the one whose callback it is."""
        batch = self._lineage.batch
        return BatchHandle(self.context.client, batch) if batch else None

    @property
    def chain(self) -> RunningChain | None:
        if self._chain is None and self._lineage.chain:
            self._chain = RunningChain(
                self.context.client, self._lineage, self.claim.headers.get("scheduled_at")
            )
        return self._chain

    @property
    def failure(self) -> Failure | None:
        """In a `catch` callback, the failure that called for it."""
        text = self.claim.headers.get("failure")
        return Failure.from_json(text) if text else None

    @property
    def scheduled_at(self) -> datetime | None:
        """The tick that this job was enqueued for, in UTC."""
        at = self.claim.headers.get("scheduled_at")
        return None if at is None else from_milliseconds(at)

    @property
    def carried(self) -> dict[str, str]:
        """What the `carry()` of its middleware gave, where the job was bound or enqueued."""
        return dict(json.loads(self.claim.headers.get("carried", "{}")))

    @property
    def interrupted(self) -> bool:
        """True after an interrupt during this attempt, or once its worker is stopping. It does no I/O."""
        before_start = max(self._last_interrupt, self.claim.delivery.interrupt)
        return self.context.stopping or self.context.client.last_interrupt > before_start

    def checkpoint(self) -> None:
        """Ends the job as skipped if its group is cancelled, and hands it back if it is interrupted."""
        if self.claim.is_member and self.context.is_cancelled(self.claim.group):
            raise Ended(SKIPPED)
        if self.interrupted:
            raise Ended(HANDED_BACK)

    @property
    def store(self) -> Store:
        """For gates: it blocks on a slot's thread, and suspends on the event loop."""
        return self.context.client.asyncio if self.on_loop else self.context.client.blocking

    def success(self) -> Outcome | None:
        """None for a plain success."""
        if forks.pid != self.context.pid:
            forks.exit_fork()
        return None if self._chain is None else Outcome("succeeded", amendment=self._chain.amendment)

    @property
    def _lineage(self) -> Lineage:
        return self.claim.delivery.lineages.get(self.claim.group, Lineage())


running_job: ContextVar[RunningJob] = ContextVar("towline.running")


def current() -> RunningJob:
    """The job that this code runs in."""
    try:
        return running_job.get()
    except LookupError:
        raise LookupError(
            "towline.current() was called outside a job. Enqueue the job and run a worker or app.drain()."
        ) from None


def log_facts() -> dict[str, object]:
    job = running_job.get(None)
    return job.claim.facts if job else {}
