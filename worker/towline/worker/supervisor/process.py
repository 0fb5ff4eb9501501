"""A job process as the supervisor sees it: a process tree, and a channel."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Iterator
from typing import ClassVar

import psutil

from towline.worker import trees
from towline.worker.channel import Channel, Message

DEATH_TIMEOUT = 5
PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Keeps a job's subprocess among our descendants after its parent has died, so that it can be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class ChildProcess:
    _alive: ClassVar[dict[int, ChildProcess]] = {}  # by process id

    def __init__(self, worker: str, *shared: int) -> None:
        """It inherits the `shared` file descriptors."""
        ours, theirs = multiprocessing.Pipe()
        descriptors = (theirs.fileno(), *shared)
        # -P keeps a file of the application's, such as queue.py, from shadowing what Towline imports.
        argv = [sys.executable, "-P", "-m", "towline.worker.child.main", *map(str, descriptors)]
        for descriptor in descriptors:
            os.set_inheritable(descriptor, True)
        self.pid = os.posix_spawn(sys.executable, argv, os.environ | {trees.OWNER: worker}, setpgroup=0)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        theirs.close()
        self.channel = Channel(ours)
        self.has_hung_up = False
        self.exit_code: int | None = None
        self._worker = worker
        self._alive[self.pid] = self

    @classmethod
    def reap(cls) -> None:
        """Sets `exit_code` of those that have ended. It also collects adopted orphans."""
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if child := cls._alive.pop(ended[0], None):
                    child.exit_code = os.waitstatus_to_exitcode(ended[1])

    @property
    def ending(self) -> str:
        code = self.exit_code or 0
        return f"exit code {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"

    def messages(self) -> Iterator[Message]:
        """Those that have come."""
        try:
            while message := self.channel.receive(0):
                yield message
        except EOFError:
            self.has_hung_up = True

    def kill(self) -> None:
        """Returns once it, and all that its jobs started, are dead. An orphan of no known owner goes too."""
        siblings = [child for child in self._alive.values() if child is not self]
        roots = [each for each in psutil.Process().children() if not any(it._owns(each) for it in siblings)]
        doomed = trees.with_descendants(roots)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        trees.signal_all(doomed, signal.SIGKILL)
        give_up_at = time.monotonic() + DEATH_TIMEOUT
        while (self.exit_code is None or any(map(trees.is_alive, doomed))) and time.monotonic() < give_up_at:
            time.sleep(0.002)
            self.reap()

    def _owns(self, process: psutil.Process) -> bool:
        try:
            return os.getpgid(process.pid) == self.pid or trees.owner_of(process).startswith(self._worker)
        except ProcessLookupError:
            return False
