"""All the SQL that a mover runs. Each statement commits by itself, so a frozen mover holds no lock.

Taking rows gives them one new random version. That both ends every earlier mover's hold and tells the mover
which rows it won, which MySQL's UPDATE cannot return.
"""

import secrets
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from towline.model import units
from towline.outbox.database import Database
from towline.outbox.table import MYSQL, table

# The database's own clock, in milliseconds, so that the workers' clocks need not agree.
_NOW = {
    "postgresql": "CAST(date_part('epoch', statement_timestamp()) * 1000 AS BIGINT)",
    "sqlite": "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)",
} | dict.fromkeys(MYSQL, "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)")
_SERIALIZATION_FAILURE = "40001"


class Candidate(NamedTuple):
    id: int
    version: int
    size: int


class Row(NamedTuple):
    """A row that this mover has taken."""

    id: int
    version: int
    job_id: str
    needs: str
    payload: str


class RowQueries:
    """One namespace's rows."""

    def __init__(self, database: Database, namespace: str, retry_after: float) -> None:
        self._database = database
        self._ours = table.c.namespace == namespace
        self._now = sa.literal_column(_NOW[database.backend], sa.BigInteger())
        self._lasts = units.milliseconds(retry_after)

    def rehearse(self) -> None:
        """Changes no row, but fails if a column or a privilege is missing."""
        self.take([Candidate(-1, -1, 0)])
        self.delete([Row(-1, -1, "", "", "")])

    def find(self, limit: int, offset: int = 0, skipped_needs: Collection[str] = ()) -> list[Candidate]:
        """The oldest rows that nobody holds."""
        free = table.c.error.is_(None) & (table.c.claimed_until <= self._now)
        if skipped_needs:
            free &= table.c.needs.not_in(skipped_needs)
        size = sa.func.length if self._database.backend == "sqlite" else sa.func.octet_length
        query = sa.select(table.c.id, table.c.version, size(table.c.payload)).where(self._ours)
        if self._database.backend == "postgresql":
            # A queue's statistics are always stale, so PostgreSQL expects a row or two, and sorts the whole
            # backlog for each slice. With the filter and the bounds hidden from it, it walks the index.
            query = query.where(sa.case((free, sa.true()))).limit(_hidden(limit)).offset(_hidden(offset))
        else:
            query = query.where(free).limit(limit).offset(offset)
        return list(map(Candidate._make, self._read(query.order_by(table.c.id))))

    def take(self, candidates: Sequence[Candidate]) -> list[Row]:
        """Returns those that nobody else has taken since they were found, oldest first."""
        version = secrets.randbits(62) + 1
        if not self._update(candidates, version=version, claimed_until=self._now + self._lasts):
            return []
        query = sa.select(*(table.c[name] for name in Row._fields))
        won = self._read(query.where(_among(candidates), table.c.version == version))
        return sorted(map(Row._make, won))

    def hand_back(self, rows: Sequence[Row]) -> None:
        self._update(rows, claimed_until=0)

    def set_aside(self, row: Row, error: str) -> None:
        self._update([row], claimed_until=0, error=error)

    def delete(self, rows: Sequence[Row]) -> bool:
        """False if some were taken over, and so may still be in the table."""
        statement = sa.delete(table).where(self._unchanged(rows))
        if self._database.backend in MYSQL:
            # Its DELETE would rather scan a small table, and then waits for rows that are not committed yet.
            statement = statement.prefix_with(f"/*+ INDEX({table.name} PRIMARY) */")
        return self._write(statement) == len(rows)

    def present(self, job_ids: Collection[str]) -> set[str]:
        query = sa.select(table.c.job_id).where(self._ours, table.c.job_id.in_(job_ids))
        return {job_id for (job_id,) in self._read(query)}

    def garbled(self) -> tuple[int, int]:
        """How many rows are set aside, and the first one's id."""
        query = sa.select(sa.func.count(), sa.func.min(table.c.id))
        [(count, first)] = self._read(query.where(self._ours, table.c.error.is_not(None)))
        return count, first

    def _update(self, rows: Sequence[Candidate | Row], **values: object) -> int:
        statement = sa.update(table).where(self._unchanged(rows)).values(values)
        if self._database.backend in MYSQL:
            statement = statement.with_hint("FORCE INDEX (PRIMARY)")
        return self._write(statement)

    def _unchanged(self, rows: Sequence[Candidate | Row]) -> sa.ColumnElement[bool]:
        """The optimistic lock. No version is ever given twice, so one list of them guards all the rows."""
        guard = _among(rows) & table.c.version.in_({row.version for row in rows})
        if self._database.backend != "postgresql":
            return guard
        # Statements that meet their rows in one order cannot deadlock. MySQL's follow the primary key.
        in_order = sa.select(table.c.id).where(guard).order_by(table.c.id).with_for_update().correlate(None)
        return table.c.id == sa.any_(sa.func.array(in_order.scalar_subquery()))

    def _read(self, query: sa.Executable) -> Sequence[Any]:
        with self._database.connection() as connection:
            return _execute(connection, query).all()

    def _write(self, statement: sa.Executable) -> int:
        with self._database.connection() as connection:
            return _execute(connection, statement).rowcount


def _execute(connection: sa.Connection, statement: sa.Executable) -> sa.CursorResult[Any]:
    """Where PostgreSQL's default isolation is strict, the loser of a race gets an error and asks again."""
    while True:
        try:
            return connection.execute(statement)
        except sa.exc.DBAPIError as error:
            code = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "pgcode", None)
            if connection.dialect.name != "postgresql" or code != _SERIALIZATION_FAILURE:
                raise


def _hidden(number: int) -> sa.ScalarSelect[int]:
    return sa.select(sa.literal(number)).scalar_subquery()


def _among(rows: Sequence[Candidate | Row]) -> sa.ColumnElement[bool]:
    # As literals, since drivers are slow to bind hundreds of parameters.
    return table.c.id.in_(sa.bindparam(None, [row.id for row in rows], expanding=True, literal_execute=True))
