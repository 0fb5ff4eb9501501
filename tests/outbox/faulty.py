"""A mover that sends its own process a signal right after one step of a move."""

import contextlib
import os

from towline.errors import PermitExpired
from towline.outbox.database import Database
from towline.outbox.mover import Mover
from towline.store import Store
from towline.store.fills import FILL

STEPS = ["find", "permit", "take", "move", "fill", "delete"]
RETRY_AFTER = 0.5


def run(database_url, redis_url, namespace, step, signal_number):
    store = Store.open(redis_url, namespace, blocking=True)
    mover = Mover(Database(database_url), store, retry_after=RETRY_AFTER, adaptive=False)
    mover.queries.rehearse()
    owner, name = {
        "find": (mover.queries, "find"),
        "permit": (store.moves, "permit"),
        "take": (mover.queries, "take"),
        "move": (store.moves, "move"),
        "fill": (FILL, "call_with"),  # the first part of a batch
        "delete": (mover.queries, "delete"),
    }[step]
    original = getattr(owner, name)

    def strike(result):
        setattr(owner, name, original)
        os.kill(os.getpid(), signal_number)
        return result

    async def strike_after_redis(*args, **kwargs):
        return strike(await original(*args, **kwargs))

    in_sql = owner is mover.queries
    setattr(owner, name, (lambda *args: strike(original(*args))) if in_sql else strike_after_redis)
    with contextlib.suppress(PermitExpired):  # on a slow machine, it may be frozen for that long
        while mover.step():
            pass
