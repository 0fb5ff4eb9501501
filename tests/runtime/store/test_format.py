"""The format grows during a rolling deploy: what a newer release writes is kept, and stops nothing."""

import json

import towline
from dev.keyspace import counts
from tests.runtime.store.by_hand import Worker
from towline import Batch, Call
from towline.admin import overview
from towline.model import wire
from towline.model.claims import Outcome
from towline.store import run_sync

NEWER = {"colour": "blé", "weights": {"a": [1, 2.5]}, "on": True}


def edit(keyspace, name, change):
    keyspace.client.set(
        keyspace.key(name), json.dumps(change(json.loads(keyspace.client.get(keyspace.key(name)))))
    )


def test_unknown_headers_stay_through_every_change(app):
    batch = app.enqueue(Batch([Call("any", headers=NEWER)]))
    worker = Worker(app, "a", retry_after=60)
    (claim,) = worker.fetch(1).claims
    assert worker.take(claim, "lock")
    (claim,) = worker.fetch(1, outcomes=[(claim, Outcome("delayed", headers={"tries": 1}))]).claims

    assert claim.headers == NEWER | {"tries": 1, "limits": "lock"}
    worker.fetch(succeeded=[claim])
    assert batch.status().complete


def test_a_job_that_needs_a_newer_worker_waits_for_one_and_status_says_so(
    app, note, ran, keyspace, monkeypatch
):
    needy = Call("note", b'{"what":"newer"}', headers={"needs": wire.FEATURE_LEVEL + 1})
    batch = app.enqueue(Batch([needy, note.bind("plain")]))
    for _ in range(3):
        keyspace.skip_delays()
        app.drain()

    assert (ran, counts(batch)) == (["plain"], (1, 0, 0))
    assert "NeedsNewerWorker" in [
        each.reason for each in run_sync(overview.take(app.client.blocking, 1)).warnings
    ]

    monkeypatch.setattr("towline.execution.policy.FEATURE_LEVEL", wire.FEATURE_LEVEL + 1)
    keyspace.skip_delays()
    app.drain()
    assert (ran, batch.status().complete) == (["plain", "newer"], True)


def test_unknown_fields_of_documents_heartbeats_and_failures_are_kept_or_passed_over(
    app, step, broken, keyspace
):
    broken.add("a")
    batch = app.enqueue(Batch([step.bind("a")]))
    Worker(app, "newer", retry_after=60)
    edit(keyspace, f"group:{batch.id}", lambda group: group | NEWER)
    edit(
        keyspace,
        "worker:newer",
        lambda said: said | NEWER | {"info": json.dumps(json.loads(said["info"]) | NEWER)},
    )
    app.drain()

    assert json.loads(keyspace.client.get(keyspace.key(f"group:{batch.id}"))).items() >= NEWER.items()
    assert [worker.id for worker in run_sync(app.client.blocking.workers.statuses())] == ["newer"]
    (failure,) = batch.status().failures
    assert towline.Failure.from_json(json.dumps(json.loads(failure.to_json()) | NEWER)) == failure


def test_an_unknown_task_is_left_for_a_newer_release_and_holds_up_no_other(app, note, keyspace):
    batch = app.enqueue(Batch([note.bind(1)], deadline=60))
    keyspace.client.zadd(keyspace.key("chores"), {"compact default": 0})
    keyspace.pass_time(61)

    assert not run_sync(app.client.blocking.maintain())

    assert batch.status().cancelled_by == "DeadlineExceeded"
    assert keyspace.client.zscore(keyspace.key("chores"), "compact default") is not None


def test_headers_of_format_1_are_read(app, keyspace):
    keyspace.client.rpush(
        keyspace.key("queue:default:ready"), '1\tid\t\tdefault\t{"verdict":"Timeout"}\tany\t{}'
    )
    (claim,) = Worker(app, "a").fetch(1).claims
    assert claim.headers == {"cause": "Timeout"}
