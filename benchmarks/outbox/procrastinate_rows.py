"""A no-op job on procrastinate. `create`, `fill` or `work`."""

import asyncio
import logging
import os
import sys

import procrastinate
import psycopg
from logbook import Logbook

URL = os.environ["TOWLINE_DATABASE"]
CONCURRENCY = int(os.environ["BENCH_CONCURRENCY"])

logging.getLogger("procrastinate").setLevel(logging.ERROR)  # It warns of an app in the main module.
connector = procrastinate.PsycopgConnector(conninfo=URL, min_size=CONCURRENCY, max_size=CONCURRENCY + 2)
app = procrastinate.App(connector=connector)
logbook = Logbook()


@app.task(name="noop")
async def noop(number: int) -> None:
    logbook.note_run(number)


async def fill() -> None:
    arguments = ({"number": number} for number in range(int(os.environ["BENCH_JOBS"])))
    async with await psycopg.AsyncConnection.connect(URL) as connection:
        await noop.configure(connection=connection).batch_defer_async(*arguments)
        await connection.execute("ANALYZE procrastinate_jobs")
        logbook.note_commit()


async def work() -> None:
    logbook.note_ready()
    await app.run_worker_async(concurrency=CONCURRENCY, delete_jobs="always")


async def main(command: str) -> None:
    async with app.open_async():
        await {"create": app.schema_manager.apply_schema_async, "fill": fill, "work": work}[command]()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
