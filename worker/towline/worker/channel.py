"""The few messages between the supervisor and a job process, as JSON over a pipe.

To the job process:
    configure (settings)
    allow (slots)              it may run this many jobs at once. The first one starts it
    stop (interrupt)           it claims no more, and ends once its jobs have
    interrupt (stamp)
    cancel (jobs)              each id with ask or force

To the supervisor:
    ready (url, namespace, ca), or failed (error)
    tallies (tallies)
    timed_out (job, stack)     and then unwound (job), unless it is stuck
    replace (cause)            it wants a successor
    busy (slots)               it has stopped claiming, and still runs this many jobs
    drained (stuck)            its jobs have ended, but for stuck ones
    done                       so have the shutdown hooks
    lost                       Redis took it for dead
"""

import contextlib
import json
import threading
from multiprocessing.connection import Connection
from typing import Any

Message = dict[str, Any]


class Channel:
    def __init__(self, connection: Connection[Any, Any]) -> None:
        self._connection = connection
        self._sending = threading.Lock()

    def fileno(self) -> int:
        return self._connection.fileno()

    def send(self, kind: str, **fields: object) -> None:
        # Each side notices the other's death in its own way.
        with self._sending, contextlib.suppress(ConnectionError):
            self._connection.send_bytes(json.dumps({"kind": kind, **fields}).encode())

    def receive(self, timeout: float | None = None) -> Message | None:
        """None after the timeout. Raises EOFError once the other side is gone."""
        try:
            if not self._connection.poll(timeout):
                return None
            message: Message = json.loads(self._connection.recv_bytes())
        except ConnectionError:
            raise EOFError from None
        return message

    def close(self) -> None:
        self._connection.close()
