"""The guarantees, each as a function that yields its violations."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from chaos.duties import Duty, duties
from chaos.history import History
from chaos.journal import Run
from chaos.orders import Group, Jobs, Order, groups_in, jobs_in, token_of, tokens_in
from towline.execution.policy import LOST_CRASHES

CLOCK_DRIFT = 0.005  # between Redis's clock and the journals', over one delay

Violations = Iterator[str]


def nothing_lost(history: History) -> Violations:
    """Every acknowledged job ran to its end, or is kept as failed for a good reason."""
    for enqueue, jobs, duty in duties(history):
        for token in jobs.tokens:
            reason, failed_at = history.aftermath.failures.get(token, (None, 0))
            if reason == "WorkerLost" and history.crashes_between(enqueue.began, failed_at) >= LOST_CRASHES:
                continue
            if reason and (jobs.kind, reason) != ("failing", "Failed"):
                yield f"{token} ({jobs.kind}) failed as {reason}: {history.runs_of(token)}"
            elif duty is Duty.MUST and not _finishes(jobs, history.runs_of(token)):
                yield f"{token} ({jobs.kind}) never ran to its end: {enqueue}, {history.runs_of(token)}"
            elif duty is Duty.MUST and jobs.kind == "failing" and not reason:
                yield f"{token} failed, and is not among the failed jobs"


def nothing_uncalled_for(history: History) -> Violations:
    """No refused or cancelled job ran, no duplicate, no step after a broken one and no wrong callback."""
    for enqueue, jobs, duty in duties(history):
        runs_of = history.runs_of if enqueue.answer == "refused" else history.kept_runs
        if enqueue.answer == "cancelled":  # a run that a fault cut short may have come before
            runs_of = history.sure_runs
        for token in jobs.tokens if duty is Duty.NEVER else ():
            if runs := runs_of(token):
                yield f"{token} ({jobs.kind}) must not run: {enqueue}, {runs}"


def reruns_explained(history: History) -> Violations:
    """Each rerun has a fault that explains it."""
    for jobs in _all_jobs(history):
        if jobs.kind != "callback":
            yield from _repeats(history, jobs.tokens, jobs.attempts)


def callbacks_once(history: History) -> Violations:
    """Each callback was enqueued once."""
    for jobs in _all_jobs(history):
        if jobs.kind == "callback":
            yield from _repeats(history, jobs.tokens)


def ticks_once(history: History) -> Violations:
    """Each tick was enqueued once, and none was skipped."""
    for name, status in history.aftermath.schedules.items():
        ran = [int(token.rpartition(".")[2]) for token in history.runs if token.startswith(f"{name}.")]
        if status.skips or not (ran and status.last_tick):
            yield f"The schedule {name} ran {len(ran)} ticks: {status}"
            continue
        last = max(*ran, int(status.last_tick.timestamp()))
        tokens = [token_of(name, second) for second in range(min(ran), last + 1)]
        yield from (f"{token} never ran to its end" for token in tokens if not _ends(history.runs_of(token)))
        yield from _repeats(history, tokens)


def counts_add_up(history: History) -> Violations:
    """Each group's counts agree with what its jobs did."""
    for enqueue, order in history.enqueues:
        if not (enqueue.id and (status := history.aftermath.groups.get(enqueue.id))):
            continue
        failed = surely = perhaps = 0
        for jobs in jobs_in(order):
            for token in jobs.tokens:
                if token in history.aftermath.failures:
                    failed += 1
                elif jobs.kind != "failing":
                    surely += _finishes(jobs, history.sure_runs(token))
                    perhaps += _finishes(jobs, history.runs_of(token))
        exact = (status.total, status.pending, status.failed) == (order.size, 0, failed)
        if not (exact and surely <= status.succeeded <= perhaps):
            seen = f"{order.size} jobs, {surely} to {perhaps} succeeded, {failed} failed"
            yield f"{order.name} had {seen}, and its status is {status}"


def results_counted(history: History) -> Violations:
    """Each kept result is that of the attempt that was counted."""
    for enqueue, order in history.enqueues:
        if order.kind == "kept" and enqueue.id and enqueue.id not in history.aftermath.evicted:
            token, result = token_of(order.name, 0), history.aftermath.results.get(enqueue.id)
            runs = history.sure_runs(token) or history.runs_of(token)
            if not any(
                result and run.pid == result[0] and run.began <= result[1] + 1e-6 <= (run.ended or 0) + 2e-6
                for run in runs
            ):
                yield f"{token} has the result {result}: {history.runs_of(token)}"


