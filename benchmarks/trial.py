"""One contestant on a new, empty Valkey: what every measurement is made of."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from benchmarks.contestants import PROGRAMS, Contestant
from dev.processes import Process
from dev.servers import Valkey

WARM_UP_SHARE = 0.2
DRAIN_SECONDS = 900


class Trial:
    def __init__(
        self, contestant: Contestant, variant: Sequence[str], jobs: int, folder: Path, url: str
    ) -> None:
        self.jobs = jobs
        self._contestant = contestant
        self._variant = variant
        self._folder = folder
        self._url = url
        self._result = folder / "rate"
        self._result.touch()
        self._env = {
            **contestant.env,
            "BENCH_URL": url,
            "BENCH_JOBS": str(jobs),
            "BENCH_WARM_UP": str(round(jobs * WARM_UP_SHARE)),
            "BENCH_RESULT": str(self._result),
            "TOWLINE_URL": url,
            "TOWLINE_NAMESPACE": "default",
        }

    def fill(self) -> None:
        argv = [*self._contestant.fill, *self._variant]
        subprocess.run(argv, cwd=PROGRAMS, env={**os.environ, **self._env}, check=True)

    def worker(self) -> Process:
        return Process(self._contestant.work, log=self._folder / "worker.log", env=self._env, cwd=PROGRAMS)

    def wait_for_rate(self, worker: Process) -> float:
        """Wait until every job has run, and return the jobs a second that the worker's stopwatch saw."""
        return float(worker.wait_until(self._result.read_text, "every job to run", timeout=DRAIN_SECONDS))

    def redis_bytes(self) -> int:
        with redis.Redis.from_url(self._url) as client:
            return int(client.info("memory")["used_memory"])


@contextmanager
def new_trial(contestant: Contestant, variant: Sequence[str], jobs: int) -> Iterator[Trial]:
    with TemporaryDirectory(prefix="towline-bench-") as folder, Valkey(Path(folder)) as valkey:
        yield Trial(contestant, variant, jobs, Path(folder), valkey.url)
