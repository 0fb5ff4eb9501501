"""The child's talk with Redis: each exchange settles what has ended and claims what comes next."""

import dataclasses
import itertools
import threading
import time
from collections.abc import Iterable

from towline.claims import UNSTARTED, Claim
from towline.errors import RedisError, RedisUnavailable
from towline.logs import logger
from towline.store import Haul, Offer, Store, run_sync
from towline.worker.slots import Slots
from towline.worker.table import SlotTable
from towline.worker.window import Window, take_all

SETTLE_INTERVAL = 0.01
POLL_INTERVAL = 1.0  # a wake-up is only a hint
WATCH_INTERVAL = 0.5  # for a cancel of a running job's group
# An idle worker leaves its next claim with Redis for this long, which saves a round trip when a job comes.
STANDING_CLAIM = 0.5
REDIS_TICK = 0.1  # by which Redis may overstay a wait
QUICK_JOB = 0.002
RETRY_PAUSE = 0.25
MOST_SETTLED = 1000  # in one exchange
MOST_OUTCOMES = 200


class ClaimsLost(Exception):
    """Redis took this worker for dead, and has given its jobs to others."""


class Pump:
    def __init__(
        self,
        store: Store,
        worker: str,
        home: str,
        queues: tuple[str, ...],
        window: Window,
        slots: Slots,
        table: SlotTable,
    ) -> None:
        self._store = store
        self._worker = worker
        self._home = home
        self._queues = queues
        self._window = window
        self._slots = slots
        self._table = table
        self._numbers = itertools.count(1)
        self._last_change: int | None = None
        self._stopping = False
        self._claim_at = 0.0  # when the queues may next have something
        self._watch_at = 0.0
        self._woken = False
        self._listen = threading.Event()
        self._solo: Claim | None = None  # waits for the pod to empty
        self._solo_running = False

    def stop(self) -> None:
        self._window.holds.add(self)
        self._stopping = True
        self._window.call_pump()

    def run(self) -> None:
        """Returns after `stop`, once every job that can end has ended and is settled."""
        threading.Thread(target=self._listen_for_work, name="towline-wake", daemon=True).start()
        window = self._window
        while True:
            now = time.monotonic()
            self._table.tick(now)
            was_idle = self._slots.idle  # read first: a slot stores its result before it is free
            self._hand_back(now)
            empty = was_idle and not (window.waiting or window.succeeded or window.outcomes)
            if empty and self._stopping:
                return
            if empty:
                self._turn_solo(now)
            self._slots.fill()
            wanted, watched = self._wanted(now), self._watched(now)
            has_news = window.succeeded or window.outcomes or self._woken or watched
            stands = empty and wanted and self._may_stand(now)
            if has_news or stands or (wanted and now >= self._claim_at):
                self._exchange(wanted, watched, STANDING_CLAIM if stands else 0)
                self._slots.fill()
                if empty and not self._slots.idle:
                    # Gives the slot the GIL at once. After a quick job it needs no listener either.
                    window.wait_for_call(QUICK_JOB)
                    continue
                if not window.waiting or len(window.waiting) <= window.low_water or self._backlogged:
                    continue
            window.wait_for_call(self._pause(wanted))

    @property
    def _backlogged(self) -> bool:
        return len(self._window.succeeded) >= MOST_SETTLED or len(self._window.outcomes) >= MOST_OUTCOMES

    @property
    def _has_work(self) -> bool:
        return not self._slots.idle or bool(self._window.succeeded or self._window.outcomes)

    def _wanted(self, now: float) -> int:
        ahead = self._window.ahead(now)
        self._window.low_water = ahead // 2 if ahead > 1 else -1
        if self._stopping or self._solo or self._solo_running:
            return 0
        return max(0, self._slots.free + ahead - len(self._window.waiting))

    def _may_stand(self, now: float) -> bool:
        """Not if a delayed job is about to be due, nor if the listener has the wake-up or would take it."""
        return (
            not (self._listen.is_set() or self._woken) and self._claim_at > now + STANDING_CLAIM + REDIS_TICK
        )

    def _watched(self, now: float) -> set[bytes]:
        if now < self._watch_at:
            return set()
        self._watch_at = now + WATCH_INTERVAL
        return _groups_of(self._slots.claims)

    def _pause(self, wanted: int) -> float:
        if self._window.waiting or self._stopping:
            return SETTLE_INTERVAL
        if not wanted:
            return self._watch_at - time.monotonic()
        self._listen.set()
        return min(self._claim_at, self._watch_at) - time.monotonic()

    def _hand_back(self, now: float) -> None:
        if not self._stopping:
            self._window.hand_back_stale(now)
            return
        if self._solo:
            self._window.outcomes.append((self._solo, UNSTARTED))
            self._solo = None
        self._window.hand_back(lambda _: True)

    def _turn_solo(self, now: float) -> None:
        """With the pod empty, starts the job that must run alone, or notes that it has ended."""
        self._solo_running = self._solo is not None
        if solo := self._solo:
            self._solo = None
            solo.delivery = dataclasses.replace(
                solo.delivery, redis_time=solo.delivery.redis_time_at(now), local_time=now
            )
            self._window.waiting.append(solo)

    def _exchange(self, wanted: int, watched: set[bytes], wait: float) -> None:
        window = self._window
        self._woken = False
        outcomes = take_all(window.outcomes, MOST_OUTCOMES)
        failed = [claim for claim, _ in outcomes if claim in window.holds]
        if failed:
            watched |= _groups_of([*window.waiting.copy(), *failed])
        watched |= window.cancelled  # a retry undoes a cancel
        succeeded = take_all(window.succeeded, MOST_SETTLED)
        offer = Offer(
            self._worker,
            next(self._numbers),
            succeeded,
            outcomes,
            self._queues,
            wanted,
            list(watched),
            self._home,
            self._last_change,
        )
        haul = self._send(offer, wait)
        if succeeded or outcomes or haul.claims:
            self._last_change = offer.number
        window.cancelled = (
            haul.halted.intersection(_groups_of(self._slots.claims)) if haul.halted else haul.halted
        )
        if haul.halted:
            window.hand_back(lambda claim: claim.is_member and claim.group in haul.halted)
        window.holds.difference_update(failed)
        if haul.claims and haul.claims[-1].solo:
            self._solo = haul.claims.pop()
        window.add(haul.claims)
        if wanted:
            pause = POLL_INTERVAL if haul.next_due is None else min(POLL_INTERVAL, haul.next_due)
            self._claim_at = time.monotonic() + pause if haul.exhausted else 0
        else:
            self._claim_at = 0

    def _send(self, offer: Offer, wait: float) -> Haul:
        """Repeats the offer for as long as it takes, so no result is dropped."""
        for failures in itertools.count():
            try:
                haul = run_sync(self._store.workers.exchange(offer, wait))
                break
            except RedisError as error:
                if failures == 0 and not isinstance(error, RedisUnavailable):  # the supervisor reports those
                    logger.error("%s The worker keeps its results and tries again.", error)
                if self._stopping and not (offer.succeeded or offer.outcomes or self._has_work):
                    return Haul()  # whatever the offer may have claimed goes back with this life
                self._table.tick(time.monotonic())
                time.sleep(RETRY_PAUSE)
        if haul.lost:
            raise ClaimsLost
        return haul

    def _listen_for_work(self) -> None:
        while self._listen.wait():
            try:
                woken = run_sync(self._store.workers.wait_for_work(self._queues, self._home, POLL_INTERVAL))
            except RedisError:
                time.sleep(RETRY_PAUSE)
                continue
            self._woken |= woken
            self._listen.clear()
            self._window.call_pump()


def _groups_of(claims: Iterable[Claim]) -> set[bytes]:
    return {claim.group for claim in claims if claim.is_member}
