"""Cuts a long list into parts that each fit one call or one statement."""

from collections.abc import Callable, Iterator, Sequence

MOST_ITEMS = 1000
MOST_BYTES = 4 << 20


def parts[T](
    items: Sequence[T], size_of: Callable[[T], int] | None = None, most: int = MOST_ITEMS
) -> Iterator[list[T]]:
    start = 0
    while part := list(items[start : start + most]):
        while size_of and len(part) > 1 and sum(map(size_of, part)) > MOST_BYTES:
            del part[len(part) // 2 :]
        yield part
        start += len(part)
