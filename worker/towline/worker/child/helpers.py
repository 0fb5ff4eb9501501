"""The subprocesses and the pooled threads that work for a job, so that none outlives its timeout."""

import asyncio
import contextlib
import functools
import inspect
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import psutil

from towline.execution.context import running_job
from towline.model.claims import Claim
from towline.worker import trees

MOST_REMEMBERED = 1000  # subprocesses of one job
SPARE_THREADS = 32
CLOCK_TICK = 0.01  # the grain of a process's start time


class Helpers:
    """Those of one attempt."""

    def __init__(self) -> None:
        self.calls: set[Future[Any]] = set()  # under way in the loop's executor
        self._started: deque[psutil.Process] = deque(maxlen=MOST_REMEMBERED)

    def add_process(self, pid: int) -> None:
        with contextlib.suppress(psutil.Error):
            self._started.append(psutil.Process(pid))

    def add_children_of(self, thread: int, within: float) -> None:
        """Those that it has started in the last `within` seconds, by any means."""
        for pid in _children_of(thread):
            with contextlib.suppress(psutil.Error):
                if _age(psutil.Process(pid)) <= within + CLOCK_TICK:
                    self.add_process(pid)

    def processes(self, claim: Claim) -> list[psutil.Process]:
        """Those that are alive, with their descendants."""
        if not self._started:
            return []
        owner, adopted = _owner(claim), psutil.Process(os.getppid()).children()
        roots = [*self._started.copy(), *(each for each in adopted if trees.owner_of(each) == owner)]
        return list(filter(trees.is_alive, trees.with_descendants(filter(trees.is_alive, roots))))

    def reap(self) -> None:
        """Collects the dead ones, which the job has had no chance to wait for."""
        for process in self._started.copy():
            with contextlib.suppress(ChildProcessError):
                if process.is_running():
                    os.waitpid(process.pid, os.WNOHANG)


_by_claim: WeakKeyDictionary[Claim, Helpers] = WeakKeyDictionary()
_process_owner = os.environ.get(trees.OWNER, "")


def helpers_of(claim: Claim) -> Helpers:
    return _by_claim.setdefault(claim, Helpers())


def track(loop: asyncio.AbstractEventLoop, slots: int) -> None:
    """From now on, notes what each job starts."""
    # asyncio's own has a few threads for each core, so jobs would spend their time waiting for one another.
    loop.set_default_executor(_Executor(slots + SPARE_THREADS, "asyncio"))
    subprocess.Popen.__init__ = _tracked(subprocess.Popen.__init__)  # type: ignore[method-assign]
    os.register_at_fork(after_in_parent=_note_fork)


class _Executor(ThreadPoolExecutor):
    def submit[**P, T](self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future = super().submit(function, *args, **kwargs)
        if job := running_job.get(None):
            calls = helpers_of(job.claim).calls
            calls.add(future)
            future.add_done_callback(calls.discard)
        return future


def _tracked(start: Callable[..., None]) -> Callable[..., None]:
    signature = inspect.signature(start)

    @functools.wraps(start)
    def start_for_job(process: subprocess.Popen[Any], *args: Any, **kwargs: Any) -> None:
        if (job := running_job.get(None)) is None:
            return start(process, *args, **kwargs)
        call = signature.bind(process, *args, **kwargs)
        given = call.arguments.get("env")
        call.arguments["env"] = {**(os.environ if given is None else given), trees.OWNER: _owner(job.claim)}
        start(*call.args, **call.kwargs)
        return helpers_of(job.claim).add_process(process.pid)

    return start_for_job


def _note_fork() -> None:
    if job := running_job.get(None):
        for newest in _children_of(threading.get_native_id())[-1:]:
            helpers_of(job.claim).add_process(newest)


def _owner(claim: Claim) -> str:
    return f"{_process_owner}/{claim.id.decode()}"


def _children_of(thread: int) -> list[int]:
    """Only Linux tells, and only while the thread lives."""
    try:
        return list(map(int, Path(f"/proc/self/task/{thread}/children").read_text().split()))
    except OSError:
        return []


def _age(process: psutil.Process) -> float:
    assert sys.platform == "linux"
    return time.clock_gettime(time.CLOCK_BOOTTIME) - (process.create_time() - psutil.boot_time())
