"""Moves rows of the SQL table into Redis exactly once, whoever crashes or freezes.

A mover takes a permit, claims rows, moves them, deletes them and releases them, in that order. Redis marks
each row that it has taken, and refuses a move whose permit has run out, so that it can forget the marks.
"""

from collections.abc import Mapping, Sequence

from towline import wire
from towline.logs import logger
from towline.plans import Call, Group
from towline.store import rows
from towline.store.section import Permit, Section, check_in_time

MOST_RELEASED = 1000


def room_needed(plan: Call | Group) -> str:
    """As in "imports=500,mail=1". While Redis has no room for one plan, it has none for its like."""
    charges = (
        {plan.route.queue_within(None): 1} if isinstance(plan, Call) else rows.Layout.of(plan, "").charges
    )
    return wire.key_part(",".join(f"{queue}={count}" for queue, count in sorted(charges.items())))


class Moves(Section):
    async def permit(self, source: str, deleted: Sequence[str] = ()) -> Permit:
        """Take it before claiming. `source` names the table. Releases up to MOST_RELEASED deleted rows."""
        answer = await self._ask("release_moves", " ".join(deleted).encode())
        return Permit(source=source, deadline=answer["deadline"])

    async def move(self, calls: Mapping[str, Call], permit: Permit) -> set[str]:
        """Returns the ids that found no room in their queues. The rest are in Redis. Raises PermitExpired."""
        lines = [
            rows.entry_for(call, job_id, "", call.route.queue_within(None)) for job_id, call in calls.items()
        ]
        no_room: set[str] = set()
        for part in rows.parts(lines):
            answer = check_in_time(await self._ask("move", b"\n".join(part), permit=permit))
            no_room.update(answer["no_room"].split())
            for queue in answer["newly_full"].split():
                logger.warning("Queue %r is full, so its rows wait in the SQL table. Add workers.", queue)
        return no_room

    async def unreleased(self, source: str) -> list[str]:
        """Rows that are being moved, and those whose mover died before it released them."""
        return [row_id for row_id, table in (await self._index("moving")).items() if table == source]
