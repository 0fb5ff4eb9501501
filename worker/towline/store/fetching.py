"""A worker's ack-and-fetch: one call that settles what has ended and claims what comes next."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NotRequired, TypedDict

from towline.model import units
from towline.model.claims import Claim, Delivery, Lineage, Outcome
from towline.store import recent
from towline.store.connection.links import Command
from towline.store.scripts import Script
from towline.store.section import Section, seconds_of


class FetchRequest(NamedTuple):
    """Sending the same request again is safe, and gets the same claims."""

    worker: str
    number: int  # rises with each new request
    succeeded: Sequence[Claim] = ()
    outcomes: Sequence[tuple[Claim, Outcome]] = ()
    queues: Sequence[str] | None = None  # in priority order, or None for every queue, oldest first
    wanted: int = 0
    watched: Sequence[bytes] = ()  # groups to check for a cancel
    instance: str | None = None  # whose inbox it also takes from
    after: int | None = None  # the number of its last request that settled or claimed a job
    pod: str = ""


@dataclass(slots=True)
class FetchResult:
    claims: list[Claim] = field(default_factory=list)  # those from a line come first, and a solo one last
    halted: frozenset[bytes] = frozenset()  # those of the watched groups that are cancelled
    exhausted: bool = True  # the queues have no more
    next_due: float | None = None  # seconds until a delayed job is due
    lost: bool = False  # the worker was taken for dead, so nothing was settled


class OutcomeFields(TypedDict):
    id: str
    kind: str
    delay: int
    headers: NotRequired[dict[str, Any]]  # laid over the entry's, where False removes one
    limit: NotRequired[str]
    amendment: NotRequired[dict[str, Any]]
    unknown_name: NotRequired[str]
    too_new: NotRequired[bool]
    failure: NotRequired[str]
    traceback: NotRequired[str]


class FetchFields(TypedDict):
    worker: str
    instance: str | None
    number: str
    after: int | None
    outcomes: list[OutcomeFields] | None
    queues: Sequence[str] | None
    wanted: int
    watched: list[str] | None


class FetchReply(TypedDict, total=False):
    lost: bool
    now: str
    exhausted: bool
    from_lines: bool
    next_due: int
    interrupt: str
    lineages: dict[str, dict[str, Any]]  # the fields of Lineage, by group
    halted: dict[str, bool]


FETCH = Script[FetchFields, FetchReply]("worker.fetch")


class Fetches(Section):
    async def fetch(self, request: FetchRequest, wait: float = 0) -> FetchResult:
        """With `wait`, Redis holds the request back for that long, or until a job may have come."""
        fields: FetchFields = {
            "worker": request.worker,
            "instance": request.instance,
            "number": str(request.number),
            "after": request.after,
            "outcomes": [_outcome(*each) for each in request.outcomes] if request.outcomes else None,
            "queues": request.queues,
            "wanted": request.wanted,
            "watched": [group.decode() for group in request.watched] if request.watched else None,
        }
        before = [self._blocking_pop(request.queues or (), request.instance or "", wait)] if wait else []
        reply, entries = await FETCH.call_with(
            self._transport, fields, _blob(request), before=before, extra_seconds=wait
        )
        if "lost" in reply:
            return FetchResult(lost=True)
        lineages = {group.encode(): Lineage(**around) for group, around in reply.get("lineages", {}).items()}
        delivery = Delivery(
            float(reply["now"]), time.monotonic(), lineages, float(reply.get("interrupt", 0)), len(entries)
        )
        claims = [Claim(entry, delivery) for entry in entries]
        if apart := [claim for claim in claims if claim.headers and "payload" in claim.headers]:
            for claim, payload in zip(
                apart, await self._payloads([claim.id for claim in apart]), strict=True
            ):
                claim.arguments = payload
        if "from_lines" in reply:
            claims.sort(key=lambda claim: claim.solo or -("parked" in claim.headers))
        halted = frozenset(map(str.encode, reply.get("halted", ())))
        return FetchResult(claims, halted, reply["exhausted"], seconds_of(reply.get("next_due")))

    async def wait_for_work(self, queues: Sequence[str], instance: str, seconds: float) -> bool:
        """Blocks until one of the queues may have a job. It is only a hint, so poll now and then too."""
        return (
            await self._transport.command(
                *self._blocking_pop(queues, instance, seconds), extra_seconds=seconds
            )
            is not None
        )

    def _blocking_pop(self, queues: Sequence[str], instance: str, seconds: float) -> Command:
        return (
            b"BLPOP",
            self._key("wake_instance", instance),
            *(self._key("wake", each) for each in queues),
            seconds,
        )


def _blob(request: FetchRequest) -> bytes:
    """lua/worker/fetch.lua describes it."""
    succeeded = request.succeeded
    if not (succeeded or request.outcomes):
        return b""
    lines = [b" ".join([claim.id for claim in succeeded])]
    lines += [b"r%b\t%b" % (claim.id, claim.report) for claim in succeeded if claim.report]
    if request.outcomes:
        lines += [b"r%b\t%b" % (claim.id, claim.report) for claim, _ in request.outcomes if claim.report]
        succeeded = [
            *succeeded,
            *(claim for claim, outcome in request.outcomes if outcome.kind == "succeeded"),
        ]
    lines += [b"o%b\t%b" % (claim.id, claim.output) for claim in succeeded if claim.output]
    for queue in {claim.queue for claim in succeeded}:
        lines.append(
            b"h" + queue + recent.line_of([each for each in succeeded if each.queue == queue], request.pod)
        )
    return b"\n".join(lines)


def _outcome(claim: Claim, outcome: Outcome) -> OutcomeFields:
    fields: OutcomeFields = {
        "id": claim.id.decode(),
        "kind": outcome.kind,
        "delay": units.milliseconds(outcome.delay),
    }
    if outcome.kind in ("delayed", "debounced", "parked") and not outcome.too_new:
        # These describe the last wait, so they go unless this one sets them again.
        stale = ("cause", "stack", "unknown_since")
        fields["headers"] = {name: False for name in stale if name in claim.headers} | dict(outcome.headers)
    elif outcome.headers:
        fields["headers"] = dict(outcome.headers)
    if outcome.survived:
        fields["headers"] = fields.get("headers", {}) | dict.fromkeys(("crashes", "spared", "died"), False)
        fields["headers"]["begun"] = 1
    if outcome.limit:
        fields["limit"] = outcome.limit
    if outcome.amendment:
        fields["amendment"] = outcome.amendment._asdict()
    if "unknown_since" in outcome.headers:
        fields["unknown_name"] = claim.job.decode(errors="replace")[:200]
    if outcome.too_new:
        fields["too_new"] = True
    if outcome.failure:
        fields["failure"] = outcome.failure.to_json()
    if outcome.failure and outcome.traceback:
        fields["traceback"] = outcome.traceback
    return fields
