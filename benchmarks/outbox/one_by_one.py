"""The baseline: a queue that claims one row at a time by optimistic locking. `create`, `fill` or `work`."""

import json
import os
import random
import sys
import time

import sqlalchemy as sa
from logbook import Logbook
from sql_engine import engine, filling

IDLE_PAUSE = 0.1

jobs = sa.Table(
    "jobs",
    sa.MetaData(),
    sa.Column("id", sa.BigInteger, primary_key=True),
    sa.Column("payload", sa.Text, nullable=False),
    sa.Column("version", sa.Integer, nullable=False, default=0),
    sa.Column("claimed", sa.Boolean, nullable=False, default=False),
)


def fill() -> None:
    rows = [{"payload": json.dumps({"number": number})} for number in range(int(os.environ["BENCH_JOBS"]))]
    with filling(jobs) as connection:
        connection.execute(jobs.insert(), rows)


def work() -> None:
    window = jobs.select().where(~jobs.c.claimed).order_by(jobs.c.id).limit(int(os.environ["BENCH_WORKERS"]))
    this_row = jobs.c.id == sa.bindparam("row")
    unchanged = jobs.c.version == sa.bindparam("seen")
    claim = jobs.update().where(this_row, unchanged).values(claimed=True, version=jobs.c.version + 1)
    delete = jobs.delete().where(this_row)
    connection = engine.connect().execution_options(isolation_level="AUTOCOMMIT")
    logbook = Logbook()
    logbook.note_ready()
    while True:
        if not (oldest := connection.execute(window).all()):
            time.sleep(IDLE_PAUSE)
            continue
        row = random.choice(oldest)
        if connection.execute(claim, {"row": row.id, "seen": row.version}).rowcount:
            logbook.note_run(json.loads(row.payload)["number"])
            connection.execute(delete, {"row": row.id})


if __name__ == "__main__":
    {"create": lambda: jobs.create(engine), "fill": fill, "work": work}[sys.argv[1]]()
