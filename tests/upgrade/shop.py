"""An application for release 0.1.0 and for this one. As a program, it enqueues every kind of work."""

import json
import os
import sys
import time
from datetime import UTC, datetime

import redis
import sqlalchemy as sa

import towline
from towline.middleware import WithoutOverlapping
from towline.outbox.table import metadata

app = towline.App()
witness = redis.Redis.from_url(os.environ["TOWLINE_URL"])
IS_OLD = "PYTHONPATH" in os.environ and "installed" in os.environ["PYTHONPATH"]


@app.job
def note(name: str, first: int = 0, last: int = 0):
    witness.rpush("ran", f"{name}{first or ''}")


@app.job(unique="{name}")
def unique(name: str):
    note(name)


@app.job(middleware=[WithoutOverlapping("one")])
def locked(name: str):
    witness.rpush("started", name)
    while IS_OLD:
        time.sleep(0.1)
    note(name)


@app.job
def broken(name: str):
    if IS_OLD:
        raise RuntimeError("not yet")
    note(name)


def for_the_old_worker():
    app.enqueue_many(
        [locked.bind("claimed or parked"), locked.bind("parked or claimed"), broken.bind("failed")]
    )
    far = note.using(at=datetime(9999, 1, 1, tzinfo=UTC))
    far.enqueue("never")
    later = note.using(queue="later")
    groups = {
        "half done": towline.Batch(
            [
                note.bind("done"),
                note.using(delay=3600).bind("delayed member"),
                later.bind_range(1, 3, name="range"),
            ],
            then=note.bind("then"),
        ),
        "chain": towline.Chain(
            note.bind("step"), towline.Batch([later.bind("nested")]), note.bind("last step")
        ),
        "failed batch": towline.Batch([broken.bind("failed member"), later.bind("skipped member")]),
    }
    return {name: app.enqueue(group).id for name, group in groups.items()}


def for_nobody():
    from towline.store import run_sync
    from towline.store.schedules import Opening, Tick

    note.enqueue("waiting")
    note.using(delay=3600).enqueue("delayed")
    unique.enqueue("unique")
    schedules = app.client.blocking.schedules
    run_sync(schedules.open([Opening("report", "owner", "clock", True, "", since=0)]))
    ticks = [("tick", 0, 1000, False), ("missed tick", 1000, 2000, True)]
    run_sync(
        schedules.fire(
            Tick("report", "clock", at, note.bind(name), after, late=late) for name, after, at, late in ticks
        )
    )
    engine = sa.create_engine(os.environ["TOWLINE_DATABASE"])
    metadata.create_all(engine)
    with engine.begin() as connection:
        app.outbox.add_many(connection, [note.bind("row"), towline.Batch([note.bind("row of a batch")])])


def large_plan():
    return towline.Batch(towline.Batch([note.bind("half written")] * 10) for _ in range(150))


def write_half_a_group():
    """As an operator leaves it that is killed while it writes a Batch."""
    from towline.store import run_sync

    groups = app.client.blocking.groups
    run_sync(groups.reserve("resource", "installation Batch/large"))
    ask, calls = groups._ask, []

    def die_at_the_second_part(*args, **kwargs):
        calls.append(args)
        return ask(*args, **kwargs) if len(calls) == 1 else os._exit(0)

    groups._ask = die_at_the_second_part
    run_sync(groups.fill("resource", large_plan()))


def break_a_script():
    batch = towline.Batch(
        [note.using(at=datetime(9999, 1, 1, tzinfo=UTC)).bind("never"), broken.bind("sibling")]
    )
    print(json.dumps(app.enqueue(batch).id), flush=True)
    try:
        app.drain()
    finally:
        os._exit(0)


def enqueue():
    note.enqueue("refused")


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
