from datetime import UTC, datetime, timedelta

import pytest

import towline
from dev.keyspace import counts


def test_interrupted_since_counts_an_interrupt_at_or_after_the_time(app):
    before = datetime.now(UTC)
    assert not app.interrupted_since(before)

    app.interrupt()

    assert app.interrupted_since(before)
    assert not app.interrupted_since(datetime.now(UTC) + timedelta(milliseconds=1))
    with pytest.raises(ValueError, match="not an aware datetime"):
        app.interrupted_since(before.replace(tzinfo=None))


def test_a_checkpoint_hands_the_job_back_for_free_and_the_next_run_goes_on(app, ran):
    @app.job
    def sync():
        job = towline.current()
        ran.append((job.attempt, job.interrupted))
        if len(ran) == 1:
            app.interrupt()
        try:
            job.checkpoint()
        except Exception:
            ran.append("swallowed")
        ran.append("done")

    sync.enqueue()
    app.drain(raise_errors=True)

    assert ran == [(1, False), (1, False), "done"]


def test_a_checkpoint_skips_a_member_of_a_cancelled_batch_and_not_its_callback(app, ran):
    @app.job
    def work(name: str):
        job = towline.current()
        job.batch.cancel()
        job.checkpoint()
        ran.append(name)

    batch = app.enqueue(towline.Batch([work.bind("member")], finally_=work.bind("finally")))
    app.drain(raise_errors=True)

    assert ran == ["finally"]
    assert counts(batch) == (0, 0, 1)


async def test_an_interrupt_has_async_twins(app):
    before = datetime.now(UTC)
    assert not await app.ainterrupted_since(before)

    await app.ainterrupt()

    assert await app.ainterrupted_since(before)
