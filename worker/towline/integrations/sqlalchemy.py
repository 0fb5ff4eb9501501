"""Keeps one job's trouble in a SQLAlchemy session from the thread's later jobs. It needs no set-up.

A `scoped_session` belongs to a thread, and a slot's thread runs job after job.
"""

import functools
import os
import sys
import threading
from weakref import WeakKeyDictionary

lazy from sqlalchemy import Engine, event, orm
lazy from sqlalchemy.orm import Session, SessionTransaction

from towline.diagnostics import tracebacks
from towline.diagnostics.logs import logger
from towline.model.endings import Ended


class _Thread(threading.local):
    def __init__(self) -> None:
        self.depth = 0  # how many attempts run here, since a job may call drain()
        # The outermost transactions that are open here, each with the depth at which it began.
        self.transactions: WeakKeyDictionary[SessionTransaction, int] = WeakKeyDictionary()
        self.database_errors = 0


_thread = _Thread()


class Rollback:
    """Wraps an attempt or a hook. If that goes wrong, rolls back what jobs and hooks have left open.

    A transaction that the caller of `drain()` has begun, such as a test's, is left alone unless it is broken.
    """

    def __enter__(self) -> None:
        _listen()
        self._database_errors = _thread.database_errors
        self._depth = _thread.depth = _thread.depth + 1

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        _thread.depth = self._depth - 1
        succeeded = error is None or (isinstance(error, Ended) and error.outcome.kind == "succeeded")
        # PostgreSQL refuses the rest of a transaction after an error, even one that the job has caught.
        if not succeeded or _thread.database_errors != self._database_errors:
            for transaction, depth in list(_thread.transactions.items()):
                if depth >= self._depth:
                    _roll_back(transaction)
        _roll_back_broken()

    async def __aenter__(self) -> None:
        _listen()

    async def __aexit__(self, *_: object) -> None:
        """The jobs of an event loop share its thread, so a sound transaction may be another job's."""
        _roll_back_broken()


def _roll_back_broken() -> None:
    """After a failed flush, a session refuses all work until it is rolled back."""
    for transaction in list(_thread.transactions) if _thread.transactions else ():
        if not transaction.session.is_active:
            _roll_back(transaction.session.get_nested_transaction() or transaction)


def _roll_back(transaction: SessionTransaction) -> None:
    try:
        if transaction.nested:
            transaction.rollback()
        elif transaction is transaction.session.get_transaction():  # or another thread has ended it
            transaction.session.rollback()
    except Exception as error:  # it must not change how the job ends
        logger.warning("A SQLAlchemy session could not be rolled back: %s", tracebacks.summary(error))


def _listen() -> None:
    # Another thread may be halfway through the import.
    if hasattr(sys.modules.get("sqlalchemy.orm"), "Session"):
        _add_listeners()


@functools.cache
def _add_listeners() -> None:
    event.listen(orm.Session, "after_transaction_create", _note)
    event.listen(orm.Session, "after_transaction_end", _forget)
    event.listen(Engine, "handle_error", _count_error)
    # The connections of a forked job's sessions are its parent's.
    os.register_at_fork(after_in_child=lambda: _thread.transactions.clear())


def _note(session: Session, transaction: SessionTransaction) -> None:
    """A flush has a transaction of its own, which also reveals one that began before the listeners."""
    extension = sys.modules.get("sqlalchemy.ext.asyncio")
    is_async = extension and extension.async_session(session)  # those belong to a task, and so to one job
    if not is_async and (outermost := session.get_transaction()):
        _thread.transactions.setdefault(outermost, _thread.depth if transaction is outermost else 0)


def _forget(_session: Session, transaction: SessionTransaction) -> None:
    _thread.transactions.pop(transaction, None)


def _count_error(_context: object) -> None:
    _thread.database_errors += 1
