"""Runs a reconciler for each key that is woken: never two at once for one key, and again after a failure."""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import NamedTuple, NoReturn
from weakref import WeakValueDictionary

from towline_operator.kube import Conflict, KubeError

log = logging.getLogger(__name__)

# Given a namespace and a name, it returns the seconds until it wants to run again, if it does.
Reconciler = Callable[[str, str], Awaitable[float | None]]

# There is no shared pool of runners, so a namespace whose Redis hangs holds up only itself.
RUNS_IN_ONE_NAMESPACE = 8
DEADLINE_SECONDS = 120
FIRST_RETRY_SECONDS = 0.1
LONGEST_RETRY_SECONDS = 30


class Key(NamedTuple):
    reconciler: Reconciler
    namespace: str
    name: str = ""

    def __str__(self) -> str:
        return f"{self.reconciler.__qualname__} {self.namespace}/{self.name}"


class WorkQueue:
    def __init__(self) -> None:
        self.working = False
        self.errors = 0
        self._backlog: set[Key] = set()  # what was waiting when the work began
        self._began_at = 0.0
        self._runnable: asyncio.Queue[Key] = asyncio.Queue()
        self._woken: set[Key] = set()
        self._running: set[Key] = set()
        self._alarms: dict[Key, asyncio.TimerHandle] = {}
        self._failures: Counter[Key] = Counter()
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def wake(self, reconciler: Reconciler, namespace: str, name: str = "") -> None:
        key = Key(reconciler, namespace, name)
        if alarm := self._alarms.pop(key, None):
            alarm.cancel()
        if key not in self._woken and key not in self._running:
            self._runnable.put_nowait(key)
        self._woken.add(key)

    async def run(self) -> NoReturn:
        """Work until cancelled. What was interrupted runs again at the next call."""
        self.working, self._backlog, self._began_at = True, set(self._woken), time.monotonic()
        try:
            async with asyncio.TaskGroup() as runs:
                while True:
                    key = await self._runnable.get()
                    self._running.add(key)
                    runs.create_task(self._run(key))
        finally:
            self.working = False
            while self._running:
                self._woken.add(key := self._running.pop())
                self._runnable.put_nowait(key)

    async def _run(self, key: Key) -> None:
        # Work for a whole namespace, such as its ticks, never waits behind that for its single objects.
        turn = self._turns.setdefault(key.namespace, asyncio.Semaphore(RUNS_IN_ONE_NAMESPACE))
        async with turn if key.name else nullcontext():
            self._woken.remove(key)
            delay = await self._attempt(key)
        self._running.remove(key)
        self._strike_off(key)
        if key in self._woken:
            self._runnable.put_nowait(key)
        elif delay is not None:
            self._alarms[key] = asyncio.get_running_loop().call_later(delay, self.wake, *key)

    def _strike_off(self, key: Key) -> None:
        if key in self._backlog:
            self._backlog.remove(key)
            if not self._backlog:
                log.info("Caught up with every resource in %.2f s", time.monotonic() - self._began_at)

    async def _attempt(self, key: Key) -> float | None:
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                delay = await key.reconciler(key.namespace, key.name)
        except Conflict:
            log.debug("%s acted on an object that has changed since", key)
        except KubeError as error:
            self.errors += 1
            log.warning("%s failed, and will be retried: %s", key, error)
        except Exception:
            self.errors += 1
            log.exception("%s failed, and will be retried", key)
        else:
            del self._failures[key]
            return delay
        self._failures[key] += 1
        return _backoff(self._failures[key])


def _backoff(failures: int) -> float:
    doubled = FIRST_RETRY_SECONDS * 2.0 ** min(failures - 1, 16)
    return min(doubled, LONGEST_RETRY_SECONDS) * random.uniform(0.75, 1)
