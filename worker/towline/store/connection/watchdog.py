"""A timeout for each of many short waits. `asyncio.timeout` would set and cancel a timer for every one."""

import asyncio
import math
from typing import Any, Self

import redis


class Watchdog:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Task[Any] | None = None
        self._seconds = self._deadline = 0.0
        self._rings_at = math.inf
        self._fired = False

    def within(self, seconds: float) -> Self:
        self._seconds = seconds
        return self

    def __enter__(self) -> None:
        self._waiter, self._deadline = asyncio.current_task(self._loop), self._loop.time() + self._seconds
        self._set_timer()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        waiter, fired = self._waiter, self._fired
        self._waiter, self._fired = None, False
        # If somebody else has cancelled the task too, that stands.
        if fired and waiter and waiter.uncancel() == 0 and kind is asyncio.CancelledError:
            raise redis.TimeoutError(f"No reply within {self._seconds:.2g} s") from None

    def _set_timer(self) -> None:
        if self._deadline < self._rings_at:
            self._rings_at = self._deadline
            self._loop.call_at(self._deadline, self._ring)

    def _ring(self) -> None:
        self._rings_at = math.inf
        if self._waiter and self._loop.time() < self._deadline:
            self._set_timer()
        elif self._waiter and not self._fired:
            self._fired = self._waiter.cancel()
