import asyncio
import contextlib
import itertools
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import redis

import towline
from dev.proxy import Proxy
from dev.servers import Valkey
from towline import Batch, Call
from towline.model.plans import Route
from towline.store import run_sync
from towline.store.linker import link

CALL = Call("note", b'{"what":1}')


@pytest.fixture
def proxy(shared_valkey):
    with Proxy(shared_valkey.port) as proxy:
        yield proxy


def every_other_script():
    turns = itertools.cycle([True, False])
    return lambda request: b"EVALSHA" in request and next(turns)


def test_a_lost_reply_neither_doubles_nor_drops_a_job(proxy, namespace):
    app, ran = towline.App(proxy.url, namespace), []
    note = app.job(name="note")(lambda what: ran.append(what))
    proxy.lose_reply = every_other_script()
    note.enqueue("single")
    asyncio.run(note.aenqueue("async"))
    batch = app.enqueue(Batch(map(note.bind, range(3)), then=note.bind("then")))
    batch.add(note.bind("added"))
    app.drain()
    assert ran == ["single", "async", 0, 1, 2, "added", "then"]
    assert proxy.lost > 10


def test_a_call_that_arrives_after_a_newer_one_is_refused(app, keyspace):
    app.enqueue(CALL)
    sha = link("queue.enqueue").sha

    def send(number):
        line = f"\tid{number}\t\tdefault\t\tnote\t{{}}"
        return keyspace.client.evalsha(sha, 1, keyspace.prefix, "{}", line, "sender", number, 0)

    assert [send(2), send(1), send(2)] == [b'{"taken":1}', b'{"outdated":true}', b'{"taken":1}']
    assert app.pending_count() == 2


def test_an_outdated_call_never_passes_for_a_success(app, keyspace):
    app.enqueue(CALL)
    (sender,) = (name for name in keyspace.names() if name.startswith("sender:"))
    keyspace.client.set(keyspace.key(sender), "1000 {}")
    with pytest.raises(towline.RedisError, match="a later call"):
        app.enqueue(CALL)


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_half_open_connection_is_replaced_within_the_call(proxy, namespace, is_async):
    app = towline.App(proxy.url, namespace)

    async def enqueue():
        return await app.aenqueue(CALL) if is_async else app.enqueue(CALL)

    await enqueue()
    with proxy.muting_open_connections():
        assert (await enqueue()).created
    assert app.pending_count() == 2


async def test_calls_that_wait_for_a_connection_share_the_outage(proxy, namespace):
    app = towline.App(proxy.url, namespace)
    proxy.silent = True

    errors = await asyncio.gather(*(app.aenqueue(CALL) for _ in range(320)), return_exceptions=True)

    assert all(isinstance(error, towline.RedisUnavailable) for error in errors)
    assert proxy.accepted < 32  # and not a turn of 3 s for each of the 320


def test_an_event_loop_that_is_closed_by_hand_leaves_no_socket(app):
    def enqueue_on_a_new_loop():
        with contextlib.closing(asyncio.new_event_loop()) as loop:
            loop.run_until_complete(app.aenqueue(CALL))

    enqueue_on_a_new_loop()
    before = psutil.Process().num_fds()
    for _ in range(20):
        enqueue_on_a_new_loop()
    assert psutil.Process().num_fds() <= before


def test_no_id_can_be_guessed_from_another(app, ran):
    @app.job
    def report(first: int = 0, last: int = 0):
        ran.append(towline.current().id)

    batch = app.enqueue(Batch([report.bind(), report.bind(), report.bind_range(1, 2)]))
    app.enqueue_many([report.bind(), report.bind()])
    app.drain()

    assert len({each[-16:-4] for each in [batch.id, *ran]}) == 7


def test_when_every_reply_is_lost_the_error_says_that_the_outcome_is_unknown(proxy, namespace, app):
    proxy.lose_reply = lambda request: b"EVALSHA" in request
    with pytest.raises(towline.OutcomeUnknown, match="outcome is unknown"):
        towline.App(proxy.url, namespace).enqueue(CALL)
    assert app.pending_count() == 1


async def test_a_silent_server_gives_an_error_within_seconds(proxy, namespace):
    app = towline.App(proxy.url + "?socket_timeout=0.5", namespace)
    await app.aenqueue(CALL)
    proxy.silent = True
    with pytest.raises(towline.OutcomeUnknown):
        await app.aenqueue(CALL)


def test_enqueue_says_that_redis_is_away_and_works_once_it_is_back(tmp_path):
    with Valkey(tmp_path, requirepass="hunter2") as server:
        app = towline.App(server.url.replace("://", "://:hunter2@"))
        app.enqueue(CALL)
        server.kill()
        with pytest.raises(towline.RedisUnavailable, match="nothing was written") as raised:
            app.enqueue(CALL)
        assert "hunter2" not in str(raised.value)
        server.start()
        assert app.enqueue(CALL).created


