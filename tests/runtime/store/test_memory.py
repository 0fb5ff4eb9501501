"""Nothing that workers do fills Redis, and the namespace that does is refused first."""

import asyncio
import contextlib

import pytest
import redis

import towline
from dev.servers import Valkey
from tests.runtime.store.by_hand import Worker
from towline import Batch, Call, Chain, Range
from towline.admin import overview
from towline.model.claims import Outcome
from towline.store import run_sync

MIB = 1 << 20
LIMIT = 16 * MIB


@pytest.fixture
def server(tmp_path):
    with Valkey(tmp_path, maxmemory=LIMIT) as server:
        yield server


@pytest.fixture
def url(server):
    return server.url


@pytest.fixture
def used(server):
    with redis.Redis.from_url(server.url) as client:
        yield lambda: client.info("memory")["used_memory"]


def fill(app, call):
    """Returns how many went in, and the refusal."""
    for count in range(0, 10**7, 500):
        try:
            app.enqueue_many([call] * 500)
        except towline.RedisFull as error:
            return count, str(error)
    raise AssertionError


def work(app, outcome_of, until=lambda: False):
    """Settles claims until there are none, and returns how many."""
    worker, claims, count = Worker(app, "a", retry_after=600), [], 0
    while not until():
        result = worker.fetch(200, outcomes=[(claim, outcome_of(claim)) for claim in claims])
        claims, count = result.claims, count + len(result.claims)
        if result.exhausted and not claims:
            break
    worker.crash([])
    return count


def failed(claim):
    failure = towline.Failure(
        claim.id.decode(), "job", "default", "{}", "Exception", "OSError: down", 1, "pod"
    )
    return Outcome("failed", failure=failure, traceback="Traceback\n" * 50)


def warnings(app):
    return {each.reason: each.message for each in run_sync(overview.take(app.client.blocking, 1)).warnings}


def test_the_namespace_that_fills_redis_is_refused_and_a_small_one_is_not(app, url, used):
    _, refusal = fill(app, Call("job", b'{"text":"%b"}' % (b"x" * 200)))

    assert 0.7 * LIMIT < used() < 0.9 * LIMIT
    assert "waiting jobs" in refusal
    assert "towline purge" in warnings(app)["RedisFull"]
    for refused in (Call("job", b'{"text":"%b"}' % (b"x" * 500_000)), Batch([Call("job")] * 5000)):
        for _ in range(20):
            with pytest.raises((towline.RedisFull, towline.OutcomeUnknown)):
                app.enqueue(refused)
    assert len(towline.App(url, "small").enqueue_many([Call("job")] * 1000)) == 1000


async def test_of_groups_that_share_a_call_only_those_that_are_written_are_confirmed(app, used):
    call = Call("job", b'{"text":"%b"}' % (b"x" * 10_000))

    results = await asyncio.gather(*(app.aenqueue(Chain(call)) for _ in range(3000)), return_exceptions=True)

    refused = [each for each in results if isinstance(each, towline.RedisFull)]
    assert 0 < len(refused) < 3000
    assert await app.apending_count() == 3000 - len(refused)


def test_failed_jobs_take_little_more_than_they_did_while_they_waited(app, used):
    empty = used()
    app.enqueue_many([Call("job", b'{"order_id":123456}')] * 50_000)
    waiting = used() - empty

    assert work(app, failed) == 50_000
    assert used() - empty < waiting + 110 * 50_000
    assert app.enqueue(Call("job")).created
    assert len(app.failed.list(limit=60_000)) == 50_000


@pytest.mark.parametrize("outcome_of", [failed, lambda _: Outcome("delayed", 600, {"tries": 1})])
def test_a_full_backlog_that_cannot_succeed_stops_short_of_the_limit_and_none_is_lost(app, used, outcome_of):
    count, _ = fill(app, Call("job"))

    work(app, outcome_of)

    (queue,) = run_sync(app.client.blocking.queues.statuses()).values()
    assert used() < 0.97 * LIMIT
    assert (queue.pending + queue.failed, queue.runnable > 0) == (count, True)


def test_a_range_whose_members_all_fail_stops_short_of_the_limit(app, used):
    app.enqueue(Batch([Range(Call("job"), 1, 5_000_000)], allow_failures=True))
    work(app, failed)
    assert used() < 0.97 * LIMIT
    assert "towline" in warnings(app)["RedisFull"]


def test_a_batch_that_was_too_large_gives_its_memory_back(app, used):
    with contextlib.suppress(towline.OutcomeUnknown):
        app.enqueue(Batch([Call("job", b'{"text":"%b"}' % (b"x" * 1000))] * 20_000))
    assert used() > LIMIT / 2
    app.drain()
    assert used() < LIMIT / 3


@pytest.mark.slow
def test_ten_times_the_memory_in_jobs_batches_and_chains_goes_through_and_history_makes_way(app, used):
    call, sent = Call("job", b'{"text":"%b"}' % (b"x" * 2000)), 0
    first = app.enqueue(Batch([call]))
    while sent < 10 * LIMIT:
        app.enqueue_many([call] * 400)
        for _ in range(40):
            last = app.enqueue(Batch([Chain(call), Chain(call), Chain(call)], then=call))
            app.enqueue(Chain(call, call, call))
        sent += work(app, lambda _: Outcome("succeeded")) * len(call.arguments)
        assert used() < 0.8 * LIMIT

    assert (last.status().complete, warnings(app)) == (True, {})
    with pytest.raises(towline.NotFound):
        first.status()
