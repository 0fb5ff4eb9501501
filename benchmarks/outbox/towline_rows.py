"""A no-op job for `towline worker`. As a program: `create` the table, or `fill` it."""

import os
import sys

from logbook import Logbook

import towline

app = towline.App()
logbook = Logbook()
app.on_startup(logbook.note_ready)


@app.job
async def noop(number: int) -> None:
    logbook.note_run(number)


def main(command: str) -> None:
    from sql_engine import engine, filling

    from towline.outbox.table import metadata, table

    if command == "create":
        metadata.create_all(engine)
        return
    with filling(table) as connection:
        app.outbox.add_many(connection, map(noop.bind, range(int(os.environ["BENCH_JOBS"]))))


if __name__ == "__main__":
    main(sys.argv[1])