def test_a_wrong_password_or_namespace_is_refused_at_once(tenant_url, namespace):
    with pytest.raises(towline.RedisRefused, match="password"):
        towline.App(tenant_url.replace("secret", "wrong"), namespace).enqueue(CALL)
    with pytest.raises(towline.RedisRefused, match="TOWLINE_NAMESPACE"):
        towline.App(tenant_url, "other").enqueue(CALL)


def test_a_full_redis_refuses_jobs_and_can_still_be_drained(tmp_path):
    with Valkey(tmp_path) as server:
        app, ran = towline.App(server.url), []
        note = app.job(name="note")(lambda what: ran.append(what))
        app.enqueue(Batch(map(note.bind, range(3)), then=note.bind("then")))
        redis.Redis.from_url(server.url).config_set("maxmemory", 1)
        with pytest.raises(towline.RedisFull):
            note.enqueue("refused")
        app.drain()
        assert ran == [0, 1, 2, "then"]


def test_a_newer_format_is_left_alone(app, keyspace):
    keyspace.client.set(keyspace.key("format"), 99)
    with pytest.raises(towline.FormatMismatch, match="format 99"):
        app.enqueue(CALL)
    assert keyspace.names() == ["format"]


def test_forked_producers_share_no_connection_and_no_ids(app, note, ran):
    note.enqueue(0)
    children = [
        multiprocessing.get_context("fork").Process(target=lambda: [note.enqueue(1) for _ in range(50)])
        for _ in range(2)
    ]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert app.drain() == 101


def script_calls(keyspace):
    senders = (name for name in keyspace.names() if name.startswith("sender:"))
    return sum(int(keyspace.client.get(keyspace.key(name)).split()[0]) for name in senders)


async def test_concurrent_tasks_share_a_call_and_each_gets_its_own_answer(tenant_url, namespace, keyspace):
    app = towline.App(tenant_url, namespace, max_pending=300)
    unique = app.job(name="unique", unique=True)(lambda key: None)

    # So that the first task is not overtaken while it loads the script.
    await app.aenqueue(towline.Call("any", route=Route("other")))
    results = await asyncio.gather(*(unique.aenqueue(n // 2) for n in range(700)), return_exceptions=True)

    assert [each.created for each in results[:600]] == [True, False] * 300
    assert [each.id for each in results[:600:2]] == [each.id for each in results[1:600:2]]
    assert all(isinstance(each, towline.QueueFull) for each in results[600:])
    assert (await app.apending_count("default"), script_calls(keyspace) < 6) == (300, True)


async def test_concurrent_groups_share_calls_and_each_gets_its_own_answer(tenant_url, namespace, keyspace):
    app, ran = towline.App(tenant_url, namespace, max_pending=1000), []
    note = app.job(name="note")(lambda what: ran.append(what))
    plans = [towline.Chain(note.bind(2 * n), note.bind(2 * n + 1)) for n in range(500)]
    plans[100:100] = [Batch(map(note.bind, range(900)))]
    await app.aenqueue(Batch())  # so that the first task is not overtaken while it loads the script

    results = await asyncio.gather(*map(app.aenqueue, plans), return_exceptions=True)

    assert isinstance(results.pop(100), towline.QueueFull)
    assert script_calls(keyspace) < 10
    await app.adrain()
    assert ran == [*range(0, 1000, 2), *range(1, 1000, 2)]
    assert {(await chain.astatus()).succeeded for chain in results} == {2}


async def test_a_cancelled_task_costs_the_others_in_its_call_nothing(app, note, ran):
    tasks = [asyncio.create_task(note.aenqueue(n)) for n in range(10)]
    for _ in range(3):
        await asyncio.sleep(0)
    tasks[1].cancel()

    await asyncio.gather(tasks[0], *tasks[2:])

    await app.adrain()
    assert set(ran) >= {0, *range(2, 10)}


def test_concurrent_threads_share_calls_and_keep_their_own_order(app, note, ran, keyspace):
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(lambda thread: [note.enqueue(thread * 100 + n) for n in range(50)], range(16)))

    assert script_calls(keyspace) < 800
    app.drain()
    assert sorted(ran, key=lambda number: number // 100) == [
        thread * 100 + n for thread in range(16) for n in range(50)
    ]


def test_a_server_that_may_evict_is_recognised(tmp_path, app):
    assert run_sync(app.client.blocking.server.eviction_policy()) is None
    with Valkey(tmp_path, maxmemory="100mb", maxmemory_policy="allkeys-lru") as server:
        assert run_sync(towline.App(server.url).client.blocking.server.eviction_policy()) == "allkeys-lru"
