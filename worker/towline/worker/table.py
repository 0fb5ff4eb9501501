"""The slot table: shared memory in which the child headers what each slot runs, and until when.

The supervisor reads it to enforce timeouts and to blame a crash on the right jobs. In a pod it lies on a
memory volume, so it outlives the container.
"""

import fcntl
import functools
import heapq
import mmap
import os
import struct
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from towline.errors import TowlineError

_HEADER = struct.Struct("d40p")  # when the dispatcher last turned, and the worker's id
_ROW = struct.Struct(
    "dd96p"
)  # a job's start and deadline on the monotonic clock, and its id; empty when idle
_TICK = struct.Struct("d")

MOST_SHOWN = 100


class SlotTable:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._memory = mmap.mmap(descriptor, 0)

    @classmethod
    def open(cls, folder: Path | None, slots: int) -> Self:
        """Keeps what an earlier supervisor left in `folder`."""
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(folder / "slots", os.O_RDWR | os.O_CREAT, 0o600)
        else:
            descriptor, path = tempfile.mkstemp()
            Path(path).unlink()
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TowlineError(f"Another worker uses --state-dir={folder}. Give each its own.") from None
        os.ftruncate(descriptor, max(os.fstat(descriptor).st_size, _HEADER.size + slots * _ROW.size))
        return cls(descriptor)

    def reset(self, worker: str) -> None:
        self._memory[:] = bytes(len(self._memory))
        _HEADER.pack_into(self._memory, 0, 0, worker.encode())

    @property
    def worker(self) -> str:
        worker: bytes = _HEADER.unpack_from(self._memory)[1]
        return worker.decode()

    @property
    def last_tick(self) -> float:
        tick: float = _TICK.unpack_from(self._memory)[0]
        return tick

    def tick(self, now: float) -> None:
        _TICK.pack_into(self._memory, 0, now)

    def row_writer(self, slot: int) -> Callable[[float, float, bytes], None]:
        return functools.partial(_ROW.pack_into, self._memory, _HEADER.size + slot * _ROW.size)

    def running(self) -> dict[str, float]:
        """Each running job's deadline, by id. A row that is being written may be read torn."""
        return {job.decode(): deadline for _, deadline, job in self._rows() if job}

    def longest_running(self) -> dict[str, float]:
        """For how many seconds they have run, by id."""
        now, oldest = time.monotonic(), heapq.nsmallest(MOST_SHOWN, (row for row in self._rows() if row[2]))
        return {job.decode(): round(now - started, 1) for started, _, job in oldest}

    def _rows(self) -> Iterator[tuple[float, float, bytes]]:
        return _ROW.iter_unpack(self._memory[_HEADER.size :])
