"""However a job is wrapped, and whatever it raises, it ends the way that it meant to."""

import asyncio
import contextlib
import functools
import logging
import os
import sys

import pytest

import towline
from dev.keyspace import counts


async def raising(*errors):
    async def task(error):
        raise error

    async with asyncio.TaskGroup() as group:
        for error in errors:
            group.create_task(task(error))


def passes_through(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def forgets_to_await(function):
    async def wrapper():
        return function()

    return wrapper


def runs_its_own_loop(function):
    return functools.wraps(function)(lambda: asyncio.run(function()))


def test_a_checkpoint_in_a_task_group_hands_the_job_back(app, ran):
    @app.job
    async def sync():
        async def page():
            towline.current().checkpoint()

        ran.append(towline.current().attempt)
        if len(ran) == 1:
            await app.ainterrupt()
        async with asyncio.TaskGroup() as group:
            group.create_task(page())
            group.create_task(page())

    sync.enqueue()
    app.drain(raise_errors=True)
    assert ran == [1, 1]


@pytest.mark.parametrize(
    ("errors", "reasons", "waiting"),
    [
        ([towline.Release(60), towline.Release(60)], [], 1),
        ([towline.Release(60), ExceptionGroup("nested", [towline.Fail("no")])], ["Failed"], 0),
        ([towline.Release(60), OSError("down")], ["Exception"], 0),
    ],
)
def test_the_weightiest_error_of_a_task_group_decides(app, errors, reasons, waiting):
    app.job(name="fan")(lambda: raising(*errors)).enqueue()
    app.drain()
    assert ([job.failure.reason for job in app.failed.list()], app.pending_count()) == (reasons, waiting)


@pytest.mark.parametrize("decorator", [passes_through, forgets_to_await, runs_its_own_loop])
@pytest.mark.parametrize("middleware", [[], [lambda job: contextlib.nullcontext()]])
def test_an_async_job_runs_whatever_its_decorator_hides(app, ran, decorator, middleware):
    async def body():
        await asyncio.sleep(0)
        ran.append(towline.current().name)

    app.job(name="hidden", middleware=middleware)(decorator(body)).enqueue()
    app.drain(raise_errors=True)
    assert ran == ["hidden"]


def test_a_hidden_async_job_may_have_async_middleware(app, ran):
    @contextlib.asynccontextmanager
    async def around(job):
        ran.append("in")
        yield
        ran.append("out")

    @app.job(middleware=[around])
    @passes_through
    async def body():
        ran.append("body")

    body.enqueue()
    app.drain(raise_errors=True)
    assert ran == ["in", "body", "out"]


def test_hidden_generators_and_callable_objects_run(app, ran):
    def plain():
        yield ran.append("generator")

    async def on_loop():
        yield ran.append("async generator")

    class Task:
        async def __call__(self):
            ran.append("object")

    app.enqueue_many(
        app.job(body).bind() for body in (passes_through(plain), passes_through(on_loop), Task())
    )
    app.drain(raise_errors=True)
    assert ran == ["generator", "async generator", "object"]


@pytest.mark.parametrize("base", [Exception, towline.Fail])
def test_an_error_that_cannot_be_printed_fails_only_its_job(app, note, ran, base):
    class Odd(base):
        __notes__ = property(lambda self: sys.exit(1))

        def __str__(self):
            raise asyncio.CancelledError

    @app.job
    def odd():
        raise Odd

    app.enqueue_many([odd.bind(), note.bind("next")])
    app.drain()
    assert (ran, [job.failure.error for job in app.failed.list()]) == (["next"], ["Odd"])


def test_the_cause_of_a_release_is_logged_and_kept(app, caplog, keyspace):
    @app.job(retry_for=100)
    def poll(delay: int):
        raise towline.Release(delay) from ConnectionError("the supplier is down")

    app.enqueue_many([poll.bind(60), poll.bind(600)])
    app.drain()

    (failed,) = app.failed.list()
    assert "the supplier is down" in failed.failure.error
    assert "ConnectionError" in failed.traceback
    assert [record.levelno for record in caplog.records if "the supplier" in record.getMessage()] == [
        logging.WARNING,
        logging.ERROR,
    ]


@pytest.mark.parametrize("role", ["then", "finally_"])
def test_a_retry_forgets_the_failure_of_the_callback_that_it_mends(app, step, broken, role):
    broken.add("callback")
    inner = towline.Batch([step.bind("member")], **{role: step.bind("callback")})
    batch = app.enqueue(towline.Batch([inner], allow_failures=True, finally_=step.bind("callback")))
    app.drain()
    assert len(app.failed.list()) == 2

    broken.clear()
    batch.retry()
    app.drain()

    assert (batch.status().complete, counts(batch), app.failed.list()) == (True, (1, 0, 0), ())


def test_an_interrupt_from_before_the_clock_stepped_back_stops_no_job_and_a_new_one_does(app, ran, keyspace):
    @app.job
    def sync():
        ran.append(towline.current().interrupted)
        app.interrupt()
        ran.append(towline.current().interrupted)

    keyspace.client.hset(keyspace.key("signals"), "interrupt", (keyspace.client.time()[0] + 300) * 1000)
    sync.enqueue()
    app.drain(raise_errors=True)
    assert ran == [False, True]


def test_a_forked_process_can_drain_async_jobs(tenant_url, namespace):
    app = towline.App(tenant_url, namespace)
    job = app.job(name="nap")(lambda: asyncio.sleep(0))
    app.drain()
    job.enqueue()
    if (child := os.fork()) == 0:
        os._exit(app.drain())
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
