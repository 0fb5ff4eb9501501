"""The worker's side of the store, driven by hand."""

import pytest

from dev.processes import wait_until
from tests.runtime.store.by_hand import Worker
from towline import Batch, Call, Failure
from towline.model.claims import Outcome
from towline.store import run_sync


@pytest.fixture
def ids(app):
    return [receipt.id.encode() for receipt in app.enqueue_many([Call("any")] * 4)]


def test_a_repeated_fetch_gets_the_same_claims(app, ids):
    worker = Worker(app, "a")
    for again in (False, True):
        assert [claim.id for claim in worker.fetch(2, again=again).claims] == ids[:2]
    assert app.pending_count() == 2


def test_a_silent_workers_jobs_go_to_the_head_and_its_results_change_nothing(app):
    batch = app.enqueue(Batch([Call("any")]))
    app.enqueue_many([Call("any"), Call("later")])
    silent, alive = Worker(app, "silent"), Worker(app, "alive")
    claims = silent.fetch(2).claims
    wait_until(lambda: alive.beat() and app.pending_count() == 3, "the reaping")

    assert silent.fetch(1, succeeded=claims).lost
    assert not silent.beat()
    assert batch.status().succeeded == 0
    back = alive.fetch(2).claims
    assert {claim.id: claim.headers["crashes"] for claim in back} == {claim.id: 1 for claim in claims}


def test_a_worker_cannot_settle_anothers_claim(app):
    batch = app.enqueue(Batch([Call("any")]))
    claims = Worker(app, "owner").fetch(1).claims
    Worker(app, "other").fetch(succeeded=claims)
    assert batch.status().pending == 1


def test_nobody_is_reaped_right_after_a_gap_in_all_heartbeats(app, ids):
    first, second = Worker(app, "first"), Worker(app, "second")
    first.fetch(1)
    statuses = app.client.blocking.workers.statuses
    wait_until(lambda: not any(worker.alive for worker in run_sync(statuses())), "both to fall silent")
    assert second.beat()
    assert first.beat()
    assert app.pending_count() == 3


def test_one_call_moves_a_bounded_number_of_bytes(app):
    app.enqueue_many([Call("any", b'{"x":"%b"}' % (b"x" * 1_000_000))] * 12)
    result = Worker(app, "a").fetch(1000)
    assert (len(result.claims), result.exhausted) == (5, False)


def test_only_the_newest_thousand_failures_keep_a_traceback(app, keyspace):
    app.enqueue_many([Call("any")] * 1100)
    worker = Worker(app, "a", retry_after=60)
    while claims := worker.fetch(200).claims:
        failures = [Failure(claim.id.decode(), "any", "default", "{}", "Exception", "x") for claim in claims]
        outcomes = [Outcome("failed", failure=failure, traceback="trace") for failure in failures]
        worker.fetch(outcomes=list(zip(claims, outcomes, strict=True)))
    failed = app.failed.list(limit=2000)
    assert [job.traceback for job in failed] == ["trace"] * 1000 + [None] * 100


def test_a_waiting_job_takes_under_100_bytes(app, note, keyspace):
    app.enqueue_many(map(note.bind, range(10_000)))
    assert sum(keyspace.client.memory_usage(keyspace.key(name), 0) for name in keyspace.names()) < 1_000_000


def test_jobs_that_need_the_same_two_locks_do_not_pass_them_crosswise_for_ever(app):
    """Both locks have a line, and two workers keep in step, which is the worst case."""
    app.enqueue_many([Call("any")] * 6)
    worker = Worker(app, "a", retry_after=60)
    first, second, *rest = worker.fetch(6).claims
    assert worker.take(first, "outer")
    assert worker.take(second, "inner")
    parked = [Outcome("parked", limit=lock) for lock in ["outer", "inner"] * 2]
    worker.fetch(outcomes=list(zip(rest, parked, strict=True)))
    claims, done = worker.fetch(2, [first, second]).claims, 0
    for _ in range(20):
        outcomes = {}
        for lock in ("outer", "inner"):
            for claim in claims:
                if claim not in outcomes and not worker.take(claim, lock):
                    outcomes[claim] = Outcome("parked", limit=lock)
        finished = [claim for claim in claims if claim not in outcomes]
        done += len(finished)
        claims = worker.fetch(2, finished, list(outcomes.items())).claims
    assert done == 4
