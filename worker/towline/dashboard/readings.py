"""Shares each read of Redis among the open pages, and rations those that pages repeat by themselves.

A person who opens a page gets a new reading. A page that keeps itself up to date gets the last one until that
has rested, which takes the longer the more it cost. So any number of tabs take a bounded share of Redis.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Any

from towline.errors import RedisError

SHARE_OF_REDIS = 0.04  # for all readings together
SHORTEST_REST = 1.0
LONGEST_CALL = 0.005  # for which one script holds Redis
IN_USE_FOR = 10  # after a page has asked for it
MOST_KEPT = 100


class StillReading(Exception):
    """The caller's patience has run out. The read goes on, and a later caller gets it."""


class Reading[T]:
    """One run of a read."""

    def __init__(self, read: Awaitable[T], previous: Reading[T] | None) -> None:
        self.began = self.asked_at = time.monotonic()
        self.ended = math.inf
        self.previous = previous  # until this one has ended
        self._took_before = previous.took if previous and not previous.is_void else 0.0
        self.task = asyncio.ensure_future(read)
        self.task.add_done_callback(self._end)

    @property
    def age(self) -> float:
        return time.monotonic() - self.ended

    @property
    def took(self) -> float:
        return self.ended - self.began

    @property
    def usually_takes(self) -> float:
        """One slow run may only have waited out a stall or a failover, which must not freeze its page."""
        return min(self.took, self._took_before)

    @property
    def is_void(self) -> bool:
        """It says nothing of the namespace, so nothing is saved by keeping it."""
        return self.task.cancelled() or (self.task.done() and isinstance(self.task.exception(), RedisError))

    def _end(self, task: asyncio.Future[T]) -> None:
        self.ended, self.previous = time.monotonic(), None
        if not task.cancelled():
            task.exception()  # nobody may ask again, which is no cause for a line in the log


class Readings:
    def __init__(self, ping: Callable[[], Awaitable[object]]) -> None:
        self._ping = ping
        self._round_trip = math.inf
        self._kept: dict[Hashable, Reading[Any]] = {}  # the one that was asked for last comes last

    async def get[T](
        self,
        key: Hashable,
        read: Callable[[], Awaitable[T]],
        *,
        rationed: bool,
        patience: float | None = None,
    ) -> Reading[T]:
        """One that has ended. Once `patience` has run out it is the one before, if there is any."""
        reading = self._kept.pop(key, None)
        if (
            not reading
            or reading.is_void
            or reading.age > (self._rest(reading) if rationed else SHORTEST_REST)
        ):
            reading = Reading(self._run(read), reading)
        reading.asked_at, self._kept[key] = time.monotonic(), reading
        self._prune()
        if not reading.task.done():
            await asyncio.wait([reading.task], timeout=patience)
        if reading.task.done():
            return reading
        if reading.previous and not reading.previous.task.cancelled():
            return reading.previous
        raise StillReading

    def forget(self) -> None:
        """For when something has been changed, which the next page must show."""
        self._kept.clear()

    async def _run[T](self, read: Callable[[], Awaitable[T]]) -> T:
        value, began = await read(), time.monotonic()
        with contextlib.suppress(RedisError):
            await self._ping()
            self._round_trip = min(self._round_trip, time.monotonic() - began)
        return value

    def _rest(self, reading: Reading[Any]) -> float:
        if not reading.task.done():
            return math.inf
        # Through a tunnel, most of a read's time is spent on the way, and costs Redis nothing.
        on_the_way = self._round_trip if self._round_trip < math.inf else 0
        cost = reading.usually_takes * LONGEST_CALL / (LONGEST_CALL + on_the_way)
        in_use = 1 + sum(each.asked_at > time.monotonic() - IN_USE_FOR for each in self._kept.values())
        return max(SHORTEST_REST, cost * in_use / SHARE_OF_REDIS)

    def _prune(self) -> None:
        for key in list(self._kept)[:-MOST_KEPT]:
            del self._kept[key]
