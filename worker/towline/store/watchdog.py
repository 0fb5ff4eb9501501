"""A timeout for each of many short waits. `asyncio.timeout` would set and cancel a timer for every one."""

import asyncio
from typing import Any

import redis


class Watchdog:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Task[Any] | None = None
        self._deadline = 0.0
        self._armed = self._fired = False

    def __enter__(self) -> None:
        self._waiter, self._deadline = asyncio.current_task(self._loop), self._loop.time() + self._seconds
        if not self._armed:
            self._check()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        waiter, fired = self._waiter, self._fired
        self._waiter, self._fired = None, False
        # If somebody else has cancelled the task too, that stands.
        if fired and waiter and waiter.uncancel() == 0 and kind is asyncio.CancelledError:
            raise redis.TimeoutError(f"No reply within {self._seconds:g} s") from None

    def _check(self) -> None:
        self._armed = self._waiter is not None and self._loop.time() < self._deadline
        if self._armed:
            self._loop.call_at(self._deadline, self._check)
        elif self._waiter:
            self._fired = self._waiter.cancel()
