"""Shared memory in which each job process of a worker shows the others, and the supervisor, how it is."""

import enum
import mmap
import struct
from typing import NamedTuple

_TIME = struct.Struct("d")
_TURN = struct.Struct("dii")
_ENTRY = struct.Struct("ddii")


class Claiming(enum.IntEnum):
    NO = 0
    YES = 1
    SOLO = 2  # it has a job that must run alone in the pod


class Entry(NamedTuple):
    watched_at: float  # when its watchdog last ran, on the monotonic clock
    turned_at: float  # and its dispatcher
    busy: int  # slots
    claiming: Claiming


class Board:
    """Each process writes only the entry with its own index."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._memory = mmap.mmap(descriptor, 0)

    @staticmethod
    def size(entries: int) -> int:
        return entries * _ENTRY.size

    def note_watch(self, index: int, now: float) -> None:
        _TIME.pack_into(self._memory, index * _ENTRY.size, now)

    def note_turn(self, index: int, now: float, busy: int, claiming: Claiming) -> None:
        _TURN.pack_into(self._memory, index * _ENTRY.size + _TIME.size, now, busy, claiming)

    def clear(self, index: int) -> None:
        _ENTRY.pack_into(self._memory, index * _ENTRY.size, 0, 0, 0, Claiming.NO)

    def entry(self, index: int) -> Entry:
        return Entry(*_ENTRY.unpack_from(self._memory, index * _ENTRY.size))

    def others(self, index: int) -> dict[int, Entry]:
        entries = enumerate(_ENTRY.iter_unpack(self._memory))
        return {other: Entry(*fields) for other, fields in entries if fields[1] and other != index}
