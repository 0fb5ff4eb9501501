"""One phase, from starting its servers to the history that it leaves."""

import random
import threading
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from chaos import journal
from chaos.aftermath import wind_down
from chaos.archive import Archive
from chaos.fleet import WORKERS, Producer, Worker, living_descendants
from chaos.forms import Phase
from chaos.history import History
from chaos.injector import inject
from chaos.orders import order_for
from chaos.stage import Stage
from towline.worker.supervisor.process import adopt_orphans

STYLES = ("sync", "async")


def play(phase: Phase, seed: int, folder: Path) -> History:
    folder.mkdir()
    dice = random.Random(f"{seed} {phase.name}")
    faults = list(Counter(phase.faults).elements())
    dice.shuffle(faults)

    adopt_orphans()
    with ExitStack() as running:
        running.callback(_kill_descendants)
        topology = phase.topology(folder, running)
        workers = [running.enter_context(Worker(name, topology, folder)) for name in WORKERS]
        rate = phase.jobs_per_second / len(STYLES)
        producers = [running.enter_context(Producer(style, seed, rate, topology, folder)) for style in STYLES]
        stage = Stage(topology, workers, producers, Archive(seed, folder))
        running.callback(stage.over.set)
        threading.Thread(target=stage.watch_for_stalls, daemon=True).start()

        for worker in workers:
            stage.busy_child_of(worker)
        inject(stage, faults, dice)
        for worker in workers:
            stage.busy_child_of(worker)
        while _acknowledged_jobs(folder) < phase.least_jobs:
            stage.pause(2)
            stage.check_running(*producers)
        stage.check_running(*producers)
        for producer in producers:
            producer.stop()

        enqueues = [(each, order_for(seed, each.order)) for each in journal.read_enqueues(folder)]
        aftermath = wind_down(topology, workers, folder, stage.archive)
    return History(enqueues, journal.read_runs(folder), stage.faults, aftermath)


def _acknowledged_jobs(folder: Path) -> int:
    return sum(each.size for each in journal.read_enqueues(folder) if each.answer == "acknowledged")


def _kill_descendants() -> None:
    """A job process has a process group of its own, and cannot follow its supervisor while it is frozen."""
    left = living_descendants()
    for process in left:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(left, timeout=5)
