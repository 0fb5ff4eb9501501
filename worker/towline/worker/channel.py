"""The few messages between the supervisor and its child, as JSON over a pipe.

child -> supervisor   ready (url, namespace, ca), failed (error), tallies (tallies), hung (job, stack),
                      lost, done
supervisor -> child   configure (settings), start, stop, time_out (jobs), interrupt (stamp)
"""

import contextlib
import json
import threading
from multiprocessing.connection import Connection
from typing import Any

Message = dict[str, Any]


class Channel:
    def __init__(self, connection: "Connection[Any, Any]") -> None:
        self._connection = connection
        self._sending = threading.Lock()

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
