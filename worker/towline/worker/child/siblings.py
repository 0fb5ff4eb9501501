"""How a job process shares the work with the others of its worker."""

import sys

from towline.worker.board import Board, Claiming

SILENT_AFTER = 0.25  # a frozen sibling takes no jobs, so none are left for it


class Siblings:
    def __init__(self, board: Board, index: int) -> None:
        self._board = board
        self._index = index
        self._others = board.others(index)

    def look(self) -> None:
        self._others = self._board.others(self._index)

    def show(self, now: float, busy: int, claiming: Claiming) -> None:
        self._board.note_turn(self._index, now, busy, claiming)

    def show_alive(self, now: float) -> None:
        self._board.note_watch(self._index, now)

    @property
    def need_the_pod(self) -> bool:
        return any(other.claiming == Claiming.SOLO for other in self._others.values())

    @property
    def have_left_the_pod(self) -> bool:
        """Where several need it, the lowest index goes first."""
        return all(
            not other.busy
            and (other.claiming == Claiming.NO or (other.claiming == Claiming.SOLO and index > self._index))
            for index, other in self._others.items()
        )

    def fair_load(self, now: float) -> int:
        """How many slow jobs this process may run, so that they spread over the cores.

        The margin grows with the load, so that hundreds of slots fill in a few rounds.
        """
        able = (
            other.busy
            for other in self._others.values()
            if other.claiming == Claiming.YES and now - other.watched_at < SILENT_AFTER
        )
        least = min(able, default=sys.maxsize)
        return least + least // 2 + 1
