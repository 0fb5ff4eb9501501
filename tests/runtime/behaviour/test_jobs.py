import asyncio
import contextvars
import logging
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

import towline
from dev.processes import wait_until
from towline.store import run_sync


def test_a_job_runs_once_and_leaves_nothing_behind(app, note, ran, keyspace):
    receipt = note.enqueue("a")
    assert receipt.created
    assert app.drain() == 1
    assert app.drain() == 0
    assert ran == ["a"]
    assert keyspace.lasting() == []


async def test_the_async_twins_do_the_same(app, note, ran):
    loop = asyncio.get_running_loop()

    @app.job
    async def on_my_loop():
        await asyncio.sleep(0)
        ran.append(asyncio.get_running_loop() is loop)

    await note.aenqueue(1)
    await app.aenqueue(on_my_loop.bind())
    await app.aenqueue_many([note.bind(2)])
    assert await app.apending_count() == 3
    assert await app.ahas_due_jobs()
    assert await app.adrain() == 3
    assert ran == [1, True, 2]
    await app.aclose()


def test_a_job_knows_itself(app, ran):
    @app.job(name="mail.send", queue="mail")
    def send():
        job = towline.current()
        ran.append((job.id, job.name, job.queue, job.attempt, job.batch, job.chain, job.failure))

    receipt = send.enqueue()
    app.drain()
    assert ran == [(receipt.id, "mail.send", "mail", 1, None, None, None)]
    with pytest.raises(LookupError, match="outside a job"):
        towline.current()


def test_a_job_gets_one_try_by_default_and_is_kept_with_its_error(app, step, ran, broken):
    broken.add("a")
    receipt = step.enqueue("a")
    app.drain()
    (failed,) = app.failed.list()
    assert ran == ["a"]
    assert (failed.failure.id, failed.failure.error) == (receipt.id, "RuntimeError: a broke")
    assert failed.arguments == b'{"name":"a"}'
    assert "in step" in failed.traceback


def test_a_failed_job_can_be_retried_or_forgotten(app, step, ran, broken, keyspace):
    broken.update("ab")
    a, b = step.enqueue("a"), step.enqueue("b")
    app.drain()
    broken.clear()
    app.failed.retry(a.id)
    app.failed.forget(b.id)
    app.drain()
    assert ran == ["a", "b", "a"]
    assert app.failed.list() == ()
    with pytest.raises(towline.NotFound):
        app.failed.retry(b.id)


def test_a_failed_job_expires_after_30_days(app, step, broken, keyspace):
    broken.add("a")
    step.enqueue("a")
    app.drain()
    keyspace.pass_time(29 * 86400)
    app.drain()
    assert len(app.failed.list()) == 1
    keyspace.pass_time(86401)
    app.drain()
    assert keyspace.lasting() == []


def test_the_last_backoff_repeats(app, ran, keyspace):
    @app.job(tries=4, backoff=[100, timedelta(seconds=500)])
    def flaky():
        ran.append(towline.current().attempt)
        raise OSError

    flaky.enqueue()
    waits = []
    while app.drain():
        waits += [round(wait, -2) for wait in keyspace.delays()]
        keyspace.skip_delays()
    assert (ran, waits) == ([1, 2, 3, 4], [100, 500, 500])
    assert app.failed.list()[0].failure.attempts == 4


def test_release_is_free_and_fail_is_final(app, ran):
    @app.job(tries=2)
    def picky():
        ran.append(towline.current().attempt)
        raise towline.Release() if len(ran) < 4 else towline.Fail("no such account")

    picky.enqueue()
    app.drain()
    assert ran == [1, 1, 1, 1]
    assert app.failed.list()[0].failure.error == "no such account"


@pytest.mark.parametrize(
    ("error", "reason"), [(towline.Release(delay=61), "RetryForExceeded"), (OSError(), "Exception")]
)
def test_retry_for_bounds_waits_and_retries(app, error, reason):
    @app.job(tries=10, backoff=61, retry_for=60)
    def late():
        raise error

    late.enqueue()
    app.drain()
    assert app.pending_count() == 0
    assert app.failed.list()[0].failure.reason == reason


def test_system_exit_is_an_ordinary_error(app, ran):
    @app.job(tries=2)
    async def leave():
        ran.append(1)
        sys.exit(3)

    leave.enqueue()
    assert app.drain() == 2
    assert app.failed.list()[0].failure.error == "SystemExit: 3"


def test_failure_hooks_see_only_final_failures_and_cannot_break_them(app, ran):
    @app.job(tries=2)
    def doomed():
        raise KeyError("x")

    @app.on_failure
    def faulty(failure):
        raise RuntimeError

    @app.on_failure
    async def seen(failure):
        ran.append((failure.job, failure.attempts))

    doomed.enqueue()
    app.drain()
    assert ran == [("doomed", 2)]
    assert len(app.failed.list()) == 1


