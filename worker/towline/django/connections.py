"""Does for a job what Django does for a request. Connections belong to threads, so each step runs on the
thread that uses them."""

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from towline.execution.context import RunningJob


class FreshConnections:
    """Middleware, for `def` and `async def` jobs."""

    def __init__(self, job: RunningJob) -> None:
        pass

    def __enter__(self) -> None:
        close_broken()

    def __exit__(self, *error: object) -> None:
        for connection in _idle():
            connection.close_if_unusable_or_obsolete()

    async def __aenter__(self) -> None:
        # The async ORM works on a thread. Each job gets its own, as under ASGI, or they would all take turns
        # on one connection, and close it under each other.
        self._thread = ThreadSensitiveContext()
        await self._thread.__aenter__()  # type: ignore[no-untyped-call]

    async def __aexit__(self, *error: object) -> None:
        try:
            await sync_to_async(_close_all)()
        finally:
            await self._thread.__aexit__(*error)  # type: ignore[no-untyped-call]


def close_broken() -> None:
    """Asks the server too: Django alone would find a kept connection dead only by failing a job on it."""
    for connection in _idle():
        connection.close_if_unusable_or_obsolete()
        if connection.connection is not None and not connection.is_usable():
            connection.close()


aclose_broken = sync_to_async(close_broken)


def _close_all() -> None:
    for connection in _idle():
        connection.close()


def _idle() -> list[BaseDatabaseWrapper]:
    """Leaves out those in a transaction, which is a test's when it calls `drain()`."""
    return [each for each in connections.all(initialized_only=True) if not each.in_atomic_block]
