"""The slot table: shared memory in which the child notes what each slot runs, and until when.

The supervisor reads it to enforce timeouts and to blame a crash on the right jobs. In a pod it lies on a
memory volume, so it outlives the container.
"""

import fcntl
import functools
import mmap
import os
import struct
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Self

from towline.errors import TowlineError

_HEADER = struct.Struct("d32p")  # when the pump last turned, and the worker's id
_ROW = struct.Struct("d96p")  # a deadline on the monotonic clock, and a job's id; empty when idle
_TICK = struct.Struct("d")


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

    def row_writer(self, slot: int) -> Callable[[float, bytes], None]:
        return functools.partial(_ROW.pack_into, self._memory, _HEADER.size + slot * _ROW.size)

    def running(self) -> dict[str, float]:
        """Each running job's deadline, by id. A row that is being written may be read torn."""
        rows = _ROW.iter_unpack(self._memory[_HEADER.size :])
        return {job.decode(): deadline for deadline, job in rows if job}
