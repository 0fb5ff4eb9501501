"""The workers and the producers, as processes."""

import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from chaos import journal
from chaos.orders import QUEUE, RETRY_AFTER
from chaos.topologies import Topology
from dev.processes import Process
from dev.tools import ROOT, script

WORKERS = {"plain": [], "forked": ["--processes=2"], "recycled": ["--recycle-after-jobs=5000"]}
CONCURRENCY = 16


class Worker(Process):
    """`towline worker`, with a state folder as in a pod. Its heartbeats give its name as their pool."""

    def __init__(self, name: str, topology: Topology, folder: Path) -> None:
        self.name = name
        url, self.proxy = topology.route()
        self._folder = folder
        argv: list[str | Path] = [
            script("towline"),
            "worker",
            "chaos.jobs:app",
            f"--queue={QUEUE}",
            f"--concurrency={CONCURRENCY}",
            f"--retry-after={RETRY_AFTER}",
            f"--state-dir={folder / name}",
            f"--pool={name}",
            *WORKERS[name],
        ]
        env = {"TOWLINE_URL": url, **_environment(topology, folder)}
        super().__init__(argv, log=folder / f"{name}.log", env=env, cwd=ROOT)

    def busy_child(self) -> psutil.Process | None:
        """The newest of its job processes that has run a job."""
        for child in reversed(living_descendants(self.pid)):
            if journal.bytes_written(self._folder, "runs", child.pid):
                return child
        return None

    def lose_state(self) -> None:
        shutil.rmtree(self._folder / self.name)


class Producer(Process):
    """It enqueues through a proxy and past it, in turn. Only the direct way is ever refused a connection."""

    def __init__(self, style: str, seed: int, rate: float, topology: Topology, folder: Path) -> None:
        url, self.proxy = topology.route()
        argv = [sys.executable, "-m", "chaos.producer", style, str(seed), str(rate), url, topology.url]
        super().__init__(
            argv, log=folder / f"producer-{style}.log", env=_environment(topology, folder), cwd=ROOT
        )
        self._folder = folder

    def is_ready(self) -> bool:
        return journal.bytes_written(self._folder, "enqueues", self.pid) > 0


def living_descendants(pid: int | None = None) -> list[psutil.Process]:
    return list(filter(is_alive, psutil.Process(pid).children(recursive=True)))


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        # The first thread of a killed process is a zombie while the others still hold its files.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    return False


def _environment(topology: Topology, folder: Path) -> Mapping[str, str]:
    return {"TOWLINE_NAMESPACE": topology.namespace, journal.FOLDER_VARIABLE: str(folder)}
