"""The trial's database, for the contestants that use SQLAlchemy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from logbook import Logbook

from towline.outbox import urls

engine = sa.create_engine(urls.with_driver(urls.parse(os.environ["TOWLINE_DATABASE"])))


@contextmanager
def filling(table: sa.Table) -> Iterator[sa.Connection]:
    with engine.begin() as connection:
        yield connection
        if engine.name == "postgresql":
            connection.exec_driver_sql(f"ANALYZE {table.name}")
        Logbook().note_commit()
