"""Moves rows of the SQL table into Redis exactly once, whoever crashes or freezes.

A mover gets a permit, takes rows, moves them, deletes them and releases them, in that order. Redis marks
each row that it has received, and refuses a move whose permit has run out, so that it can forget the marks.
"""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from towline.diagnostics.logs import logger
from towline.model import wire
from towline.model.parts import parts
from towline.model.plans import Call, Group
from towline.store.layout import Layout, entry_for
from towline.store.scripts import Nothing, Script
from towline.store.section import Permit, Refusal, Section, permit_expired

MOST_RELEASED = 1000


class MoveRequest(TypedDict):
    permit: Permit


class MoveReply(TypedDict, total=False):
    late: bool
    no_room: str  # ids, with spaces between
    full: dict[str, Refusal]


class ReleaseReply(TypedDict):
    deadline: int


MOVE = Script[MoveRequest, MoveReply]("queue.move")
RELEASE_MOVES = Script[Nothing, ReleaseReply]("queue.release_moves")


def room_needed(plan: Call | Group) -> str:
    """As in "imports=500,mail=1". While Redis has no room for one plan, it has none for its like."""
    listed = {plan.route.queue_within(None): 1} if isinstance(plan, Call) else Layout.of(plan, "").listed
    return wire.key_part(",".join(f"{queue}={count}" for queue, count in sorted(listed.items())))


class Moves(Section):
    async def permit(self, source: str, deleted: Sequence[str] = ()) -> Permit:
        """Get it before taking rows. `source` names the table. Releases up to MOST_RELEASED deleted rows."""
        reply = await RELEASE_MOVES.call(self._transport, {}, " ".join(deleted).encode())
        return Permit(source=source, deadline=reply["deadline"])

    async def move(self, calls: Mapping[str, Call], permit: Permit) -> set[str]:
        """Returns the ids that found no room in their queues. The rest are in Redis. Raises PermitExpired."""
        lines = [entry_for(call, job_id, "", call.route.queue_within(None)) for job_id, call in calls.items()]
        no_room: set[str] = set()
        for part in parts(lines, len):
            reply = await MOVE.call(self._transport, {"permit": permit}, b"\n".join(part))
            if "late" in reply:
                raise permit_expired()
            no_room.update(reply["no_room"].split())
            for queue in (name for name, refusal in reply.get("full", {}).items() if refusal["first"]):
                logger.warning("Queue %r is full, so its rows wait in the SQL table. Add workers.", queue)
        return no_room

    async def unreleased(self, source: str) -> list[str]:
        """Rows that are being moved, and those whose mover died before it released them."""
        return [row_id for row_id, table in (await self._index("moving")).items() if table == source]
