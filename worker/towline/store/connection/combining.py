"""Lets concurrent callers share a call to Redis, with no added wait for a lone one.

A caller sends its own item if no call is under way. Otherwise it leaves the item for a flusher, which
sends all that have gathered. The flusher is a thread or a task of its own, so that one caller's timeout or
cancellation cannot cut off the others' call.
"""

import asyncio
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Protocol

from towline.errors import OutcomeUnknown, RedisUnavailable
from towline.store.connection.blocking import run_sync

# Sends the first of the items, as many as fit one call, and returns a result or an error for each of those.
# It also gets the time at which the first was asked for.
type Send[Item, Result] = Callable[[Sequence[Item], float], Awaitable[Sequence[Result | Exception]]]

MOST_SHARED = 1000


class Waiter(Protocol):
    def done(self) -> bool: ...
    def set_result(self, result: Any, /) -> None: ...


class Combiner(ABC):
    """It never waits for its locks, so it is safe under gevent and in a signal handler."""

    def __init__(self) -> None:
        self._alone, self._flushing = threading.Lock(), threading.Lock()
        self._gathered: deque[tuple[Any, float, Waiter]] = deque()

    async def submit[Item, Result](self, item: Item, send: Send[Item, Result], timeout: float) -> Result:
        if not self._flushing.locked() and self._alone.acquire(blocking=False):
            try:
                (result,) = await send((item,), time.monotonic())
            finally:
                self._alone.release()
        else:
            waiter = self._new_waiter()
            self._gathered.append((item, time.monotonic(), waiter))
            self._flush_soon(send, timeout)
            result = await self._wait(waiter)
        if isinstance(result, Exception):
            raise result
        return result

    def _flush_soon(self, send: Send[Any, Any], timeout: float) -> None:
        def when_done() -> None:
            self._flushing.release()
            self._flush_soon(send, timeout)

        if self._gathered and self._flushing.acquire(blocking=False):
            self._spawn(self._flush(send, timeout), when_done)

    async def _flush(self, send: Send[Any, Any], timeout: float) -> None:
        while self._gathered:
            taken = [self._gathered.popleft() for _ in range(min(len(self._gathered), MOST_SHARED))]
            if not (taken := [each for each in taken if not each[2].done()]):
                continue
            results: Sequence[object] = [
                OutcomeUnknown("The call was cut off, so it may have taken effect.")
            ] * len(taken)
            try:
                results = await send([item for item, _, _ in taken], taken[0][1])
            except Exception as error:
                may_wait = isinstance(error, RedisUnavailable) and not isinstance(error, OutcomeUnknown)
                ended = sum(
                    not may_wait or time.monotonic() - asked_at > 0.9 * timeout for _, asked_at, _ in taken
                )
                results = [type(error)(*error.args) for _ in range(max(1, ended))]
            finally:
                self._gathered.extendleft(reversed(taken[len(results) :]))
                for (_, _, waiter), result in zip(taken, results, strict=False):
                    if not waiter.done():
                        waiter.set_result(result)

    @abstractmethod
    def _new_waiter(self) -> Waiter: ...

    @abstractmethod
    async def _wait(self, waiter: Any) -> Any: ...

    @abstractmethod
    def _spawn(self, flush: Coroutine[Any, Any, None], when_done: Callable[[], None]) -> None: ...


class TaskCombiner(Combiner):
    def _new_waiter(self) -> Waiter:
        return asyncio.get_running_loop().create_future()

    async def _wait(self, waiter: asyncio.Future[Any]) -> Any:
        return await waiter

    def _spawn(self, flush: Coroutine[Any, Any, None], when_done: Callable[[], None]) -> None:
        self._flusher = asyncio.create_task(flush)
        self._flusher.add_done_callback(lambda _: when_done())


class _ThreadWaiter:
    """A tenth of the cost of a concurrent.futures.Future."""

    def __init__(self) -> None:
        self.result: Any = None
        self.pending = threading.Lock()
        self.pending.acquire()

    def done(self) -> bool:
        return False

    def set_result(self, result: Any, /) -> None:
        self.result = result
        self.pending.release()


class ThreadCombiner(Combiner):
    def _new_waiter(self) -> Waiter:
        return _ThreadWaiter()

    async def _wait(self, waiter: _ThreadWaiter) -> Any:
        waiter.pending.acquire()
        return waiter.result

    def _spawn(self, flush: Coroutine[Any, Any, None], when_done: Callable[[], None]) -> None:
        def run() -> None:
            try:
                run_sync(flush)
            finally:
                when_done()

        try:
            threading.Thread(target=run, name="towline-enqueue", daemon=True).start()
        except RuntimeError:  # no thread can start while the interpreter shuts down
            run()
