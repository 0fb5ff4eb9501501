import asyncio
import itertools
import multiprocessing

import pytest
import redis

import towline
from dev.proxy import Proxy
from dev.servers import Valkey
from towline import Batch, Call
from towline.store import run_sync, scripts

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
    sha = scripts.load("enqueue").sha
    for number in (2, 1, 2):
        line = f"\tid{number}\t\tdefault\t\tnote\t{{}}"
        keyspace.client.evalsha(sha, 1, keyspace.key("format"), 1, "sender", number, "{}", line, 0)
    assert app.pending_count() == 2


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


async def test_a_burst_of_tasks_shares_a_few_connections(app, note, keyspace, namespace):
    await asyncio.gather(*(note.aenqueue(n) for n in range(500)))
    assert await app.apending_count() == 500
    assert sum(client["user"] == namespace for client in keyspace.client.client_list()) <= 32


def test_a_server_that_may_evict_is_recognised(tmp_path, app):
    assert run_sync(app.client.blocking.server.eviction_policy()) is None
    with Valkey(tmp_path, maxmemory="100mb", maxmemory_policy="allkeys-lru") as server:
        assert run_sync(towline.App(server.url).client.blocking.server.eviction_policy()) == "allkeys-lru"
