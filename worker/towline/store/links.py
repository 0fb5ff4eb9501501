"""Connections to Redis, of three kinds behind one interface: blocking, asyncio and in-memory."""

import asyncio
import os
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable
from typing import Any

import redis
import redis.asyncio

from towline import wire
from towline.store.address import Address, Endpoint
from towline.store.watchdog import Watchdog

Command = tuple[Any, ...]

MAX_LINKS_PER_LOOP = 32


def _pack(command: Command) -> bytes:
    """hiredis would copy a large argument several times over."""
    pieces = [b"*%d\r\n" % len(command)]
    for argument in command:
        data = argument if type(argument) is bytes else str(argument).encode()
        pieces += b"$%d\r\n" % len(data), data, b"\r\n"
    return b"".join(pieces)


class Link(ABC):
    """One connection. It numbers its calls, so that Redis can tell a repeated call from a new one."""

    def __init__(self, address: Address) -> None:
        self.sender = wire.new_id()
        self.calls = 0
        self.endpoint: Endpoint | None = None
        self._address = address
        self._connection: Any = self._new_connection()

    async def move_to(self, endpoint: Endpoint | None) -> None:
        await self.disconnect()
        self.endpoint = endpoint
        self._connection = self._new_connection()

    @abstractmethod
    def _new_connection(self) -> object: ...

    @abstractmethod
    async def connect(self) -> None:
        """Connects, or reconnects if the server has hung up. A failure here means that nothing was sent."""

    @abstractmethod
    async def ask(self, *commands: Command) -> Any:
        """Sends them together, and returns the last one's reply."""

    @abstractmethod
    async def disconnect(self) -> None: ...


class Pool(ABC):
    link_to: Callable[[Address], Link]

    @abstractmethod
    async def acquire(self) -> Link: ...

    @abstractmethod
    def release(self, link: Link) -> None: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...


class BlockingLink(Link):
    """Its coroutines never suspend, so they need no event loop."""

    def _new_connection(self) -> redis.Connection:
        return self._address.blocking_connection(self.endpoint)

    async def connect(self) -> None:
        try:
            if not self._connection.can_read():
                return
        except redis.AuthenticationError:
            raise
        except redis.ConnectionError:
            pass
        self._connection.disconnect()
        self._connection.connect()

    async def ask(self, *commands: Command) -> Any:
        self._connection.send_packed_command([b"".join(map(_pack, commands))], check_health=False)
        for _ in commands:
            reply = self._connection.read_response()
        return reply

    async def disconnect(self) -> None:
        self._connection.disconnect()


class BlockingPool(Pool):
    """Serves any number of threads, with a link for each that is calling."""

    link_to = BlockingLink

    def __init__(self, address: Address) -> None:
        self._address = address
        self._idle: list[Link] = []
        self._pid = os.getpid()

    async def acquire(self) -> Link:
        if self._pid != os.getpid():
            self._idle, self._pid = [], os.getpid()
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


class AsyncioLink(Link):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._watchdog = Watchdog(address.reply_timeout)

    def _new_connection(self) -> redis.asyncio.Connection:
        return self._address.asyncio_connection(self.endpoint)

    async def connect(self) -> None:
        if self._connection.is_connected:
            try:
                if not await self._connection.can_read():
                    return
            except redis.ConnectionError:
                pass
            await self.disconnect()
        with self._watchdog:
            await self._connection.connect()

    async def ask(self, *commands: Command) -> Any:
        with self._watchdog:
            await self._connection.send_packed_command(b"".join(map(_pack, commands)), check_health=False)
            for _ in commands:
                reply = await self._connection.read_response()
        return reply

    async def disconnect(self) -> None:
        await self._connection.disconnect(nowait=True)


class _LoopLinks:
    def __init__(self) -> None:
        self.idle: list[Link] = []
        self.permits = asyncio.Semaphore(MAX_LINKS_PER_LOOP)
        self.lifetime: AsyncGenerator[None, None] | None = None


class AsyncioPool(Pool):
    """Keeps each event loop's links apart, and closes them when that loop shuts down."""

    link_to = AsyncioLink

    def __init__(self, address: Address) -> None:
        self._address = address
        self._loops: dict[asyncio.AbstractEventLoop, _LoopLinks] = {}

    async def acquire(self) -> Link:
        loop = asyncio.get_running_loop()
        links = self._loops.get(loop)
        if links is None:
            links = self._loops[loop] = _LoopLinks()
            links.lifetime = self._until_shutdown(loop)
            await anext(links.lifetime)
        await links.permits.acquire()
        if links.idle:
            return links.idle.pop()
        return AsyncioLink(self._address)

    def release(self, link: Link) -> None:
        if links := self._loops.get(asyncio.get_running_loop()):
            links.idle.append(link)
            links.permits.release()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        links = self._loops.get(asyncio.get_running_loop())
        while links and links.idle:
            await links.idle.pop().disconnect()

    async def _until_shutdown(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[None, None]:
        # A loop closes its open generators as it shuts down, which is the only hook that it offers.
        try:
            yield
        finally:
            for link in self._loops.pop(loop).idle:
                await link.disconnect()
