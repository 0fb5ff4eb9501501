"""Copies groups' statuses and jobs' results out of Redis, which evicts them when it is full."""

import json
from pathlib import Path

from chaos import journal
from chaos.orders import Group, order_for
from towline.model.records import GroupStatus
from towline.store import Store, run_sync


class Archive:
    def __init__(self, seed: int, folder: Path) -> None:
        self.groups: dict[str, GroupStatus] = {}
        self.results: dict[str, tuple[int, float]] = {}
        self.evicted: set[str] = set()  # ids that ended and went while Redis was full
        self._seed = seed
        self._folder = folder

    def read(self, store: Store) -> set[str]:
        """Returns the ids that neither it nor Redis has."""
        ordered = {
            each.id: order_for(self._seed, each.order)
            for each in journal.read_enqueues(self._folder)
            if each.id
        }
        group_ids = {key for key, order in ordered.items() if isinstance(order, Group)}
        statuses = run_sync(store.groups.statuses(sorted(group_ids - self.groups.keys())))
        self.groups |= {key: status for key, status in statuses.items() if status.finished}
        missing = group_ids - self.groups.keys() - statuses.keys()
        for job_id, order in ordered.items():
            if order.kind == "kept" and job_id not in self.results:
                if (ending := run_sync(store.jobs.look_up(job_id))) and ending.result:
                    self.results[job_id] = json.loads(ending.result)["result"]
                elif not ending or ending.status.has_ended:
                    missing.add(job_id)
        return missing
