"""Drives the store's coroutines with no event loop."""

from collections.abc import AsyncIterator, Coroutine, Iterator
from typing import Any


def run_sync[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    coroutine.close()
    raise RuntimeError("A blocking call tried to suspend.")


def iterate_sync[T](items: AsyncIterator[T]) -> Iterator[T]:
    async def next_item() -> list[T]:
        return [item] if (item := await anext(items, None)) is not None else []

    while found := run_sync(next_item()):
        yield found[0]
