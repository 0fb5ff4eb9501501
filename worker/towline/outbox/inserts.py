"""Turns plans into rows, and writes them through whichever kind of connection the application has."""

import dataclasses
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

lazy from asgiref.sync import sync_to_async
lazy from django.db import connections
lazy from sqlalchemy import Connection, orm
lazy from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession, async_scoped_session

from towline.model import ids, units
from towline.model.parts import parts
from towline.model.plans import Batch, Call, Chain, Plan
from towline.outbox import payload
from towline.store.moves import room_needed
lazy from towline.outbox.table import table

TABLE_NAME = "towline_outbox"


class NewRow(NamedTuple):
    namespace: str
    job_id: str
    needs: str
    payload: str


def rows_for(plans: Iterable[Plan], namespace: str) -> list[NewRow]:
    units.key_name("namespace", namespace)
    rows = []
    for plan in plans:
        if not isinstance(plan, Call | Batch | Chain):
            raise TypeError(f"{plan!r:.80} is not a call, a batch or a chain. Make one with job.bind(...).")
        rows.append(NewRow(namespace, ids.new_id(), room_needed(plan), payload.encode(_start_delay(plan))))
    return rows


def write(connection: Any, rows: list[NewRow]) -> None:
    if _is_django(connection):
        _write_with_django(connection, rows)
        return
    if _is_async(connection):
        raise TypeError(f"{type(connection).__name__} is async. Use `await app.outbox.aadd(...)`.")
    for statement, values in _statements(rows):
        _execute(connection, statement, values)


async def awrite(connection: Any, rows: list[NewRow]) -> None:
    if _is_django(connection):
        alias = connection.alias  # the thread that writes has a connection of its own
        await sync_to_async(lambda: _write_with_django(connections[alias], rows))()
        return
    if not _is_async(connection):
        raise TypeError(f"{type(connection).__name__} is not async. Use `app.outbox.add(...)`.")
    for statement, values in _statements(rows):
        await _execute(connection, statement, values)


def _start_delay(plan: Plan) -> Plan:
    """So that the time in the table counts towards a call's delay."""
    if not (isinstance(plan, Call) and plan.route.delay):
        return plan
    due = datetime.now(UTC) + timedelta(seconds=plan.route.delay)
    return dataclasses.replace(plan, route=dataclasses.replace(plan.route, delay=0, at=due))


def _is_django(connection: object) -> bool:
    return hasattr(connection, "in_atomic_block")  # django.db.connection is a proxy, so its class says little


def _is_async(connection: object) -> bool:
    """Goes by the class, since a decorator on `execute`, as SQLModel has, hides that it is async."""
    if "sqlalchemy" in sys.modules and isinstance(connection, Connection | orm.Session | orm.scoped_session):
        return False
    if "sqlalchemy.ext.asyncio" in sys.modules and isinstance(
        connection, AsyncConnection | AsyncSession | async_scoped_session
    ):
        return True
    raise TypeError(
        f"The outbox cannot write through this {type(connection).__name__}. Give the SQLAlchemy session "
        "or connection that holds your transaction, or django.db.connection."
    )


def _execute(connection: Any, statement: object, values: object) -> Any:
    if hasattr(connection, "exec"):  # SQLModel warns of every use of `execute`
        return connection.exec(statement, params=values)
    return connection.execute(statement, values)


def _statements(rows: list[NewRow]) -> Iterator[tuple[object, object]]:
    for part in parts(rows, _size):
        if len(part) == 1:  # SQLAlchemy compiles this form only once
            yield table.insert().inline(), part[0]._asdict()
        else:
            yield table.insert().values([row._asdict() for row in part]), None


def _write_with_django(connection: Any, rows: list[NewRow]) -> None:
    columns, one_row = ", ".join(NewRow._fields), f"({', '.join(['%s'] * len(NewRow._fields))})"
    with connection.cursor() as cursor:
        for part in parts(rows, _size):
            cursor.execute(
                f"INSERT INTO {TABLE_NAME} ({columns}) VALUES {', '.join([one_row] * len(part))}",
                [value for row in part for value in row],
            )


def _size(row: NewRow) -> int:
    return len(row.payload)  # MySQL bounds a statement's size
