"""Starts faults in their order. Each waits only for those that take what it takes, so they overlap."""

import itertools
import random
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from chaos.faults import KINDS, Kind, Part, Victim
from chaos.fleet import Worker, living_descendants
from chaos.history import Fault
from chaos.stage import Stage

LONGEST_GAP = 0.6  # seconds between the starts of two faults that need not wait


def inject(stage: Stage[Any], names: Sequence[str], dice: random.Random) -> None:
    """Returns once all have healed. Raises TimeoutError if the product does not recover from one."""
    holders: dict[object, Future[None]] = {}
    # One worker always stays well, since it takes a heartbeat to notice a missing one.
    turns = itertools.cycle(range(len(stage.workers) - 1))
    with ThreadPoolExecutor(len(KINDS)) as threads:
        try:
            for name in names:
                kind, worker, gap = KINDS[name], dice.choice(stage.workers), dice.uniform(0, LONGEST_GAP)
                taken: set[object] = {part for part in kind.takes if part is not Part.WORKER}
                if Part.WORKER in kind.takes:
                    taken |= {worker, next(turns)}
                if Part.EVERY_WORKER in kind.takes:
                    taken |= {*stage.workers}
                for part in taken & holders.keys():
                    holders[part].result()
                stage.pause(gap)
                holders |= dict.fromkeys(taken, threads.submit(_inject_one, stage, name, kind, worker))
            for holder in holders.values():
                holder.result()
        except BaseException:
            stage.over.set()
            raise


def _inject_one(stage: Stage[Any], name: str, kind: Kind, worker: Worker) -> None:
    stage.until(stage.topology.is_steady, "the servers to be ready for a fault")
    victims, pid = [], None
    if Part.WORKER in kind.takes:
        child = stage.busy_child_of(worker)
        victims.append(Victim(worker, child, living_descendants(worker.pid)))
        pid = child.pid if kind.spares_siblings else worker.pid
    began = time.monotonic()
    effect = kind.inject(stage, *victims) or kind.effect
    stage.faults.append(Fault(name, effect, began, time.monotonic(), pid))
