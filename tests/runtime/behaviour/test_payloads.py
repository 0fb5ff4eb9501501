"""Large arguments have a key of their own, which lives exactly as long as its job."""

import pytest

import towline

LARGE = "x" * 100_000


def payloads(keyspace):
    return [
        keyspace.client.pttl(keyspace.key(name)) for name in keyspace.names() if name.startswith("payload:")
    ]


@pytest.fixture
def keep(app, ran, broken):
    @app.job(unique="{key}", tries=2)
    def keep(key: int, text: str):
        ran.append(text == LARGE)
        if broken:
            raise RuntimeError("broke")

    return keep


def test_it_arrives_and_goes_with_the_success(app, keep, ran, keyspace):
    keep.enqueue(1, LARGE)
    app.enqueue_many([keep.bind(1, LARGE), keep.using(delay=60).bind(2, LARGE)])
    assert payloads(keyspace) == [-1, -1]  # and none for the duplicate

    keyspace.skip_delays()
    app.drain()
    assert (ran, payloads(keyspace)) == ([True, True], [])


def test_it_stays_through_a_failure_until_that_is_retried_or_forgotten(app, keep, ran, broken, keyspace):
    broken.add("all")
    retried, forgotten = keep.enqueue(1, LARGE), keep.enqueue(2, LARGE)
    app.drain()
    assert LARGE.encode() in app.failed.find(retried.id).arguments

    broken.clear()
    app.failed.retry(retried.id)
    app.failed.forget(forgotten.id)
    app.drain()
    assert (ran, payloads(keyspace)) == ([True] * 5, [])


def test_a_refused_job_leaves_none_for_good(app, keep, keyspace):
    app.client.limit = 1
    keep.enqueue(1, LARGE)
    with pytest.raises(towline.QueueFull):
        keep.enqueue(2, LARGE)
    with pytest.raises(towline.QueueFull):
        app.enqueue_many([towline.Call("any", b'{"text":"%b"}' % LARGE.encode())])
    assert payloads(keyspace).count(-1) == 1
