"""A web application that enqueues in every way. A request names the way, and gets the job's id."""

import multiprocessing
import os
import sys

import django
import sqlalchemy as sa
import sqlalchemy.ext.asyncio
import sqlalchemy.orm
import sqlmodel.ext.asyncio.session
from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import connection, transaction

import towline

url = sa.make_url(os.environ["TOWLINE_DATABASE"]).set(drivername="postgresql+psycopg")
engine = sa.create_engine(url, poolclass=sa.NullPool)
async_engine = sqlalchemy.ext.asyncio.create_async_engine(url, poolclass=sa.NullPool)
database = {
    "NAME": url.database,
    "USER": url.username,
    "PASSWORD": url.password,
    "HOST": url.host,
    "PORT": url.port,
}
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", **database}})
django.setup()

app = towline.App()


@app.job
def count() -> None:
    with engine.begin() as sql:
        sql.execute(sa.text("INSERT INTO runs VALUES (:id)"), {"id": towline.current().id})


def through_session(kind):
    with kind(engine) as session, session.begin():
        return app.outbox.add(session, count.bind())


def through_django():
    try:
        with transaction.atomic():
            return app.outbox.add(connection, count.bind())
    finally:
        connection.close()


async def through_async_session(kind):
    async with kind(async_engine) as session, session.begin():
        return await app.outbox.aadd(session, count.bind())


async def adirect():
    return (await count.aenqueue()).id


WAYS = {
    "direct": lambda: count.enqueue().id,
    "sqlalchemy": lambda: through_session(sqlalchemy.orm.Session),
    "sqlmodel": lambda: through_session(sqlmodel.Session),
    "django": through_django,
}
ASYNC_WAYS = {
    "direct": adirect,
    "sqlalchemy": lambda: through_async_session(sqlalchemy.ext.asyncio.AsyncSession),
    "sqlmodel": lambda: through_async_session(sqlmodel.ext.asyncio.session.AsyncSession),
    "django": sync_to_async(through_django),
}

app.pending_count()  # so that a server which forks has a connection to inherit


def answer(way):
    return f"{os.getpid()} {WAYS[way]()}"


def wsgi(environ, start_response):
    body = answer(environ["PATH_INFO"].strip("/")).encode()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


async def asgi(scope, receive, send):
    job_id = await ASYNC_WAYS[scope["path"].strip("/")]()
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": f"{os.getpid()} {job_id}".encode()})


if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(4) as pool:
        print(*pool.map(answer, sys.argv[2:], chunksize=1), sep="\n")
