"""Everything that Towline keeps in Redis, and the only package that talks to it.

Each operation is one coroutine, whatever the transport. A blocking store's coroutines never suspend, so
`run_sync` drives them with no event loop.
"""

import asyncio
import json
import time
from collections.abc import Coroutine
from typing import Any, Self, TypeVar

from towline import units
from towline.store import address as addresses
from towline.store.address import Address
from towline.store.failed import FailedJobs
from towline.store.groups import Groups
from towline.store.locks import Locks
from towline.store.moves import Moves
from towline.store.pools import AsyncioPool, BlockingPool
from towline.store.queues import Queues
from towline.store.rows import amendment
from towline.store.schedules import Schedules
from towline.store.section import Permit
from towline.store.server import Server
from towline.store.signals import Signals
from towline.store.transport import PATIENCE, Transport
from towline.store.workers import Fate, Haul, Offer, Pulse, Workers, heartbeat_interval

__all__ = ["Fate", "Haul", "Offer", "Permit", "Pulse", "Store", "amendment", "heartbeat_interval", "run_sync"]

T = TypeVar("T")


class Store:
    """One namespace's jobs. It connects on first use."""

    def __init__(
        self, address: Address, namespace: str, *, blocking: bool, patience: float = PATIENCE
    ) -> None:
        self.address = address
        self._blocking = blocking
        self.namespace = units.key_name("namespace", namespace)
        pool = BlockingPool(address) if blocking or address.in_memory else AsyncioPool(address)
        self._transport = Transport(address, namespace, pool, patience)
        self.queues = Queues(self._transport)
        self.groups = Groups(self._transport)
        self.workers = Workers(self._transport)
        self.locks = Locks(self._transport)
        self.failed = FailedJobs(self._transport)
        self.schedules = Schedules(self._transport)
        self.signals = Signals(self._transport)
        self.moves = Moves(self._transport)
        self.server = Server(self._transport)

    @classmethod
    def open(
        cls,
        url: str,
        namespace: str,
        *,
        ca: str | None = None,
        blocking: bool = False,
        patience: float = PATIENCE,
    ) -> Self:
        """`ca` is PEM text. `patience` is how many seconds a call keeps trying while Redis is away."""
        return cls(addresses.parse(url, ca), namespace, blocking=blocking, patience=patience)

    async def tidy(self) -> bool:
        """Does a bounded share of the due chores, such as expiry. True if more are due."""
        return bool(json.loads(await self._transport.script("tidy"))["chores_due"])

    async def sleep(self, seconds: float) -> None:
        """Blocks the thread in a blocking store, and only the task in any other."""
        if self._blocking:
            time.sleep(seconds)
        else:
            await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._transport.pool.close()


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    coroutine.close()
    raise RuntimeError("A blocking call tried to suspend.")
