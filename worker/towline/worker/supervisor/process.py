"""The child as the supervisor sees it: a process tree, and a channel."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import sys
import time

import psutil

from towline.worker.channel import Channel, Message
from towline.worker.table import SlotTable

DEATH_TIMEOUT = 5
PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Keeps a job's subprocess among our descendants after its parent has died, so that `kill` finds it."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class ChildProcess:
    def __init__(self, table: SlotTable) -> None:
        ours, theirs = multiprocessing.Pipe()
        descriptors = (theirs.fileno(), table.descriptor)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, True)
        # -P keeps a file of the application's, such as queue.py, from shadowing what Towline imports.
        argv = [sys.executable, "-P", "-m", "towline.worker.child.main", *map(str, descriptors)]
        self._pid = os.posix_spawn(sys.executable, argv, os.environ, setpgroup=0)
        theirs.close()
        self.channel = Channel(ours)
        self.exit_code: int | None = None

    def next_message(self, timeout: float) -> Message | None:
        """Sets `exit_code` once the child has ended and all of its messages have been read."""
        try:
            if message := self.channel.receive(timeout):
                return message
        except EOFError:
            time.sleep(0.005)  # it is on its way out
        self._reap()
        return None

    def kill(self) -> None:
        """Returns once the child, and all that its jobs started, are dead."""
        descendants = psutil.Process().children(recursive=True)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signal.SIGKILL)
        for process in descendants:
            with contextlib.suppress(psutil.Error):
                process.kill()
        give_up_at = time.monotonic() + DEATH_TIMEOUT
        while any(map(_is_alive, descendants)) and time.monotonic() < give_up_at:
            time.sleep(0.005)
        self._reap()
        self.channel.close()

    def _reap(self) -> None:
        """Also collects adopted orphans."""
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._pid:
                    self.exit_code = os.waitstatus_to_exitcode(ended[1])


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
