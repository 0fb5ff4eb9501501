"""Keeps connections for reuse: one for each calling thread, or a few for each event loop."""

import asyncio
import os
import time
import weakref
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable

from towline.store.connection.address import Address
from towline.store.connection.combining import Combiner, TaskCombiner, ThreadCombiner
from towline.store.connection.links import AsyncioLink, BlockingLink, Link

MAX_LINKS_PER_LOOP = 32
A_DAY = 86400


class Pool(ABC):
    """A forked process starts with no links. It compares process ids, since fork hooks may not run."""

    link_to: Callable[[Address], Link]

    def __init__(self, address: Address) -> None:
        self._address = address
        self._pid = os.getpid()

    @abstractmethod
    async def acquire(self) -> Link: ...

    @abstractmethod
    def release(self, link: Link) -> None: ...

    @abstractmethod
    async def combiner(self, script: str) -> Combiner:
        """The one that the calling thread or task shares with its like."""

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def close(self) -> None:
        """Closes the idle links."""


class BlockingPool(Pool):
    link_to = BlockingLink

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._idle: list[Link] = []
        self._combiners, self._pid = defaultdict[str, Combiner](ThreadCombiner), os.getpid()

    async def combiner(self, script: str) -> Combiner:
        if self._pid != os.getpid():
            self._start_afresh()
        return self._combiners[script]

    async def acquire(self) -> Link:
        if self._pid != os.getpid():
            self._start_afresh()
        try:
            return self._idle.pop()
        except IndexError:
            return BlockingLink(self._address)

    def release(self, link: Link) -> None:
        self._idle.append(link)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        idle, self._idle = self._idle, []
        for link in idle:
            await link.disconnect()


class _LoopLinks:
    """One event loop's links. Only a timer of that loop holds them, so they go when it is closed."""

    def __init__(self) -> None:
        self.idle: list[AsyncioLink] = []
        self.permits = asyncio.Semaphore(MAX_LINKS_PER_LOOP)
        self.combiners = defaultdict[str, Combiner](TaskCombiner)
        self.until_shutdown = _close_at_shutdown(self.idle)
        weakref.finalize(self, _abandon, self.idle).atexit = False
        self._hold()

    def _hold(self) -> None:
        asyncio.get_running_loop().call_later(A_DAY, self._hold)


async def _close_at_shutdown(idle: list[AsyncioLink]) -> AsyncGenerator[None]:
    # asyncio.run closes a loop's open generators while the loop can still close sockets properly.
    try:
        yield
    finally:
        await _close(idle)


async def _close(idle: list[AsyncioLink]) -> None:
    while idle:
        await idle.pop().disconnect()


def _abandon(idle: list[AsyncioLink]) -> None:
    while idle:
        idle.pop().abandon()


class AsyncioPool(Pool):
    link_to = AsyncioLink

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._loops = weakref.WeakValueDictionary[int, _LoopLinks]()

    async def combiner(self, script: str) -> Combiner:
        return (await self._open_here()).combiners[script]

    async def acquire(self) -> Link:
        links = await self._open_here()
        await links.permits.acquire()
        return links.idle.pop() if links.idle else AsyncioLink(self._address)

    async def _open_here(self) -> _LoopLinks:
        if self._pid != os.getpid():
            self._loops, self._pid = weakref.WeakValueDictionary(), os.getpid()
        if (links := self._here()) is None:
            links = self._loops[id(asyncio.get_running_loop())] = _LoopLinks()
            await anext(links.until_shutdown)
        return links

    def release(self, link: Link) -> None:
        if (links := self._here()) and isinstance(link, AsyncioLink):
            links.idle.append(link)
            links.permits.release()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        if links := self._here():
            await _close(links.idle)

    def _here(self) -> _LoopLinks | None:
        return self._loops.get(id(asyncio.get_running_loop()))
