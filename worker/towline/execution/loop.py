"""The event loop that `async def` jobs and hooks run on."""

import asyncio
import concurrent.futures
import contextlib
import threading
import time
import traceback
from collections.abc import Awaitable
from types import FrameType

from towline.execution import forks
from towline.model.endings import TimedOut

CHECK_INTERVAL = 0.1  # a thread hears of its timeout only between waits
UNWIND_INTERVAL = 0.01

_to_stop: set[asyncio.AbstractEventLoop] = set()


def start_loop() -> asyncio.AbstractEventLoop:
    """A new loop on a thread of its own, so that a job that blocks it holds up no bookkeeping."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=_run, args=(loop,), name="towline-loop", daemon=True).start()
    return loop


def stop_loop(loop: asyncio.AbstractEventLoop) -> None:
    def stop() -> None:
        _to_stop.add(loop)
        loop.stop()

    loop.call_soon_threadsafe(stop)


def _run(loop: asyncio.AbstractEventLoop) -> None:
    asyncio.set_event_loop(loop)
    pid = forks.pid
    while loop not in _to_stop:
        try:
            loop.run_forever()
        except (SystemExit, KeyboardInterrupt, TimedOut) as error:
            # A job may stop the loop, or let one of these out of it. Neither may end the other jobs.
            if forks.pid != pid:
                forks.exit_fork(error)
    _to_stop.remove(loop)
    loop.close()


def run_on[T](loop: asyncio.AbstractEventLoop, work: Awaitable[T]) -> T:
    """Waits for it from another thread. If that wait is interrupted, cancels it and lets it unwind."""
    running = threading.Lock()

    async def in_a_task() -> T:
        with running:
            return await work

    future = asyncio.run_coroutine_threadsafe(in_a_task(), loop)
    try:
        while not future.done():
            with contextlib.suppress(TimeoutError, concurrent.futures.CancelledError):
                future.exception(CHECK_INTERVAL)
        return future.result()
    finally:
        future.cancel()
        while running.locked() and loop.is_running():
            time.sleep(UNWIND_INTERVAL)


def awaited_from(innermost: FrameType | None) -> object:
    """What a thread waits for in `run_on`, if it does."""
    frames = traceback.walk_stack(innermost) if innermost else ()
    return next((frame.f_locals["work"] for frame, _ in frames if frame.f_code is run_on.__code__), None)
