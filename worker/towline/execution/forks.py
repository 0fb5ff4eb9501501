"""Ends a job's fork where the job's own code ends, or it would go on as a second copy of the worker."""

import contextlib
import os
import sys
from typing import NoReturn

from towline.diagnostics import tracebacks

pid = os.getpid()  # reading it here saves each job a system call


def exit_fork(error: BaseException | None = None) -> NoReturn:
    """Exits as a program does that has ended with `error`."""
    code = error.code if isinstance(error, SystemExit) else error and tracebacks.of_error(error)
    with contextlib.suppress(Exception):
        if not isinstance(code, int | None):
            print(code, file=sys.stderr, flush=True)
        sys.stdout.flush()
    os._exit(code & 255 if isinstance(code, int) else code is not None)


def _note_fork() -> None:
    global pid
    pid = os.getpid()


os.register_at_fork(after_in_child=_note_fork)
