"""Moves rows of the SQL table into Redis exactly once, whoever crashes or freezes.

A mover takes a permit, claims rows, moves them, deletes them and releases them, in that order. Redis marks
each row that it has taken, and refuses a move whose permit has run out, so that it can forget the marks.
"""

from collections.abc import Mapping, Sequence

from towline.plans import Call
from towline.store import rows
from towline.store.section import Permit, Section, check_in_time


class Moves(Section):
    async def permit(self, source: str, deleted: Sequence[str] = ()) -> Permit:
        """Take it before claiming. `source` names the table. Releases up to 1,000 rows that are deleted."""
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
        return no_room

    async def unreleased(self, source: str) -> list[str]:
        """Rows that are being moved, and those whose mover died before it released them."""
        return [row_id for row_id, table in (await self._index("moving")).items() if table == source]
