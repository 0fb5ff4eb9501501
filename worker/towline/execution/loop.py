"""The event loop that `async def` jobs and hooks run on, and a context of its own for each job."""

import asyncio
import contextlib
import threading
import types
from collections.abc import Callable, Coroutine, Generator
from contextvars import Context
from typing import Any, TypeVar

T = TypeVar("T")


def start_loop() -> asyncio.AbstractEventLoop:
    """A new loop on a thread of its own, so that a job that blocks it holds up no bookkeeping."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=_run, args=(loop,), name="towline-loop", daemon=True).start()
    return loop


def _run(loop: asyncio.AbstractEventLoop) -> None:
    asyncio.set_event_loop(loop)
    while True:
        # asyncio lets these two out of any task, and they must not end the other jobs.
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
            return loop.close()


def run_on(loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, T]) -> T:
    """Waits for it from another thread, and cancels it if that wait is interrupted."""
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        return future.result()
    finally:
        future.cancel()


@types.coroutine
def in_context(context: Context, coroutine: Coroutine[Any, Any, T]) -> Generator[Any, Any, T]:
    """Awaits `coroutine` inside `context`, as a task would, at a twentieth of a task's cost."""
    step: Callable[[Any], Any] = coroutine.send
    value: Any = None
    while True:
        try:
            awaited = context.run(step, value)
        except StopIteration as done:
            result: T = done.value
            return result
        try:
            step, value = coroutine.send, (yield awaited)
        except BaseException as error:
            step, value = coroutine.throw, error
