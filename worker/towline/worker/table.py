"""Shared memory in which a job process notes what each of its slots runs, and until when.

The supervisor reads it when the process cannot speak: after a crash, or while its interpreter is frozen.
"""

import functools
import heapq
import mmap
import os
import signal
import struct
import time
from collections.abc import Callable
from typing import NamedTuple, Self

MOST_SHOWN = 100
DUMP_SIGNAL = (
    signal.SIGVTALRM
)  # the thread that gets it writes its stack after the rows, and the process dies

_COUNT = struct.Struct("Q")
_ROW = struct.Struct("ddQ96p")


class Row(NamedTuple):
    started: float  # on the monotonic clock
    deadline: float
    thread: int  # the system's id for it
    job: str  # its id


class SlotTable:
    """The file holds the number of rows, the rows, and then any stack that the process has dumped."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        (rows,) = _COUNT.unpack(os.pread(descriptor, _COUNT.size, 0))
        self._memory = mmap.mmap(descriptor, _COUNT.size + rows * _ROW.size)

    @classmethod
    def create(cls, descriptor: int, rows: int) -> Self:
        os.write(descriptor, _COUNT.pack(rows) + bytes(rows * _ROW.size))
        return cls(descriptor)

    def __len__(self) -> int:
        return len(self._memory) // _ROW.size

    def row_writer(self, slot: int) -> Callable[[float, float, int, bytes], None]:
        return functools.partial(_ROW.pack_into, self._memory, _COUNT.size + slot * _ROW.size)

    def running(self) -> list[Row]:
        """A row that is being written may be read torn."""
        rows = _ROW.iter_unpack(self._memory[_COUNT.size :])
        return [
            Row(started, deadline, thread, job.decode()) for started, deadline, thread, job in rows if job
        ]

    def longest_running(self) -> dict[str, float]:
        """For how many seconds they have run, by id."""
        now = time.monotonic()
        return {row.job: round(now - row.started, 1) for row in heapq.nsmallest(MOST_SHOWN, self.running())}

    def dump(self) -> str:
        return os.pread(self.descriptor, 1 << 16, len(self._memory)).decode(errors="replace")

    def close(self) -> None:
        os.close(self.descriptor)
