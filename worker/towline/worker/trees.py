"""Tells whose a process is, even after its parent has died."""

import contextlib
from collections.abc import Iterable

import psutil

# A job process has its own id in this variable. A job's subprocess has that id, a slash and the job's.
OWNER = "TOWLINE_OWNER"


def owner_of(process: psutil.Process) -> str:
    try:
        return process.environ().get(OWNER, "")
    except psutil.Error:
        return ""


def with_descendants(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    found = set(processes)
    for process in list(found):
        with contextlib.suppress(psutil.Error):
            found.update(process.children(recursive=True))
    return found


def signal_all(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
