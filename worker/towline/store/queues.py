"""Enqueueing plain jobs, and the queues that hold them."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from towline import units, wire
from towline.plans import Call
from towline.records import QueueStatus, Receipt
from towline.store import rows
from towline.store.section import Answer, Section, queue_full


class Queues(Section):
    async def enqueue(self, calls: Sequence[Call], limit: int | None = None) -> list[Receipt]:
        """Room for all is checked with the first part, so a refusal is whole unless producers race."""
        receipts = [Receipt(wire.new_id()) for _ in calls]
        lines = [
            rows.entry_for(call, receipt.id, "", call.route.queue_within(None))
            for call, receipt in zip(calls, receipts, strict=True)
        ]
        start = 0
        for part in rows.parts(lines):
            end = start + len(part)
            later = _sure_to_be_new(calls[end:]) if start == 0 and end < len(lines) else None
            answer = await self._ask("enqueue", b"\n".join(part), limit=limit, later=later)
            if "full" in answer:
                raise queue_full(answer["full"], already_enqueued=start)
            for index, holder in dict(answer.get("duplicates", ())).items():
                receipts[start + int(index) - 1] = Receipt(holder, created=False)
            start = end
        return receipts

    async def enqueue_once(self, call: Call, name: str, scheduled_at: datetime, limit: int | None) -> bool:
        at = units.instant("scheduled_at", scheduled_at)
        line = rows.entry_for(call, wire.new_id(), "", call.route.queue_within(None), at)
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

    async def _set(self, queue: str, **settings: int) -> None:
        await self._ask("configure", queue=units.key_name("queue", queue), settings=settings)


def _sure_to_be_new(calls: Sequence[Call]) -> Counter[str]:
    """For each queue. A unique job may turn out to be a duplicate, which needs no room."""
    return Counter(call.route.queue_within(None) for call in calls if not call.unique)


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
