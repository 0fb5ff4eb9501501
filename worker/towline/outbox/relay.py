"""Moves the table's rows into Redis, from a thread of a worker's supervisor.

Whatever goes wrong, it says so once, shows it as `trouble` and keeps trying: the worker has other jobs.
"""

import math
import random
import threading
import time
import traceback

from towline.diagnostics.logs import logger
from towline.errors import PermitExpired, RedisError
from towline.model.records import Trouble
from towline.outbox.trouble import DatabaseTrouble, require_sqlalchemy
from towline.store import Store
lazy from towline.outbox.database import Database
lazy from towline.outbox.mover import Mover

GATHER_PAUSE = 0.02  # after a short slice, so that a trickle of rows shares its statements
FLEET_POLL_INTERVAL = 0.2
LONGEST_POLL_INTERVAL = 1.0
IDLE_REST = 10  # times as long as the poll took, which is long only if many rows wait for room
RETRY_PAUSE = 1.0
STALLED_AFTER = 30
STOP_TIMEOUT = 2

_STALLED = Trouble(
    "DatabaseStalled",
    f"The database has not answered for {STALLED_AFTER} s. Check its load, and what locks the table.",
)


class Relay:
    def __init__(self, url: str, store: Store, *, retry_after: float, adaptive: bool) -> None:
        self._url = url
        self._store = store
        self._retry_after = retry_after
        self._adaptive = adaptive
        self._mover: Mover | None = None
        self._trouble: Trouble | None = None
        self._failing = False
        self._redis_complaint = ""
        self._busy_since = math.inf
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="towline-relay", daemon=True)

    @property
    def trouble(self) -> Trouble | None:
        return _STALLED if time.monotonic() - self._busy_since > STALLED_AFTER else self._trouble

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Lets a move under way finish, so that its rows need not wait for a takeover."""
        self._stopping.set()
        self._thread.join(STOP_TIMEOUT)

    def _run(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            self._busy_since = time.monotonic()
            pause = self._try_step()
            self._busy_since = math.inf
        self._disconnect()

    def _disconnect(self) -> None:
        if self._mover:
            self._mover.database.close()

    def _try_step(self) -> float:
        """Returns the seconds until the next."""
        try:
            return self._step()
        except DatabaseTrouble as error:
            return self._fail(error.trouble)
        except (RedisError, PermitExpired) as error:
            if str(error) != self._redis_complaint:
                logger.warning("%s Rows wait in the SQL table.", error)
            self._redis_complaint = str(error)
            return RETRY_PAUSE
        except Exception as error:
            self._disconnect()
            return self._fail(_unforeseen(error))

    def _step(self) -> float:
        mover = self._mover = self._mover or self._open()
        started = time.monotonic()
        found = mover.step()
        self._failing, self._redis_complaint = False, ""
        self._report(mover.garbled)
        if found:
            return 0 if mover.picker.backlog else GATHER_PAUSE
        # The movers share the polling, so the database sees about the same number of polls from 1 or 5.
        interval = FLEET_POLL_INTERVAL * mover.picker.movers
        pause = min(max(interval, IDLE_REST * (time.monotonic() - started)), LONGEST_POLL_INTERVAL)
        return pause * random.uniform(0.5, 1.5)

    def _open(self) -> Mover:
        require_sqlalchemy()
        return Mover(Database(self._url), self._store, retry_after=self._retry_after, adaptive=self._adaptive)

    def _fail(self, trouble: Trouble) -> float:
        """One failure may be no more than a connection that went stale, so it is tried again at once."""
        if not self._failing:
            self._failing = True
            return 0
        self._report(trouble)
        return RETRY_PAUSE

    def _report(self, trouble: Trouble | None) -> None:
        if trouble and not (self._trouble and self._trouble.reason == trouble.reason):
            logger.error("%s", trouble.message)
        elif self._trouble and not trouble:
            logger.info("The SQL table is in order again.")
        self._trouble = trouble


def _unforeseen(error: Exception) -> Trouble:
    """Gives the error's place and not its text, which could hold anything, a password too."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return Trouble(
        "DatabaseFailing",
        f"Moving rows raised {type(error).__name__} at {frame.filename}:{frame.lineno}. "
        "Check the database's URL, and upgrade its driver.",
    )
