"""Interrupts, cancels and pauses, as real workers hear of them."""

import towline
from dev.keyspace import counts
from tests.runtime.worker.conftest import call
from towline.store import run_sync


def test_a_cancel_reaches_a_running_job_at_its_checkpoint(app, start_worker, events):
    start_worker("--concurrency=1")
    batch = app.enqueue(towline.Batch([call("patient")], finally_=call("note", name="finally")))
    events.expect("start")

    batch.cancel()
    batch.wait(30)

    assert counts(batch) == (0, 0, 1)
    assert events.names() == ["start", "stop", "finally"]


def test_a_pause_outlasts_the_queues_own_settings(app, start_worker, events):
    queues = app.client.blocking.queues
    run_sync(queues.pause("default"))
    run_sync(queues.configure("default", suspended=False))
    app.enqueue(call("note", name="paused"))
    app.enqueue(towline.Batch([call("note", name="other")], queue="other"))
    start_worker("--queue=default", "--queue=other")
    events.expect("other")

    assert app.pending_count("default") == 1
    run_sync(queues.pause("default", False))
    events.expect("paused")


def test_claims_that_a_failover_brought_back_do_not_stay_claimed(app, start_worker, events, keyspace):
    start_worker("--concurrency=1")
    batch = app.enqueue(towline.Batch([call("gated", name="first")]))
    events.expect("start first")
    # What a replica that is one settle behind holds. One transaction makes it a state that really was.
    names = [keyspace.key(name) for name in keyspace.lasting()]
    snapshot = keyspace.client.pipeline()
    for name in names:
        snapshot.dump(name)
    values = snapshot.execute()
    events.open_gate("first")
    batch.wait(30)

    rewind = keyspace.client.pipeline()
    rewind.delete(*map(keyspace.key, keyspace.lasting()))
    for name, value in zip(names, values, strict=True):
        if value:
            rewind.restore(name, 0, value, replace=True)
    rewind.execute()

    assert batch.wait(30).complete
    assert len(events.named("end first")) == 2