def locks_exclusive(history: History) -> Violations:
    """No two jobs held one lock at once, while their workers' heartbeats reached Redis."""
    holds: dict[tuple[str, int | None], list[_Hold]] = defaultdict(list)
    for enqueue, order in history.enqueues:
        for jobs in jobs_in(order):
            for token in jobs.tokens if jobs.key is not None else ():
                runs = history.kept_runs(token)
                spans = [(run.began, _held_until(history, run)) for run in runs]
                if jobs is order and jobs.kind == "unique" and enqueue.answer == "acknowledged":
                    # It took its lock at the enqueue, and keeps it through retries and crashes.
                    spans.append((enqueue.ended, min(_ends(history.runs_of(token)), default=0)))
                holds[jobs.kind, jobs.key] += (_Hold(*span, token) for span in spans if span[0] < span[1])
    for lock, held in holds.items():
        latest = _Hold(0, 0, "")
        for hold in sorted(held):
            if hold.since < latest.until and hold.token != latest.token:
                yield f"The lock {lock} had two holders: {latest} and {hold}"
            latest = max(latest, hold, key=lambda each: each.until)


def order_kept(history: History) -> Violations:
    """No delayed job started early, and no step or callback before the jobs that it waits for."""
    for enqueue, order in history.enqueues:
        delay = order.delay if isinstance(order, Jobs) else 0
        if delay and (waited := _first_start(history, order) - enqueue.began) < delay - CLOCK_DRIFT:
            yield f"{order.name} started after {waited:.3f} s, and its delay is {delay:.3f} s"
        for group in groups_in(order):
            for before, after in _sequences(group):
                if _first_start(history, after) < _last_end(history, before):
                    yield f"{after.name} started before {before.name} had ended"


def groups_finished(history: History) -> Violations:
    """Every batch and chain finished, and the queue drained."""
    yield from history.aftermath.unfinished
    for enqueue, order in history.enqueues:
        if isinstance(order, Group) and enqueue.id and enqueue.id not in history.aftermath.evicted:
            status = history.aftermath.groups.get(enqueue.id)
            if not (status and status.finished):
                yield f"{order.name} has not finished: {status}"


def nothing_leaked(history: History) -> Violations:
    """No key outlasts its expiry, and no process its worker."""
    yield from history.aftermath.leaks


def counters_match(history: History) -> Violations:
    """`towline check` finds nothing wrong, and no script has failed."""
    yield from history.aftermath.miscounts


CHECKS: dict[str, Callable[[History], Violations]] = {
    "lost": nothing_lost,
    "uncalled": nothing_uncalled_for,
    "reruns": reruns_explained,
    "callbacks": callbacks_once,
    "ticks": ticks_once,
    "counts": counts_add_up,
    "results": results_counted,
    "locks": locks_exclusive,
    "order": order_kept,
    "finished": groups_finished,
    "leaks": nothing_leaked,
    "recount": counters_match,
}


def violations(history: History) -> dict[str, list[str]]:
    return {name: list(check(history)) for name, check in CHECKS.items()}


class _Hold(NamedTuple):
    since: float
    until: float
    token: str


def _all_jobs(history: History) -> Iterator[Jobs]:
    for _, order in history.enqueues:
        yield from jobs_in(order, callbacks=True)


def _repeats(history: History, tokens: Iterable[str], attempts: int = 1) -> Violations:
    for token in tokens:
        runs = history.runs_of(token)
        if any(run.attempt > attempts for run in runs):
            yield f"{token} spent a try that no exception or timeout called for: {runs}"
        if len(runs) < 2:
            continue
        sure = [run.attempt for run in history.sure_runs(token)]
        if len({run.job_id for run in runs}) > 1:
            yield f"{token} was enqueued more than once: {runs}"
        elif len(sure) > len(set(sure)):
            yield f"{token} ran again with no fault to explain it: {runs}"


def _ends(runs: Iterable[Run]) -> list[float]:
    return [run.ended for run in runs if run.ended]


def _finishes(jobs: Jobs, runs: Iterable[Run]) -> bool:
    return any(run.ended and run.attempt == jobs.attempts for run in runs)


def _held_until(history: History, run: Run) -> float:
    ending = history.ending_of(run)
    return min(run.ended or math.inf, ending.began if ending else math.inf)


def _sequences(group: Group) -> Iterator[tuple[Order, Order]]:
    """Pairs of which the first must end before the second starts."""
    if group.kind == "chain":
        yield from itertools.pairwise(group.members)
    callbacks = group.callbacks
    for role in callbacks.keys() - {"catch"}:
        yield from ((member, callbacks[role]) for member in group.members)
    if last := callbacks.pop("finally", None):
        yield from ((callback, last) for callback in callbacks.values())


def _first_start(history: History, order: Order) -> float:
    return min(
        (run.began for token in tokens_in(order) for run in history.kept_runs(token)), default=math.inf
    )


def _last_end(history: History, order: Order) -> float:
    return max((end for token in tokens_in(order) for end in _ends(history.sure_runs(token))), default=0)
