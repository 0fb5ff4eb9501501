"""A worker whose every call a test makes."""

from towline.records import WorkerInfo
from towline.store import Offer, run_sync


class Worker:
    def __init__(self, app, name, retry_after=1, queues=("default",), home=""):
        self.name = name
        self.store = app.client.blocking
        self._retry_after = retry_after
        self._queues = queues
        self._home = home
        self._number = 0
        self.beat(joining=True)

    def beat(self, joining=False):
        info = WorkerInfo("pod", self._queues, home=self._home)
        return run_sync(self.store.workers.heartbeat(self.name, info, self._retry_after, joining=joining))

    def exchange(self, wanted=0, succeeded=(), outcomes=(), again=False):
        self._number += not again
        offer = Offer(
            self.name,
            self._number,
            [claim.id for claim in succeeded],
            outcomes,
            self._queues,
            wanted,
            home=self._home,
        )
        return run_sync(self.store.workers.exchange(offer))

    def take_lock(self, claim, name, unique=False):
        return run_sync(self.store.locks.take(self.name, claim.id.decode(), name, unique=unique))

    def crash(self, running):
        run_sync(self.store.workers.retire(self.name, {claim.id.decode(): "crashed" for claim in running}))