def test_a_password_in_an_error_is_not_kept_or_logged(app, caplog):
    @app.job
    def connect(url: str):
        raise OSError(f"cannot reach {url} \udc80")

    connect.enqueue("postgres://shop:hunter2@db/shop")
    app.drain()
    (failed,) = app.failed.list()
    assert "shop:***@db" in failed.failure.error
    assert "hunter2" not in f"{failed.failure}{failed.traceback}{caplog.text}"


def test_delayed_jobs_start_in_due_order_and_never_early(app, ran):
    @app.job
    def timed(due: float):
        ran.append((due, time.time()))

    now = time.time()
    timed.using(at=datetime.fromtimestamp(now + 0.6, UTC)).enqueue(now + 0.6)
    timed.using(delay=3600).enqueue(0)
    timed.using(at=datetime.fromtimestamp(now + 0.5, UTC)).enqueue(now + 0.5)
    wait_until(lambda: app.drain() is not None and len(ran) == 2, "both jobs")
    assert ran == sorted(ran)
    assert all(started >= due for due, started in ran)
    assert (app.has_due_jobs(), app.pending_count()) == (False, 1)


def test_a_full_queue_refuses_and_warns_once_for_each_episode(app, note, caplog):
    run_sync(app.client.blocking.queues.configure("default", max_pending=4))

    def fill_and_overflow():
        app.enqueue_many([note.bind(1)] * 3)
        for _ in range(2):
            with pytest.raises(towline.QueueFull, match="'default' holds 4 jobs"):
                note.enqueue(0)

    note.using(delay=3600).enqueue("counts too")
    with caplog.at_level(logging.WARNING):
        fill_and_overflow()
        assert len(caplog.records) == 1
        app.drain()
        fill_and_overflow()
        assert len(caplog.records) == 2


def test_many_jobs_that_do_not_all_fit_are_all_refused(app, note):
    run_sync(app.client.blocking.queues.configure("default", max_pending=1000))
    with pytest.raises(towline.QueueFull, match="Nothing was enqueued"):
        app.enqueue_many(note.bind(n) for n in range(1001))
    assert app.pending_count() == 0


def test_a_full_queue_still_takes_retries_and_callbacks(app, note, ran):
    run_sync(app.client.blocking.queues.configure("default", max_pending=1))

    @app.job(tries=2)
    def fill_up():
        if towline.current().attempt == 1:
            note.using(delay=3600).enqueue("filler")
            raise OSError
        ran.append("retried")

    app.enqueue(towline.Batch([fill_up.bind()], then=note.bind("then")))
    app.drain()
    assert ran == ["retried", "then"]


def test_a_suspended_queue_takes_jobs_and_gives_none(app, note):
    queues = app.client.blocking.queues
    run_sync(queues.configure("default", suspended=True))
    note.enqueue(1)
    assert app.drain() == 0
    run_sync(queues.configure("default"))
    assert app.drain() == 1


def test_an_unknown_job_goes_back_for_free_and_shows_in_status(app, ran, keyspace):
    app.enqueue(towline.Call("newer"))
    assert app.drain() == 0
    assert run_sync(app.client.blocking.queues.statuses())["default"].unknown_jobs == ("newer",)

    @app.job
    def newer():
        ran.append(towline.current().attempt)

    keyspace.skip_delays()
    app.drain()
    assert ran == [1]


def test_a_job_that_is_unknown_for_ten_minutes_fails(app, keyspace):
    since = int(time.time() - 601) * 1000
    keyspace.client.rpush(
        keyspace.key("queue:default:ready"), f'1\tid\t\tdefault\t{{"unknown_since":{since}}}\tgone\t{{}}'
    )
    app.drain("default")
    assert app.failed.list()[0].failure.reason == "UnknownJob"


@pytest.mark.parametrize(
    "garbage",
    [
        b"",
        b"\xff\x00 not a job",
        b"1\tid\t\tdefault\t{oops\tnote\t{}",
        b'1\tid\t\tdefault\t{"tries":"x"}\tnote\t{}',
        b"1\tid\t\telsewhere\t\tnote\t{}",
        b"1\tid\t\tdefault\t\tnote\t{oops",
    ],
)
def test_a_garbled_entry_fails_alone_and_is_kept(app, note, ran, keyspace, garbage):
    note.enqueue("before")
    keyspace.client.rpush(keyspace.key("queue:default:ready"), garbage)
    note.enqueue("after")
    app.drain()
    assert ran == ["before", "after"]
    (failed,) = app.failed.list()
    assert garbage.endswith(failed.arguments)


def test_a_job_does_not_see_the_context_of_the_one_before(app, ran):
    tenant = contextvars.ContextVar("tenant", default=None)

    @app.job
    def leak(name: str):
        ran.append(tenant.get())
        tenant.set(name)

    app.enqueue_many([leak.bind("a"), leak.bind("b")])
    app.drain()
    assert ran == [None, None]
