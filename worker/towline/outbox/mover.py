"""Moves rows into Redis, a slice at a time. store/moves.py says why the order of the steps matters."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from typing import NamedTuple

from towline.diagnostics.logs import logger
from towline.errors import QueueFull
from towline.model.plans import Call, Group
from towline.model.records import Trouble
from towline.outbox import payload
from towline.outbox.database import Database
from towline.outbox.inserts import TABLE_NAME
from towline.outbox.picker import Picker
from towline.outbox.queries import Row, RowQueries
from towline.store import Permit, Store, run_sync
from towline.store.moves import MOST_RELEASED

COUNT_MOVERS_INTERVAL = 1
SWEEP_INTERVAL = 10


class DecodedRow(NamedTuple):
    row: Row
    plan: Call | Group


class Mover:
    def __init__(self, database: Database, store: Store, *, retry_after: float, adaptive: bool) -> None:
        self.database = database
        self.queries = RowQueries(database, store.namespace, retry_after)
        self.picker = Picker(self.queries, adaptive=adaptive)
        self.garbled: Trouble | None = None
        self._store = store
        self._source = database.source
        self._unreleased: set[str] = set()
        self._count_movers_at = self._sweep_at = 0.0

    def step(self) -> bool:
        """Moves one slice. False if there was none. Raises DatabaseTrouble, RedisError or PermitExpired."""
        if not self.database.connected:
            self.queries.rehearse()
        self._maintain()
        if not (candidates := self.picker.pick()):
            self.picker.note_outcome(refused=(), moved=())
            return False
        permit = run_sync(self._store.moves.permit(self._source))
        if rows := self.queries.take(candidates):
            self._move(list(self._decode(rows)), permit)
        return True

    def sweep(self) -> None:
        """Releases the markers of movers that died after their delete, and counts the rows set aside."""
        unreleased = set(run_sync(self._store.moves.unreleased(self._source)))
        # Most are a move under way, so only those that the last sweep saw too are worth a query.
        lingering = list(unreleased & self._unreleased)
        self._unreleased = unreleased
        for start in range(0, len(lingering), MOST_RELEASED):
            job_ids = set(lingering[start : start + MOST_RELEASED])
            self._release(list(job_ids - self.queries.present(job_ids)))
        self._count_garbled()

    def _maintain(self) -> None:
        now = time.monotonic()
        if now >= self._count_movers_at:
            workers = run_sync(self._store.workers.statuses())
            self.picker.movers = max(1, sum(worker.alive and worker.info.relays for worker in workers))
            self._count_movers_at = now + COUNT_MOVERS_INTERVAL
        if now >= self._sweep_at:
            self.sweep()
            self._sweep_at = now + SWEEP_INTERVAL

    def _decode(self, rows: list[Row]) -> Iterator[DecodedRow]:
        for row in rows:
            try:
                yield DecodedRow(row, payload.decode(row.job_id, row.payload))
            except payload.Garbled as error:
                cause = str(error)[:500].encode("unicode_escape").decode()
                self.queries.set_aside(row, cause)
                logger.error("Row %d of %s is garbled, and was set aside: %s", row.id, TABLE_NAME, cause)
                self._sweep_at = 0

    def _move(self, decoded: list[DecodedRow], permit: Permit) -> None:
        moved: list[Row] = []
        try:
            for row in self._enqueue(decoded, permit):
                moved.append(row)
        finally:
            waiting = list({each.row for each in decoded}.difference(moved))
            if waiting:
                self.queries.hand_back(waiting)
            # Should some have been taken over, their new mover or a sweep releases the markers.
            if moved and self.queries.delete(moved):
                self._release([row.job_id for row in moved])
        self.picker.note_outcome({row.needs for row in waiting}, {row.needs for row in moved})

    def _enqueue(self, decoded: list[DecodedRow], permit: Permit) -> Iterator[Row]:
        """Keeps the rows' order, and yields those that are in Redis."""
        for _, neighbours in itertools.groupby(decoded, lambda each: isinstance(each.plan, Call)):
            stretch = list(neighbours)
            if calls := {row.job_id: plan for row, plan in stretch if isinstance(plan, Call)}:
                no_room = run_sync(self._store.moves.move(calls, permit))
                yield from (row for row, _ in stretch if row.job_id not in no_room)
            for row, plan in stretch:
                if isinstance(plan, Group):
                    with contextlib.suppress(QueueFull):
                        run_sync(self._store.groups.move(row.job_id, plan, permit))
                        yield row

    def _release(self, job_ids: list[str]) -> None:
        if job_ids:
            run_sync(self._store.moves.permit(self._source, job_ids))

    def _count_garbled(self) -> None:
        count, first = self.queries.garbled()
        message = (
            f"{TABLE_NAME} in {self.database} holds garbled rows: {count:,}, the first with id {first}. "
            "Their `error` says why. Delete them, or mend them and set it to NULL. Other rows still move."
        )
        self.garbled = Trouble("DatabaseRowsGarbled", message) if count else None
