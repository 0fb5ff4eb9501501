import dataclasses
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
import sqlalchemy as sa
import sqlmodel.ext.asyncio.session
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session, scoped_session, sessionmaker

import towline
from tests.outbox.shop import POSTGRES, numbered, only_on, queued
from towline import Batch, Chain, Range
from towline.outbox import payload


@pytest.mark.parametrize("kind", ["connection", "session", "scoped session"])
def test_a_job_exists_if_and_only_if_its_transaction_commits(app, shop, note, ran, kind):
    connection = {
        "connection": shop.engine.connect,
        "session": lambda: Session(shop.engine),
        "scoped session": lambda: scoped_session(sessionmaker(shop.engine)),
    }[kind]()
    app.outbox.add(connection, note.bind("rolled back"))
    connection.rollback()
    app.outbox.add(connection, note.bind("committed"))
    connection.commit()
    connection.close()

    shop.move_all()
    app.drain()

    assert ran == ["committed"]
    assert shop.count() == 0


@only_on(POSTGRES, "sqlite")
@pytest.mark.parametrize("session_class", [AsyncSession, sqlmodel.ext.asyncio.session.AsyncSession])
@pytest.mark.filterwarnings("error::DeprecationWarning")
async def test_async_sessions_and_connections_add_too(app, shop, keyspace, session_class):
    driver = {"postgresql": "psycopg", "sqlite": "aiosqlite"}[shop.engine.name]
    engine = create_async_engine(shop.engine.url.set(drivername=f"{shop.engine.name}+{driver}"))
    first, second, third, fourth = numbered(4)
    async with session_class(engine) as session:
        await app.outbox.aadd(session, first)
        await session.rollback()
        ids = [await app.outbox.aadd(session, second)]
        await session.commit()
        with pytest.raises(TypeError, match=r"AsyncSession is async\. Use `await app.outbox.aadd"):
            app.outbox.add(session, first)
    async with engine.begin() as connection:
        ids += await app.outbox.aadd_many(connection, [third, fourth])
    await engine.dispose()

    shop.move_all()

    assert queued(keyspace) == list(zip(ids, [1, 2, 3], strict=True))


def test_batches_and_chains_get_the_ids_that_add_returned(app, shop, note, ran):
    batch, chain, _ = shop.add(
        Batch([note.bind(1), note.bind(2)], name="two", then=note.bind("then")),
        Chain(note.bind("first"), Batch([note.bind("second")])),
        note.bind("alone"),
    )

    shop.move_all()
    app.drain()

    assert sorted(map(str, ran)) == ["1", "2", "alone", "first", "second", "then"]
    assert app.find_batch(batch).status().name == "two"
    assert app.find_chain(chain).status().complete


def test_arguments_arrive_unchanged(app, shop, ran):
    @app.job
    def take(text: str, big: int, price: Decimal, empty: list[int]):
        ran.append((text, big, price, empty))

    sent = ("naïve 🚢 \0 \t\n %s :name \\ '" + "x" * 900_000, 2**70 + 1, Decimal("1.10"), [])
    shop.add(take.bind(*sent), take.bind(*sent))

    shop.move_all()
    app.drain()

    assert ran == [sent, sent]


def test_every_setting_of_a_plan_survives_the_table(app, note):
    @app.job(queue="own", unique=True, unique_for=60)
    def single(number: int): ...

    def settings(plan):
        if not isinstance(plan, Batch | Chain):
            return plan
        return vars(plan) | {"kind": plan.kind, "members": list(map(settings, plan.members))}

    full = dataclasses.replace(
        single.bind(1),
        headers={"hints": '{"unset":{"a":{"b":true}}}', "newer": 7, "carried": '{"traceparent":"00-ab"}'},
    )
    unset = {field.name for field in dataclasses.fields(full) if not getattr(full, field.name)}
    assert unset == {"needs"}, "Store each new field in the payload. graphs/test_outputs.py sees to `needs`."
    plan = Batch(
        [
            full,
            note.using(queue="slow", delay=5).bind(2),
            note.using(at=datetime(2030, 1, 2, 3, 4, 5, 678, UTC)).bind(3),
            Range(towline.Call("rows"), 0, 99, 10),
            Chain(note.bind(4), Batch(), name="inner", queue="steps", deadline=9, catch=note.bind(5)),
        ],
        name="all",
        queue="imports",
        parallelism=3,
        allow_failures=True,
        max_failures=0,
        deadline=timedelta(hours=1),
        then=note.bind(6),
        catch=[note.bind(7), note.bind(8)],
        finally_=note.bind(9),
    )

    assert settings(payload.decode("id", payload.encode(plan))) == settings(plan)


@only_on("sqlite")
def test_a_row_written_as_the_docs_say_is_a_job(app, shop, note, ran, namespace):
    text = r'{"format":1,"kind":"call","job":"note","arguments":"{\"what\":7}"}'
    with shop.engine.begin() as connection:
        connection.exec_driver_sql(
            "INSERT INTO towline_outbox (namespace, job_id, needs, payload) VALUES (?, 'a1', 'default=1', ?)",
            (namespace, text),
        )

    shop.move_all()
    app.drain()

    assert ran == [7]


@only_on("sqlite")
def test_a_delay_counts_from_the_add(shop, note, keyspace):
    before = datetime.now(UTC)
    shop.add(note.using(delay=100).bind(1))
    after = datetime.now(UTC)

    shop.move_all()

    [(_, due)] = keyspace.client.zrange(keyspace.key("queue:default:delayed"), 0, -1, withscores=True)
    assert before.timestamp() <= due / 1000 - 100 <= after.timestamp() + 0.001


def test_many_rows_go_a_thousand_to_a_statement(shop):
    statements = []
    sa.event.listen(shop.engine, "before_cursor_execute", lambda *call: statements.append(call[-1]))

    assert shop.add() == []
    ids = shop.add(*numbered(1500))

    assert statements == [False, False]  # two, and neither is a driver's loop over rows
    assert [row.job_id for row in shop.rows()] == ids


@only_on("sqlite")
async def test_wrong_input_is_refused_with_the_cure(app, shop, note):
    with pytest.raises(TypeError, match=r"cannot write through this Engine\. Give the SQLAlchemy session"):
        app.outbox.add(shop.engine, note.bind(1))
    with shop.engine.begin() as connection:
        with pytest.raises(TypeError, match=r"is not a call, a batch or a chain\. Make one with job.bind"):
            app.outbox.add_many(connection, [note.bind(1), note])
        with pytest.raises(TypeError, match=r"Connection is not async\. Use `app.outbox.add"):
            await app.outbox.aadd(connection, note.bind(1))
    assert shop.count() == 0


@only_on("sqlite")
def test_adding_needs_no_redis(shop, monkeypatch):
    monkeypatch.delenv("TOWLINE_URL", raising=False)
    with shop.engine.begin() as connection:
        towline.App().outbox.add(connection, towline.Call("note"))

    assert shop.count() == 1


def test_sqlalchemy_and_django_load_only_when_used_and_the_relay_needs_no_pydantic():
    program = """
import sys, towline.cli, towline.worker.supervisor
assert not {"sqlalchemy", "django"} & set(sys.modules)
import towline.outbox.mover
assert not {"pydantic", "django", "towline.define"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
