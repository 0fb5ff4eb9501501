"""Lets middleware wrap an enqueue, as tracing does."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from towline.model.plans import Plan, Range, calls_of
from towline.store.connection.address import Address

MOST_CARRIED = 128  # OpenTelemetry's own limit on a span's links


@dataclass(slots=True)
class Sending:
    """What one enqueue sends. It is complete only at the end, since the calls may come from a generator."""

    address: Address
    is_batch: bool = True
    binds: bool = False  # its one call is bound inside the middleware, and so carries what that has set up
    id: str | None = None  # of the job, the batch or the chain
    count: int = 0
    queues: set[str] = field(default_factory=set)
    jobs: set[str] = field(default_factory=set)
    carried: set[str] = field(default_factory=set)  # by the calls that were bound before, as JSON

    def note[P: Plan](self, plan: P) -> P:
        for member, queue in calls_of(plan):
            call, count = (member.call, member.length) if isinstance(member, Range) else (member, 1)
            self.count += count
            self.queues.add(queue)
            self.jobs.add(call.job)
            if call.headers and "carried" in call.headers and len(self.carried) < MOST_CARRIED:
                self.carried.add(call.headers["carried"])
        return plan


@runtime_checkable
class Sender(Protocol):
    def around_enqueue(self, sending: Sending) -> AbstractContextManager[object]: ...


def senders_of(middleware: Iterable[object]) -> list[Sender]:
    return [each for each in middleware if isinstance(each, Sender)]


@contextmanager
def through(senders: Sequence[Sender], sending: Sending) -> Iterator[None]:
    with ExitStack() as stack:
        for sender in senders:
            stack.enter_context(sender.around_enqueue(sending))
        yield
