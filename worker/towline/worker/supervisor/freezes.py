"""Enforces timeouts on a job process whose interpreter is frozen, so that its own watchdog cannot."""

import contextlib
import os
import re
import time
from typing import NamedTuple

import psutil

from towline.diagnostics.tracebacks import DEEPEST_STACK
from towline.model import wire
from towline.store import Blame
from towline.worker.table import DUMP_SIGNAL, Row, SlotTable

FROZEN_AFTER = 1.0
SAMPLE_INTERVAL = 0.25
GRACE = 2  # past a timeout, since the other jobs are lost too
LONGEST_UNEXPLAINED = 5
DUMP_TIMEOUT = 0.1

_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')


class _Usage(NamedTuple):
    cpu: float
    waits: int


class FreezeMonitor:
    def __init__(self, pid: int, table: SlotTable) -> None:
        self._pid = pid
        self._table = table
        self._sampled_at = 0.0
        self._usage: dict[int, _Usage] = {}  # by thread
        self._credit: dict[Row, float] = {}  # seconds for which another job has held it up

    def blame(self, frozen_for: float) -> dict[str, Blame]:
        """Empty for as long as the process may live."""
        now = time.monotonic()
        if frozen_for < FROZEN_AFTER:
            self._usage = {}
        if frozen_for < FROZEN_AFTER or now < self._sampled_at + SAMPLE_INTERVAL:
            return {}
        rows, before, elapsed = self._table.running(), self._usage, now - self._sampled_at
        self._usage, self._sampled_at = self._measure({row.thread for row in rows}), now
        if not before:
            return {}
        holder = self._holder(rows, before, elapsed)
        self._credit = {
            row: self._credit.get(row, 0) + (elapsed if holder and row != holder else 0) for row in rows
        }
        overdue = [row for row in rows if min(frozen_for, now - row.deadline - self._credit[row]) > GRACE]
        if holder in overdue:
            return {holder.job: Blame(cause="Timeout", stack=self._stack_of(holder.thread))}
        if overdue and not holder and frozen_for > LONGEST_UNEXPLAINED:
            return {row.job: Blame(cause="Freeze", died="a frozen interpreter") for row in rows}
        return {}

    def _holder(self, rows: list[Row], before: dict[int, _Usage], elapsed: float) -> Row | None:
        """The job that holds the GIL, if only one can. A thread that waits for it wakes every few ms."""
        known = [(row, before[row.thread], self._usage[row.thread]) for row in rows if row.thread in before]
        computing = [row for row, old, new in known if new.cpu - old.cpu > elapsed / 4]
        suspects = computing or [row for row, old, new in known if new.waits == old.waits] or rows
        return suspects[0] if len(suspects) == 1 else None

    def _measure(self, threads: set[int]) -> dict[int, _Usage]:
        """Only Linux tells this much. Elsewhere every thread seems idle."""
        usage = dict.fromkeys(threads, _Usage(0, 0))
        with contextlib.suppress(psutil.Error):
            for thread in psutil.Process(self._pid).threads():
                if thread.id in threads:
                    waits = psutil.Process(thread.id).num_ctx_switches().voluntary
                    usage[thread.id] = _Usage(thread.user_time + thread.system_time, waits)
        return usage

    def _stack_of(self, thread: int) -> str:
        with contextlib.suppress(psutil.Error, ProcessLookupError):
            if any(each.id == thread for each in psutil.Process(self._pid).threads()):
                os.kill(thread, DUMP_SIGNAL)  # Linux gives a signal to the thread that it names, if it can
                time.sleep(DUMP_TIMEOUT)
        frames = _FRAME.findall(self._table.dump())[:DEEPEST_STACK]
        return wire.to_json([(file, int(line), function) for file, line, function in reversed(frames)])
