"""A drain that settles short jobs many to a call, since a call to memory:// takes longer than such a job."""

import contextlib
import time
from collections.abc import Iterator, Sequence

from towline.app import App
from towline.claims import UNSTARTED, Claim, Outcome
from towline.cli import application
from towline.errors import TowlineError
from towline.execution.drain import Drain
from towline.execution.loop import start_loop
from towline.store import Offer, run_sync

WINDOW_SECONDS = 0.02
WIDEST_WINDOW = 256


@contextlib.contextmanager
def started(app: App) -> Iterator[Drain]:
    """Between the application's startup and shutdown hooks. Its `run` may be called again and again."""
    loop = start_loop()
    drain = _WindowedDrain(app.registry, app.client, loop, queues=(), raise_errors=False)
    try:
        with application.users_code("The application does not start"):
            drain.hooks.startup()
        try:
            yield drain
        finally:
            drain.hooks.shutdown()
    finally:
        loop.call_soon_threadsafe(loop.stop)


class _WindowedDrain(Drain):
    def _run_due_jobs(self) -> int:
        ran, wanted = 0, 1
        succeeded, outcomes = list[bytes](), list[tuple[Claim, Outcome]]()
        while True:
            offer = Offer(self.site.worker, next(self._numbers), succeeded, outcomes, wanted=wanted)
            haul = run_sync(self._store.workers.exchange(offer))
            if haul.lost:
                raise TowlineError(
                    "This process was stopped for so long that it lost its jobs. Run it again."
                )
            if not haul.claims and haul.chores_due:
                run_sync(self._store.tidy())
            elif not haul.claims and haul.exhausted:
                return ran
            succeeded, outcomes, may_widen = self._work_through(haul.claims)
            ran += len(succeeded) + sum(outcome is not UNSTARTED for _, outcome in outcomes)
            wanted = min(2 * wanted, WIDEST_WINDOW) if may_widen else max(1, len(succeeded) // 2)

    def _work_through(self, claims: Sequence[Claim]) -> tuple[list[bytes], list[tuple[Claim, Outcome]], bool]:
        """Hands back the rest as soon as Redis should hear of something: a failure may cancel them."""
        succeeded: list[bytes] = []
        until = time.monotonic() + WINDOW_SECONDS
        for index, claim in enumerate(claims, start=1):
            outcome = self._attempt(claim)
            if not outcome:
                succeeded.append(claim.id)
            if outcome or self._may_hold_a_lock(claim) or time.monotonic() > until:
                rest = [(each, UNSTARTED) for each in reversed(claims[index:])]  # each goes to the front
                return succeeded, [(claim, outcome), *rest] if outcome else rest, False
        return succeeded, [], True

    def _may_hold_a_lock(self, claim: Claim) -> bool:
        return any(layer.is_gate for layer in self._jobs[claim.job].layers)
