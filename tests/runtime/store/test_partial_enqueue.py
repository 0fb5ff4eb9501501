"""An error that promises that nothing runs must not follow a part that was written."""

import pytest
import redis

import towline
from dev.proxy import Proxy
from dev.servers import Valkey
from towline import Batch, Call

CALLS = [Call("note")] * 2500


@pytest.fixture
def app(tmp_path):
    """Its Redis is full once it has taken a part that holds jobs."""
    with Valkey(tmp_path) as server, Proxy(server.port) as proxy, redis.from_url(server.url) as admin:

        def fill_up(request):
            if b"\tnote\t" in request:
                admin.config_set("maxmemory", 1)
            return False

        proxy.lose_reply = fill_up
        yield towline.App(proxy.url)


def test_enqueue_many_says_how_many_jobs_are_in(app):
    with pytest.raises(towline.OutcomeUnknown, match=r"first 1,000 jobs were enqueued.*out of memory"):
        app.enqueue_many(CALLS)
    with pytest.raises(towline.RedisFull):
        app.enqueue_many(CALLS)
    assert app.pending_count() == 1000


def test_a_batch_says_that_it_is_partly_written(app):
    with pytest.raises(towline.OutcomeUnknown, match=r"partly written.*out of memory"):
        app.enqueue(Batch(CALLS))
    with pytest.raises(towline.RedisFull):
        app.enqueue(Batch(CALLS))
