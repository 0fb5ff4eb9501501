"""Enqueues jobs that belong to no group."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, NotRequired, TypedDict

from towline.errors import QueueFull, RedisError
from towline.model import ids, units, wire
from towline.model.parts import parts
from towline.model.plans import Call
from towline.model.records import Accepted
from towline.store.connection.transport import SLOW_LINK_BYTES_PER_SECOND
from towline.store.layout import entry_for
from towline.store.scripts import Script
from towline.store.section import Refusal, Section, broken_off, queue_full

ROOM_CHECKED_EVERY = 8 << 20  # bytes
LARGEST_INLINE = 16 << 10  # Lua copies a string several times over, so larger arguments bypass it
UNCLAIMED_PAYLOAD_TTL = 60_000


class Once(TypedDict):
    name: str
    at: int


class StoredKey(TypedDict):
    name: str
    value: str


class EnqueueRequest(TypedDict, total=False):
    limit: int | None  # the producer's max_pending
    whole: Mapping[str, int] | None  # for each queue, the jobs of this call and the next ones
    once: Once  # only the first caller with this name and time enqueues
    key: StoredKey  # or with this idempotency key
    payload_bytes: int
    independent: bool | None  # each job is taken or refused by itself, and not all or none


class EnqueueReply(TypedDict):
    taken: int
    repeated: NotRequired[bool]
    earlier: NotRequired[str]  # the value that the key already has
    duplicates: NotRequired[dict[str, str]]  # a line's number -> the job that stands for it
    refused: NotRequired[dict[str, str]]  # a line's number -> its queue
    full: NotRequired[dict[str, Refusal]]


ENQUEUE = Script[EnqueueRequest, EnqueueReply]("queue.enqueue")


class NewJob(NamedTuple):
    id: str
    line: bytes
    payload: bytes  # empty unless its arguments are too large for the line


class Intake(Section):
    async def enqueue_one(self, call: Call, limit: int | None = None) -> Accepted:
        combiner = await self._transport.pool.combiner(ENQUEUE.name)
        send = functools.partial(self._enqueue_each, limit)
        return await combiner.submit(
            _new_job(call, ids.new_id(), call.route.queue_within(None)), send, self._transport.timeout
        )

    async def enqueue(self, calls: Iterable[Call], limit: int | None = None) -> list[Accepted]:
        """Room for all is checked with the first part, so a refusal is whole unless producers race."""
        jobs, whole, unchecked = list[NewJob](), defaultdict[str, int](int), 0
        # Each call is dropped as it goes, or the garbage collector would walk them all.
        for call, job_id in zip(calls, ids.new_ids(), strict=False):
            queue = call.route.queue_within(None)
            jobs.append(_new_job(call, job_id, queue))
            whole[queue] += not (
                call.unique or (call.headers and "debounce" in call.headers)
            )  # a duplicate needs no room
            unchecked += 80 + len(call.arguments)
            if unchecked > ROOM_CHECKED_EVERY:
                await self._enqueue_all((), {"limit": limit, "whole": whole})  # the source may be endless
                unchecked = 0
        receipts: list[Accepted] = []
        for part in parts(jobs, _size):
            request: EnqueueRequest = {"limit": limit, "whole": None if receipts else whole}
            receipts += _receipts(part, await self._enqueue_all(part, request, len(receipts)))
        return receipts

    async def enqueue_once(self, call: Call, name: str, scheduled_at: datetime, limit: int | None) -> bool:
        at = units.instant("scheduled_at", scheduled_at)
        job = _new_job(call, ids.new_id(), call.route.queue_within(None), at)
        reply = await self._enqueue_all(
            [job], {"limit": limit, "once": {"name": wire.key_part(name), "at": at}}
        )
        return "repeated" not in reply

    async def enqueue_under(
        self, key: StoredKey, calls: Sequence[Call], job_ids: Sequence[str], limit: int | None
    ) -> str | None:
        """In one call, unless the key is kept already. Then it returns the key's value."""
        jobs = [
            _new_job(call, job_id, call.route.queue_within(None))
            for call, job_id in zip(calls, job_ids, strict=True)
        ]
        return (await self._enqueue_all(jobs, {"limit": limit, "key": key})).get("earlier")

    async def _enqueue_each(
        self, limit: int | None, jobs: Sequence[NewJob], asked_at: float
    ) -> Sequence[Accepted | QueueFull]:
        shared = len(jobs) > 1
        jobs = next(parts(jobs, _size)) if shared else jobs
        reply = await self._send(jobs, {"limit": limit, "independent": shared or None}, asked_at)
        results: list[Accepted | QueueFull] = [*_receipts(jobs, reply)]
        for number, queue in reply.get("refused", {}).items():
            results[int(number) - 1] = queue_full(reply["full"][queue])
        return results

    async def _enqueue_all(
        self, jobs: Sequence[NewJob], request: EnqueueRequest, written: int = 0
    ) -> EnqueueReply:
        try:
            reply = await self._send(jobs, request)
        except RedisError as error:
            if not written:
                raise
            raise broken_off(f"The first {written:,} jobs were enqueued.", error) from None
        for refusal in reply.get("full", {}).values():
            raise queue_full(refusal, already_enqueued=written)
        return reply

    async def _send(
        self, jobs: Sequence[NewJob], request: EnqueueRequest, asked_at: float | None = None
    ) -> EnqueueReply:
        # The script lifts the TTL of each payload whose job it takes. NX keeps a repeat from setting it
        # again.
        payloads = [
            ("SET", self._key("payload", job.id), job.payload, "NX", "PX", UNCLAIMED_PAYLOAD_TTL)
            for job in jobs
            if job.payload
        ]
        if payloads:
            request["payload_bytes"] = sum(len(job.payload) for job in jobs)
        seconds = request.get("payload_bytes", 0) // SLOW_LINK_BYTES_PER_SECOND
        lines = b"\n".join([job.line for job in jobs])
        reply, _ = await ENQUEUE.call_with(
            self._transport, request, lines, before=payloads, extra_seconds=seconds, asked_at=asked_at
        )
        if not (
            "full" in reply
            or "repeated" in reply
            or reply.get("taken") == len(jobs) - len(reply.get("duplicates", ()))
        ):
            raise RedisError(f"Redis answered {reply} to {len(jobs):,} jobs, so they may not be enqueued.")
        return reply


def _new_job(call: Call, job_id: str, queue: str, scheduled_at: int | None = None) -> NewJob:
    apart = len(call.arguments) > LARGEST_INLINE
    return NewJob(
        job_id, entry_for(call, job_id, "", queue, scheduled_at, apart), call.arguments if apart else b""
    )


def _size(job: NewJob) -> int:
    return len(job.line) + len(job.payload)


def _receipts(jobs: Sequence[NewJob], reply: EnqueueReply) -> list[Accepted]:
    if "duplicates" not in reply:
        return [Accepted(job.id) for job in jobs]
    holders = {int(number): holder for number, holder in reply["duplicates"].items()}
    return [
        Accepted(holders.get(number, job.id), number not in holders) for number, job in enumerate(jobs, 1)
    ]
