"""Enqueueing plain jobs, and the queues that hold them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from towline import ids, units, wire
from towline.errors import RedisError
from towline.plans import Call
from towline.records import QueueStatus, Receipt
from towline.store import rows
from towline.store.section import Answer, Section, broken_off, queue_full

ROOM_CHECKED_EVERY = 8 << 20  # bytes


class Queues(Section):
    async def enqueue_one(self, call: Call, limit: int | None = None) -> Receipt:
        job_id = ids.new_id()
        line = rows.entry_for(call, job_id, "", call.route.queue_within(None))
        holder = (await self._enqueue(line, limit)).get("1")
        return Receipt(holder, created=False) if holder else Receipt(job_id)

    async def enqueue(self, calls: Iterable[Call], limit: int | None = None) -> list[Receipt]:
        """Room for all is checked with the first part, so a refusal is whole unless producers race."""
        job_ids, lines, whole = list[str](), list[bytes](), defaultdict[str, int](int)
        unchecked = 0
        for call in calls:  # each is dropped as it goes, or the garbage collector would walk them all
            queue = call.route.queue_within(None)
            job_ids.append(ids.new_id())
            lines.append(rows.entry_for(call, job_ids[-1], "", queue))
            whole[queue] += call.unique is None  # a duplicate needs no room
            unchecked += len(lines[-1])
            if unchecked > ROOM_CHECKED_EVERY:
                await self._enqueue(b"", limit, whole)  # or an endless source would fill the memory first
                unchecked = 0
        start, holders = 0, dict[int, str]()
        for part in rows.parts(lines):
            duplicates = await self._enqueue(b"\n".join(part), limit, None if start else whole, start)
            holders |= {start + int(number) - 1: holder for number, holder in duplicates.items()}
            start += len(part)
        receipts = list(map(Receipt, job_ids))
        for index, holder in holders.items():
            receipts[index] = Receipt(holder, created=False)
        return receipts

    async def enqueue_once(self, call: Call, name: str, scheduled_at: datetime, limit: int | None) -> bool:
        at = units.instant("scheduled_at", scheduled_at)
        line = rows.entry_for(call, ids.new_id(), "", call.route.queue_within(None), at)
        answer = await self._ask("enqueue", line, limit=limit, once={"name": wire.key_part(name), "at": at})
        if "full" in answer:
            raise queue_full(answer["full"])
        return "repeated" not in answer

    async def configure(self, queue: str, *, max_pending: int | None = None, suspended: bool = False) -> None:
        """Replaces what a Queue resource sets. With none given, it is back to its defaults."""
        await self._set(queue, max_pending=max_pending or False, suspended=suspended)

    async def pause(self, queue: str, paused: bool = True) -> None:
        """Stops claims, as suspending does. It is a person's switch, which `configure` leaves alone."""
        await self._set(queue, paused=paused)

    async def statuses(self, queues: Sequence[str] | None = None) -> dict[str, QueueStatus]:
        """Of the named queues, or of all that hold anything."""
        answer = await self._ask("read_queues", queues=queues)
        return {name: _status(name, answer[name]) for name in sorted(answer)}

    async def _enqueue(
        self, lines: bytes, limit: int | None, whole: Mapping[str, int] | None = None, written: int = 0
    ) -> Mapping[str, str]:
        """Returns the holder of each duplicate's lock, by its line's number."""
        try:
            answer = await self._ask("enqueue", lines, limit=limit, whole=whole)
        except RedisError as error:
            if not written:
                raise
            raise broken_off(f"The first {written:,} jobs were enqueued.", error) from None
        if "full" in answer:
            raise queue_full(answer["full"], already_enqueued=written)
        return dict(answer.get("duplicates", ()))

    async def _set(self, queue: str, **settings: int) -> None:
        await self._ask("configure", queue=units.key_name("queue", queue), settings=settings)


def _status(name: str, fields: Answer) -> QueueStatus:
    return QueueStatus(
        name=name,
        runnable=fields["runnable"],
        delayed=fields["delayed"],
        parked=fields["parked"],
        running=fields["running"],
        failed=fields["failed"],
        oldest_age=fields["oldest_age"] / 1000 if "oldest_age" in fields else None,
        next_due=fields["next_due"] / 1000 if "next_due" in fields else None,
        idle_for=fields["idle_for"] / 1000 if "idle_for" in fields else None,
        paused=fields.get("paused", False),
        suspended=fields.get("suspended", False),
        max_pending=fields.get("max_pending"),
        unknown_jobs=tuple(sorted(fields["unknown"])),
    )
