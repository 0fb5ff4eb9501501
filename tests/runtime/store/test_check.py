"""Each counter that has gone wrong is found and corrected, and a sound namespace is left alone."""

import json

import pytest

from tests.runtime.store.by_hand import Worker
from towline import Batch, Chain
from towline.admin.check import check
from towline.model.claims import Outcome
from towline.store import run_sync


@pytest.fixture
def batch(app, note):
    """It has members that are claimed, parked, delayed, in a lane and in a nested chain."""
    members = [*map(note.bind, range(5)), Chain(note.bind("a"), note.bind("b"))]
    batch = app.enqueue(Batch(members, then=note.bind("then")))
    batch.worker = Worker(app, "a", retry_after=60)
    holder, waiter, delayed = batch.worker.fetch(3).claims
    batch.worker.take(holder, "lock")
    batch.worker.fetch(
        outcomes=[(waiter, Outcome("parked", limit="lock")), (delayed, Outcome("delayed", 60))]
    )
    return batch


def findings(app, repair=False):
    return [each[:5] for each in run_sync(check(app.client.blocking, repair=repair)).findings]


def finish(app, batch, keyspace):
    batch.worker.crash([])
    keyspace.skip_delays()
    app.drain()
    return batch.status()


@pytest.mark.parametrize("change", [-1, 2])
@pytest.mark.parametrize(
    ("kind", "counter"),
    [
        *(("queue", each) for each in ("claimed", "parked", "tickets", "members", "reserved")),
        *(("group", each) for each in ("offered", "out", "deferred", "children", "waiting", "callbacks")),
    ],
)
def test_a_wrong_counter_is_found_and_repaired(app, batch, keyspace, kind, counter, change):
    name = "default" if kind == "queue" else batch.id
    key = keyspace.key(f"{kind}:{name}")
    document = json.loads(keyspace.client.get(key))
    right = document[counter]
    keyspace.client.set(key, json.dumps(document | {counter: right + change}))

    assert findings(app) == findings(app, repair=True) == [(kind, name, counter, right + change, right)]
    assert findings(app) == []
    assert finish(app, batch, keyspace).complete


def test_a_lost_ticket_is_issued_again(app, batch, keyspace):
    keyspace.client.zpopmin(keyspace.key("queue:default:next"))
    assert len(findings(app, repair=True)) == 2
    assert finish(app, batch, keyspace).complete


def test_a_place_that_no_claim_holds_is_freed(app, batch, keyspace):
    keyspace.client.hset(keyspace.key("limits"), "pool", '{"held": 2}')
    assert findings(app, repair=True) == [("limit", "pool", "held", 2, 0)]
    assert findings(app) == []


def test_a_lost_claim_frees_its_lock_and_counts_as_skipped(app, batch, keyspace):
    keyspace.client.delete(keyspace.key("worker:a:claims"))
    assert {each[0] for each in findings(app, repair=True)} == {"queue", "group", "lock"}

    status = finish(app, batch, keyspace)
    assert (status.finished, status.complete, status.succeeded, status.skipped) == (True, False, 6, 1)
    assert findings(app) == []
