"""A worker's side of the store: heartbeats, and the exchange of results for claims."""

import json
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from towline import units, wire
from towline.claims import Claim, Delivery, Lineage, Outcome
from towline.masking import mask_start
from towline.records import Failure, HeldClaim, Trouble, WorkerInfo, WorkerStatus
from towline.store.keys import key
from towline.store.links import Command
from towline.store.section import Section, decode, encode

Fate = Literal["crashed", "timed_out"]

SHOWN_ARGUMENTS = 500  # characters


@dataclass(frozen=True, slots=True)
class Offer:
    """What a worker sends. Sending the same offer again is safe, and gets the same claims."""

    worker: str
    number: int  # rises with each new offer
    succeeded: Sequence[bytes] = ()
    outcomes: Sequence[tuple[Claim, Outcome]] = ()
    queues: Sequence[str] | None = None  # None for every queue
    wanted: int = 0
    watched: Sequence[bytes] = ()  # groups to check for a cancel
    home: str | None = None  # whose inbox it also takes from
    after: int | None = None  # the number of its last offer that settled or claimed a job


@dataclass(frozen=True, slots=True)
class Haul:
    """What it gets back."""

    claims: list[Claim] = field(default_factory=list)
    halted: frozenset[bytes] = frozenset()  # those of the watched groups that are cancelled
    exhausted: bool = True  # the queues had no more
    next_due: float | None = None  # seconds until a delayed job is due
    chores_due: bool = False  # which may make more jobs ready
    lost: bool = False  # the worker was taken for dead: nothing was settled


@dataclass(frozen=True, slots=True)
class Pulse:
    """What a heartbeat hears."""

    # Each signal has a higher stamp than the last. It is Redis's time, unless that clock has stepped back.
    interrupt: float = 0
    restart: float = 0
    restart_age: float = math.inf  # seconds, by that clock


def heartbeat_interval(retry_after: float) -> float:
    return min(1.0, retry_after / 5)


class Workers(Section):
    async def heartbeat(
        self,
        worker: str,
        info: WorkerInfo,
        retry_after: float,
        *,
        joining: bool = False,
        running: Mapping[str, float] | None = None,
    ) -> Pulse | None:
        """None if the worker was taken for dead. `running` says for how many seconds its jobs have run."""
        answer = await self._ask(
            "heartbeat",
            worker=worker,
            info=wire.to_json(asdict(info)),
            retry_after=units.milliseconds(retry_after),
            interval=units.milliseconds(heartbeat_interval(retry_after)),
            joining=joining,
            running=running or None,
        )
        if "lost" in answer:
            return None
        restart = float(answer.get("restart", 0))
        return Pulse(float(answer.get("interrupt", 0)), restart, (float(answer["now"]) - restart) / 1000)

    async def retire(
        self, worker: str, fates: Mapping[str, Fate], stacks: Mapping[str, str] | None = None
    ) -> None:
        await self._ask("retire", worker=worker, fates=fates, stacks=stacks or {})

    async def record_failure(self, worker: str, failure: Failure, traceback: str | None) -> None:
        """From then on the job never runs again, even if it goes back."""
        await self._ask(
            "record_failure",
            worker=worker,
            job=failure.id,
            failure=failure.to_json(),
            traceback=traceback and wire.to_json(traceback),
        )

    async def exchange(self, offer: Offer, wait: float = 0) -> Haul:
        """With `wait`, Redis holds the offer back for that long, or until a job may have come."""
        behind = self._wait(offer.queues or (), offer.home or "", wait) if wait else ()
        request = {
            "worker": offer.worker,
            "home": offer.home,
            "number": offer.number,
            "after": offer.after,
            "outcomes": [_outcome(claim, outcome) for claim, outcome in offer.outcomes] or None,
            "queues": offer.queues,
            "wanted": offer.wanted,
            "watched": [group.decode() for group in offer.watched] or None,
        }
        succeeded = b" ".join(offer.succeeded)
        text, entries = await self._transport.script("exchange", encode(request), succeeded, behind=behind)
        answer = decode(text)
        if "lost" in answer:
            return Haul(lost=True)
        lineages = {
            group.encode(): Lineage(**dict(around)) for group, around in dict(answer["lineages"]).items()
        }
        delivery = Delivery(
            float(answer["now"]), time.monotonic(), lineages, float(answer.get("interrupt", 0))
        )
        return Haul(
            claims=[Claim(entry, delivery) for entry in entries],
            halted=frozenset(group.encode() for group in answer["halted"]),
            exhausted=answer["exhausted"],
            chores_due=answer["chores_due"],
            next_due=answer["next_due"] / 1000 if "next_due" in answer else None,
        )

    async def wait_for_work(self, queues: Sequence[str], home: str, seconds: float) -> bool:
        """Blocks until one of the queues may have a job. Only a hint: claim at times without it too."""
        return await self._transport.command(*self._wait(queues, home, seconds), blocks=seconds) is not None

    async def statuses(self) -> list[WorkerStatus]:
        answer = await self._ask("read_workers")
        return [_status(worker, answer[worker]) for worker in sorted(answer)]

    async def running(self, worker: str, most: int = 100) -> list[HeldClaim]:
        """Some of the claims that it holds, the longest-running first."""
        heartbeat, entries = await self._transport.script(
            "read_claims", encode({"worker": worker, "most": most})
        )
        seconds = json.loads(heartbeat).get("running", {})
        held = []
        for entry in entries:
            _, job_id, group, queue, _, job, arguments = entry.decode(errors="replace").split("\t", 6)
            held.append(
                HeldClaim(
                    job_id,
                    job,
                    queue,
                    group or None,
                    mask_start(arguments, SHOWN_ARGUMENTS),
                    seconds.get(job_id),
                )
            )
        return sorted(held, key=lambda claim: (-(claim.running_for or 0), claim.id))

    def _wait(self, queues: Sequence[str], home: str, seconds: float) -> Command:
        namespace = self._transport.namespace
        return (
            "BLPOP",
            key(namespace, "knock", home),
            *(key(namespace, "wake", queue) for queue in queues),
            seconds,
        )


def _outcome(claim: Claim, outcome: Outcome) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "id": claim.id.decode(),
        "kind": outcome.kind,
        "delay": units.milliseconds(outcome.delay),
    }
    if outcome.kind in ("deferred", "parked"):
        # These describe the last wait, so they go unless this one sets them again.
        fields["notes"] = {
            "verdict": False,
            "stack": False,
            "unknown_since": False,
            "turns": False,
            **outcome.notes,
        }
    if outcome.lock:
        fields["lock"] = outcome.lock
    if outcome.amendment:
        fields["amendment"] = outcome.amendment._asdict()
    if "unknown_since" in outcome.notes:
        fields["job"] = claim.job.decode(errors="replace")[:200]
    if outcome.failure:
        fields["failure"] = outcome.failure.to_json()
    if outcome.failure and outcome.traceback:
        fields["traceback"] = outcome.traceback
    return fields


def _status(worker: str, fields: dict[str, Any]) -> WorkerStatus:
    info = json.loads(fields["info"])
    info |= {"queues": tuple(info["queues"]), "trouble": info["trouble"] and Trouble(*info["trouble"])}
    return WorkerStatus(
        id=worker,
        info=WorkerInfo(**info),
        claims=fields["claims"],
        silent_for=fields["silent_for"] / 1000,
        alive=fields["silent_for"] < fields["retry_after"],
    )
