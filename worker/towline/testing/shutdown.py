"""Closes an application after a test, on the event loop on which its startup hooks ran."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager

from towline.app import App


@contextmanager
def closing(app: App) -> Iterator[None]:
    """An `async def` test's loop may be closed before its fixtures end, or may serve the next test too."""
    started: list[tuple[asyncio.AbstractEventLoop, AsyncGenerator[None]]] = []
    test_thread = threading.current_thread()

    async def until_loop_ends() -> AsyncGenerator[None]:
        try:
            yield
        finally:  # asyncio.run closes a loop's open generators while the loop still runs
            if started:  # or the test is over, and the application is back on its own store
                await app.aclose()

    async def note_loop() -> None:
        if threading.current_thread() is test_thread:  # `drain` has a loop of its own, which `close` ends
            started.append((asyncio.get_running_loop(), waiting := until_loop_ends()))
            await anext(waiting)

    app.registry.on_startup.append(note_loop)
    try:
        yield
    finally:
        app.registry.on_startup.remove(note_loop)
        for loop, waiting in started:
            if not (loop.is_closed() or loop.is_running()):
                loop.run_until_complete(waiting.aclose())
        started.clear()
        app.close()
