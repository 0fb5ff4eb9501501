"""Chooses the rows that a mover tries to take next."""

import itertools
import random
import time
from collections.abc import Collection

from towline.model.parts import MOST_BYTES
from towline.outbox.queries import Candidate, RowQueries

SLICE_ROWS = 250
DRAINING_QUEUE_PAUSE, STUCK_QUEUE_PAUSE = 0.1, 1.0


class Picker:
    def __init__(self, queries: RowQueries, *, adaptive: bool) -> None:
        self.movers = 1
        self.backlog = False  # the last pick left rows behind
        self._queries = queries
        self._adaptive = adaptive
        self._turns: list[int] = []
        self._no_room: set[str] = set()
        self._no_room_until = 0.0

    def pick(self) -> list[Candidate]:
        offset = self._next_slice() * SLICE_ROWS if self._adaptive and self.backlog else 0
        found = self._queries.find(SLICE_ROWS, offset, self._no_room)
        if offset and not found:
            offset, found = 0, self._queries.find(SLICE_ROWS, 0, self._no_room)
        sizes = itertools.accumulate(candidate.size for candidate in found)
        picked = found[: max(1, sum(size <= MOST_BYTES for size in sizes))]
        self.backlog = offset > 0 or len(found) == SLICE_ROWS or len(picked) < len(found)
        return picked

    def note_outcome(self, refused: Collection[str], moved: Collection[str]) -> None:
        """Rows that need the same room as a refused one are left out for a while, so that others get by."""
        if refused:
            self._no_room.update(refused)
            draining = any(needs in moved for needs in refused)
            self._no_room_until = time.monotonic() + (DRAINING_QUEUE_PAUSE if draining else STUCK_QUEUE_PAUSE)
        elif self._no_room and time.monotonic() >= self._no_room_until:
            self._no_room.clear()
            self._turns.append(0)  # new room goes to the oldest rows

    def _next_slice(self) -> int:
        """Dealt like cards rather than rolled like dice, so the oldest slice comes up in every deal."""
        if not self._turns:
            self._turns = random.sample(range(self.movers), self.movers)
        return self._turns.pop()
