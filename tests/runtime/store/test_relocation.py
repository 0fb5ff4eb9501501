import pytest
import redis

import towline
from dev.proxy import Proxy
from dev.servers import Valkey
from dev.tools import program
from tests.runtime.store.by_hand import Worker
from towline.admin.relocate import relocate
from towline.store import run_sync


@pytest.fixture
def url(shared_valkey):
    return shared_valkey.entrances[0].url


@pytest.fixture(scope="module")
def other_server(tmp_path_factory):
    """The oldest that is supported, which could not read a DUMP."""
    with Valkey(tmp_path_factory.mktemp("other"), server=program("redis-server", "7.0.10")) as server:
        yield server


@pytest.fixture
def other(other_server, app, namespace):
    other = towline.App(other_server.url, namespace)
    other.registry.jobs = app.registry.jobs
    yield other
    other.close()


def move(source, target):
    return run_sync(relocate(source.client.blocking, target.client.blocking))


def test_every_kind_of_job_goes_along_and_the_old_redis_refuses_more(
    app, other, step, note, ran, broken, keyspace
):
    broken.add("b")
    chain = app.enqueue(towline.Chain(*map(step.bind, "abc")))
    kept = note.using(keep=3600).enqueue("kept")
    app.drain()
    broken.clear()
    ran.clear()
    app.enqueue_many(map(note.bind, range(5000)))
    note.using(priority=5).enqueue("x" * 900_000)
    later = note.using(delay=3600).enqueue("later")
    other.queue().pause()  # no job, so it is replaced

    assert move(app, other) > 10

    with pytest.raises(towline.RedisError, match="has gone to another Redis"):
        note.enqueue("stranded")
    assert other.find_job(later.id).run_now()
    assert other.find_chain(chain.id).retry()
    other.drain()
    assert [each for each in ran if type(each) is int] == list(range(5000))
    assert sorted(each[:5] for each in ran if type(each) is str) == ["b", "c", "later", "xxxxx"]
    assert (other.find_job(kept.id).status().state, other.check().findings) == ("succeeded", [])
    assert (move(app, other), other.pending_count(), keyspace.lasting()) == (0, 0, [])


def test_it_can_go_back(app, other, note, ran):
    note.enqueue("first")
    move(app, other)
    other.drain()
    other.enqueue(note.bind("second"))

    move(other, app)

    app.drain()
    assert ran == ["first", "second"]


def test_a_reply_that_is_lost_copies_nothing_twice(app, other, other_server, namespace, note):
    app.enqueue_many(map(note.bind, range(9000)))
    with Proxy(other_server.port) as proxy:
        proxy.lose_reply = lambda request: b"RPUSH" in request and proxy.lost < 2
        move(app, towline.App(proxy.url, namespace))

    assert (proxy.lost, other.pending_count(), other.check().findings) == (2, 9000, [])


def test_a_refusal_leaves_both_as_they_were(app, other, other_server, note, url, namespace, tenant_url):
    note.enqueue("here")
    with pytest.raises(towline.TowlineError, match="the same Redis"):
        move(app, towline.App(url.replace("127.0.0.1", "localhost"), namespace))
    with pytest.raises(towline.RedisRefused):
        move(towline.App(tenant_url, namespace), other)
    with redis.Redis.from_url(other_server.url) as server:
        server.config_set("maxmemory", 1)
        with pytest.raises(towline.RedisFull):
            move(app, other)
        server.config_set("maxmemory", 0)
    other.enqueue(note.bind("there"))
    with pytest.raises(towline.TowlineError, match="already holds jobs"):
        move(app, other)
    Worker(app, "busy", retry_after=60).fetch(wanted=1)
    with pytest.raises(towline.TowlineError, match="Workers hold 1 job,"):
        move(app, other)

    assert (app.queue().status().running, other.pending_count()) == (1, 1)
