import os
import signal

from tests.runtime.worker.conftest import call
from towline import Batch


def test_chunks_under_one_lock_never_overlap_and_spend_no_try_on_waiting(app, events, start_worker):
    for _ in range(4):
        start_worker()
    events.expect("startup", 4)
    batch = app.enqueue(Batch(call("exclusive", import_id=42, gate=None) for _ in range(200)))
    assert batch.wait(60).complete
    assert events.names() == ["enter", "leave"] * 200
    assert {event["attempt"] for event in events.named("enter")} == {1}


def test_a_killed_worker_leaves_no_lock_behind(app, events, start_worker, keyspace):
    batch = app.enqueue(Batch([call("exclusive", import_id=42, gate="a")]))
    doomed = start_worker("--retry-after=1")
    child = events.expect("enter")["pid"]
    start_worker()
    batch.add(call("exclusive", import_id=42, gate=None))
    os.kill(child, signal.SIGSTOP)
    doomed.kill()
    os.kill(child, signal.SIGKILL)
    events.open_gate("a")
    assert batch.wait(60).complete
    assert "locks" not in keyspace.names()
