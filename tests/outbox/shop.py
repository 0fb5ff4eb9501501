"""An application's database, with the table in it."""

import json

import pytest
import sqlalchemy as sa

from towline import Call
from towline.model import wire
from towline.model.plans import Route
from towline.outbox import urls
from towline.outbox.database import Database
from towline.outbox.mover import Mover
from towline.outbox.table import metadata, table

POSTGRES = pytest.param("postgres", marks=pytest.mark.xdist_group("postgres"))
MYSQL = pytest.param("mysql", marks=pytest.mark.xdist_group("mysql"))
DATABASES = [POSTGRES, MYSQL, "sqlite"]


def only_on(*backends):
    return pytest.mark.parametrize("backend", backends)


def engine_for(url):
    return sa.create_engine(urls.with_driver(urls.parse(url)), poolclass=sa.NullPool)


def numbered(count, queue="default"):
    route = Route(queue)
    return [Call("note", wire.encode_arguments("note", {"what": number}), route) for number in range(count)]


def queued(keyspace, queue="default"):
    """The id and the number of each job that is ready, in order."""
    entries = (
        entry.split(b"\t") for entry in keyspace.client.lrange(keyspace.key(f"queue:{queue}:ready"), 0, -1)
    )
    return [(fields[1].decode(), json.loads(fields[-1])["what"]) for fields in entries]


class Shop:
    def __init__(self, app, url):
        self.app = app
        self.url = url
        self.engine = engine_for(url)
        self._movers = []
        metadata.create_all(self.engine)

    def add(self, *plans):
        with self.engine.begin() as connection:
            return self.app.outbox.add_many(connection, plans)

    def execute(self, statement):
        with self.engine.begin() as connection:
            connection.execute(sa.text(statement) if isinstance(statement, str) else statement)

    def rows(self):
        with self.engine.connect() as connection:
            return connection.execute(table.select().order_by(table.c.id)).all()

    def count(self):
        with self.engine.connect() as connection:
            return connection.scalar(sa.select(sa.func.count()).select_from(table))

    def mover(self, *, retry_after=60, adaptive=False, store=None):
        store = store or self.app.client.blocking
        self._movers.append(Mover(Database(self.url), store, retry_after=retry_after, adaptive=adaptive))
        return self._movers[-1]

    def move_all(self, mover=None):
        mover = mover or self.mover()
        while mover.step():
            pass

    def close(self):
        for mover in self._movers:
            mover.database.close()
