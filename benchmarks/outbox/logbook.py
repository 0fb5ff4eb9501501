"""What every contestant writes down, on the machine's monotonic clock, for reports/outbox.py to read."""

import os
import struct
import time
from pathlib import Path

RUN = struct.Struct("dq")  # when a job ran, and its number


class Logbook:
    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder or Path(os.environ["BENCH_FOLDER"])

    def note_ready(self) -> None:
        self._runs = os.open(self._folder / f"{os.getpid()}.runs", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def note_run(self, number: int) -> None:
        os.write(self._runs, RUN.pack(time.monotonic(), number))

    def note_commit(self) -> None:
        (self._folder / "commit").write_text(str(time.monotonic()))

    def workers(self) -> int:
        return len(self._files())

    def count(self) -> int:
        return sum(file.stat().st_size for file in self._files()) // RUN.size

    def runs(self) -> list[tuple[float, int]]:
        """The seconds from the commit, and the job's number, in the order that they ran."""
        commit = float((self._folder / "commit").read_text())
        runs = (run for file in self._files() for run in RUN.iter_unpack(file.read_bytes()))
        return sorted((at - commit, number) for at, number in runs)

    def _files(self) -> list[Path]:
        return list(self._folder.glob("*.runs"))
