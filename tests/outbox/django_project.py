"""Runs scenarios in a Django project without SQLAlchemy. Settings are global, so it is a program."""

import asyncio
import json
import sys
import threading

import django
import pymysql
from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.management import call_command
from django.db import connection, connections, transaction

import towline.django
from towline import Call


def migrate_and_add():
    call_command("migrate", verbosity=0)
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)
    app = towline.django.App()
    calls = [Call("note", b'{"what":%d}' % number) for number in range(1202)]
    with transaction.atomic():
        app.outbox.add(connection, Call("note", b'{"what":-1}'))
        transaction.set_rollback(True)
    with transaction.atomic():
        added = [app.outbox.add(connection, calls[0]), *app.outbox.add_many(connection, calls[1:-1])]
    return [*added, asyncio.run(app.outbox.aadd(connections["default"], calls[-1]))]


def drain_in_a_transaction():
    app, seen = towline.django.App("memory://"), []

    @app.job
    def look():
        seen.append(ask("SELECT count(*) FROM uncommitted"))

    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("CREATE TABLE uncommitted (id int)")
        app.enqueue_many([look.bind(), look.bind()])
        app.drain(raise_errors=True)
    return seen


def fail_after_losing_connections():
    app, seen = towline.django.App("memory://"), []

    @app.job
    async def fail():
        raise towline.Fail("on purpose")

    def lose_connection():
        seen.append(ask("SELECT 1"))
        thread = threading.Thread(target=ask, args=[f"SELECT pg_terminate_backend({backend_id()}, 10000)"])
        thread.start()
        thread.join()

    @app.on_failure
    async def async_hook(failure):
        await sync_to_async(lose_connection)()

    app.on_failure(lambda failure: lose_connection())
    app.enqueue_many([fail.bind(), fail.bind()])
    app.drain()
    return seen


def connections_of_each_kind_of_job():
    app, seen = towline.django.App("memory://"), {"def": [], "async def": [], "async connections": []}

    @app.job
    def plain():
        seen["def"].append(backend_id())

    @app.job
    async def on_loop():
        seen["async def"].append(await sync_to_async(backend_id)())
        seen["async connections"].append(await sync_to_async(lambda: connection.connection)())

    app.enqueue_many([plain.bind(), on_loop.bind()] * 2)
    app.drain(raise_errors=True)
    return seen | {"async connections": [each.closed for each in seen["async connections"]]}


def backend_id():
    return ask("SELECT pg_backend_pid()")


def ask(query):
    with connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchone()[0]


if __name__ == "__main__":
    database, *scenarios = sys.argv[1:]
    sys.modules["sqlalchemy"] = None
    pymysql.install_as_MySQLdb()
    settings.configure(INSTALLED_APPS=["towline.django"], DATABASES={"default": json.loads(database)})
    django.setup()
    print(json.dumps([globals()[scenario]() for scenario in scenarios]))
