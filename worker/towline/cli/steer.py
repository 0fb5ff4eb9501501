"""`towline pause`, `resume`, `interrupt` and `restart`."""

from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter

from towline.cli import output
from towline.cli.options import NO_REDIS_FLAGS, RedisFlags
from towline.diagnostics import wording
lazy from towline.admin.overview import check_known
lazy from towline.cli.connection import ask
lazy from towline.store import Store
lazy from towline.store.signals import Signal

Queues = Annotated[list[str], Parameter(help="The queues, as `status` lists them.")]


def pause(queues: Queues, /, *, where: RedisFlags = NO_REDIS_FLAGS) -> None:
    """Stop workers from taking a queue's jobs.

    Running jobs finish, and enqueueing goes on. It holds until `resume`, whatever the Queue's spec says.
    """
    ask(where, lambda store: _set_paused(store, queues, paused=True))


def resume(queues: Queues, /, *, where: RedisFlags = NO_REDIS_FLAGS) -> None:
    """Undo `pause`."""
    ask(where, lambda store: _set_paused(store, queues, paused=False))


def interrupt(*, where: RedisFlags = NO_REDIS_FLAGS) -> None:
    """Ask every running job to stop at its next checkpoint.

    A job that calls checkpoint() goes back on its queue, and a command gets SIGTERM. Others run on.
    """
    output.say(f"Asked the running jobs of {_signal(where, 'interrupt')} to stop at their next checkpoint.")


def restart(
    *, queue: Annotated[tuple[str, ...], Parameter(negative=())] = (), where: RedisFlags = NO_REDIS_FLAGS
) -> None:
    """Have the workers load the application afresh.

    Running jobs finish in their old process, and the pods stay. For a new image, edit the Queue.

    Parameters
    ----------
    queue
        Only the workers that serve this queue. Repeat it for several.
    """
    output.say(f"Asked {_signal(where, 'restart', queue)} to load the application afresh.")


async def _set_paused(store: Store, queues: list[str], *, paused: bool) -> None:
    known = await check_known(store, queues)
    for queue in queues:
        await store.queues.pause(queue, paused)
        still = " Its Queue still has suspend: true." if known[queue].suspended and not paused else ""
        output.say(f"{'Paused' if paused else 'Resumed'} {queue}.{still}")


def _signal(where: RedisFlags, signal: Signal, queues: Sequence[str] = ()) -> str:
    """Returns who hears it."""

    async def send(store: Store) -> int:
        await check_known(store, queues)
        await store.signals.send(signal, queues)
        alive = (worker.info for worker in await store.workers.statuses() if worker.alive)
        return sum(not queues or not set(queues).isdisjoint(info.queues) for info in alive)

    return wording.count(ask(where, send), "worker")
